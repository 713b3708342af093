// The checks of bounds, alignment, ownership and initialisation outside shared memory.

#include "tools/simulators/cuda/instructions/Request.h"

namespace ingot::sim {
namespace {

/// Whether any of the first `length` bytes is `value`.
[[gnu::always_inline]] inline bool contains(const uint8_t *bytes, unsigned length, uint8_t value) {
  bool found = false;
  for (unsigned i = 0; i < length; ++i)
    found |= bytes[i] == value;
  return found;
}

} // namespace

Request::Request(Warp &warp, const Instruction &inst, Space space, unsigned operand, Mask active,
                 unsigned bytes, Use use)
    : warp(warp), inst(inst), space(space), active(active), bytes(bytes), use(use) {
  auto add = [&](const auto *base) {
    // The addresses of the small spaces wrap around at 32 bits.
    uint64_t mask = space >= Space::Shared ? UINT32_MAX : UINT64_MAX;
    uint64_t offset = operand && inst.role == Role::AsyncCopy ? inst.sourceOffset : inst.offset;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      addresses[lane] = (base[lane] + offset) & mask;
  };
  if (inst.wide >> operand & 1)
    add(warp.lanesAt<uint64_t>(inst.operands[operand]));
  else
    add(warp.lanesAt<uint32_t>(inst.operands[operand]));
}

std::string Request::describe(unsigned lane) const {
  const char *what = use == Use::Store ? "write" : use == Use::Atomic ? "atomic update" : "read";
  std::string start = concat(what, " of ", bytes, " bytes at ");
  if (space == Space::Shared)
    return concat(start, "shared offset ", static_cast<int32_t>(addresses[lane] - kSharedBase));
  return concat(start, Hex{addresses[lane]});
}

void Request::checkAlignment() const {
  uint32_t low = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    low |= active & kLaneBit[lane] ? static_cast<uint32_t>(addresses[lane]) : 0;
  if (low & (bytes - 1))
    forEachLane(active, [&](unsigned lane) {
      if (addresses[lane] & (bytes - 1))
        failInLane(lane, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned ", describe(lane));
    });
}

Allocation *Request::findAllocation(unsigned lane, unsigned length) {
  const Launch &launch = warp.block->launch;
  uint64_t address = addresses[lane];
  Allocation *&found = warp.block->recent[(address >> 24) % warp.block->recent.size()];
  if (found && found->holds(address, length))
    return found;
  found = launch.memory->find(address);
  if (!found || !found->holds(address, length) ||
      (found->device != launch.device && found->kind != Allocation::Pinned))
    failInLane(lane, CUDA_ERROR_ILLEGAL_ADDRESS, "illegal ", describe(lane), ": ",
               launch.memory->explain(address, length, launch.device));
  return found;
}

void Request::checkShadow(unsigned lane, const uint8_t *shadow, unsigned length) const {
  uint64_t offset = shadow - allocation->shadow;
  auto where = [&] {
    return concat(describe(lane), ", offset ", offset, " of the ", allocation->bytes, " bytes at ",
                  Hex{allocation->address});
  };
  for (unsigned i = 0; i < length; ++i) {
    if (shadow[i] == Allocation::kNeverWritten && offset + i >= allocation->writtenPrefix)
      failInLane(lane, CUDA_ERROR_LAUNCH_FAILED, "uninitialised ", where());
    if (shadow[i] == warp.block->launchMark && use == Use::NonCoherentLoad)
      failInLane(lane, CUDA_ERROR_LAUNCH_FAILED, "non-coherent ", where(),
                 ", which this launch wrote: ld.global.nc may see the old value");
  }
}

[[gnu::always_inline]] inline uint8_t *Request::inGlobal(unsigned lane, unsigned length,
                                                         SectorSet &sectors) {
  uint64_t address = addresses[lane];
  if (!allocation || !allocation->holds(address, length))
    allocation = findAllocation(lane, length);
  sectors.add(address, length);
  uint64_t offset = address - allocation->address;
  uint8_t *shadow = allocation->shadow + offset, mark = warp.block->launchMark;
  bool written = allocation->writtenByKernel.load(std::memory_order_relaxed);
  if (use != Use::Store &&
      ((offset + length > allocation->writtenPrefix &&
        contains(shadow, length, Allocation::kNeverWritten)) ||
       (use == Use::NonCoherentLoad && written && contains(shadow, length, mark))))
    checkShadow(lane, shadow, length);
  if (use >= Use::Store) {
    if (!written)
      allocation->writtenByKernel = true;
    std::memset(shadow, mark, length);
  }
  return allocation->data + offset;
}

uint8_t *Request::inBuffer(unsigned lane, uint8_t *buffer, uint32_t size, const char *name) const {
  auto offset = static_cast<uint32_t>(addresses[lane]);
  if (uint64_t{offset} + bytes > size)
    failInLane(lane, CUDA_ERROR_ILLEGAL_ADDRESS, describe(lane), " is out of bounds, at offset ",
               static_cast<int32_t>(offset), " of the ", size, " bytes of ", name);
  return buffer + offset;
}

template <unsigned kBytes>
void Request::resolveIn(Space space, Mask lanes, const uint8_t *values) {
  Block &block = *warp.block;
  auto each = [&](auto find) {
    forEachLane(lanes, [&](unsigned lane) {
      places[lane] = find(lane);
      if (values)
        std::memcpy(places[lane], values + lane * kBytes, kBytes);
    });
  };
  auto refuse = [&](const char *name) {
    unsigned lane = std::countr_zero(lanes);
    failInLane(lane, CUDA_ERROR_INVALID_ADDRESS_SPACE, describe(lane), " is not possible in ",
               name);
  };
  if (space == Space::Shared) {
    if (kBytes > 16)
      refuse("shared memory");
    countWavefronts(block.counters.of(inst), addresses, lanes, kBytes);
    if (use < Use::Store)
      block.shared.read(addresses, lanes, kBytes, {warp.index, 0, inst.line});
    forEachLane(lanes, [&](unsigned lane) {
      Accessor by{warp.index, lane, inst.line};
      if (use == Use::Store)
        block.shared.write(addresses[lane], kBytes, by, values + lane * kBytes);
      else if (use == Use::Atomic)
        places[lane] = block.shared.updateAtomically(addresses[lane], kBytes, by);
      else
        places[lane] = block.shared.at(addresses[lane]);
    });
  } else if (space == Space::Local) {
    if (use == Use::Atomic)
      refuse("local memory");
    uint32_t size = block.launch.kernel->localBytes;
    each([&](unsigned lane) {
      return inBuffer(lane, warp.local + size_t{lane} * size, size, "local memory");
    });
  } else if (space == Space::Param) {
    if (use >= Use::Store)
      refuse("a kernel's parameters");
    const std::vector<uint8_t> &parameters = block.launch.parameters;
    each([&](unsigned lane) {
      return inBuffer(lane, const_cast<uint8_t *>(parameters.data()), parameters.size(),
                      "parameters");
    });
  } else {
    SectorSet sectors;
    each([&](unsigned lane) { return inGlobal(lane, kBytes, sectors); });
    if (space != Space::Const)
      sectors.count(block.counters.of(inst), use >= Use::Store);
  }
}

template <unsigned kBytes>
void Request::resolveSized(const uint8_t *values) {
  if (space != Space::Generic)
    return resolveIn<kBytes>(space, active, values);
  Mask rest = active;
  for (auto [window, small] : {std::pair(kSharedWindow, Space::Shared),
                               {kLocalWindow, Space::Local},
                               {kParamWindow, Space::Param}}) {
    Mask lanes = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane)
      lanes |= addresses[lane] >> 32 == window << (kWindowShift - 32) ? kLaneBit[lane] : 0;
    if (lanes & active)
      resolveIn<kBytes>(small, lanes & active, values);
    rest &= ~lanes;
  }
  if (rest)
    resolveIn<kBytes>(Space::Global, rest, values);
}

void Request::resolve(const uint8_t *values) {
  constexpr std::array kBySize = {&Request::resolveSized<1>,  &Request::resolveSized<2>,
                                  &Request::resolveSized<4>,  &Request::resolveSized<8>,
                                  &Request::resolveSized<16>, &Request::resolveSized<32>};
  checkAlignment();
  (this->*kBySize[std::countr_zero(bytes)])(values);
}

void Request::resolveGlobal(const Lanes<uint32_t> &lengths) {
  checkAlignment();
  SectorSet sectors;
  forEachLane(active, [&](unsigned lane) {
    // A constant length makes the usual case much faster.
    places[lane] =
        lengths[lane] == 16 ? inGlobal(lane, 16, sectors) : inGlobal(lane, lengths[lane], sectors);
  });
  sectors.count(warp.block->counters.of(inst), /*stored=*/false);
}

void Request::prepareShared() {
  checkAlignment();
  countWavefronts(warp.block->counters.of(inst), addresses, active, bytes);
}

} // namespace ingot::sim
