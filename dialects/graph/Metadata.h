// What a model says about itself, such as its class names. No pass reads it.

#ifndef INGOT_DIALECTS_GRAPH_METADATA_H
#define INGOT_DIALECTS_GRAPH_METADATA_H

#include "mlir/IR/BuiltinOps.h"

#include <string>
#include <vector>

namespace ingot::graph {

/// Keys and values, sorted by key.
using Metadata = std::vector<std::pair<std::string, std::string>>;

Metadata getMetadata(mlir::ModuleOp module);
/// Replaces an earlier value. An empty key is left out.
void setMetadata(mlir::ModuleOp module, const Metadata &entries);

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_METADATA_H
