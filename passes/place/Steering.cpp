// Follows sizes and conditions back to the arithmetic that computes them.

#include "passes/place/Steering.h"
#include "passes/place/Costs.h"

#include "mlir/IR/Iterators.h"

namespace ingot {
using namespace graph;

static bool isSmall(Value value) {
  constexpr int64_t kFewElements = 64;
  return provablyAtMost(typeOf(value).getNumElements(), kFewElements);
}

bool isCounter(Value value) { return isSmall(value) && !isFloat(elementOf(value)); }

DenseSet<Operation *> findSteering(Operation *root) {
  DenseSet<Operation *> steering;
  auto steers = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    return steering.contains(user) || isa<BindOp>(user) ||
           (isa<IfOp, WhileOp, YieldOp, WriteStateOp>(user) && isCounter(use.get()));
  };
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](TensorOp op) {
    Value result = op->getResult(0);
    // An importer leaves the arithmetic that it has turned into extents without a reader.
    bool isRead = !result.use_empty();
    if (!isProduct(op) && (isRead ? isSmall(result) : isCounter(result)) &&
        llvm::all_of(op->getOperands(), isSmall) && llvm::all_of(result.getUses(), steers))
      steering.insert(op);
  });
  return steering;
}

} // namespace ingot
