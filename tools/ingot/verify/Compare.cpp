// Measures the error in one sweep, and finds the worst element in another.

#include "tools/ingot/verify/Compare.h"
#include "tools/ingot-run/Summary.h"

#include "absl/strings/str_format.h"

#include <algorithm>
#include <cstring>

namespace ingot::cli::verify {

/// How many times the accepted noise a single element's error may be.
constexpr double kPeak = 16;
/// How many times the reference path's own rounding error is accepted.
constexpr double kSpreads = 8;
/// Values beyond this are masks. They would drown the others, so each is judged by itself.
constexpr double kMask = 1e8;

std::string Tolerance::str() const {
  return isByElement()
             ? absl::StrCat("rtol ", relative.value_or(0), " and atol ", absolute.value_or(0))
             : absl::StrCat("an SQNR of ", decibels, " dB");
}

std::string Difference::summary() const {
  if (unequal == 0)
    return complaint.empty() ? "identical" : complaint;
  if (error.largest == 0)
    return absl::StrCat(unequal, " of ", count, " elements unequal");
  return absl::StrFormat("%.1f dB, largest error %.2g", decibels, error.largest);
}

static bool isEqualAt(const ArrayView &a, const ArrayView &b, size_t index) {
  size_t size = elementSize(a.type);
  if (a.type == b.type && !isFloat(a.type) && a.type != ElementType::Bool)
    return std::memcmp(&a.bytes[index * size], &b.bytes[index * size], size) == 0;
  double x = numberAt(a, index), y = numberAt(b, index);
  return x == y || (std::isnan(x) && std::isnan(y));
}

static std::string placeOf(size_t index, std::span<const int64_t> shape) {
  std::vector<int64_t> place(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    place[axis] = int64_t(index % shape[axis]);
  return artifact::toString(place);
}

Difference compare(const ArrayView &actual, const ArrayView &expected, const Tolerance &tolerance,
                   Spread spread) {
  if (!std::ranges::equal(actual.shape, expected.shape))
    return {false, absl::StrCat("its shape is ", artifact::toString(actual.shape),
                                ", but should be ", artifact::toString(expected.shape))};
  Difference result{.count = actual.bytes.size() / elementSize(actual.type)};
  double signal = 0, noise = 0, magnitudes = 0, ordinary = 0;
  for (size_t i = 0; i < result.count; ++i) {
    double a = numberAt(actual, i), b = numberAt(expected, i);
    result.unequal += !isEqualAt(actual, expected, i);
    if (!std::isfinite(a) || !std::isfinite(b))
      continue;
    ++result.finite;
    if (std::abs(b) >= kMask)
      continue;
    ++ordinary;
    signal += b * b;
    noise += (a - b) * (a - b);
    magnitudes += std::abs(b);
    result.error.largest = std::max(result.error.largest, std::abs(a - b));
  }
  if (result.unequal == 0)
    return result;
  ordinary = std::max(ordinary, 1.0);
  result.error.rms = std::sqrt(noise / ordinary);
  result.decibels = noise == 0 ? HUGE_VAL : 10 * std::log10(signal / noise);

  double level = std::pow(10, -tolerance.decibels / 20), relative = 0, absolute = 0;
  bool isQuiet = true;
  if (isFloat(actual.type) && tolerance.isByElement()) {
    relative = tolerance.relative.value_or(0);
    absolute = tolerance.absolute.value_or(0);
  } else if (isFloat(actual.type)) {
    relative = kPeak * level;
    absolute = std::max(relative * magnitudes / ordinary, kSpreads * spread.largest);
    isQuiet = result.decibels >= tolerance.decibels || result.error.rms <= kSpreads * spread.rms;
  } else if (tolerance.allowsTies && actual.type != ElementType::Bool &&
             elementSize(actual.type) <= 2) {
    // Noise of a fraction of a step moves that fraction of the values.
    double steps = std::ldexp(level, 8 * int(elementSize(actual.type)) - 1);
    absolute = 1 + kPeak * steps;
    isQuiet = noise <= 1 + ordinary * (steps + steps * steps);
  }
  size_t beyond = 0, worst = 0;
  double worstExcess = -1;
  for (size_t i = 0; i < result.count; ++i) {
    if (isEqualAt(actual, expected, i))
      continue;
    double b = numberAt(expected, i), error = std::abs(numberAt(actual, i) - b);
    double bound = absolute + relative * std::abs(b);
    double excess = bound > 0 && std::isfinite(error) ? error / bound : HUGE_VAL;
    beyond += excess > 1;
    if (excess > worstExcess)
      std::tie(worstExcess, worst) = std::pair(excess, i);
  }
  result.agrees = beyond == 0 && isQuiet;
  if (result.agrees)
    return result;
  result.complaint = beyond > 0 ? absl::StrCat(beyond, " of ", result.count, " elements differ")
                                : absl::StrFormat("its SQNR is %.1f dB", result.decibels);
  absl::StrAppend(&result.complaint, "; ",
                  actual.shape.empty() ? "it" : "element " + placeOf(worst, actual.shape), " is ",
                  textAt(actual, worst), ", but should be ", textAt(expected, worst));
  return result;
}

} // namespace ingot::cli::verify
