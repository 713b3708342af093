// Holds one import to the limits on nesting and on the size of a graph.
//
// Calls are inlined, and a loop is built again whenever an extent turns out to change. So a small
// file can ask for an exponential amount of work, and only counting it as it is done can tell.

#ifndef INGOT_LIB_FRONTENDS_BUDGET_H
#define INGOT_LIB_FRONTENDS_BUDGET_H

#include "dialects/graph/Dim.h"
#include "dialects/graph/ModelLimits.h"

#include "mlir/IR/Builders.h"

namespace ingot::frontends {

/// The first limit that is passed is reported, and after that it allows nothing.
class Budget : OpBuilder::Listener {
public:
  /// Counts the ops that `builder` makes from now on.
  Budget(OpBuilder &builder, Location model, int maxNesting = kMaxNesting);
  Budget(const Budget &) = delete;
  Budget &operator=(const Budget &) = delete;

  /// Whether the next node may be imported. `bytes` is what it keeps beside its ops.
  [[nodiscard]] bool allows(size_t bytes = 0);

  /// Lives while one graph of `nodes` is imported. It is false if that is not allowed.
  class Level {
  public:
    Level(Budget &budget, size_t nodes);
    Level(const Level &) = delete;
    Level &operator=(const Level &) = delete;
    ~Level() { --budget.nesting; }

    explicit operator bool() const { return budget.allows(); }

  private:
    Budget &budget;
  };

private:
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override;

  Location model;
  /// The model's own graph is not nested.
  int nesting = -1, maxNesting;
  /// Nor does entering it count as a node.
  int64_t nodes = -1, graphBytes = 0;
  bool isSpent = false;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_BUDGET_H
