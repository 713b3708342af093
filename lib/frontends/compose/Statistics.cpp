// Composes reductions and norms from graph ops.

#include "lib/frontends/compose/Statistics.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

Value dropAxes(Builder &b, Value reduced, Axes axes) {
  if (!reduced)
    return reduced;
  Shape shape(shapeOf(reduced));
  for (int64_t axis : llvm::reverse(axes))
    shape.erase(shape.begin() + axis);
  return b.reshape(reduced, shape);
}

Value logSumExp(Builder &b, Value x, Axes axes) {
  // Subtracting the maximum prevents overflow, but an infinite one would leave NaN.
  Value most = reduce<ReduceMaxOp>(b, x, axes);
  Value isFinite = b.create<LtOp>(b.create<AbsOp>(most), b.weakFloat(INFINITY));
  Value shift = b.create<SelectOp>(isFinite, most, b.weakFloat(0));
  Value sum = reduce<ReduceSumOp>(b, b.create<ExpOp>(b.sub(x, shift)), axes);
  return b.add(b.create<LogOp>(sum), shift);
}

Value placeOfExtreme(Builder &b, Value x, Value extreme, int64_t axis, bool last) {
  Value isExtreme = b.create<EqOp>(x, extreme);
  if (isFloat(elementOf(x)))
    isExtreme = b.create<OrOp>(isExtreme, b.create<NotOp>(b.create<EqOp>(x, x)));
  Value places =
      b.create<SelectOp>(isExtreme, alongAxis(b, b.iota(shapeOf(x)[axis]), axis, rankOf(x)),
                         b.weakInt(last ? 0 : INT64_MAX));
  return last ? reduce<ReduceMaxOp>(b, places, axis) : reduce<ReduceMinOp>(b, places, axis);
}

Moments measure(Formula x, ArrayRef<int64_t> axes) {
  Formula mean = x.reduce<ReduceMeanOp>(axes), centred = x - mean;
  return {mean, centred, (centred * centred).reduce<ReduceMeanOp>(axes)};
}

Value logSoftmax(Builder &b, Value x, int64_t axis) {
  Value wide = widen(b, x), shifted = b.sub(wide, b.create<ReduceMaxOp>(wide, Integers{axis}));
  Value sum = b.create<ReduceSumOp>(b.create<ExpOp>(shifted), Integers{axis});
  return x ? b.cast(b.sub(shifted, b.create<LogOp>(sum)), elementOf(x)) : nullptr;
}

Value normalizeChannels(Builder &b, Value x, Value mean, Value variance, Value scale, Value bias,
                        double epsilon) {
  Type element = elementOf(x);
  Value factor = b.div(scale, b.create<SqrtOp>(b.add(variance, b.weakFloat(epsilon))));
  Value offset = b.sub(bias, b.mul(mean, factor));
  Value scaled = b.mul(x, alongAxis(b, b.cast(factor, element), 1, rankOf(x)));
  return b.add(scaled, alongAxis(b, b.cast(offset, element), 1, rankOf(x)));
}

} // namespace ingot::frontends
