// Operators that sort, select or count elements.

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {

ArrayRef<Operator> selectionOperators() { return {}; }

} // namespace ingot::frontends::onnx
