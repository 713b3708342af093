// The state of one running block and of its warps, which is what instructions work on.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_MACHINE_BLOCK_H
#define INGOT_TOOLS_SIMULATORS_CUDA_MACHINE_BLOCK_H

#include "tools/simulators/cuda/Failure.h"
#include "tools/simulators/cuda/machine/Counters.h"
#include "tools/simulators/cuda/machine/GlobalMemory.h"
#include "tools/simulators/cuda/machine/SharedMemory.h"

namespace ingot::sim {

struct Launch {
  const Kernel *kernel;
  Dim3 grid, block;
  uint32_t dynamicSharedBytes;
  std::vector<uint8_t> parameters;
  int device;
  GlobalMemory *memory;
  uint64_t maxBranches; ///< A block that takes more is thought to hang.
};

/// Runs all blocks, on several threads if that pays. Fails with the lowest block's finding.
KernelCounters runGrid(const Launch &launch);

/// Lanes of one warp that are at the same instruction.
struct Path {
  const Instruction *next;
  Mask lanes;
  bool waiting = false;
};

/// One cp.async of a warp that has not landed in all of its lanes.
struct AsyncCopy {
  Mask lanes;
  unsigned bytes;
  std::array<uint32_t, kLanes> addresses, groups;
  std::array<std::array<uint8_t, 16>, kLanes> data;
};

class Block;

struct Warp {
  /// `T` is uint32_t or uint64_t.
  template <typename T>
  T *lanesAt(uint32_t offset) const {
    return static_cast<T *>(__builtin_assume_aligned(registers + offset, 64));
  }
  Mask &predicateAt(uint32_t offset) const { return *reinterpret_cast<Mask *>(registers + offset); }

  Mask predicate(const Instruction &inst, unsigned operand) const {
    return predicateAt(inst.operands[operand]) ^ -Mask(inst.negated >> operand & 1);
  }
  void setPredicate(const Instruction &inst, unsigned operand, Mask active, Mask value) const {
    Mask &bits = predicateAt(inst.operands[operand]);
    bits = (bits & ~active) | (value & active);
  }
  /// One lane of an operand of either width.
  uint64_t get(const Instruction &inst, unsigned operand, unsigned lane) const {
    uint32_t offset = inst.operands[operand];
    return inst.wide >> operand & 1 ? lanesAt<uint64_t>(offset)[lane]
                                    : lanesAt<uint32_t>(offset)[lane];
  }
  void set(const Instruction &inst, unsigned operand, unsigned lane, uint64_t value) const {
    if (inst.wide >> operand & 1)
      lanesAt<uint64_t>(inst.operands[operand])[lane] = value;
    else
      lanesAt<uint32_t>(inst.operands[operand])[lane] = value;
  }

  Block *block;
  unsigned index;
  uint8_t *registers;
  uint8_t *local; ///< Each lane's local memory in turn.
  Mask alive = 0, carry = 0;
  /// For each lane that is not running, the latest instruction that did more than steer it.
  std::array<const Instruction *, kLanes> latestWork{};
  std::vector<Path> paths; ///< Without the one that is running.
  std::vector<AsyncCopy> copies;
  std::array<uint32_t, kLanes> committedGroups{};
};

/// Runs blocks of one launch, one after another.
class Block {
public:
  Block(const Launch &launch, uint8_t launchMark);
  Block(const Block &) = delete;
  void run(uint64_t number);

  const Launch &launch;
  const uint8_t launchMark;
  SharedMemory shared;
  KernelCounters counters;
  /// Allocations that were used lately, by a hash of the address.
  std::array<Allocation *, 64> recent{};

private:
  struct alignas(64) CacheLine {
    std::array<uint8_t, 64> bytes;
  };

  uint32_t special(Special which, unsigned thread) const;
  void setSpecials(Warp &warp, bool blockIndex) const;
  void runWarp(Warp &warp);
  void runPath(Warp &warp, const Instruction *&current, const Instruction *&work, Mask lanes);
  bool meet(Warp &warp, const Instruction *inst, Mask lanes);
  bool releaseBarrier();
  void checkBarrier() const;
  void checkExitedThreads(const Instruction &barrier, unsigned waiter) const;
  [[noreturn]] void failAt(const Warp &warp, const Instruction &inst, const Failure &failure) const;

  Dim3 index{};
  uint64_t branches = 0;
  std::vector<CacheLine> registers;
  std::vector<uint8_t> local;
  std::vector<Warp> warps;
};

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_MACHINE_BLOCK_H
