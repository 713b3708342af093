// Decides whether two arrays agree.
//
// Rounding errors follow the size of a sum's terms, not that of its result, so a bound for each
// element alone is either too tight near zero or too loose everywhere. The default has two parts:
// the whole array must reach an SQNR, and no element may be far beyond what that noise explains.

#ifndef INGOT_TOOLS_INGOT_VERIFY_COMPARE_H
#define INGOT_TOOLS_INGOT_VERIFY_COMPARE_H

#include "tools/ingot-run/Array.h"

#include <cmath>

namespace ingot::cli::verify {

struct Tolerance {
  /// "an SQNR of 90 dB", or "rtol 0.001 and atol 0".
  std::string str() const;
  bool isByElement() const { return relative || absolute; }

  double decibels = 0;
  /// Whether integers of 8 and 16 bits may be floats that were quantized. As many of them may then
  /// lie on the next step as the floats' noise explains.
  bool allowsTies = false;
  /// With either, floats are judged as by numpy.allclose instead.
  std::optional<double> relative, absolute;
};

/// An error that rounding alone was seen to cause.
struct Spread {
  double rms = 0, largest = 0;
};

struct Difference {
  /// "118.2 dB, largest error 3.8e-06", or "identical".
  std::string summary() const;

  bool agrees = true;
  /// Says how the arrays disagree, if they do.
  std::string complaint;
  /// The elements that are not equal, the ones that are numbers in both arrays, and all.
  size_t unequal = 0, finite = 0, count = 0;
  /// Over the numbers.
  double decibels = HUGE_VAL;
  Spread error;
};

/// The element types may differ. An error of a few times `spread` is always accepted.
Difference compare(const ArrayView &actual, const ArrayView &expected, const Tolerance &tolerance,
                   Spread spread = {});

} // namespace ingot::cli::verify

#endif // INGOT_TOOLS_INGOT_VERIFY_COMPARE_H
