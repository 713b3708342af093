// Fourier transforms and their windows.

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {

ArrayRef<Operator> signalOperators() { return {}; }

} // namespace ingot::frontends::onnx
