// Looks through the ops that only rearrange elements.

#ifndef INGOT_DIALECTS_GRAPH_VIEWS_H
#define INGOT_DIALECTS_GRAPH_VIEWS_H

#include "dialects/graph/GraphOps.h"

namespace ingot::graph {

/// The constant that `value` is, or is a view of. Null if there is none.
inline ConstantOp constantBehindViews(Value value) {
  Operation *op = value.getDefiningOp();
  while (op && op->hasTrait<View>())
    op = op->getOperand(0).getDefiningOp();
  return dyn_cast_or_null<ConstantOp>(op);
}

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_VIEWS_H
