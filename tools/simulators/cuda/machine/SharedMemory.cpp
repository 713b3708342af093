// The shadow state of shared memory.

#include "tools/simulators/cuda/machine/SharedMemory.h"

#include "tools/simulators/cuda/Failure.h"

namespace ingot::sim {
namespace {

constexpr unsigned kChunk = 16;

} // namespace

SharedMemory::SharedMemory(uint32_t bytes, unsigned warps)
    : bytes(bytes), chunks((bytes + kChunk - 1) / kChunk), data(bytes), grains(chunks),
      cells(new Slot[size_t{chunks} * kChunk]), clocks(warps) {}

void SharedMemory::reset() {
  std::ranges::fill(grains, kChunk);
  for (uint32_t chunk = 0; chunk < chunks; ++chunk)
    cellAt(chunk, 0) = {};
  synchroniseBlock();
}

void SharedMemory::synchroniseLanes(unsigned warp, Mask lanes, Mask alive) {
  WarpClock &clock = clocks[warp];
  ++now;
  if (lanes == alive) {
    clock.whole = now;
    return;
  }
  // What one of them has seen, all of them have seen now.
  clock.pairs.resize(kLanes);
  std::array<uint32_t, kLanes> seen{};
  forEachLane(lanes, [&](unsigned lane) {
    for (unsigned other = 0; other < kLanes; ++other)
      seen[other] = std::max(seen[other], lanes >> other & 1 ? now : clock.pairs[lane][other]);
  });
  forEachLane(lanes, [&](unsigned lane) { clock.pairs[lane] = seen; });
}

void SharedMemory::refine(uint32_t chunk, unsigned size) {
  unsigned grain = grains[chunk];
  for (unsigned byte = 0; byte < kChunk; byte += size)
    cellAt(chunk, byte) = cellAt(chunk, byte & -grain);
  grains[chunk] = size;
}

template <typename Visit>
[[gnu::always_inline]] inline void SharedMemory::forEachCell(uint32_t address, unsigned size,
                                                             Visit visit) {
  uint32_t chunk = (address - kSharedBase) / kChunk, first = address % kChunk;
  if (size < grains[chunk])
    refine(chunk, size);
  for (unsigned byte = first, grain = grains[chunk]; byte < first + size; byte += grain)
    visit(cellAt(chunk, byte));
}

inline void SharedMemory::checkBounds(const Access &access) const {
  if (uint64_t{access.address - kSharedBase} + access.size > bytes)
    failInLane(access.by.lane, CUDA_ERROR_ILLEGAL_ADDRESS, access.what, " of ", access.size,
               " bytes at shared offset ", static_cast<int32_t>(access.address - kSharedBase),
               " is out of bounds: the block has ", bytes, " bytes");
}

inline bool SharedMemory::precedes(uint32_t time, unsigned thread, const Accessor &by) const {
  if (time < blockSync)
    return true;
  if (thread / kLanes != by.warp)
    return false;
  const WarpClock &clock = clocks[by.warp];
  unsigned lane = thread % kLanes;
  if (time < clock.whole)
    return true;
  return !by.wholeWarp &&
         (lane == by.lane || (!clock.pairs.empty() && time < clock.pairs[by.lane][lane]));
}

inline bool SharedMemory::writePrecedes(const Cell &cell, const Accessor &by) const {
  if (cell.state == State::InFlight)
    return false;
  return cell.state == State::AtomicByMany ? cell.writeTime < blockSync
                                           : precedes(cell.writeTime, cell.writer, by);
}

[[gnu::always_inline]] inline void SharedMemory::checkReaders(const Cell &cell,
                                                              const Access &access) const {
  if (cell.readTime < blockSync)
    return;
  // A warp has finished its own ldmatrix, which leaves no lanes behind.
  if (cell.readWarp != access.by.warp)
    reportRace(access, "read", cell.readWarp * kLanes + std::countr_zero(cell.readLanes) % kLanes,
               cell.readLine);
  if (cell.otherReader != kNobody)
    reportRace(access, "read", cell.otherReader, cell.otherLine);
  forEachLane(cell.readLanes, [&](unsigned lane) {
    if (unsigned thread = cell.readWarp * kLanes + lane;
        !precedes(cell.readTime, thread, access.by))
      reportRace(access, "read", thread, cell.readLine);
  });
}

[[gnu::always_inline]] inline void SharedMemory::noteRead(Cell &cell, const Accessor &by) const {
  if (cell.readTime < blockSync) {
    cell.otherReader = kNobody;
    cell.readLanes = 0;
  } else if (cell.readWarp != by.warp) {
    cell.otherReader = cell.readWarp * kLanes + std::countr_zero(cell.readLanes) % kLanes;
    cell.otherLine = cell.readLine;
    cell.readLanes = 0;
  } else if (cell.readTime != now) {
    // Whatever follows this read also follows those that precede it.
    forEachLane(cell.readLanes, [&](unsigned lane) {
      if (precedes(cell.readTime, by.warp * kLanes + lane, by))
        cell.readLanes &= ~(Mask{1} << lane);
    });
  }
  cell.readLanes |= Mask{!by.wholeWarp} << by.lane;
  cell.readWarp = by.warp;
  cell.readTime = now;
  cell.readLine = by.line;
}

inline void SharedMemory::noteWrite(const Access &access, State state) {
  if (access.size == kChunk)
    grains[(access.address - kSharedBase) / kChunk] = kChunk;
  forEachCell(access.address, access.size, [&](Cell &cell) {
    cell = {.writeTime = now,
            .writeLine = access.by.line,
            .writer = static_cast<uint16_t>(access.by.thread()),
            .state = state};
  });
}

/// Whether the cell holds a value that every thread may read.
inline bool SharedMemory::isSettled(const Cell &cell) const {
  return cell.state != State::Unwritten && cell.state != State::InFlight &&
         cell.writeTime < blockSync;
}

/// What was stored in small pieces needs only one cell once a barrier has passed.
void SharedMemory::coarsen(uint32_t chunk) {
  for (unsigned byte = 0; byte < kChunk; byte += grains[chunk])
    if (!isSettled(cellAt(chunk, byte)) || cellAt(chunk, byte).readTime >= blockSync)
      return;
  grains[chunk] = kChunk;
}

void SharedMemory::read(const Addresses &addresses, Mask lanes, unsigned size, Accessor by) {
  forEachLane(lanes, [&](unsigned lane) {
    by.lane = lane;
    Access access{"read", static_cast<uint32_t>(addresses[lane]), size, by};
    checkBounds(access);
    uint32_t chunk = (access.address - kSharedBase) / kChunk;
    if (size == kChunk && grains[chunk] != kChunk)
      coarsen(chunk);
    forEachCell(access.address, size, [&](Cell &cell) {
      if (!isSettled(cell) && (cell.state == State::Unwritten || !writePrecedes(cell, by)))
        report(access, cell);
      noteRead(cell, by);
    });
  });
}

void SharedMemory::write(uint32_t address, unsigned size, const Accessor &by, const void *value) {
  Access access{"write", address, size, by};
  checkBounds(access);
  uint8_t *place = at(address);
  forEachCell(address, size, [&](Cell &cell) {
    checkReaders(cell, access);
    // Stores of one value give the same result in either order.
    if (!writePrecedes(cell, by) &&
        (cell.state != State::Written || std::memcmp(place, value, size) != 0))
      report(access, cell);
  });
  noteWrite(access, State::Written);
  copyBytes(place, value, size);
}

uint8_t *SharedMemory::updateAtomically(uint32_t address, unsigned size, const Accessor &by) {
  Access access{"atomic update", address, size, by};
  checkBounds(access);
  bool many = false;
  forEachCell(address, size, [&](Cell &cell) {
    checkReaders(cell, access);
    bool ordered = writePrecedes(cell, by);
    if (cell.state == State::Unwritten || (!ordered && cell.state < State::Atomic))
      report(access, cell);
    many |= !ordered;
  });
  noteWrite(access, many ? State::AtomicByMany : State::Atomic);
  return at(address);
}

void SharedMemory::beginCopy(uint32_t address, unsigned size, const Accessor &by) {
  Access access{"cp.async", address, size, by};
  checkBounds(access);
  forEachCell(address, size, [&](Cell &cell) {
    checkReaders(cell, access);
    if (!writePrecedes(cell, by))
      report(access, cell);
  });
  noteWrite(access, State::InFlight);
}

void SharedMemory::finishCopy(uint32_t address, unsigned size, const void *value) {
  forEachCell(address, size, [&](Cell &cell) {
    cell.state = State::Copied;
    cell.writeTime = now;
  });
  copyBytes(at(address), value, size);
}

void SharedMemory::report(const Access &access, const Cell &cell) {
  std::string what = concat(access.what, " of ", access.size, " bytes at shared offset ",
                            access.address - kSharedBase);
  if (cell.state == State::Unwritten)
    failInLane(access.by.lane, CUDA_ERROR_LAUNCH_FAILED, "uninitialised ", what,
               ": nothing writes it, or a barrier after that write is missing");
  if (cell.state == State::InFlight)
    failInLane(access.by.lane, CUDA_ERROR_LAUNCH_FAILED, what, " comes before thread ", cell.writer,
               " has waited for its cp.async of line ", cell.writeLine);
  reportRace(access,
             cell.state == State::Written  ? "write"
             : cell.state == State::Copied ? "cp.async"
                                           : "atomic update",
             cell.writer, cell.writeLine);
}

void SharedMemory::reportRace(const Access &access, const char *other, unsigned thread,
                              uint32_t line) {
  failInLane(access.by.lane, CUDA_ERROR_LAUNCH_FAILED, "race: ", access.what, " of ", access.size,
             " bytes at shared offset ", access.address - kSharedBase, " and the ", other,
             " of thread ", thread, " at line ", line, " have no ",
             thread / kLanes == access.by.warp ? "bar.warp.sync or barrier" : "barrier",
             " between them");
}

} // namespace ingot::sim
