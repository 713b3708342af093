// The integer arithmetic that quantized layers fold to, which is TOSA's.
//
// A layer takes si8 tensors, forms si32 sums in some unit, and requantizes them. With a unit of
// 0.002 and a result on the grid 0.05 * (q - 3), the factor 0.04 is 1374389535 / 2^35:
//
//   cast<si8>(min(max(rescale(sums, 1374389535, 35) + 3, -128), 127))
//
// Every layer ends in exactly these ops, so that a device can recognise it.

#ifndef INGOT_PASSES_QUANTIZE_FIXED_ARITHMETIC_H
#define INGOT_PASSES_QUANTIZE_FIXED_ARITHMETIC_H

#include "dialects/graph/Literal.h"
#include "passes/Rewriting.h"

namespace ingot::fixed {

inline constexpr graph::IntegerRange kByteRange{-128, 127};

/// The numbers `scale * (q - zero)`, for si8 values `q` in `range`.
struct Grid {
  /// That of a quantize or a dequantize of 8 bits, with one constant scale and zero point. Those of
  /// ui8 move down by 128.
  static std::optional<Grid> of(Operation *op);
  bool hasSteps(const Grid &other) const { return scale == other.scale && zero == other.zero; }
  /// As `graph.quantize` computes it.
  int64_t nearest(double real) const;

  Value quantize(graph::Builder &b, Value real) const;
  Value dequantize(graph::Builder &b, Value bytes) const;

  double scale = 1;
  int64_t zero = 0;
  graph::IntegerRange range = kByteRange;
};

/// A float tensor that is si8 values on a grid.
struct Activation {
  Value bytes;
  Grid grid;
};

std::optional<Activation> matchActivation(graph::Builder &b, Value real);
/// The one number that a constant is, quantized or not.
std::optional<double> matchNumber(Value real);

/// Adds 128 to si8 values.
Value toUnsigned(graph::Builder &b, Value bytes);
/// The input of `toUnsigned`, or null.
Value matchUnsigned(Value bytes);
/// Takes 128 from ui8 values, and leaves si8 as it is.
Value toSigned(graph::Builder &b, Value bytes);

inline Type byteType(graph::Builder &b) { return graph::signedType(b.getContext(), 8); }
inline Type wordType(graph::Builder &b) { return graph::signedType(b.getContext(), 32); }
/// A constant of si8, si32 or f32. It has rank 0 if the numbers are all one.
Value makeConstant(graph::Builder &b, ArrayRef<double> numbers, ArrayRef<Dim> shape, Type element);

/// The si32 distance of each value from the zero point.
Value centre(graph::Builder &b, const Activation &x);

/// Whether each factor has a shift of its own, or all have one of at most 31, for which it makes no
/// difference whether a device rounds once or twice.
enum class Shifts : uint8_t { Separate, Common };
/// Multiplies by positive `factors`, which broadcast as `shape`.
Value rescale(graph::Builder &b, Value sums, ArrayRef<double> factors, ArrayRef<Dim> shape = {},
              Shifts shifts = Shifts::Separate);
/// Puts sums that count `units` on `grid`.
Value requantize(graph::Builder &b, Value sums, const Grid &grid, ArrayRef<double> units,
                 ArrayRef<Dim> shape = {}, Shifts shifts = Shifts::Separate);

// Each of these gives the si8 values of `real` on `grid`, or null if `real` is not of its kind.

/// A convolution or a matmul by quantized weights, then constant factors and terms for each
/// channel.
Value foldProduct(graph::Builder &b, Value real, const Grid &grid);
/// An average pool, a mean or a sum.
Value foldAverage(graph::Builder &b, Value real, const Grid &grid);
/// Sums, products and functions of activations, element by element.
Value foldElementwise(graph::Builder &b, Value real, const Grid &grid);

} // namespace ingot::fixed

#endif // INGOT_PASSES_QUANTIZE_FIXED_ARITHMETIC_H
