// The GPUs that code can be generated for.

#ifndef INGOT_LIB_TARGETS_CUDA_GPU_H
#define INGOT_LIB_TARGETS_CUDA_GPU_H

#include "dialects/graph/Dim.h"

#include "llvm/Support/Error.h"

namespace ingot::cuda {

constexpr int64_t kWarpSize = 32;
constexpr int64_t kMaxThreads = 1024;
/// The widest access to memory, and the unit in which tiles are copied and swizzled.
constexpr int64_t kChunkBytes = 16;
/// The least that global memory moves at once.
constexpr int64_t kSectorBytes = 32;
/// What a block can have on every GPU from sm_80 on, so that PTX also runs on later ones.
constexpr int64_t kMaxSharedBytes = 99 << 10;

/// An architecture, with the figures of its best-known chip for the cost model.
struct Gpu {
  StringLiteral name;
  /// The first version of PTX that knows it, times ten. Kernels need nothing newer.
  int64_t ptxVersion;
  int64_t multiprocessors;
  /// For each multiprocessor: multiply-adds in a cycle, by `mma.sync` in f16 and by `fma` in f32.
  int64_t halfProducts, floatProducts;
  int64_t sharedKiB;

  static llvm::Expected<Gpu> named(StringRef name);
};

} // namespace ingot::cuda

#endif // INGOT_LIB_TARGETS_CUDA_GPU_H
