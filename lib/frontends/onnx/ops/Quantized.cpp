// Operators on quantized integers.

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {

ArrayRef<Operator> quantizedOperators() { return {}; }

} // namespace ingot::frontends::onnx
