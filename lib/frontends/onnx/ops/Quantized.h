// What the standard's quantized operators share with those of ONNX Runtime.

#ifndef INGOT_LIB_FRONTENDS_ONNX_OPS_QUANTIZED_H
#define INGOT_LIB_FRONTENDS_ONNX_OPS_QUANTIZED_H

#include "lib/frontends/compose/Quantization.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {

/// Checks that `x` is quantized, and that `zero`, which may be null, has its type.
bool requireQuantized(Node &node, Value x, Value zero, int64_t mostBytes);
/// `parameter`, which must have one value for each `block` of places on `axis` of `x`.
Formula perBlock(Node &node, Formula parameter, Value x, int64_t axis, int64_t block,
                 StringRef role);
/// Quantizes `y` to 8 bits with the single scale at input `index`, and the zero point after it.
/// Without one, the type is `fallback`.
Formula quantizeResult(Node &node, Formula y, size_t index, Type fallback = {});
/// The grid of DynamicQuantizeLinear: ui8 over the range of `x` and 0.
Grid fitGrid(Formula x);

/// An 8-bit operand of an operator, with its parameters among the node's inputs.
struct QuantizedOperand {
  Formula value;
  StringRef name;
  /// The axis, counted from the end, that a vector of parameters lies along. Nothing if one value
  /// must serve the whole tensor.
  std::optional<int64_t> axisFromEnd;

  /// The first and the second operand of a matrix product, which may be vectors.
  static QuantizedOperand left(Node &node, graph::Builder &b, Value lhs);
  static QuantizedOperand right(Node &node, graph::Builder &b, Value rhs);

  /// The scale at input `index`, in f32. It broadcasts to the operand.
  Formula scale(Node &node, size_t index) const;
  /// In si32, less `zero`, which may be null.
  Formula centred(Node &node, Value zero) const;
  /// In f32, by the scale and the zero point at those inputs. The zero point may be absent.
  Formula real(Node &node, size_t scaleIndex, size_t zeroIndex) const;
  Formula real(Node &node, size_t scaleIndex) const {
    return real(node, scaleIndex, scaleIndex + 1);
  }

private:
  Formula parameter(Node &node, Value given, StringRef kind) const;
};

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_OPS_QUANTIZED_H
