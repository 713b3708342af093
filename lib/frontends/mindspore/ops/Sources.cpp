// Operators that make tensors from shapes and numbers. The file records each result's type, which
// stands for `dtype` and its defaults.

#include "lib/frontends/compose/Positions.h"
#include "lib/frontends/compose/Ranges.h"
#include "lib/frontends/mindspore/Operators.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;

static Item fill(Node &node, Builder &b, ArrayRef<Dim> shape) {
  Type element = node.resultElement();
  Value value = node.name().contains("Zeros") ? b.constant(0, element)
                : node.name().contains("Ones")
                    ? b.constant(1, element)
                    : node.single(node.formula("value", element), "value");
  return node.requireTractable(shape, element) ? b.broadcast(value, shape) : nullptr;
}

static Item importFill(Node &node, Builder &b) {
  return fill(node, b, node.dims("shape", Sign::NonNegative));
}
static Item importFillLike(Node &node, Builder &b) { return fill(node, b, shapeOf(node.tensor())); }

static Item importShape(Node &node, Builder &b) {
  return b.extents(shapeOf(node.tensor()), {rankOf(node.tensor())});
}

static Item importRange(Node &node, Builder &b) {
  Type element = node.commonType({"start", "end", "step"});
  if (!isFloat(element))
    element = si64Type(b.getContext());
  auto read = [&](StringRef name) { return node.single(node.formula(name, element), name); };
  Value start = read("start"), end = read("end"), step = read("step");
  return b.cast(countRange(node, b, start, end, step), node.resultElement());
}

static Item importEvenSteps(Node &node, Builder &b) {
  Type wide = Float64Type::get(b.getContext());
  Formula start(b, node.single(node.formula("start", wide), "start"));
  Formula end(b, node.single(node.formula("end", wide), "end"));
  return spaceEvenly(start, end, node.dim("steps", Sign::NonNegative)).to(node.resultElement());
}

static Item importEye(Node &node, Builder &b) {
  Shape shape{node.dim("n", Sign::NonNegative), node.dim("m", Sign::NonNegative)};
  if (!node.requireTractable(shape, si64Type(b.getContext())))
    return {};
  return Formula(b, diagonalNumbers(b, shape[0], shape[1])).equals(0).to(node.resultElement());
}

/// A negative index gives only `off`, where in ONNX it counts from the end.
static Item importOneHot(Node &node, Builder &b) {
  Value indices = node.tensor();
  Dim depth = node.dim("depth", Sign::NonNegative);
  Type element = node.commonType({"on_value", "off_value"});
  Value on = node.single(node.formula("on_value", element), "on_value");
  Value off = node.single(node.formula("off_value", element), "off_value");
  std::optional<int64_t> axis = node.axis(node.integer("axis"), rankOf(indices) + 1);
  if (!axis || !requireIntegers(node, indices, "indices") ||
      !node.requireTractable(joinShapes({shapeOf(indices), depth}), element))
    return {};
  return b.create<OneHotOp>(indices, on, off, *axis, ArrayRef(depth), /*wrap_negative=*/false);
}

static constexpr Operator kOperators[] = {
    {"Arange Range", "start end step ~maxlen", importRange},
    {"Eye", "n m ~dtype", importEye},
    {"FillScalar FillTensor FillV2", "shape value ~dtype", importFill},
    {"FullLike", "x value ~dtype", importFillLike},
    {"LinSpace LinSpaceExt", "start end steps ~dtype", importEvenSteps},
    {"NewOnes NewZeros", "~x shape ~dtype", importFill},
    {"OneHot OneHotExt", "x depth on_value off_value axis", importOneHot},
    {"Ones Zeros", "shape ~dtype", importFill},
    {"OnesLike OnesLikeExt ZerosLike ZerosLikeExt", "x ~dtype", importFillLike},
    {"TensorShape", "x", importShape},
};

ArrayRef<Operator> sourceOperators() { return kOperators; }

} // namespace ingot::frontends::mindspore
