// What calibration keeps of a tensor's values. None of it grows with the number of samples.
//
// A first pass over the samples takes each channel's extremes and moments. They decide the
// smoothing factors and the edges of the histogram that the second pass fills, so no bin is ever
// split or merged, and the order of the samples matters only to the moving average. A short
// third pass sees what the chosen grid does to each channel.

#ifndef INGOT_LIB_QUANTIZE_OBSERVERS_H
#define INGOT_LIB_QUANTIZE_OBSERVERS_H

#include "lib/quantize/Scheme.h"

#include <span>
#include <vector>

namespace ingot::quantize {

class ChannelStatistics {
public:
  /// The tensors that it is given have this many channels, along their last axis. On other inputs,
  /// a channel may reach `headroom` times as far as on these.
  ChannelStatistics(int64_t channels, float headroom);

  /// False if a value is infinite or NaN.
  [[nodiscard]] bool observe(std::span<const float> tensor);

  int64_t channels() const { return sums.size(); }
  /// Of the tensor with each channel divided by its factor, if there are any. It includes 0.
  Range range(std::span<const float> factors) const;
  /// The same for other inputs than the samples. One channel's extremes are far less certain than
  /// the whole tensor's, so each gets its headroom, within the tensor's range.
  Range expectedRange(std::span<const float> factors) const;
  /// The range that each channel is expected to have.
  std::vector<Range> expectedRanges() const;
  double mean(int64_t channel) const { return count ? sums[channel] / count : 0; }
  double meanSquare(int64_t channel) const { return count ? squares[channel] / count : 0; }

private:
  float headroom;
  std::vector<float> least, most;
  std::vector<double> sums, squares;
  int64_t count = 0;
};

/// What rounding takes from each channel on average. That is far from 0 where a channel rests at
/// one value, as it does over the flat parts of an image.
class RoundingOffsets {
public:
  RoundingOffsets(int64_t channels, std::span<const float> factors, Grid grid,
                  const Format &format);

  void observe(std::span<const float> tensor);
  std::vector<float> means() const;

private:
  Grid grid;
  Format format;
  std::vector<float> reciprocals;
  std::vector<double> sums;
  int64_t count = 0;
};

class Histogram {
public:
  /// Counts the values of tensors whose channels are divided by `factors`, if there are any. That
  /// must leave them in `limits`.
  Histogram(Range limits, std::span<const float> factors);

  void observe(std::span<const float> tensor);
  /// The range to quantize, by the scheme's observer.
  Range chooseRange(const Scheme &scheme) const;

private:
  double edge(int64_t bin) const { return limits.min + limits.width() * bin / counts.size(); }
  Range cutTails(double percentile) const;
  double findSquaredError(Range range, const Format &format, double growth) const;
  Range leastSquaredError(const Format &format, float drift) const;
  double findDivergence(int64_t first, int64_t end, int64_t levels) const;
  Range leastDivergence(const Format &format) const;

  Range limits;
  std::vector<float> reciprocals;
  /// Zeros are exact on any grid, so they are counted apart.
  std::vector<int64_t> counts;
  int64_t zeros = 0;
  /// Of each sample's extremes.
  Range average;
  int64_t samples = 0;
};

} // namespace ingot::quantize

#endif // INGOT_LIB_QUANTIZE_OBSERVERS_H
