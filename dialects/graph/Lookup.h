// The one kind of gather that fuses like an elementwise op.

#ifndef INGOT_DIALECTS_GRAPH_LOOKUP_H
#define INGOT_DIALECTS_GRAPH_LOOKUP_H

#include "dialects/graph/GraphOps.h"

namespace ingot::graph {

/// Whether `op` gathers from a table of 256 bytes by ui8 indices, none of which is out of range.
inline bool isByteLookup(Operation *op) {
  auto gather = dyn_cast<GatherOp>(op);
  return gather && shapeOf(gather.getInput()) == ArrayRef<Dim>(256) &&
         elementOf(gather).isInteger(8) && elementOf(gather.getIndices()).isUnsignedInteger(8);
}

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_LOOKUP_H
