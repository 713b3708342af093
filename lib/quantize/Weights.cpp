// Chooses grids for weights, rounds to them, and measures what that changed.

#include "lib/quantize/Weights.h"

#include <cmath>

namespace ingot::quantize {

constexpr int64_t kLeastGroup = 8;

void Matrix::scaleInputs(std::span<const float> factors) {
  for (int64_t run = 0; run < rows * taps; ++run) {
    const float *own = &factors[firstChannel(run / taps)];
    for (int64_t c = 0; c < channels; ++c)
      values[run * channels + c] *= own[c];
  }
}

std::vector<float> Matrix::findPeaks() const {
  std::vector<float> peaks(rows * channels);
  for (int64_t run = 0; run < rows * taps; ++run) {
    float *own = &peaks[run / taps * channels];
    for (int64_t c = 0; c < channels; ++c)
      own[c] = std::max(own[c], std::abs(values[run * channels + c]));
  }
  return peaks;
}

static double findSquaredError(std::span<const float> values, Grid grid, const Format &format) {
  double sum = 0;
  for (float x : values) {
    double error = x - grid.decode(grid.encode(x, format));
    sum += error * error;
  }
  return sum;
}

/// With few bits, or a scale that was rounded up, it pays to clip the largest weights.
static Grid chooseGrid(std::span<const float> values, const Format &format, double leastScale) {
  auto [least, most] = std::ranges::minmax(values);
  Grid best = Grid::covering({least, most}, format, leastScale);
  if (format.bits >= 7 && !format.powerOfTwo)
    return best;
  double bestError = findSquaredError(values, best, format);
  for (int step = 1; step <= (format.powerOfTwo ? 2 : 12); ++step) {
    float kept = std::pow(format.powerOfTwo ? 0.5F : 0.96F, float(step));
    Grid grid = Grid::covering({least * kept, most * kept}, format, leastScale);
    double error = findSquaredError(values, grid, format);
    if (error < bestError)
      std::tie(best, bestError) = std::pair(grid, error);
    else if (error > 2 * bestError)
      break;
  }
  return best;
}

QuantizedMatrix roundToNearest(const Matrix &weights, const Scheme &scheme,
                               std::span<const double> leastScales) {
  int64_t columns = weights.columns(), count = weights.rows * columns;
  QuantizedMatrix result{MatrixShape(weights), scheme.weights, scheme.perChannel ? columns : count};
  if (scheme.group != 0) {
    int64_t group = std::min(scheme.group, weights.channels);
    while (weights.channels % group != 0)
      --group;
    if (group >= kLeastGroup)
      result.span = group;
    else
      result.format.bits = 8;
  }

  result.codes.resize(count);
  for (int64_t start = 0; start < count; start += result.span) {
    auto values = std::span(weights.values).subspan(start, result.span);
    double leastScale = 0;
    if (!leastScales.empty())
      leastScale = scheme.perChannel ? leastScales[start / columns] : std::ranges::max(leastScales);
    Grid grid = result.grids.emplace_back(chooseGrid(values, result.format, leastScale));
    std::ranges::transform(values, &result.codes[start], [grid, format = result.format](float x) {
      return uint8_t(grid.encode(x, format));
    });
  }
  return result;
}

/// Writes the error of each weight in `row`.
static void findErrors(const Matrix &weights, const QuantizedMatrix &rounded, int64_t row,
                       std::vector<float> &errors) {
  int64_t columns = weights.columns(), span = std::min(rounded.span, columns);
  errors.resize(columns);
  for (int64_t start = 0, first = row * columns; start < columns; start += span) {
    Grid grid = rounded.gridOf(first + start);
    for (int64_t i = start; i < start + span; ++i)
      errors[i] = weights.values[first + i] - grid.decode(rounded.code(first + i));
  }
}

std::vector<float> findMeanErrors(const Matrix &weights, const QuantizedMatrix &rounded,
                                  std::span<const float> means, std::span<const float> offsets,
                                  std::span<const double> shares) {
  std::vector<float> result, errors;
  for (int64_t row = 0; row < weights.rows; ++row) {
    findErrors(weights, rounded, row, errors);
    double sum = 0;
    for (int64_t tap = 0, column = 0, first = weights.firstChannel(row); tap < weights.taps; ++tap)
      for (int64_t c = first; c < first + weights.channels; ++c, ++column)
        sum += shares[tap] *
               (errors[column] * (means[c] - offsets[c]) + weights.row(row)[column] * offsets[c]);
    result.push_back(float(sum));
  }
  return result;
}

double findSignalToNoise(const Matrix &weights, const QuantizedMatrix &rounded) {
  double signal = 0, noise = 0;
  std::vector<float> errors;
  for (int64_t row = 0; row < weights.rows; ++row) {
    findErrors(weights, rounded, row, errors);
    for (auto [weight, error] : llvm::zip_equal(weights.row(row), errors)) {
      signal += double(weight) * weight;
      noise += double(error) * error;
    }
  }
  return noise == 0 ? HUGE_VAL : signal / noise;
}

} // namespace ingot::quantize
