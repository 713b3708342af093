// The rewrite loop and the matchers that passes share.

#include "passes/Rewriting.h"
#include "dialects/graph/Constants.h"

#include "mlir/IR/Iterators.h"

#include <cmath>

namespace ingot {
using namespace graph;

void rewriteInOrder(Operation *root, Rewrite rewrite) {
  root->walk([&](TensorOp op) {
    OpBuilder insertion(op);
    Builder builder(insertion, op.getLoc());
    // Extents that only a check proves equal may be spelled differently in the new value.
    Value result = op->getResult(0);
    if (Value replacement = builder.reshape(rewrite(builder, op), shapeOf(result))) {
      result.replaceAllUsesWith(replacement);
      op->erase();
    }
  });
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](TensorOp op) {
    if (op->use_empty())
      op->erase();
  });
}

static bool isNear(double actual, double expected) {
  return std::abs(actual - expected) <= 2e-7 * std::abs(expected);
}

bool isNear(Value value, double expected) {
  std::optional<double> actual = getUniformValue(value);
  return actual && isNear(*actual, expected);
}

Scaled matchScaled(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_nonnull<MulOp, DivOp>(op) || !isFloat(elementOf(value)))
    return {value};
  for (int side = 1; side >= (isa<MulOp>(op) ? 0 : 1); --side) {
    Value base = op->getOperand(1 - side);
    std::optional<double> constant = getUniformValue(op->getOperand(side));
    if (constant && std::isnormal(*constant) && base.getType() == value.getType())
      return {base, isa<MulOp>(op) ? *constant : 1 / *constant};
  }
  return {value};
}

Value matchScaledBy(Value value, double factor) {
  if (!value)
    return {};
  Scaled scaled = matchScaled(value);
  return isNear(scaled.factor, factor) ? scaled.base : Value();
}

} // namespace ingot
