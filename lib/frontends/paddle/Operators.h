// The tables of supported Paddle operators, one for each file in ops/, and what those files share.

#ifndef INGOT_LIB_FRONTENDS_PADDLE_OPERATORS_H
#define INGOT_LIB_FRONTENDS_PADDLE_OPERATORS_H

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Positions.h"
#include "lib/frontends/paddle/Node.h"

namespace ingot::frontends::paddle {

struct Operator {
  /// As PIR calls them, without the underscore of an in-place variant.
  StringLiteral names;
  /// The names of the operands, in PIR's order. A plain one must be one tensor. One that ends in
  /// '*' must be at least one, and one that ends in '?' may be anything, or an attribute instead.
  /// With "...", the importer takes them by their places.
  StringLiteral operands;
  /// Gives the first result, or null after a reported error.
  Value (*import)(Node &node, graph::Builder &b);
};

/// Null if `type` is not supported.
const Operator *findOperator(StringRef type);

ArrayRef<Operator> activationOperators();
ArrayRef<Operator> controlOperators();
ArrayRef<Operator> detectionOperators();
ArrayRef<Operator> elementwiseOperators();
ArrayRef<Operator> indexingOperators();
ArrayRef<Operator> layoutOperators();
ArrayRef<Operator> normOperators();
ArrayRef<Operator> productOperators();
ArrayRef<Operator> reductionOperators();
ArrayRef<Operator> resamplingOperators();
ArrayRef<Operator> sourceOperators();
ArrayRef<Operator> windowOperators();

/// The importer of an operator that is exactly one graph op.
template <typename GraphOp>
Value importUnary(Node &node, graph::Builder &b) {
  return b.create<GraphOp>(node.tensor("x"));
}

/// The operand `x` as `[batch, channels, space...]`, wherever `data_format` has its channels.
struct Images {
  /// `x` is null after an error.
  Images(Node &node, graph::Builder &b, int64_t leastRank = 3);

  ArrayRef<Dim> space() const { return graph::shapeOf(x).drop_front(2); }
  /// Moves the channels of a result to where they were.
  Value restore(Value result) const;

  Formula x;
  bool hasChannelsLast;
};

} // namespace ingot::frontends::paddle

#endif // INGOT_LIB_FRONTENDS_PADDLE_OPERATORS_H
