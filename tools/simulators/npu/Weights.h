// A convolution's weights, from the compressed streams in memory.

#ifndef INGOT_TOOLS_SIMULATORS_NPU_WEIGHTS_H
#define INGOT_TOOLS_SIMULATORS_NPU_WEIGHTS_H

#include "tools/simulators/npu/Window.h"

namespace ingot::sim::npu {

/// The weights of 9 bits that a stream holds, in its order. Throws if there are more than `limit`.
std::vector<int16_t> decompress(std::span<const std::byte> stream, size_t limit);

/// The weights as output channels by taps by input channels. A depthwise kernel has one of those.
Volume<int16_t> readWeights(const Machine &machine, const Window &window, bool isDepthwise);

} // namespace ingot::sim::npu

#endif // INGOT_TOOLS_SIMULATORS_NPU_WEIGHTS_H
