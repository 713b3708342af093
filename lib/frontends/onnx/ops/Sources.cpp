// Operators that make tensors from attributes and shapes.

#include "dialects/graph/Constants.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

static Value readValue(Node &node, Builder &b) {
  ElementsAttr value = node.tensor("value");
  if (!value)
    return {};
  return markPacked(b.constant(value), packedBitsOf(node.attribute("value")->t->dataType));
}

static Value importConstant(Node &node, Builder &b) {
  Type f32 = Float32Type::get(b.getContext());
  if (node.has("value"))
    return readValue(node, b);
  if (node.has("value_int"))
    return b.extents({node.integer("value_int", 0)}, {});
  if (node.has("value_float"))
    return b.constant(node.real("value_float", 0), f32);
  if (std::optional<Integers> values = node.integers("value_ints"))
    return listOf<int64_t>(b, *values);
  if (std::optional<ArrayRef<float>> values = node.reals("value_floats"))
    return listOf(b, *values);
  return node.fail("needs a dense, numeric value; strings and sparse tensors are not supported");
}

static Value importConstantOfShape(Node &node, Builder &b) {
  std::optional<Shape> shape = node.symbolicInput(0, "shape", Sign::NonNegative);
  Value given =
      node.has("value") ? readValue(node, b) : b.constant(0, Float32Type::get(b.getContext()));
  Value fill = node.single(given, "value");
  if (!shape || !fill || !node.requireTractable(*shape, elementOf(fill)))
    return {};
  return markPacked(b.broadcast(fill, *shape), packedBitsOf(given));
}

static Value importShape(Node &node, Builder &b) {
  ArrayRef<Dim> shape = shapeOf(node.input(0));
  if (node.opset() >= 15) {
    int64_t rank = shape.size();
    auto bound = [&](int64_t axis) {
      return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    int64_t start = bound(node.integer("start", 0)), end = bound(node.integer("end", rank));
    shape = shape.slice(start, std::max<int64_t>(end - start, 0));
  }
  return b.extents(shape, {Dim(shape.size())});
}

static Value importSize(Node &node, Builder &b) {
  return b.extents({typeOf(node.input(0)).getNumElements()}, {});
}

/// A range of float constants, which need not be whole numbers.
static Value floatRange(Node &node, Builder &b, double start, double limit, double delta) {
  double count = std::ceil((limit - start) / delta);
  if (!std::isfinite(count) || count > double(kMaxExtent))
    return node.fail("cannot count from {0} to {1} in steps of {2}", start, limit, delta);
  Value steps = b.cast(b.iota(int64_t(std::max(count, 0.0))), elementOf(node.input(0)));
  return b.add(b.mul(steps, b.weakFloat(delta)), b.weakFloat(start));
}

/// The number of steps from `start` to before `limit`, computed in the run.
static Value countSteps(Node &node, Builder &b, Value start, Value limit, Value delta) {
  Value zero = b.constant(0, elementOf(start));
  if (!requireTrue(node, b, b.create<NotOp>(b.create<EqOp>(delta, zero)), "'delta' cannot be zero"))
    return {};
  if (isFloat(elementOf(start))) {
    auto wide = [&](Value x) { return b.cast(x, Float64Type::get(b.getContext())); };
    Value count = b.create<CeilOp>(b.div(b.sub(wide(limit), wide(start)), wide(delta)));
    if (!requireTrue(node, b, b.create<EqOp>(count, count), "a range cannot hold NaN"))
      return {};
    return b.create<MaxOp>(asSi64(b, count), asTensor(b, 0));
  }
  // The distance between two integers fits only an unsigned one.
  Type ui64 = IntegerType::get(b.getContext(), 64, IntegerType::Unsigned);
  Value rises = b.create<LtOp>(zero, delta), one = b.constant(1, ui64);
  Value low = b.create<SelectOp>(rises, start, limit),
        high = b.create<SelectOp>(rises, limit, start);
  Value distance = b.sub(b.cast(high, ui64), b.cast(low, ui64));
  Value pace = b.cast(b.create<AbsOp>(asSi64(b, delta)), ui64);
  return b.create<SelectOp>(b.create<LtOp>(low, high),
                            asSi64(b, b.add(b.div(b.sub(distance, one), pace), one)),
                            asTensor(b, 0));
}

static Value rangeAtRunTime(Node &node, Builder &b) {
  auto scalar = [&](size_t index) { return b.reshape(node.input(index), {}); };
  Value start = scalar(0), delta = scalar(2), steps = countSteps(node, b, start, scalar(1), delta);
  // The count is unknown by construction, so there is nothing for the evaluator to find.
  FailureOr<Shape> count = b.bind(steps, "count", "the length of a range");
  if (failed(count))
    return {};
  return b.add(b.mul(b.cast(b.iota(count->front()), elementOf(start)), delta), start);
}

static Value importRange(Node &node, Builder &b) {
  Type element = elementOf(node.input(0));
  for (auto [value, role] :
       llvm::zip_equal(node.allInputs(), std::array{"start", "limit", "delta"})) {
    if (elementOf(value) != element)
      return node.fail("'{0}' is {1}, but 'start' is {2}", role, elementName(elementOf(value)),
                       elementName(element));
    if (!node.single(value, role))
      return {};
  }
  auto numbers = llvm::map_to_vector(node.allInputs(), getUniformValue);
  if (isFloat(element) && !llvm::is_contained(numbers, std::nullopt))
    return floatRange(node, b, *numbers[0], *numbers[1], *numbers[2]);

  std::optional<Shape> starts = node.known(node.input(0)), limits = node.known(node.input(1));
  std::optional<Shape> deltas = node.known(node.input(2));
  if (!starts || !limits || !deltas || !deltas->front().isConstant())
    return rangeAtRunTime(node, b);
  const Dim &start = starts->front(), &limit = limits->front();
  int64_t delta = deltas->front().constant();
  if (delta == 0)
    return node.fail("cannot count from {0} to {1} in steps of {2}", start, limit, delta);
  if (!fitsExtent(start) || !fitsExtent(limit) || !fitsExtent(delta))
    return rangeAtRunTime(node, b);
  Dim distance = node.checks().max(delta > 0 ? limit - start : start - limit, 0);
  Value range = b.iota(ceilDiv(distance, std::abs(delta)));
  if (delta != 1)
    range = b.mul(range, b.weakInt(delta));
  if (start != 0)
    range = b.add(range, b.extents({start}, {}));
  return b.cast(range, element);
}

static Value importEyeLike(Node &node, Builder &b) {
  Value x = node.input(0);
  if (rankOf(x) != 2)
    return node.fail("the input must have rank 2, but is {0}", typeOf(x).str());
  int64_t dataType = node.integer("dtype", 0);
  Type element = node.has("dtype") ? convertDataType(b.getContext(), dataType) : elementOf(x);
  if (!element)
    return node.fail("the element type {0} is not supported", dataTypeName(dataType));
  Value diagonal = diagonalNumbers(b, shapeOf(x)[0], shapeOf(x)[1]);
  return b.cast(b.create<EqOp>(diagonal, asTensor(b, node.integer("k", 0))), element);
}

static constexpr Operator kOperators[] = {
    {"Constant", 1, 0, Anything, importConstant},
    {"ConstantOfShape", 9, 1, Anything, importConstantOfShape},
    {"EyeLike", 9, 1, Anything, importEyeLike},
    {"Range", 11, 3, Numbers, importRange},
    {"Shape", 1, 1, Anything, importShape},
    {"Size", 1, 1, Anything, importSize},
};

ArrayRef<Operator> sourceOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
