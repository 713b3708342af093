// The tables of supported ONNX operators, one for each file in ops/, and what those files share.

#ifndef INGOT_LIB_FRONTENDS_ONNX_OPERATORS_H
#define INGOT_LIB_FRONTENDS_ONNX_OPERATORS_H

#include "lib/frontends/compose/Positions.h"
#include "lib/frontends/onnx/Node.h"

namespace ingot::frontends::onnx {

constexpr size_t kAnyNumber = SIZE_MAX;

/// How many inputs or outputs a node may have, in any opset.
struct Count {
  constexpr Count(size_t exactly) : least(exactly), most(exactly) {}
  constexpr Count(size_t least, size_t most) : least(least), most(most) {}

  size_t least, most;
};

/// The element types of the first input. A weak scalar takes the type of the tensor beside it, so
/// a composition with fractions in it would be silently wrong for integers.
/// `Packed` is `Numbers`, and lets any input be of a type that has fewer than 8 bits.
enum class Accepts : uint8_t { Anything, Numbers, Floats, Bools, Packed };

struct Operator {
  StringLiteral name;
  /// The opset that introduced it.
  int64_t since;
  Count inputs;
  Accepts accepts;
  /// Gives the first output, or null after a reported error.
  Value (*import)(Node &node, graph::Builder &b);
  Count outputs = 1;
};

ArrayRef<Operator> activationOperators();
ArrayRef<Operator> attentionOperators();
ArrayRef<Operator> contribAttentionOperators();
ArrayRef<Operator> contribLayerOperators();
ArrayRef<Operator> contribQuantizedOperators();
ArrayRef<Operator> controlFlowOperators();
ArrayRef<Operator> optimizerOperators();
ArrayRef<Operator> recurrentOperators();
ArrayRef<Operator> sequenceOperators();
ArrayRef<Operator> elementwiseOperators();
ArrayRef<Operator> indexingOperators();
ArrayRef<Operator> normOperators();
ArrayRef<Operator> productOperators();
ArrayRef<Operator> reductionOperators();
ArrayRef<Operator> reshapeOperators();
ArrayRef<Operator> sourceOperators();
ArrayRef<Operator> windowOperators();
ArrayRef<Operator> scatterOperators();
ArrayRef<Operator> selectionOperators();
ArrayRef<Operator> detectionOperators();
ArrayRef<Operator> paddingOperators();
ArrayRef<Operator> featureOperators();
ArrayRef<Operator> treeOperators();
ArrayRef<Operator> resamplingOperators();
ArrayRef<Operator> resizeOperators();
ArrayRef<Operator> signalOperators();
ArrayRef<Operator> quantizedOperators();
ArrayRef<Operator> lossOperators();

/// The importer of an operator that is exactly one graph op.
template <typename Op>
Value importUnary(Node &node, graph::Builder &b) {
  return b.create<Op>(node.input(0));
}

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_OPERATORS_H
