// Finds the first place in a block where an op's symbols all have values.

#ifndef INGOT_PASSES_PLAN_BINDERS_H
#define INGOT_PASSES_PLAN_BINDERS_H

#include "dialects/graph/GraphOps.h"

namespace ingot {

class Binders {
public:
  explicit Binders(Block &block) {
    for (Operation &op : block)
      for (const Dim &symbol : graph::getBoundSymbols(&op))
        binders[symbol.asSymbol().value_or("")] = &op;
  }

  /// The last op of the block that binds one of `op`'s symbols. Null if all are known at its start.
  Operation *lastFor(Operation *op) const {
    Operation *last = nullptr;
    graph::forEachOwnSymbol(op, [&](StringRef symbol) {
      Operation *binder = binders.lookup(symbol);
      if (binder && (!last || last->isBeforeInBlock(binder)))
        last = binder;
    });
    return last;
  }

private:
  llvm::StringMap<Operation *> binders;
};

} // namespace ingot

#endif // INGOT_PASSES_PLAN_BINDERS_H
