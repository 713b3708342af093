// Values that are integers behind a `graph.dequantize`, and how to get at those integers.
//
// A view of a dequantized value is the same view of the integers, with the parameters moved along:
//
//   transpose(dequantize(q[N, K], s[N, 1]))   is   dequantize(transpose(q), s[1, N])
//
// Only a reshape that merges a block with the axis that counts the blocks has to stay outside.

#ifndef INGOT_PASSES_QUANTIZE_DEQUANTIZED_H
#define INGOT_PASSES_QUANTIZE_DEQUANTIZED_H

#include "passes/Rewriting.h"

namespace ingot {

struct Dequantized {
  /// Matches a dequantize of 8 or 16 bits whose parameters add no axis to its input.
  static std::optional<Dequantized> match(Value value);

  Value build(graph::Builder &b) const { return b.dequantize(steps, scale, zero); }
  /// Whether the scale or the zero point may change along `axis` of `steps`.
  bool variesAlong(int64_t axis) const;
  bool isPerTensor() const;
  Dequantized transpose(graph::Builder &b, ArrayRef<int64_t> order) const;
  /// Fails where the parameters cannot follow.
  std::optional<Dequantized> reshape(graph::Builder &b, ArrayRef<Dim> shape) const;

  Value steps, scale, zero;
};

/// Rewrites a view, gather, concat, pad or max pool of dequantized values as the same op on their
/// integers. Null if `op` is nothing of the kind.
Value moveBeforeDequantize(graph::Builder &b, Operation *op);

/// Rewrites a quantize so that it divides nothing at run time, or disappears. Null if it cannot.
Value foldQuantize(graph::Builder &b, graph::QuantizeOp op);

/// Bounds on a uniform, 8-bit or f32 constant, seen through views. Fails for any other, and a NaN.
std::optional<std::pair<double, double>> getExtremes(Value value);
/// Whether `value` is a constant of positive, normal numbers.
bool isPositiveConstant(Value value);

/// Moves si8 up by 128 into ui8, or ui8 down into si8.
Value flipSign(graph::Builder &b, Value bytes);

} // namespace ingot

#endif // INGOT_PASSES_QUANTIZE_DEQUANTIZED_H
