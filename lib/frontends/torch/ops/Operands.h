// Reading the operands of ATen operators: their common type, an axis, indices.

#ifndef INGOT_LIB_FRONTENDS_TORCH_OPS_OPERANDS_H
#define INGOT_LIB_FRONTENDS_TORCH_OPS_OPERANDS_H

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Positions.h"
#include "lib/frontends/torch/Operators.h"

namespace ingot::frontends::torch {

/// The rank up to which an operator works, where it has no limit.
constexpr int64_t kAnyRank = INT64_MAX;

inline Type boolType(graph::Builder &b) { return IntegerType::get(b.getContext(), 1); }
/// f32 for f16 and bf16, in which torch computes those, and any other type itself.
inline Type widened(Type element) {
  return element.isF16() || element.isBF16() ? Float32Type::get(element.getContext()) : element;
}

/// The type to which torch promotes those of the tensors and Scalars `names` that are given.
Type commonType(Node &node, ArrayRef<StringRef> names);
/// The type for arithmetic on them. Bools count as ui8, so that their sum is their disjunction. A
/// half is widened unless all are tensors of that type: torch never rounds a number to it.
Type arithmeticType(Node &node, ArrayRef<StringRef> names);
/// The same for a function whose integer operands become floats.
Type floatType(Node &node, ArrayRef<StringRef> names);

inline Formula readAs(Node &node, graph::Builder &b, StringRef name, Type element) {
  return {b, node.operand(name, element)};
}
/// `x` times the Scalar `name`, whose default is 1.
Formula scaledBy(Node &node, Formula x, StringRef name);

/// A function of `self` that takes several steps. They are computed in at least f32.
template <Formula (*compose)(Node &, Formula)>
Value importComposed(Node &node, graph::Builder &b) {
  Type element = widened(floatType(node, {"self"}));
  return compose(node, readAs(node, b, "self", element)).to(node.resultElement());
}
/// A function of `self` that is one graph op on floats.
template <typename Op>
Value importFloatOp(Node &node, graph::Builder &b) {
  return b.create<Op>(node.operand("self", floatType(node, {"self"})));
}

/// A tensor and one of its axes. To torch, a tensor of rank 0 is a vector of one element here.
struct Along {
  Formula x;
  int64_t axis;
  bool isScalar;

  const Dim &extent() const { return graph::shapeOf(x)[axis]; }
  /// Gives a result the rank 0 again, if the tensor had it.
  Value restore(Value result) const { return isScalar ? x.builder().reshape(result, {}) : result; }
};
/// `x` along the argument `dim`.
std::optional<Along> readAlong(Node &node, graph::Builder &b, Value x,
                               std::optional<int64_t> fallback = std::nullopt);
/// The same, or along all elements in a row if there is no `dim`.
std::optional<Along> readAlongOrFlat(Node &node, graph::Builder &b, Value x);

/// The least or the greatest value of a type, which is infinite for floats.
Value extremeOf(graph::Builder &b, Type element, bool greatest);
/// log(exp(x) + exp(y)), without overflow.
Formula logAddExp(Formula x, Formula y);

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_OPS_OPERANDS_H
