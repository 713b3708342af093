// A model's inputs, outputs and symbols, as its function declares them.

#ifndef INGOT_DIALECTS_GRAPH_SIGNATURE_H
#define INGOT_DIALECTS_GRAPH_SIGNATURE_H

#include "dialects/graph/GraphOps.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace ingot::graph {

struct Signature {
  struct Port {
    std::string name;
    TensorType type;
  };
  struct Symbol {
    std::string name;
    int64_t min = 0, max = INT64_MAX;
  };

  /// A port without a name is called `input0`, `output0` and so on.
  explicit Signature(FunctionOpInterface function);

  SmallVector<Port> inputs, outputs;
  /// In the order in which the inputs bind them.
  SmallVector<Symbol> symbols;
};

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_SIGNATURE_H
