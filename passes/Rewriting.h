// What the passes that match and rewrite graphs share.

#ifndef INGOT_PASSES_REWRITING_H
#define INGOT_PASSES_REWRITING_H

#include "dialects/graph/Builder.h"

#include "llvm/ADT/SetVector.h"

namespace ingot {

/// Gives the value that replaces an op's result, or null to leave the op alone.
using Rewrite = function_ref<Value(graph::Builder &, Operation *)>;

/// Offers each tensor op under `root` to `rewrite`, once and in order, so that an op sees its
/// operands already rewritten. Erases what that makes dead. New ops get the old one's device.
void rewriteInOrder(Operation *root, Rewrite rewrite);
/// The same for an optional rewrite that makes one op of several. That op takes their pin, and the
/// rewrite is undone if it would join different pins, or give one to an anchor that had none.
void mergeInOrder(Operation *root, Rewrite rewrite);
/// Gives the op of `replacement` the names of `op` and of all that will be dead without it.
void keepNames(Operation *op, Value replacement);

/// Erases the tensor ops under `root` that nothing reads, and those that only they read.
void eraseDeadOps(Operation *root);

/// The ops that constant folding computes, in order.
llvm::SetVector<Operation *> findFoldableOps(Operation *root);

/// The order of a transpose that moves axis `from` to position `to`.
SmallVector<int64_t> moveAxis(int64_t rank, int64_t from, int64_t to);

/// The extent of `operand` on `axis` of a result of `rank` that it broadcasts to.
Dim extentAlong(Value operand, int64_t axis, int64_t rank);
/// Clamps the integers `steps`, at only those ends where `range` is narrower than their type's.
Value clampSteps(graph::Builder &b, Value steps, graph::IntegerRange range);

/// Reshapes `count` axes from `first` on to `extents`.
Value reshapeAxes(graph::Builder &b, Value value, int64_t first, int64_t count,
                  ArrayRef<Dim> extents);

/// The input of `conv`, or a value of its shape, with the convolution's padding stored as `fill`.
Value storePadding(graph::Builder &b, graph::ConvOp conv, Value input, Value fill);
/// The change to `conv` that goes with that.
NamedAttribute withoutPadding(graph::ConvOp conv);
/// The change that makes `conv` pad its bytes with `fill`.
NamedAttribute withFill(graph::ConvOp conv, int64_t fill);

/// Lays one value for each filter, or one for all, along the channels of `conv`'s result.
Value alongChannels(graph::Builder &b, graph::ConvOp conv, Value values);

/// The rewrite of `ingot-narrow-products`, for one op.
Value narrowProduct(graph::Builder &b, Operation *op);

/// Whether `value` is a constant whose elements are all `expected`, to the precision of f32.
bool isNear(Value value, double expected);

/// `base` times a constant `factor`.
struct Scaled {
  Value base;
  double factor = 1;
};

/// Sees through one product with, or quotient by, a finite uniform constant that does not change
/// the type. Any other value is itself times one.
Scaled matchScaled(Value value);
/// The `x` of `x * factor`, or null.
Value matchScaledBy(Value value, double factor);

/// Tries `match` on the operands of the `Op` that defines `value`, in both orders.
template <typename Op>
Value matchEitherOrder(Value value, function_ref<Value(Value, Value)> match) {
  auto op = value ? value.getDefiningOp<Op>() : nullptr;
  if (!op)
    return {};
  Value found = match(op.getLhs(), op.getRhs());
  return found ? found : match(op.getRhs(), op.getLhs());
}

/// The operand of the unary `Op` that defines `value`, or null.
template <typename Op>
Value matchInputOf(Value value) {
  auto op = value ? value.getDefiningOp<Op>() : nullptr;
  return op ? op.getInput() : Value();
}

} // namespace ingot

#endif // INGOT_PASSES_REWRITING_H
