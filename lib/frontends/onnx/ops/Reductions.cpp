// Reductions and running totals. The functions here keep the reduced axes, as the graph ops do.

#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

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
  return logSumExp(b, asFloats(b, x), axes);
}

static Value applyKeepDims(Node &node, Builder &b, Value reduced, Axes axes) {
  return node.flag("keepdims", true) ? reduced : dropAxes(b, reduced, axes);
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

template <typename Extreme>
static Value importArgExtreme(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(x));
  if (!axis)
    return {};
  if (!node.checks().atMost(1, shapeOf(x)[*axis], "an empty axis has no greatest or least element"))
    return node.fail("axis {0} of {1} is empty", *axis, typeOf(x).str());
  bool last = node.opset() >= 12 && node.flag("select_last_index");
  Value extreme = b.create<Extreme>(x, Axes(*axis));
  return applyKeepDims(node, b, placeOfExtreme(b, x, extreme, *axis, last), *axis);
}

/// Before opset 13, `axis` and all later axes count as one.
static Value importHardmax(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<int64_t> axis =
      node.axis(node.integer("axis", node.opset() < 13 ? 1 : -1), rankOf(x));
  if (!axis)
    return {};
  Shape shape(shapeOf(x));
  if (node.opset() < 13) {
    shape.truncate(*axis);
    shape.push_back(product(shapeOf(x).drop_front(*axis)));
  }
  Value rows = b.reshape(x, shape);
  Value best =
      placeOfExtreme(b, rows, b.create<ReduceMaxOp>(rows, Axes(*axis)), *axis, /*last=*/false);
  Value isBest = b.create<EqOp>(alongAxis(b, b.iota(shape[*axis]), *axis, shape.size()), best);
  return b.reshape(b.cast(isBest, elementOf(x)), shapeOf(x));
}

template <bool isProduct>
static Value importRunningTotal(Node &node, Builder &b) {
  Value x = node.input(0);
  if (!node.single(node.input(1), "axis"))
    return {};
  std::optional<Integers> stated = node.constantInput(1, "axis");
  std::optional<int64_t> axis = stated ? node.axis(stated->front(), rankOf(x)) : std::nullopt;
  if (!axis)
    return {};
  return runningTotal(b, x, *axis, {isProduct, node.flag("exclusive"), node.flag("reverse")});
}

static constexpr Operator kOperators[] = {
    {"ArgMax", 1, 1, Numbers, importArgExtreme<ReduceMaxOp>},
    {"ArgMin", 1, 1, Numbers, importArgExtreme<ReduceMinOp>},
    {"CumProd", 26, 2, Numbers, importRunningTotal<true>},
    {"CumSum", 11, 2, Numbers, importRunningTotal<false>},
    {"Hardmax", 1, 1, Floats, importHardmax},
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
