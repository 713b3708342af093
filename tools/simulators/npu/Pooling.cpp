// Maximum and average pools, and sums along the channels.

#include "tools/simulators/npu/Output.h"
#include "tools/simulators/npu/Window.h"

#include <limits>
#include <numeric>

namespace ingot::sim::npu {
namespace {

enum class Mode : uint8_t { Maximum, Average, ChannelSum };

/// Halves go away from zero.
int64_t divideRounding(int64_t sum, int64_t count) {
  return (2 * sum + (sum < 0 ? -count : count)) / (2 * count);
}

/// Gives the pixels under the kernel that are not padding.
void gather(const Volume<int32_t> &input, const Window &window, int64_t y, int64_t x,
            std::vector<const int32_t *> &pixels) {
  pixels.clear();
  for (int64_t row = 0; row < window.y.taps; ++row)
    for (int64_t column = 0; column < window.x.taps; ++column)
      if (int64_t top = window.y.position(y, row), left = window.x.position(x, column);
          !window.y.isPadding(top) && !window.x.isPadding(left))
        pixels.push_back(input.pixel(top, left));
  if (pixels.empty())
    throw Finding("a window of the pool holds nothing but padding");
}

void sumChannels(const Machine &machine, const Window &window, Output &output) {
  if (window.y.taps * window.x.taps > 1 || window.isPadded() || output.shape.depth > 1)
    throw Finding("a sum along the channels with a kernel, or with several results, is unknown");
  Volume<int32_t> input = readPadded(machine, window, machine.size(Code::IfmDepth));
  ChannelScale scale = output.channelScales().front();
  for (int64_t y = 0; y < output.shape.height; ++y)
    for (int64_t x = 0; x < output.shape.width; ++x) {
      const int32_t *pixel = input.pixel(window.y.position(y, 0), window.x.position(x, 0));
      output.set(output.shape.index(y, x),
                 std::accumulate(pixel, pixel + input.shape.depth, int64_t{0}), scale);
    }
}

/// An average with no padding is a sum, whose scale has the division in it. With padding the NPU
/// divides, by the number of real elements, and that only for small kernels.
void slide(const Machine &machine, const Window &window, Mode mode, Output &output) {
  if (FeatureMap(machine, kIfm).type.bits > 16)
    throw Finding("a pool of 32-bit elements is unknown");
  if (mode == Mode::Average && window.isPadded() && std::max(window.y.taps, window.x.taps) > 8)
    throw Finding("an average with padding has a kernel of more than 8 by 8");
  const Shape &shape = output.shape;
  Volume<int32_t> input = readPadded(machine, window, shape.depth);
  bool isScaled = mode == Mode::Average && !window.isPadded();
  std::vector<ChannelScale> scales =
      isScaled ? output.channelScales() : std::vector<ChannelScale>();
  std::vector<const int32_t *> pixels;
  for (int64_t y = 0; y < shape.height; ++y)
    for (int64_t x = 0; x < shape.width; ++x) {
      gather(input, window, y, x, pixels);
      for (int64_t channel = 0; channel < shape.depth; ++channel) {
        int64_t sum = 0, largest = std::numeric_limits<int64_t>::min();
        for (const int32_t *pixel : pixels) {
          sum += pixel[channel];
          largest = std::max<int64_t>(largest, pixel[channel]);
        }
        if (int64_t index = shape.index(y, x, channel); isScaled)
          output.set(index, sum, scales[channel]);
        else
          output.set(index,
                     mode == Mode::Maximum ? largest : divideRounding(sum, std::ssize(pixels)));
      }
    }
}

} // namespace

void pool(const Machine &machine, uint32_t mode) {
  if (mode > uint32_t(Mode::ChannelSum))
    throw Finding("the pooling mode ", mode, " is unknown");
  Output output(machine);
  Window window(machine);
  if (window.y.dilation > 1 || window.x.dilation > 1)
    throw Finding("a pool with a dilation is unknown");
  if (Mode(mode) == Mode::ChannelSum)
    sumChannels(machine, window, output);
  else
    slide(machine, window, Mode(mode), output);
  output.finish();
}

} // namespace ingot::sim::npu
