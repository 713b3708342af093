// The attributes that say how the window of a convolution or a pool slides over its input.

#ifndef INGOT_LIB_FRONTENDS_ONNX_OPS_SLIDING_H
#define INGOT_LIB_FRONTENDS_ONNX_OPS_SLIDING_H

#include "lib/frontends/compose/Windows.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {

/// The attribute auto_pad.
StringRef readAutoPad(Node &node);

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

/// Convolves as the node's attributes say. `x` has the shape of the node's first input.
Formula convolve(Node &node, Formula x, Value filter);
/// The same for an average pool.
Value averagePool(Node &node, Formula x, SlidingAttributes attributes);

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_OPS_SLIDING_H
