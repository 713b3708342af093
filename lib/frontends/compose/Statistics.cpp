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

std::optional<Losses> measureLosses(Site &site, Formula scores, Value targets, Value classWeights,
                                    std::optional<int64_t> ignored) {
  Builder &b = scores.builder();
  if (!site.requireRank(scores, 2))
    return std::nullopt;
  ArrayRef<Dim> shape = shapeOf(scores);
  Dim batch = shape[0], classes = shape[1], space = product(shape.drop_front(2));
  Shape places = joinShapes({batch, shape.drop_front(2)});
  Formula labels(b, targets);
  auto agree = [&](const Dim &actual, const Dim &needed) {
    return site.checks().equal(actual, needed, "the labels must match the scores");
  };
  if (!isInteger(elementOf(labels)) || !std::ranges::equal(shapeOf(labels), places, agree)) {
    site.fail("the labels are {0}, but must be integers of the shape {1}", typeOf(labels).str(),
              toString(places));
    return std::nullopt;
  }

  labels = labels.toSi64().reshape({batch, space});
  Formula isIgnored = ignored ? labels.equals(b.weakInt(*ignored)) : Formula::of(b, 0).equals(1);
  labels = labels.like(b.index(labels.unless(isIgnored, 0), classes));
  Formula weights = scores.like(1).broadcast({batch, space});
  if (classWeights)
    weights = scores.like(widen(b, site.vector(classWeights, classes, "weight", "classes")))
                  .gather(labels, 0);

  Formula cells =
      (Formula::count(b, batch, 1) * classes + labels) * space + Formula::count(b, space);
  Formula losses =
      (-scores.reshape({product(shape)}).gather(cells, 0) * weights).unless(isIgnored, 0);
  return Losses{losses.reshape(places), weights.unless(isIgnored, 0)};
}

Formula vectorNorm(Formula x, Axes axes, double order) {
  if (!x)
    return x;
  x = x.like(widen(x.builder(), x));
  if (order == 0)
    return (~x.equals(0)).to(elementOf(x)).sum(axes);
  if (order == 1)
    return x.abs().sum(axes);
  if (order == 2)
    return (x * x).sum(axes).sqrt();
  if (std::isinf(order))
    return order > 0 ? x.abs().reduce<ReduceMaxOp>(axes) : x.abs().reduce<ReduceMinOp>(axes);
  return x.abs().pow(order).sum(axes).pow(1 / order);
}

Formula meanSquareOfChannels(Formula x, int64_t size) {
  // The channels become the one spatial axis of a pool.
  ArrayRef<Dim> shape = shapeOf(x);
  Formula squares = (x * x).reshape({shape[0], shape[1], product(shape.drop_front(2))});
  return squares.transpose({0, 2, 1})
      .apply<AvgPoolOp>(Integers{size}, Integers{1}, Integers{1},
                        Integers{(size - 1) / 2, size / 2}, /*ceil_mode=*/false,
                        /*channels_last=*/false, /*count_padding=*/true)
      .transpose({0, 2, 1})
      .reshape(shape);
}

} // namespace ingot::frontends
