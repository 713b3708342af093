// Convolution, and depthwise convolution.

#include "tools/simulators/npu/Output.h"
#include "tools/simulators/npu/Weights.h"

namespace ingot::sim::npu {
namespace {

/// Pixels that share a pass over the weights.
constexpr int64_t kPixels = 4;

/// `Sum` is unsigned, since accumulators wrap.
template <typename Sum, typename Element>
std::array<Sum, kPixels> multiply(const Element *patches, const int16_t *weights, int64_t length) {
  std::array<Sum, kPixels> sums{};
  for (int64_t index = 0; index < length; ++index)
    for (int64_t pixel = 0; pixel < kPixels; ++pixel)
      sums[pixel] += Sum(patches[pixel * length + index] * weights[index]);
  return sums;
}

struct Convolution {
  template <typename Sum, typename Element>
  void dense();
  void depthwise();

  Output &output;
  const Window &window;
  Volume<int32_t> input;
  Volume<int16_t> weights;
  std::vector<ChannelScale> scales;
};

template <typename Sum, typename Element>
void Convolution::dense() {
  const Shape &shape = output.shape;
  int64_t pixels = shape.height * shape.width, length = weights.shape.width * weights.shape.depth;
  std::vector<Element> patches(kPixels * length);
  for (int64_t first = 0; first < pixels; first += kPixels) {
    int64_t count = std::min(kPixels, pixels - first);
    Element *next = patches.data();
    for (int64_t pixel = first; pixel < first + count; ++pixel)
      for (int64_t row = 0; row < window.y.taps; ++row)
        for (int64_t column = 0; column < window.x.taps; ++column)
          next = std::copy_n(input.pixel(window.y.position(pixel / shape.width, row),
                                         window.x.position(pixel % shape.width, column)),
                             input.shape.depth, next);
    for (int64_t channel = 0; channel < shape.depth; ++channel) {
      std::array sums = multiply<Sum>(patches.data(), weights.pixel(channel, 0), length);
      for (int64_t pixel = 0; pixel < count; ++pixel)
        output.set((first + pixel) * shape.depth + channel, std::make_signed_t<Sum>(sums[pixel]),
                   scales[channel]);
    }
  }
}

void Convolution::depthwise() {
  const Shape &shape = output.shape;
  for (int64_t y = 0; y < shape.height; ++y)
    for (int64_t x = 0; x < shape.width; ++x)
      for (int64_t channel = 0; channel < shape.depth; ++channel) {
        const int16_t *weight = weights.pixel(channel, 0);
        int64_t sum = 0;
        for (int64_t row = 0; row < window.y.taps; ++row)
          for (int64_t column = 0; column < window.x.taps; ++column)
            sum += input.pixel(window.y.position(y, row), window.x.position(x, column))[channel] *
                   *weight++;
        output.set(shape.index(y, x, channel), sum, scales[channel]);
      }
}

} // namespace

void convolve(const Machine &machine, bool isDepthwise) {
  FeatureMap map(machine, kIfm);
  if (map.type.bits > 16)
    throw Finding("a convolution of 32-bit elements is unknown");
  if (map.zeroPoint < map.type.least() || map.zeroPoint > map.type.most())
    throw Finding("the IFM's zero point, ", map.zeroPoint, ", is not a value of its type");
  Output output(machine);
  Window window(machine);
  int64_t depth = isDepthwise ? output.shape.depth : machine.size(Code::IfmDepth);
  Convolution convolution{output, window, readPadded(machine, window, depth),
                          readWeights(machine, window, isDepthwise), output.channelScales()};
  if (isDepthwise)
    convolution.depthwise();
  else if (map.type.bits == 8 && machine[Code::AccumulatorFormat] == 0)
    convolution.dense<uint32_t, int16_t>();
  else
    convolution.dense<uint64_t, int32_t>();
  output.finish();
}

} // namespace ingot::sim::npu
