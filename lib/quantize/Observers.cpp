// Gathers statistics, and chooses a range from them.

#include "lib/quantize/Observers.h"

#include <array>
#include <cmath>
#include <numeric>

namespace ingot::quantize {

constexpr int64_t kBins = 4096;
/// The weight of a new sample in the moving average, once there have been enough for that.
constexpr float kAveraging = 0.01F;

//===----------------------------------------------------------------------===//
// Channels
//===----------------------------------------------------------------------===//

ChannelStatistics::ChannelStatistics(int64_t channels, float headroom)
    : headroom(headroom), least(channels), most(channels), sums(channels), squares(channels) {}

bool ChannelStatistics::observe(std::span<const float> tensor) {
  size_t width = channels();
  for (size_t start = 0; start < tensor.size(); start += width, ++count)
    for (size_t c = 0; c < width; ++c) {
      float x = tensor[start + c];
      least[c] = x < least[c] ? x : least[c];
      most[c] = x > most[c] ? x : most[c];
      sums[c] += x;
      squares[c] += double(x) * x;
    }
  return std::ranges::all_of(squares, [](double sum) { return std::isfinite(sum); });
}

Range ChannelStatistics::range(std::span<const float> factors) const {
  Range whole;
  for (int64_t c = 0; c < channels(); ++c) {
    float factor = factors.empty() ? 1 : factors[c];
    whole = whole.hull({least[c] / factor, most[c] / factor});
  }
  return whole;
}

std::vector<Range> ChannelStatistics::expectedRanges() const {
  // A channel that the samples left nearly unused may be as large as a typical one on other inputs.
  auto typical = [](std::vector<float> extremes) {
    std::erase(extremes, 0);
    auto median = extremes.begin() + extremes.size() / 2;
    std::ranges::nth_element(extremes, median);
    return extremes.empty() ? 0 : *median;
  };
  Range whole = range(std::span<const float>()), usual{typical(least), typical(most)};
  std::vector<Range> ranges;
  for (int64_t c = 0; c < channels(); ++c) {
    Range own = usual.hull({least[c], most[c]});
    ranges.push_back(
        {std::max(headroom * own.min, whole.min), std::min(headroom * own.max, whole.max)});
  }
  return ranges;
}

Range ChannelStatistics::expectedRange(std::span<const float> factors) const {
  Range whole;
  for (auto [own, factor] : llvm::zip_equal(expectedRanges(), factors))
    whole = whole.hull({own.min / factor, own.max / factor});
  return whole;
}

RoundingOffsets::RoundingOffsets(int64_t channels, std::span<const float> factors, Grid grid,
                                 const Format &format)
    : grid(grid), format(format), reciprocals(channels, 1), sums(channels) {
  std::ranges::transform(factors, reciprocals.begin(), [](float factor) { return 1 / factor; });
}

void RoundingOffsets::observe(std::span<const float> tensor) {
  size_t width = sums.size();
  for (size_t start = 0; start < tensor.size(); start += width, ++count)
    for (size_t c = 0; c < width; ++c) {
      float x = tensor[start + c] * reciprocals[c];
      sums[c] += x - grid.decode(grid.encode(x, format));
    }
}

std::vector<float> RoundingOffsets::means() const {
  std::vector<float> result(sums.size());
  std::ranges::transform(sums, result.begin(), [&](double sum) { return count ? sum / count : 0; });
  return result;
}

//===----------------------------------------------------------------------===//
// Histograms
//===----------------------------------------------------------------------===//

Histogram::Histogram(Range limits, std::span<const float> factors) : limits(limits), counts(kBins) {
  constexpr size_t kRun = 256;
  // Whole repeats of the channels, so that the loop over them is long enough for vectors.
  while (reciprocals.size() < kRun)
    for (size_t c = 0; c < std::max<size_t>(factors.size(), 1); ++c)
      reciprocals.push_back(factors.empty() ? 1 : 1 / factors[c]);
}

void Histogram::observe(std::span<const float> tensor) {
  auto density = float(std::min(kBins / limits.width(), 0x1p100));
  float origin = limits.min * density;
  size_t run = reciprocals.size();
  std::vector<float> least(run), most(run);
  std::vector<int32_t> bins(run);
  // Zeros are many, so they go to several bins past the end, whose updates need not wait in turn.
  constexpr int32_t kSpare = 8;
  std::array<int64_t, kBins + kSpare> found{};
  for (size_t start = 0; start < tensor.size(); start += run) {
    auto length = int32_t(std::min(run, tensor.size() - start));
    for (int32_t i = 0; i < length; ++i) {
      float x = tensor[start + i] * reciprocals[i], place = x * density - origin;
      least[i] = x < least[i] ? x : least[i];
      most[i] = x > most[i] ? x : most[i];
      place = place > 0 ? place : 0;
      place = place < kBins - 1 ? place : kBins - 1;
      bins[i] = x == 0 ? int32_t(kBins) + i % kSpare : int32_t(place);
    }
    for (int32_t i = 0; i < length; ++i)
      ++found[bins[i]];
  }
  std::ranges::transform(counts, found, counts.begin(), std::plus());
  zeros = std::accumulate(found.begin() + kBins, found.end(), zeros);

  float weight = std::max(kAveraging, 1 / float(++samples));
  average = {std::lerp(average.min, std::ranges::min(least), weight),
             std::lerp(average.max, std::ranges::max(most), weight)};
}

Range Histogram::cutTails(double percentile) const {
  double tail = (1 - percentile / 100) * std::accumulate(counts.begin(), counts.end(), zeros);
  int64_t first = 0, end = kBins;
  for (int64_t cut = 0; first < kBins && edge(first) < 0 && (cut += counts[first]) <= tail;)
    ++first;
  for (int64_t cut = 0; end > first && edge(end) > 0 && (cut += counts[end - 1]) <= tail;)
    --end;
  return {float(edge(first)), float(edge(end))};
}

/// Of the values times `growth`.
double Histogram::findSquaredError(Range range, const Format &format, double growth) const {
  Grid grid = Grid::covering(range, format);
  range = grid.range(format);
  double rounding = double(grid.scale) * grid.scale / 12, sum = 0;
  for (int64_t bin = 0; bin < kBins; ++bin) {
    double x = growth * (edge(bin) + edge(bin + 1)) / 2;
    double clipped = std::max({range.min - x, x - range.max, 0.0});
    // What lies within half a step of 0 errs by itself, which is less than a typical rounding.
    sum += counts[bin] * (2 * std::abs(x) < grid.scale ? x * x : rounding + clipped * clipped);
  }
  return sum;
}

/// The least error on the samples alone would put the ends right at a dense edge, such as the
/// brightest pixel that they happen to hold, where slightly larger inputs cost far more than a
/// coarser grid does. So a share of the inputs is taken to be `drift` times as large.
///
/// The search runs along both ends, as a symmetric grid needs, and then along each.
Range Histogram::leastSquaredError(const Format &format, float drift) const {
  constexpr int kSteps = 64;
  constexpr double kDriftingShare = 0.2;
  constexpr float kLargest = std::numeric_limits<float>::max();
  Range widest{std::max(limits.min * drift, -kLargest), std::min(limits.max * drift, kLargest)};
  Range best = widest;
  double bestError = HUGE_VAL;
  auto consider = [&](Range range) {
    double error = std::lerp(findSquaredError(range, format, 1),
                             findSquaredError(range, format, drift), kDriftingShare);
    if (error < bestError)
      std::tie(best, bestError) = std::pair(range, error);
  };
  auto kept = [](int step) { return std::pow(0.96F, float(step)); };
  float peak = std::max(-widest.min, widest.max);
  for (int step = 0; step < kSteps; ++step)
    consider({std::max(widest.min, -peak * kept(step)), std::min(widest.max, peak * kept(step))});
  if (format.symmetric || limits.min == 0 || limits.max == 0)
    return best;
  for (int step = 0; step < kSteps; ++step)
    consider({widest.min * kept(step), best.max});
  for (int step = 0; step < kSteps; ++step)
    consider({best.min, widest.max * kept(step)});
  return best;
}

/// Between the values clipped to the bins [first, end), and those inside merged into `levels`.
double Histogram::findDivergence(int64_t first, int64_t end, int64_t levels) const {
  auto sum = [&](int64_t from, int64_t to) {
    return double(std::accumulate(counts.begin() + from, counts.begin() + to, int64_t(0)));
  };
  std::vector<double> clipped(counts.begin(), counts.end());
  clipped[first] += sum(0, first);
  clipped[end - 1] += sum(end, kBins);
  double total = sum(0, kBins), inside = sum(first, end), divergence = 0;
  for (int64_t level = 0; level < levels; ++level) {
    int64_t from = first + (end - first) * level / levels;
    int64_t to = first + (end - first) * (level + 1) / levels;
    // A level's values are spread over its bins that are not empty.
    auto used = std::count_if(clipped.begin() + from, clipped.begin() + to,
                              [](double count) { return count > 0; });
    double merged = std::max(sum(from, to), 0.5) / inside / double(used);
    for (int64_t bin = from; bin < to; ++bin)
      if (clipped[bin] > 0)
        divergence += clipped[bin] / total * std::log(clipped[bin] / total / merged);
  }
  return divergence;
}

Range Histogram::leastDivergence(const Format &format) const {
  constexpr int kSteps = 128;
  double peak = std::max(-limits.min, limits.max), bestDivergence = HUGE_VAL;
  auto binOf = [&](double x) {
    return std::clamp<int64_t>(std::lround((x - limits.min) / limits.width() * kBins), 0, kBins);
  };
  // In a sparse or spiky histogram, divergence falls with every cut, however much that clips.
  Range best = limits, kept = cutTails(99.95);
  for (int step = kSteps; step > 0; --step) {
    int64_t first = binOf(-peak * step / kSteps), end = binOf(peak * step / kSteps);
    Range range{float(edge(first)), float(edge(end))};
    int64_t levels = std::lround(range.width() / Grid::covering(range, format).scale) + 1;
    // With fewer bins than this, the histogram cannot tell what merging them loses.
    if (end - first < 2 * levels || range.min > kept.min || range.max < kept.max)
      break;
    if (double divergence = findDivergence(first, end, levels); divergence < bestDivergence)
      std::tie(best, bestDivergence) = std::pair(range, divergence);
  }
  return best;
}

Range Histogram::chooseRange(const Scheme &scheme) const {
  if (limits.width() == 0)
    return limits;
  switch (scheme.observer) {
  case Observer::MinMax:
    break;
  case Observer::Average:
    return average;
  case Observer::Percentile:
    // A tensor that is nearly all zeros must not lose its few values with its tail.
    if (Range range = cutTails(scheme.percentile); range.width() > 0)
      return range.hull({});
    break;
  case Observer::Mse:
    return leastSquaredError(scheme.activations, float(scheme.drift));
  case Observer::Kl:
    return leastDivergence(scheme.activations);
  }
  return limits;
}

} // namespace ingot::quantize
