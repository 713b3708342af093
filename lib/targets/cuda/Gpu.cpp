// The table of architectures.

#include "lib/targets/cuda/Gpu.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::cuda {

static constexpr Gpu kGpus[] = {
    {"sm_80", 70, 108, 1024, 64, 164},   // A100
    {"sm_86", 71, 80, 512, 128, 100},    // A10G
    {"sm_87", 74, 16, 1024, 128, 164},   // Jetson AGX Orin
    {"sm_89", 78, 128, 256, 128, 100},   // RTX 4090
    {"sm_90", 78, 132, 1280, 128, 228},  // H100
    {"sm_100", 86, 148, 1280, 128, 228}, // B200
    {"sm_120", 87, 170, 256, 128, 100},  // RTX 5090
};

llvm::Expected<Gpu> Gpu::named(StringRef name) {
  const Gpu *found = llvm::find_if(kGpus, [&](const Gpu &gpu) { return gpu.name == name; });
  if (found != std::end(kGpus))
    return *found;
  auto names = llvm::map_range(kGpus, [](const Gpu &gpu) { return gpu.name; });
  return llvm::createStringError("unknown CUDA architecture '" + name + "'; use one of " +
                                 llvm::join(names, ", ") +
                                 ", each of which also runs on later GPUs");
}

} // namespace ingot::cuda
