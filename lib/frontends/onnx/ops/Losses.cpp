// Loss functions.

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {

ArrayRef<Operator> lossOperators() { return {}; }

} // namespace ingot::frontends::onnx
