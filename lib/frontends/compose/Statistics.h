// Reductions and norms that are no graph op of their own. Reduced axes stay, as in those ops.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_STATISTICS_H
#define INGOT_LIB_FRONTENDS_COMPOSE_STATISTICS_H

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends {

/// In ascending order.
using Axes = ArrayRef<int64_t>;

template <typename Op>
Value reduce(graph::Builder &b, Value x, Axes axes) {
  return axes.empty() ? x : b.create<Op>(x, axes);
}

/// A maximum or a minimum, of bools too.
template <typename Op>
Value reduceExtreme(graph::Builder &b, Value x, Axes axes) {
  return b.cast(reduce<Op>(b, asNumbers(b, x), axes), graph::elementOf(x));
}

/// Removes the axes that a reduction has left.
Value dropAxes(graph::Builder &b, Value reduced, Axes axes);
Value logSumExp(graph::Builder &b, Value x, Axes axes);
/// The first or the last place that holds `extreme`. As in NumPy, a NaN counts as that.
Value placeOfExtreme(graph::Builder &b, Value x, Value extreme, int64_t axis, bool last);

struct Moments {
  Formula mean, centred, variance;
};
/// The variance comes from the centred values, as the difference of two means would cancel.
Moments measure(Formula x, ArrayRef<int64_t> axes);
/// The norm of that `order` over `axes`, which stay, in at least f32.
Formula vectorNorm(Formula x, Axes axes, double order);
/// The mean square of the `size` channels around each, with zeros beyond the ends. `x` is not null.
Formula meanSquareOfChannels(Formula x, int64_t size);
/// Finite even where the softmax itself underflows.
Value logSoftmax(graph::Builder &b, Value x, int64_t axis);
/// Batch norm with given statistics, as one product and one sum along axis 1. The four vectors
/// share a float type, which may be wider than that of `x`.
Value normalizeChannels(graph::Builder &b, Value x, Value mean, Value variance, Value scale,
                        Value bias, double epsilon);

struct Losses {
  Formula values, weights;
};
/// The negative log-likelihood at each place, and its weight. `scores` is `[batch, classes,
/// space...]`, and `targets` names a class for each of the other places. `classWeights` may be
/// null.
std::optional<Losses> measureLosses(Site &site, Formula scores, Value targets, Value classWeights,
                                    std::optional<int64_t> ignored);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_STATISTICS_H
