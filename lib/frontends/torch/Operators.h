// The tables of supported operators, one for each file in ops/.

#ifndef INGOT_LIB_FRONTENDS_TORCH_OPERATORS_H
#define INGOT_LIB_FRONTENDS_TORCH_OPERATORS_H

#include "lib/frontends/torch/Node.h"

namespace ingot::frontends::torch {

/// Whether a result shares its memory with an argument in torch, so that each sees writes to the
/// other. If so, the importer must build it from that argument with reshapes, transposes, slices,
/// broadcasts and gathers alone, which a write then undoes.
enum class Aliasing : uint8_t {
  Never,
  /// Wherever it was built in that way. The entry also serves the `_copy` form.
  View,
  /// Where the recorded strides show that torch needed no copy, as for reshape, contiguous and to.
  UnlessCopied,
};

struct Operator {
  /// Separated by spaces. "max.dim" serves one overload, and "max" all that have no entry of their
  /// own. Each also serves its in-place twin (`add_`, `__iand__`) and its `out=` form. Names
  /// outside ATen have their namespace: "torchvision::nms", "operator::add".
  StringLiteral names;
  /// Gives the first result, or null after a reported error.
  Value (*import)(Node &node, graph::Builder &b);
  Aliasing aliasing = Aliasing::Never;
};

ArrayRef<Operator> activationOperators();
ArrayRef<Operator> arrangementOperators();
ArrayRef<Operator> controlOperators();
ArrayRef<Operator> detectionOperators();
ArrayRef<Operator> elementwiseOperators();
ArrayRef<Operator> indexingOperators();
ArrayRef<Operator> logicOperators();
ArrayRef<Operator> lossOperators();
ArrayRef<Operator> normOperators();
ArrayRef<Operator> productOperators();
ArrayRef<Operator> quantizedOperators();
ArrayRef<Operator> recurrentOperators();
ArrayRef<Operator> reductionOperators();
ArrayRef<Operator> refusedOperators();
ArrayRef<Operator> resamplingOperators();
ArrayRef<Operator> scalarOperators();
ArrayRef<Operator> selectionOperators();
ArrayRef<Operator> sliceOperators();
ArrayRef<Operator> sourceOperators();
ArrayRef<Operator> viewOperators();
ArrayRef<Operator> windowOperators();

/// Every table.
inline SmallVector<ArrayRef<Operator>> allOperators() {
  return {
      activationOperators(),  arrangementOperators(), controlOperators(),    detectionOperators(),
      elementwiseOperators(), indexingOperators(),    logicOperators(),      lossOperators(),
      normOperators(),        productOperators(),     quantizedOperators(),  recurrentOperators(),
      reductionOperators(),   refusedOperators(),     resamplingOperators(), scalarOperators(),
      selectionOperators(),   sliceOperators(),       sourceOperators(),     viewOperators(),
      windowOperators(),
  };
}

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_OPERATORS_H
