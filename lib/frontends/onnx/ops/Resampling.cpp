// Operators that read an image at computed coordinates.

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {

ArrayRef<Operator> resamplingOperators() { return {}; }

} // namespace ingot::frontends::onnx
