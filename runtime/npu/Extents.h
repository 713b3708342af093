// How much of each region Linux's driver takes a command stream to use.
//
// The driver refuses a job with a smaller buffer, or with a buffer for a region that it takes to be
// unused. Its reckoning is rough: it knows nothing of upscaling or negative strides, and misreads
// some fields of the U65. So it can pass the sizes that Vela gives, and has to be followed in its
// errors.

#ifndef INGOT_RUNTIME_NPU_EXTENTS_H
#define INGOT_RUNTIME_NPU_EXTENTS_H

#include "runtime/npu/Api.h"
#include "runtime/npu/Stream.h"

namespace ingot::runtime::npu {

struct Extents {
  std::array<uint64_t, kRegionCount> bytes{};
  std::array<bool, kRegionCount> isWritten{};
  /// Why the driver refuses the stream, if it does.
  std::optional<std::string> refusal;
};

Extents findExtents(std::span<const uint32_t> words, Product product);

} // namespace ingot::runtime::npu

#endif // INGOT_RUNTIME_NPU_EXTENTS_H
