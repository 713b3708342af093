// The limits of each GPU architecture, and which versions of PTX go with it and with a driver.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_ARCHITECTURE_H
#define INGOT_TOOLS_SIMULATORS_CUDA_ARCHITECTURE_H

#include <algorithm>
#include <array>
#include <cstdint>

namespace ingot::sim {

using Dim3 = std::array<uint32_t, 3>;
inline uint64_t volume(Dim3 extents) { return uint64_t{extents[0]} * extents[1] * extents[2]; }

inline constexpr uint32_t kMaxThreads = 1024;
inline constexpr Dim3 kMaxBlock = {1024, 1024, 64};
inline constexpr Dim3 kMaxGrid = {0x7fffffff, 65535, 65535};
/// What a block may use without opting in, and the most that it may declare statically.
inline constexpr uint32_t kDefaultSharedBytes = 48 * 1024;
inline constexpr uint32_t kMaxLocalBytes = 512 * 1024;

/// Versions are written as 10 * major + minor.
struct Architecture {
  int sm;
  int firstPtx;
  uint32_t sharedKib; ///< The most that a block can opt in to.
  int threadsPerMultiprocessor;
  int multiprocessors; ///< Of a typical product.
};

inline constexpr auto kArchitectures = std::to_array<Architecture>({
    {70, 60, 96, 2048, 80},
    {75, 63, 64, 1024, 40},
    {80, 70, 163, 2048, 108},
    {86, 71, 99, 1536, 82},
    {87, 74, 163, 1536, 16},
    {89, 78, 99, 1536, 128},
    {90, 78, 227, 2048, 132},
    {100, 86, 227, 2048, 148},
    {103, 88, 227, 2048, 148},
    {110, 90, 227, 1536, 20},
    {120, 87, 99, 1536, 170},
    {121, 88, 99, 1536, 48},
});

/// Null if unknown.
inline const Architecture *findArchitecture(int sm) {
  const auto *found = std::ranges::find(kArchitectures, sm, &Architecture::sm);
  return found == kArchitectures.end() ? nullptr : found;
}

/// The newest PTX that a driver compiles; `driver` is as cuDriverGetVersion gives it.
inline int newestPtx(int driver) {
  int major = driver / 1000, minor = driver % 1000 / 10;
  // CUDA 10.0 came with PTX 6.3, and CUDA 12.6 with no new version.
  int shift = major == 10 ? 3 : major == 12 && minor >= 6 ? -1 : 0;
  return (major - 4) * 10 + minor + shift;
}

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_ARCHITECTURE_H
