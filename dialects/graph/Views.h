// Looks through the ops that only rearrange elements.

#ifndef INGOT_DIALECTS_GRAPH_VIEWS_H
#define INGOT_DIALECTS_GRAPH_VIEWS_H

#include "dialects/graph/GraphOps.h"

namespace ingot::graph {

inline Value behindViews(Value value) {
  for (Operation *op = value.getDefiningOp(); op && op->hasTrait<View>();
       op = value.getDefiningOp())
    value = op->getOperand(0);
  return value;
}

/// The constant that `value` is, or is a view of. Null if there is none.
inline ConstantOp constantBehindViews(Value value) {
  return behindViews(value).getDefiningOp<ConstantOp>();
}

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_VIEWS_H
