// Matrix products by NumPy's rules, and Einstein summation.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_PRODUCTS_H
#define INGOT_LIB_FRONTENDS_COMPOSE_PRODUCTS_H

#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends {

/// A vector is a row on the left of a product and a column on the right.
Value asLeftMatrix(Site &site, graph::Builder &b, Value lhs);
Value asRightMatrix(Site &site, graph::Builder &b, Value rhs);
/// Removes the axes that those two added.
Value dropVectorAxes(graph::Builder &b, Value product, Value lhs, Value rhs);
/// All three steps around a graph.matmul.
Value multiplyMatrices(Site &site, graph::Builder &b, Value lhs, Value rhs);

Value einsum(Site &site, graph::Builder &b, std::string equation, ArrayRef<Value> inputs);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_PRODUCTS_H
