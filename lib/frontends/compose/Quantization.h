// Conversions between reals and integers, in the one form that the quantization passes read.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_QUANTIZATION_H
#define INGOT_LIB_FRONTENDS_COMPOSE_QUANTIZATION_H

#include "lib/frontends/compose/Formula.h"

namespace ingot::frontends {

/// The reals that a quantized tensor can hold. As with a formula, nulls go through silently.
struct Grid {
  /// They broadcast to the tensor. `zero` has the type of its integers.
  Formula scale, zero;
  /// Unless it is 0, so many places of `axis` share their parameters. Those then have the tensor's
  /// rank, or rank 0.
  int64_t block = 0, axis = 0;

  /// Clamps to `range`, or else to the type of `zero`.
  Formula quantize(Value x, std::optional<graph::IntegerRange> range = std::nullopt) const;
  /// In f32.
  Formula dequantize(Value integers) const;

  /// Calls an elementwise `convert` with operands that broadcast, and gives its result in the shape
  /// of `x`.
  Formula apply(Value x, function_ref<Value(Formula x, Formula scale, Formula zero)> convert) const;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_QUANTIZATION_H
