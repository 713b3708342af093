// Reductions. The functions here keep the reduced axes, as the graph ops do.

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

using Axes = ArrayRef<int64_t>;

template <typename Op>
static Value reduce(Builder &b, Value x, Axes axes) {
  return axes.empty() ? x : b.create<Op>(x, axes);
}

template <typename Op>
static Value reduceExtreme(Builder &b, Value x, Axes axes) {
  if (!isBool(elementOf(x)))
    return reduce<Op>(b, x, axes);
  Value bytes = b.cast(x, IntegerType::get(b.getContext(), 8, IntegerType::Unsigned));
  return b.cast(reduce<Op>(b, bytes, axes), elementOf(x));
}

static Value reduceMean(Builder &b, Value x, Axes axes) {
  if (isFloat(elementOf(x)))
    return reduce<ReduceMeanOp>(b, x, axes);
  Dim count = 1;
  for (int64_t axis : axes)
    count = count * shapeOf(x)[axis];
  // The sum of narrow integers may not fit their type, though their mean does.
  Type wide = elementOf(x).isInteger(64) ? elementOf(x) : si64Type(b.getContext());
  return b.div(reduce<ReduceSumOp>(b, b.cast(x, wide), axes), b.cast(b.extents({count}, {}), wide));
}

/// For the reductions that take a root or a logarithm, which ONNX also defines on integers.
static Value asFloats(Builder &b, Value x) {
  return isFloat(elementOf(x)) ? widen(b, x) : b.cast(x, Float64Type::get(b.getContext()));
}

static Value reduceL1(Builder &b, Value x, Axes axes) {
  return reduce<ReduceSumOp>(b, b.create<AbsOp>(x), axes);
}

static Value reduceSumSquare(Builder &b, Value x, Axes axes) {
  x = widen(b, x);
  return reduce<ReduceSumOp>(b, b.mul(x, x), axes);
}

static Value reduceL2(Builder &b, Value x, Axes axes) {
  return b.create<SqrtOp>(reduceSumSquare(b, asFloats(b, x), axes));
}

static Value reduceLogSum(Builder &b, Value x, Axes axes) {
  return b.create<LogOp>(reduce<ReduceSumOp>(b, asFloats(b, x), axes));
}

static Value reduceLogSumExp(Builder &b, Value x, Axes axes) {
  x = asFloats(b, x);
  // Subtracting the maximum prevents overflow, but an infinite one would leave NaN.
  Value most = reduce<ReduceMaxOp>(b, x, axes);
  Value isFinite = b.create<LtOp>(b.create<AbsOp>(most), b.weakFloat(INFINITY));
  Value shift = b.create<SelectOp>(isFinite, most, b.weakFloat(0));
  Value sum = reduce<ReduceSumOp>(b, b.create<ExpOp>(b.sub(x, shift)), axes);
  return b.add(b.create<LogOp>(sum), shift);
}

static Value applyKeepDims(Node &node, Builder &b, Value reduced, Axes axes) {
  if (node.flag("keepdims", true) || !reduced)
    return reduced;
  Shape shape(shapeOf(reduced));
  for (int64_t axis : llvm::reverse(axes))
    shape.erase(shape.begin() + axis);
  return b.reshape(reduced, shape);
}

/// `axes` became an input in opset `moved`.
template <Value (*compose)(Builder &, Value, Axes), int64_t moved = 18>
static Value importReduction(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<Integers> axes =
      node.axes(node.constantList("axes", moved, 1).value_or(Integers()), rankOf(x));
  if (!axes)
    return {};
  bool emptyMeansNone = node.opset() >= moved && node.flag("noop_with_empty_axes");
  if (axes->empty() && !emptyMeansNone)
    axes = axesFrom(0, x);
  llvm::sort(*axes);
  return applyKeepDims(node, b, b.cast(compose(b, x, *axes), elementOf(x)), *axes);
}

/// The first or the last place that holds the extreme. As in NumPy, a NaN counts as that.
template <typename Extreme>
static Value importArgExtreme(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(x));
  if (!axis)
    return {};
  const Dim &extent = shapeOf(x)[*axis];
  if (!node.checks().atMost(1, extent, "an empty axis has no greatest or least element"))
    return node.fail("axis {0} of {1} is empty", *axis, typeOf(x).str());

  Value isExtreme = b.create<EqOp>(x, b.create<Extreme>(x, Axes(*axis)));
  if (isFloat(elementOf(x)))
    isExtreme = b.create<OrOp>(isExtreme, b.create<NotOp>(b.create<EqOp>(x, x)));
  bool last = node.opset() >= 12 && node.flag("select_last_index");
  Value places = b.create<SelectOp>(isExtreme, alongAxis(b, b.iota(extent), *axis, rankOf(x)),
                                    b.weakInt(last ? 0 : INT64_MAX));
  Value place =
      last ? reduce<ReduceMaxOp>(b, places, *axis) : reduce<ReduceMinOp>(b, places, *axis);
  return applyKeepDims(node, b, place, *axis);
}

static constexpr Operator kOperators[] = {
    {"ArgMax", 1, 1, Numbers, importArgExtreme<ReduceMaxOp>},
    {"ArgMin", 1, 1, Numbers, importArgExtreme<ReduceMinOp>},
    {"ReduceL1", 1, {1, 2}, Numbers, importReduction<reduceL1>},
    {"ReduceL2", 1, {1, 2}, Numbers, importReduction<reduceL2>},
    {"ReduceLogSum", 1, {1, 2}, Numbers, importReduction<reduceLogSum>},
    {"ReduceLogSumExp", 1, {1, 2}, Numbers, importReduction<reduceLogSumExp>},
    {"ReduceMax", 1, {1, 2}, Anything, importReduction<reduceExtreme<ReduceMaxOp>>},
    {"ReduceMean", 1, {1, 2}, Numbers, importReduction<reduceMean>},
    {"ReduceMin", 1, {1, 2}, Anything, importReduction<reduceExtreme<ReduceMinOp>>},
    {"ReduceProd", 1, {1, 2}, Numbers, importReduction<reduce<ReduceProdOp>>},
    {"ReduceSum", 1, {1, 2}, Numbers, importReduction<reduce<ReduceSumOp>, 13>},
    {"ReduceSumSquare", 1, {1, 2}, Numbers, importReduction<reduceSumSquare>},
};

ArrayRef<Operator> reductionOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
