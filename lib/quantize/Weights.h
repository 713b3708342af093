// A layer's weights as a matrix, and their rounding to integers.

#ifndef INGOT_LIB_QUANTIZE_WEIGHTS_H
#define INGOT_LIB_QUANTIZE_WEIGHTS_H

#include "lib/quantize/Scheme.h"

#include <span>
#include <vector>

namespace ingot::quantize {

/// A row for each output channel, which holds `channels` weights for each of its `taps`. The rows
/// are cut into `groups`, each of which reads its own `channels` of the input.
struct MatrixShape {
  int64_t rows = 0, taps = 1, channels = 0, groups = 1;

  int64_t columns() const { return taps * channels; }
  /// The first of the input's channels that `row` reads.
  int64_t firstChannel(int64_t row) const { return row / (rows / groups) * channels; }
};

struct Matrix : MatrixShape {
  std::span<const float> row(int64_t i) const {
    return std::span(values).subspan(i * columns(), columns());
  }
  /// Multiplies the weights that read each of the input's channels by its factor.
  void scaleInputs(std::span<const float> factors);
  /// The largest magnitude over the taps, for each row and each of its channels.
  std::vector<float> findPeaks() const;

  std::vector<float> values;
};

struct QuantizedMatrix : MatrixShape {
  const Grid &gridOf(int64_t position) const { return grids[position / span]; }
  int32_t code(int64_t position) const {
    return format.isSigned ? int8_t(codes[position]) : codes[position];
  }

  Format format;
  /// How many neighbouring weights share a grid: a group, a row, or all.
  int64_t span = 1;
  std::vector<Grid> grids;
  std::vector<uint8_t> codes;
};

/// Chooses grids as `scheme` says, and rounds each weight to the nearest point. `leastScales` is
/// empty, or holds a bound for each row.
///
/// A group shrinks until it divides the channels. Where that leaves too few to be worth a scale, as
/// in a first layer or a depthwise one, each row has one scale, and 8 bits.
QuantizedMatrix roundToNearest(const Matrix &weights, const Scheme &scheme,
                               std::span<const double> leastScales = {});

/// Rounds again on the same grids, one column after the other, and moves each column's error to
/// those that are still to come, so that the error of the layer's result is least (GPTQ). `moments`
/// is the sum of `x x^T` over the layer's inputs, and is overwritten. There must be one group.
void compensateErrors(const Matrix &weights, std::span<float> moments, QuantizedMatrix &rounded);

/// What the layer's result lacks on average, for each row. `means` are those of the input's
/// channels, and `offsets` what rounding takes from them. `shares` says how often each tap reads
/// the input and not its padding.
std::vector<float> findMeanErrors(const Matrix &weights, const QuantizedMatrix &rounded,
                                  std::span<const float> means, std::span<const float> offsets,
                                  std::span<const double> shares);

/// The weights' energy over that of their errors.
double findSignalToNoise(const Matrix &weights, const QuantizedMatrix &rounded);

} // namespace ingot::quantize

#endif // INGOT_LIB_QUANTIZE_WEIGHTS_H
