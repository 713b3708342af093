// Chooses the factors of SmoothQuant and of cross-layer equalisation.

#include "lib/quantize/Smoothing.h"

#include <cmath>
#include <numeric>

namespace ingot::quantize {

namespace {
/// What is needed of a layer's weights, without their taps.
struct Summary : MatrixShape {
  explicit Summary(const Matrix &weights)
      : MatrixShape(weights), peaks(weights.findPeaks()), energies(groups * channels) {
    for (int64_t run = 0; run < rows * taps; ++run) {
      double *own = &energies[firstChannel(run / taps)];
      for (int64_t c = 0; c < channels; ++c)
        own[c] += std::pow(weights.values[run * channels + c], 2);
    }
  }

  /// The largest magnitude in each row, with the input's channels times `factors`.
  std::vector<float> rowPeaks(std::span<const float> factors) const {
    std::vector<float> result(rows);
    for (int64_t row = 0; row < rows; ++row) {
      const float *own = &factors[firstChannel(row)];
      for (int64_t c = 0; c < channels; ++c)
        result[row] = std::max(result[row], peaks[row * channels + c] * own[c]);
    }
    return result;
  }

  /// The same for each of the input's channels, with the rows over `divisors`.
  std::vector<float> channelPeaks(std::span<const float> divisors) const {
    std::vector<float> result(groups * channels);
    for (int64_t row = 0; row < rows; ++row) {
      float *own = &result[firstChannel(row)], factor = 1 / divisors[row];
      for (int64_t c = 0; c < channels; ++c)
        own[c] = std::max(own[c], peaks[row * channels + c] * factor);
    }
    return result;
  }

  std::vector<float> peaks;
  /// The sum of the squares of the weights that read each of the input's channels.
  std::vector<double> energies;
};
} // namespace

static std::vector<float> ones(int64_t count) { return std::vector<float>(count, 1); }

/// The noise in each reader's result over its signal, summed. Rounding to steps of `d` adds
/// `d^2 / 12` to each value, whatever the others are.
static double estimateNoise(const ChannelStatistics &x, std::span<const Summary> readers,
                            bool isAlsoRead, std::span<const float> factors, const Scheme &scheme) {
  auto stepNoise = [](Range range, const Format &format) {
    return range.width() == 0 ? 0 : std::pow(Grid::covering(range, format).scale, 2) / 12;
  };
  double inputNoise = stepNoise(x.expectedRange(factors), scheme.activations);
  auto findShare = [&](auto energyOf, double noise) {
    double signal = 0;
    for (int64_t c = 0; c < x.channels(); ++c) {
      signal += x.meanSquare(c) * energyOf(c);
      noise += inputNoise * factors[c] * factors[c] * energyOf(c);
    }
    return signal > 0 ? noise / signal : 0;
  };

  double total = isAlsoRead ? findShare([](int64_t) { return 1.0; }, 0) : 0;
  for (const Summary &reader : readers) {
    // Bias correction removes what a weight's error makes of the input's mean.
    std::vector<double> inputEnergies(reader.groups);
    for (int64_t c = 0; c < x.channels(); ++c)
      inputEnergies[c / reader.channels] +=
          (x.meanSquare(c) - (scheme.correctsBias ? x.mean(c) * x.mean(c) : 0)) /
          std::pow(factors[c], 2);
    std::vector<float> peaks = reader.rowPeaks(factors);
    if (!scheme.perChannel)
      peaks.assign(peaks.size(), std::ranges::max(peaks));
    double noise = 0;
    for (auto [row, peak] : llvm::enumerate(peaks))
      noise += stepNoise({-peak, peak}, scheme.weights) * reader.taps *
               inputEnergies[reader.firstChannel(row) / reader.channels];
    total += findShare([&](int64_t c) { return reader.energies[c]; }, noise);
  }
  return total;
}

std::vector<float> chooseSmoothing(const ChannelStatistics &tensor, std::span<const Matrix> readers,
                                   bool isAlsoRead, const Scheme &scheme) {
  constexpr double kWorthwhile = 0.8;
  constexpr float kLeastFactor = 0x1p-12F;
  std::vector<Summary> summaries(readers.begin(), readers.end());
  int64_t channels = tensor.channels();
  std::vector<float> activations, weights(channels);
  for (Range range : tensor.expectedRanges())
    activations.push_back(std::max(-range.min, range.max));
  for (const Summary &reader : summaries)
    std::ranges::transform(weights, reader.channelPeaks(ones(reader.rows)), weights.begin(),
                           std::ranges::max);
  // Weights that hardly read a channel would otherwise give it the whole range.
  float least = std::reduce(weights.begin(), weights.end()) / float(channels) / 4;
  for (float &weight : weights)
    weight = std::max(weight, least);

  std::vector<float> best;
  double bestNoise =
      kWorthwhile * estimateNoise(tensor, summaries, isAlsoRead, ones(channels), scheme);
  for (float strength : {0.35F, 0.5F, 0.65F, 0.8F, 1.0F}) {
    std::vector<float> factors(channels);
    for (int64_t c = 0; c < channels; ++c)
      factors[c] = std::pow(activations[c], strength) / std::pow(weights[c], 1 - strength);
    float largest = std::ranges::max(factors);
    if (!std::isnormal(largest))
      continue;
    for (float &factor : factors)
      factor = std::max(factor / largest, kLeastFactor);
    double noise = estimateNoise(tensor, summaries, isAlsoRead, factors, scheme);
    if (noise < bestNoise && std::isfinite(float(tensor.expectedRange(factors).width())))
      std::tie(best, bestNoise) = std::pair(std::move(factors), noise);
  }
  return best;
}

std::vector<std::vector<float>> equalizeChain(std::span<const Matrix> layers,
                                              std::span<const std::vector<float>> biases) {
  constexpr int kSweeps = 16;
  constexpr float kLimit = 64;
  std::vector<Summary> summaries(layers.begin(), layers.end());
  // Layer `i` lies between factors `i` and `i + 1`.
  std::vector<std::vector<float>> factors{ones(layers[0].groups * layers[0].channels)};
  for (const Matrix &layer : layers)
    factors.push_back(ones(layer.rows));
  for (int sweep = 0; sweep < (layers.size() > 2 ? kSweeps : 1); ++sweep)
    for (size_t i = 1; i < layers.size(); ++i) {
      std::vector<float> made = summaries[i - 1].rowPeaks(factors[i - 1]);
      std::vector<float> read = summaries[i].channelPeaks(factors[i + 1]);
      for (auto [factor, a, b] : llvm::zip_equal(factors[i], made, read))
        factor = a > 0 && b > 0 ? std::clamp(std::sqrt(a / b), 1 / kLimit, kLimit) : 1;
      // A channel of tiny weights would have its bias blown up, and with it the result's range.
      float room = std::ranges::max(made);
      for (float bias : biases[i - 1])
        room = std::max(room, std::abs(bias));
      for (auto [factor, bias] : llvm::zip(factors[i], biases[i - 1]))
        factor = bias == 0 ? factor : std::max(factor, std::abs(bias) / room);
    }
  return {factors.begin() + 1, factors.end() - 1};
}

} // namespace ingot::quantize
