// Which parts of an ONNX model its fingerprint covers.

#ifndef INGOT_LIB_FRONTENDS_ONNX_IDENTITY_H
#define INGOT_LIB_FRONTENDS_ONNX_IDENTITY_H

#include "lib/frontends/onnx/TensorLoader.h"

namespace ingot::frontends::onnx {

/// Adds the model's graphs and functions to `fingerprint`, which must be that of `tensors`. Their
/// tensors are loaded here, so that it does not matter which branches are imported later. Fails if
/// one of them is damaged.
LogicalResult addModel(Fingerprint &fingerprint, const ModelProto &model, TensorLoader &tensors,
                       Location location);

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_IDENTITY_H
