// How each framework combines the element types of an op's operands.

#ifndef INGOT_DIALECTS_GRAPH_PROMOTION_H
#define INGOT_DIALECTS_GRAPH_PROMOTION_H

#include "dialects/graph/GraphOps.h"

namespace ingot::graph {

struct PromotionRules {
  /// The value of a module's `graph.promotion`.
  StringLiteral name;
  /// Whether tensors of different types combine, and integers become floats where an op needs them.
  bool convertsTensors;
  /// Whether two tensors with axes must then still have one type, unless both hold floats.
  bool mixesOnlyFloats = false;
};

/// The rules that the module around `op` names: null if it names none, and a reported failure if
/// it names unknown ones.
FailureOr<const PromotionRules *> findPromotionRules(Operation *op);

/// The type that `operands` share in PyTorch, or null if they have none.
Type promoteAsPyTorch(ValueRange operands);

/// "operand 0 is si8[3], operand 1 is int"
std::string describeOperands(Operation *op);

/// The element type that `op` computes in, or a reported failure. Null if `op` promotes no operand.
FailureOr<Type> inferPromotedType(TensorOp op);

/// The element type of `op`'s result, or a reported failure.
FailureOr<Type> inferElementType(TensorOp op);

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_PROMOTION_H
