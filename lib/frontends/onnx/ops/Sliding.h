// How the window of a convolution or a pool slides over its input.

#ifndef INGOT_LIB_FRONTENDS_ONNX_OPS_SLIDING_H
#define INGOT_LIB_FRONTENDS_ONNX_OPS_SLIDING_H

#include "lib/frontends/onnx/Operators.h"
#include "lib/frontends/onnx/ops/Formula.h"

namespace ingot::frontends::onnx {

/// Every member has one value for each spatial axis.
struct Sliding {
  Shape space, window;
  Integers strides, dilations;
  /// The padding. That of auto_pad may depend on dynamic extents.
  Shape before, after;
  StringRef autoPad;
  bool ceilMode = false;

  Dim span(size_t axis) const { return (window[axis] - 1) * dilations[axis] + 1; }
  /// Whether the padding is more than the `pads` of an op can say.
  bool hasDynamicPads() const;
  /// The `pads` of an op whose input has been through `padDynamically`.
  Integers staticPads() const;
  Formula padDynamically(Formula x, const Formula::Operand &fill) const;

  /// How many windows fit each axis. Reports it if none does.
  std::optional<Shape> countWindows(Node &node) const;
  /// `[cells of a window, windows]`: where each cell lies on one axis of the unpadded input.
  Formula coordinates(graph::Builder &b, ArrayRef<Dim> counts, size_t axis) const;
  /// The same as row-major positions in the input's space, with its size for a cell of padding.
  Formula positions(graph::Builder &b, ArrayRef<Dim> counts) const;
};

/// Which attributes an operator has, besides `strides` and `pads`.
struct SlidingAttributes {
  bool hasDilations = true, hasAutoPad = true, hasCeilMode = false;
};

/// An attribute with `count` values, none below `least`, which is also their default.
std::optional<Integers> readPerAxis(Node &node, StringRef name, size_t count, int64_t least);
std::optional<Sliding> readSliding(Node &node, ArrayRef<Dim> space, ArrayRef<Dim> window,
                                   SlidingAttributes attributes);
/// Over the node's first input, with the window of `filter`, or of the attribute `kernel_shape`.
std::optional<Sliding> readFilterSliding(Node &node, Value filter, SlidingAttributes attributes);
std::optional<Sliding> readPoolSliding(Node &node, SlidingAttributes attributes);

/// Whether `extent` divides into `groups`. `counted` says of what it is, as in "channels".
bool requireGroups(Node &node, const Dim &extent, int64_t groups, StringRef counted);
/// Convolves as the node's attributes say. `x` has the shape of the node's first input.
Formula convolve(Node &node, Formula x, Value filter);
/// `bias` may be null.
Formula addChannelBias(Node &node, Formula x, Value bias);

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_OPS_SLIDING_H
