// Puts weights back from the order in which a core consumes them.
//
// From the outside in, that is: blocks of output channels, blocks of input channels, and parts of
// the kernel that span at most 8 by 8. Within those come microblocks, of a few output channels by 8
// input channels, in one of three orders. Whatever sticks out of the real weights is filled with
// zeros.

#include "tools/simulators/npu/Weights.h"

#include <algorithm>

namespace ingot::sim::npu {
namespace {

constexpr int64_t kMicroblockInputs = 8;

int64_t roundUp(int64_t value, int64_t unit) { return (value + unit - 1) / unit * unit; }

class Order {
public:
  Order(const Machine &machine, const Window &window, const Shape &shape, bool isDepthwise,
        int core)
      : window(window), inputs(shape.depth), microblockOutputs(machine.model.microblockDepth) {
    int cores = machine.activeCores();
    outputs = (shape.height + cores - 1 - core) / cores;
    blockOutputs = (machine.size(Code::BlockDepth) + cores - 1 - core) / cores;
    if (blockOutputs == 0)
      throw Finding("the block has no channel for core ", core);
    uint32_t bits = machine[Code::KernelStride];
    partSpan = bitsOf(bits, 5, 1) ? 4 : 8;
    isKernelFirst = isDepthwise || bitsOf(bits, 2, 1);
    bool isWide = FeatureMap(machine, kIfm).type.bits == 16;
    blockInputs = isKernelFirst || isWide ? 16 : 32;
    microblockInputs = isDepthwise ? 1 : kMicroblockInputs;
    tapMultiple = !isKernelFirst ? 1 : isWide && !isDepthwise ? 2 : 4;
  }

  /// Calls `visit` with each microblock's first output channel of this core, the end of its block,
  /// its tap or -1 for one of filling, and its first input channel.
  template <typename Visit>
  void forEachMicroblock(Visit visit) const {
    int64_t partHeight = partSpan / window.y.dilation, partWidth = partSpan / window.x.dilation;
    for (int64_t output = 0; output < outputs; output += blockOutputs)
      for (int64_t input = 0; input < inputs; input += blockInputs)
        for (int64_t top = 0; top < window.y.taps; top += partHeight)
          for (int64_t left = 0; left < window.x.taps; left += partWidth)
            forEachInPart({output, input, top, left, std::min(partHeight, window.y.taps - top),
                           std::min(partWidth, window.x.taps - left)},
                          visit);
  }

  const Window &window;
  int64_t inputs, microblockOutputs, microblockInputs;

private:
  struct Part {
    int64_t output, input, top, left, height, width;
  };

  /// The input microblocks are the outermost loop if the kernel comes first, and else the
  /// innermost.
  template <typename Visit>
  void forEachInPart(const Part &part, Visit &visit) const {
    int64_t endOutput = std::min(part.output + blockOutputs, outputs),
            taps = part.height * part.width;
    int64_t outerInputs = isKernelFirst ? std::min(blockInputs, inputs - part.input) : 1;
    int64_t innerInputs = isKernelFirst ? 1 : blockInputs;
    for (int64_t outer = 0; outer < outerInputs; outer += kMicroblockInputs)
      for (int64_t output = part.output; output < endOutput; output += microblockOutputs)
        for (int64_t step = 0; step < roundUp(taps, tapMultiple); ++step) {
          int64_t tap =
              (part.top + step / part.width) * window.x.taps + part.left + step % part.width;
          for (int64_t inner = 0; inner < innerInputs; inner += kMicroblockInputs)
            visit(output, endOutput, step < taps ? tap : -1, part.input + outer + inner);
        }
  }

  int64_t outputs, blockOutputs, blockInputs, partSpan, tapMultiple;
  bool isKernelFirst;
};

} // namespace

Volume<int16_t> readWeights(const Machine &machine, const Window &window, bool isDepthwise) {
  int64_t taps = Shape{window.y.taps, window.x.taps, 1}.count();
  Volume<int16_t> weights(
      {machine.size(Code::OfmDepth), taps, isDepthwise ? 1 : machine.size(Code::IfmDepth)});
  int cores = machine.activeCores();
  for (int core = 0; core < cores && core < weights.shape.height; ++core) {
    Order order(machine, window, weights.shape, isDepthwise, core);
    size_t count = 0;
    order.forEachMicroblock(
        [&](auto...) { count += order.microblockOutputs * order.microblockInputs; });

    Code base = core == 0 ? Code::WeightBase : Code::Weight1Base;
    int64_t offset = machine.address(base), length = machine.setting(base + 1).payload;
    if ((offset | length) % 16 != 0)
      throw Finding("the weights' offset and length, ", offset, " and ", length,
                    ", are not multiples of 16");
    std::vector<int16_t> stream =
        decompress(machine.memory("weights", machine[Code::WeightRegion], offset, length), count);
    if (stream.size() != count)
      throw Finding("the weight stream holds ", stream.size(), " weights, but the operation takes ",
                    count);

    const int16_t *next = stream.data();
    order.forEachMicroblock([&](int64_t firstOutput, int64_t endOutput, int64_t tap,
                                int64_t firstInput) {
      for (int64_t output = firstOutput; output < firstOutput + order.microblockOutputs; ++output)
        for (int64_t input = firstInput; input < firstInput + order.microblockInputs;
             ++input, ++next)
          if (tap >= 0 && output < endOutput && input < order.inputs)
            weights.pixel(output * cores + core, tap)[input] = *next;
          else if (*next != 0)
            throw Finding("the weight stream has a weight where it should have filling");
    });
  }
  return weights;
}

} // namespace ingot::sim::npu
