// What is counted for a kernel, and the hardware models behind sectors and bank conflicts.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_MACHINE_COUNTERS_H
#define INGOT_TOOLS_SIMULATORS_CUDA_MACHINE_COUNTERS_H

#include "tools/simulators/cuda/ptx/Program.h"

namespace ingot::sim {

// clang-format off
enum Counter : uint8_t {
  Instructions, Mmas, SectorsLoaded, BytesLoaded, SectorsStored, BytesStored, SharedWavefronts,
  BankConflicts
};
inline constexpr auto kCounterNames = std::to_array<const char *>({
  "instructions", "mma", "sectors_loaded", "bytes_loaded", "sectors_stored", "bytes_stored",
  "shared_wavefronts", "bank_conflicts"});
// clang-format on

using Counters = std::array<uint64_t, kCounterNames.size()>;

/// Counters for each kind of instruction that the statistics tell apart.
struct KernelCounters {
  static constexpr unsigned kInMainLoop = 1, kAsyncCopy = 2;

  Counters &of(const Instruction &inst) {
    return parts[inst.inMainLoop * kInMainLoop + (inst.role == Role::AsyncCopy) * kAsyncCopy];
  }
  /// The sum of the parts that have all of these flags.
  Counters sum(unsigned flags = 0) const;
  KernelCounters &operator+=(const KernelCounters &other);

  std::array<Counters, 4> parts{};
};

/// The 32-byte sectors of global memory that one request of a warp touches.
class SectorSet {
public:
  /// The bytes must lie in one sector, as those of an aligned access do.
  void add(uint64_t address, unsigned bytes) {
    uint64_t sector = address / 32;
    unsigned index = size;
    if (sector > highest)
      highest = sector;
    else
      for (unsigned i = size; i-- > 0 && index == size;)
        index = sectors[i] == sector ? i : index;
    if (index == size) {
      sectors[size] = sector;
      used[size++] = 0;
    }
    used[index] |= static_cast<uint32_t>((uint64_t{1} << bytes) - 1) << address % 32;
  }

  void count(Counters &counters, bool stored) const {
    counters[stored ? SectorsStored : SectorsLoaded] += size;
    for (unsigned i = 0; i < size; ++i)
      counters[stored ? BytesStored : BytesLoaded] += std::popcount(used[i]);
  }

private:
  std::array<uint64_t, kLanes> sectors;
  std::array<uint32_t, kLanes> used;
  unsigned size = 0;
  uint64_t highest = 0;
};

/// Counts one request to shared memory, in which each of `lanes` accesses `bytes` aligned bytes.
void countWavefronts(Counters &counters, const Addresses &addresses, Mask lanes, unsigned bytes);

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_MACHINE_COUNTERS_H
