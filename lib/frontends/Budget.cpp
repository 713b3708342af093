// Counts an import's work, and words its refusal.

#include "lib/frontends/Budget.h"

namespace ingot::frontends {

Budget::Budget(OpBuilder &builder, Location model, int maxNesting)
    : model(model), maxNesting(maxNesting) {
  builder.setListener(this);
}

/// An op has its own memory, and may have a type and a small constant that no other has.
void Budget::notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) {
  constexpr int64_t kBytesOfOp = 384;
  graphBytes += kBytesOfOp + sizeof(OpOperand) * (op->getNumOperands() + op->getNumResults());
}

bool Budget::allows(size_t bytes) {
  if (isSpent)
    return false;
  graphBytes += bytes;
  if (nesting > maxNesting)
    emitError(model) << "the functions and subgraphs are nested more than " << maxNesting
                     << " deep, which is the limit";
  else if (nodes > kMaxNodes)
    emitError(model) << "the model has more than " << kMaxNodes << " nodes, which is the limit; "
                     << "those of a function or a loop count each time that it is imported";
  else if (graphBytes > kMaxGraphBytes)
    emitError(model) << "the model's graph takes more than " << (kMaxGraphBytes >> 20)
                     << " MiB without its weights, which is the limit";
  else
    return true;
  isSpent = true;
  return false;
}

/// An empty graph counts too, as calls of it take time.
Budget::Level::Level(Budget &budget, size_t nodes) : budget(budget) {
  ++budget.nesting;
  budget.nodes += nodes + 1;
}

} // namespace ingot::frontends
