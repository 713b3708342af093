// A block's shared memory, with the checks for races and for reads of what is not there yet.
//
// Each piece remembers its last write and the reads since, stamped with a clock that advances at
// every barrier. Two accesses race if one writes and no barrier that both threads took part in lies
// between them. So a race is found whichever order the warps happened to run in. An asynchronous
// copy counts as a write from when it is issued until its thread has waited for it.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_MACHINE_SHAREDMEMORY_H
#define INGOT_TOOLS_SIMULATORS_CUDA_MACHINE_SHAREDMEMORY_H

#include "tools/simulators/cuda/ptx/Program.h"

#include <cstring>
#include <memory>

namespace ingot::sim {

/// Spares the usual sizes a call.
inline void copyBytes(void *to, const void *from, unsigned size) {
  if (size == 16)
    std::memcpy(to, from, 16);
  else if (size == 4)
    std::memcpy(to, from, 4);
  else
    std::memcpy(to, from, size);
}

struct Accessor {
  unsigned warp, lane;
  uint32_t line;
  /// For ldmatrix, where one lane gives the address and others receive the data.
  bool wholeWarp = false;

  unsigned thread() const { return warp * kLanes + lane; }
};

class SharedMemory {
public:
  SharedMemory(uint32_t bytes, unsigned warps);
  /// Forgets the contents, for the next block.
  void reset();

  // Accesses are aligned and at most 16 bytes wide.
  /// Checks the reads of all these lanes, whose bytes are then found with `at`.
  void read(const Addresses &addresses, Mask lanes, unsigned size, Accessor by);
  uint8_t *at(uint32_t address) { return &data[address - kSharedBase]; }
  void write(uint32_t address, unsigned size, const Accessor &by, const void *value);
  uint8_t *updateAtomically(uint32_t address, unsigned size, const Accessor &by);
  void beginCopy(uint32_t address, unsigned size, const Accessor &by);
  void finishCopy(uint32_t address, unsigned size, const void *value);

  void synchroniseBlock() { blockSync = ++now; }
  void synchroniseLanes(unsigned warp, Mask lanes, Mask alive);

private:
  enum class State : uint8_t { Unwritten, Written, Copied, InFlight, Atomic, AtomicByMany };
  static constexpr uint16_t kNobody = UINT16_MAX;

  struct Cell {
    uint32_t writeTime = 0, writeLine = 0;
    /// The latest reads, all by one warp.
    uint32_t readTime = 0, readLine = 0;
    Mask readLanes = 0;
    /// A read by another warp since the last barrier. One is enough to name in a report.
    uint32_t otherLine = 0;
    uint16_t otherReader = kNobody, writer = 0;
    uint8_t readWarp = 0;
    State state = State::Unwritten;
  };

  /// When each lane last synchronised with each other one.
  struct WarpClock {
    uint32_t whole = 0;
    std::vector<std::array<uint32_t, kLanes>> pairs; ///< Empty until a part of the warp does.
  };

  struct Access {
    const char *what;
    uint32_t address;
    unsigned size;
    const Accessor &by;
  };

  template <typename Visit>
  void forEachCell(uint32_t address, unsigned size, Visit visit);
  Cell &cellAt(uint32_t chunk, unsigned byte) { return cells[byte * chunks + chunk].cell; }
  void refine(uint32_t chunk, unsigned size);
  void coarsen(uint32_t chunk);
  bool isSettled(const Cell &cell) const;
  void checkBounds(const Access &access) const;
  bool precedes(uint32_t time, unsigned thread, const Accessor &by) const;
  bool writePrecedes(const Cell &cell, const Accessor &by) const;
  void checkReaders(const Cell &cell, const Access &access) const;
  void noteRead(Cell &cell, const Accessor &by) const;
  void noteWrite(const Access &access, State state);
  [[noreturn]] static void report(const Access &access, const Cell &cell);
  [[noreturn]] static void reportRace(const Access &access, const char *other, unsigned thread,
                                      uint32_t line);

  /// Leaves the cell unconstructed: most of the fine ones are never touched.
  union Slot {
    Slot() {} // NOLINT(modernize-use-equals-default)
    Cell cell;
  };

  uint32_t bytes, chunks;
  std::vector<uint8_t> data;
  /// How many bytes each cell of a 16-byte chunk stands for. Wide accesses need only one cell.
  std::vector<uint8_t> grains;
  std::unique_ptr<Slot[]> cells;
  std::vector<WarpClock> clocks;
  uint32_t now = 0, blockSync = 0;
};

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_MACHINE_SHAREDMEMORY_H
