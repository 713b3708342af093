// Brings parameters that serve a block each to a shape in which they broadcast.

#include "lib/frontends/compose/Quantization.h"

namespace ingot::frontends {
using namespace graph;

Formula Grid::apply(Value x, function_ref<Value(Formula, Formula, Formula)> convert) const {
  Formula whole = scale.like(x);
  if (!x || !scale || !zero)
    return scale.like(Value());
  if (block == 0 || provablyAtMost(shapeOf(x)[axis], block))
    return scale.like(convert(whole, scale, zero));

  const Dim &extent = shapeOf(x)[axis];
  bool isEven = mod(extent, block) == 0;
  auto split = [&](Formula value, const Dim &inner) {
    Shape shape(shapeOf(value));
    shape[axis] = floorDiv(extent, block);
    shape.insert(shape.begin() + axis + 1, inner);
    return value.reshape(shape);
  };
  auto spread = [&](Formula parameter) {
    if (rankOf(parameter) == 0)
      return parameter;
    return isEven ? split(parameter, 1) : parameter.repeat(axis, block).slice(axis, 0, extent);
  };
  Formula blocks = isEven ? split(whole, block) : whole, steps = spread(scale);
  return scale.like(convert(blocks, steps, spread(zero))).reshape(shapeOf(x));
}

Formula Grid::quantize(Value x, std::optional<IntegerRange> range) const {
  return apply(x, [&](Formula reals, Formula steps, Formula centre) {
    Value input = reals.toF32();
    return reals.builder().quantize(input, steps.toF32(), centre, range);
  });
}

Formula Grid::dequantize(Value integers) const {
  return apply(integers, [](Formula input, Formula steps, Formula centre) {
    return input.builder().dequantize(input, steps.toF32(), centre);
  });
}

} // namespace ingot::frontends
