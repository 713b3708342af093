// How the window of a convolution or a pool slides over its input, which is
// `[batch, channels, space...]`, and the operators that are composed from that.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_WINDOWS_H
#define INGOT_LIB_FRONTENDS_COMPOSE_WINDOWS_H

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends {

/// Every member has one value for each spatial axis.
struct Sliding {
  Shape space, window;
  Integers strides, dilations;
  /// The padding. It may depend on dynamic extents.
  Shape before, after;
  bool ceilMode = false;

  Dim span(size_t axis) const { return (window[axis] - 1) * dilations[axis] + 1; }
  Integers constantWindow() const;
  /// Pads so that each axis gives ceil(extent / stride) results. An odd cell goes after the input
  /// if `upper`.
  void padToSame(bool upper);
  /// Whether the padding is more than the `pads` of an op can say.
  bool hasDynamicPads() const;
  /// The `pads` of an op whose input has been through `padDynamically`.
  Integers staticPads() const;
  Formula padDynamically(Formula x, const Formula::Operand &fill) const;

  /// How many windows fit each axis. Reports it if none does.
  std::optional<Shape> countWindows(Site &site) const;
  /// `[cells of a window, windows]`: where each cell lies on one axis of the unpadded input.
  Formula coordinates(graph::Builder &b, ArrayRef<Dim> counts, size_t axis) const;
  /// The same as row-major positions in the input's space, with its size for a cell of padding.
  Formula positions(graph::Builder &b, ArrayRef<Dim> counts) const;
};

/// Whether `extent` divides into `groups`. `counted` says of what it is, as in "channels".
bool requireGroups(Site &site, const Dim &extent, int64_t groups, StringRef counted);
Formula convolve(Formula x, Value filter, const Sliding &sliding, int64_t groups);
/// `bias` may be null.
Formula addChannelBias(Site &site, Formula x, Value bias);
/// A transposed convolution without any padding, and with zeros up to a multiple of the stride.
Formula convolveByPhases(Site &site, Formula x, Formula filter, const Sliding &sliding,
                         int64_t groups);
/// A transposed convolution, less the padding of `sliding`, and with `extra` cells after each axis.
Formula convolveTransposed(Site &site, Formula x, Formula filter, const Sliding &sliding,
                           int64_t groups, ArrayRef<Dim> extra);
/// The cells of each window, as `[batch, channels * cells, windows]`.
Value listWindows(Site &site, Formula x, const Sliding &sliding);
/// Adds each cell of `[batch, channels * cells, windows]` into its place in an image.
Value addWindows(Site &site, Formula x, const Sliding &sliding);

Formula averageWindows(Formula x, const Sliding &sliding, bool countsPadding);
Formula maximizeWindows(Formula x, const Sliding &sliding);
Formula sumWindows(Site &site, Formula x, Sliding sliding);
/// `[planes, 1, windows]`: the first of each window's `positions` that holds its maximum or NaN,
/// and the plane's size if the window is all padding.
Formula placesOfMaxima(Formula x, Formula maxima, Formula positions, bool takesLastNaN);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_WINDOWS_H
