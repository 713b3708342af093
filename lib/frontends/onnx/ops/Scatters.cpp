// Operators that write updates into a tensor.

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {

ArrayRef<Operator> scatterOperators() { return {}; }

} // namespace ingot::frontends::onnx
