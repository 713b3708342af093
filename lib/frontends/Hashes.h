// Two hashes of an imported model, which mean the same for every format.

#ifndef INGOT_LIB_FRONTENDS_HASHES_H
#define INGOT_LIB_FRONTENDS_HASHES_H

#include "dialects/graph/Dim.h"

#include "mlir/IR/BuiltinOps.h"

namespace ingot::frontends {

/// On a module: a hash of its ops, attributes, types, shapes and connections. Names, locations, the
/// order of independent ops, dead code and the values of weights leave it as it is.
inline constexpr StringLiteral kGraphHashAttr = "graph.graph_hash";
/// On a module: a hash of the values of its weights, in the order in which the graph reads them.
inline constexpr StringLiteral kWeightsHashAttr = "graph.weights_hash";
/// On a constant, until it is hashed: its value is a weight. Without this mark, only large
/// constants and arrays of floats are taken for weights.
inline constexpr StringLiteral kWeightAttr = "graph.weight";

/// Sets both hashes. The first is also the fingerprint, unless the importer gave one.
void addHashes(ModuleOp module);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_HASHES_H
