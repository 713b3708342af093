// The parts of a matrix product that the quantized operators share, and Einsum.

#ifndef INGOT_LIB_FRONTENDS_ONNX_OPS_PRODUCTS_H
#define INGOT_LIB_FRONTENDS_ONNX_OPS_PRODUCTS_H

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {

/// As in NumPy, a vector is a row on the left of a product and a column on the right.
Value asLeftMatrix(Node &node, graph::Builder &b, Value lhs);
Value asRightMatrix(Node &node, graph::Builder &b, Value rhs);
/// Removes the axes that those two added.
Value dropVectorAxes(graph::Builder &b, Value product, Value lhs, Value rhs);

Value importEinsum(Node &node, graph::Builder &b);

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_OPS_PRODUCTS_H
