// The norm that the losses share.

#ifndef INGOT_LIB_FRONTENDS_ONNX_OPS_NORMS_H
#define INGOT_LIB_FRONTENDS_ONNX_OPS_NORMS_H

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {

/// Finite even where the softmax itself underflows.
Value logSoftmax(graph::Builder &b, Value x, int64_t axis);

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_OPS_NORMS_H
