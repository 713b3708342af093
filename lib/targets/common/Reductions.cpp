// What the ops that combine a row compute.

#include "lib/targets/common/Reductions.h"
#include "lib/targets/common/Elementwise.h"
#include "lib/targets/common/Numbers.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/APSInt.h"

namespace ingot::codegen {
using namespace graph;

Combiner Combiner::of(Operation *op) {
  Type element = elementOf(op->getResult(0));
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return {llvm::StringSwitch<Kind>(scatter.getCombine())
                .Case("add", Sum)
                .Case("mul", Product)
                .Case("max", Max)
                .Default(Min),
            element};
  if (auto running = dyn_cast<CumulateOp>(op))
    return {running.getProduct() ? Product : Sum, element};
  if (isa<ReduceMaxOp, MaxPoolOp>(op))
    return {Max, element};
  if (isa<ReduceMinOp>(op))
    return {Min, element};
  return {isa<ReduceProdOp>(op) ? Product : Sum, element};
}

Value Combiner::identity(Emitter &e, int64_t width) const {
  Type type = registerType(element);
  TypedAttr value;
  if (kind == Sum || kind == Product)
    value = kind == Sum ? e.builder.getZeroAttr(type) : e.builder.getOneAttr(type);
  else if (isFloat(element))
    value = FloatAttr::get(type, kind == Max ? -HUGE_VAL : HUGE_VAL);
  else
    value = IntegerAttr::get(type,
                             (kind == Max ? llvm::APSInt::getMinValue : llvm::APSInt::getMaxValue)(
                                 type.getIntOrFloatBitWidth(), element.isUnsignedInteger()));
  return e.splat(e.constant(value), width);
}

Value Combiner::combine(Emitter &e, Value a, Value b) const {
  if (kind == Sum || kind == Product)
    return kind == Sum ? e.add(a, b) : e.mul(a, b);
  if (dropsNans)
    return e.select(e.compare(arith::CmpFPredicate::OGT, b, a), b, a);
  return kind == Max ? maximum(e, element, a, b) : minimum(e, element, a, b);
}

Value Combiner::acrossLanes(Emitter &e, Value vector) const {
  int64_t half = Emitter::widthOf(vector) / 2;
  if (half == 0)
    return vector;
  auto part = [&](int64_t first) -> Value {
    if (half == 1)
      return e.create<vector::ExtractOp>(vector, first);
    return e.create<vector::ShuffleOp>(vector, vector,
                                       llvm::to_vector(llvm::seq(first, first + half)));
  };
  Value low = part(0);
  return acrossLanes(e, combine(e, low, part(half)));
}

static Value mean(Emitter &e, Value total, Value count) {
  return e.div(total, e.create<arith::SIToFPOp>(getElementTypeOrSelf(total), count));
}

Value finishReduction(Emitter &e, Operation *op, Value total, Value count) {
  return roundTo(e, isa<ReduceMeanOp, AvgPoolOp>(op) ? mean(e, total, count) : total,
                 elementOf(op->getResult(0)));
}

static ElementMap defineSoftmax(Emitter &e, Type element, Row &row) {
  // A NaN reaches every result through the sum.
  Combiner maximum{Combiner::Max, element, /*dropsNans=*/true};
  Value largest = row.reduce(maximum, [](Value x) { return x; }, /*keep=*/false);
  auto exponential = [&e, largest](Value x) { return e.create<math::ExpOp>(e.sub(x, largest)); };
  Value sum = row.reduce({Combiner::Sum, element}, exponential, /*keep=*/true);
  Value scale = e.div(e.number(1, sum), sum);
  return [&e, scale](Value x) { return e.mul(x, scale); };
}

/// The variance is taken around the mean, because E[x^2] - E[x]^2 cancels for a large mean.
static ElementMap defineLayerNorm(Emitter &e, Type element, double epsilon, Row &row) {
  auto average = [&](const ElementMap &map) {
    Value sum = row.reduce({Combiner::Sum, element}, map, /*keep=*/false);
    return mean(e, sum, e.value(row.length()));
  };
  Value center = average([](Value x) { return x; });
  Value variance = average([&](Value x) {
    Value distance = e.sub(x, center);
    return e.mul(distance, distance);
  });
  Value deviation = e.create<math::SqrtOp>(e.add(variance, e.number(epsilon, variance)));
  Value scale = e.div(e.number(1, variance), deviation);
  return [&e, center, scale](Value x) { return e.mul(e.sub(x, center), scale); };
}

ElementMap normalizeRow(Emitter &e, Operation *op, Row &row) {
  Type element = elementOf(op->getResult(0));
  auto norm = dyn_cast<LayerNormOp>(op);
  ElementMap map = norm ? defineLayerNorm(e, element, norm.getEpsilon().convertToDouble(), row)
                        : defineSoftmax(e, element, row);
  return [&e, map, element](Value x) { return roundTo(e, map(x), element); };
}

Value shiftFor(Emitter &e, Value maximum) {
  Value isEmpty = e.compare(arith::CmpFPredicate::OEQ, maximum, e.number(-HUGE_VAL, maximum));
  return e.select(isEmpty, e.number(0, maximum), maximum);
}

Value countedWeight(Emitter &e, AttentionOp op, Value weight) {
  Value zero = e.number(0, weight);
  return op.getZeroNans()
             ? e.select(e.compare(arith::CmpFPredicate::OGT, weight, zero), weight, zero)
             : weight;
}

/// With no keys at all, the result is an empty sum and not 0/0. Otherwise a query's weights are NaN
/// exactly if their sum is 0 or NaN.
Value inverseOfWeights(Emitter &e, AttentionOp op, Value sum) {
  Value zero = e.number(0, sum);
  Value counts = op.getZeroNans() ? e.compare(arith::CmpFPredicate::OGT, sum, zero)
                                  : e.isInside(Dim(0), shapeOf(op.getKey()).end()[-2]);
  return e.select(counts, e.div(e.number(1, sum), sum), zero);
}

Dim countMergePasses(Emitter &e, const Dim &length) {
  Value leadingZeros = e.create<math::CountLeadingZerosOp>(e.value(maxOf(length - 1, 0)));
  return e.variable(e.sub(e.value(64), leadingZeros));
}

} // namespace ingot::codegen
