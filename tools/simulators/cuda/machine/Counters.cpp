// Sums of counters, and the model of shared memory's banks.

#include "tools/simulators/cuda/machine/Counters.h"

namespace ingot::sim {
namespace {

void addTo(Counters &sum, const Counters &part) {
  for (size_t i = 0; i < sum.size(); ++i)
    sum[i] += part[i];
}

} // namespace

Counters KernelCounters::sum(unsigned flags) const {
  Counters total{};
  for (unsigned part = 0; part < parts.size(); ++part)
    if ((part & flags) == flags)
      addTo(total, parts[part]);
  return total;
}

KernelCounters &KernelCounters::operator+=(const KernelCounters &other) {
  for (size_t part = 0; part < parts.size(); ++part)
    addTo(parts[part], other.parts[part]);
  return *this;
}

// The 32 banks deliver 128 bytes in a wavefront, so wider accesses go by half or quarter warps.
// Within such a phase, lanes conflict if they want different units from the same banks.
void countWavefronts(Counters &counters, const Addresses &addresses, Mask lanes, unsigned bytes) {
  unsigned shift = std::countr_zero(std::max(bytes, 4U)), width = 128 >> shift;
  std::array<uint32_t, kLanes> units, banks; // Each phase has banks of its own here.
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    units[lane] = static_cast<uint32_t>(addresses[lane]) >> shift;
    banks[lane] = (lane & -width) | (units[lane] & (width - 1));
  }
  // Each round serves one unit from every bank, to all lanes that want it.
  for (bool first = true; lanes; first = false) {
    for (unsigned lane = 0; lane < kLanes; lane += width) {
      bool busy = lanes >> lane << (kLanes - width);
      counters[SharedWavefronts] += busy;
      counters[BankConflicts] += busy && !first;
    }
    std::array<uint32_t, kLanes> served;
    Mask waiting = 0;
    forEachLane(lanes, [&](unsigned lane) { served[banks[lane]] = units[lane]; });
    forEachLane(
        lanes, [&](unsigned lane) { waiting |= Mask{served[banks[lane]] != units[lane]} << lane; });
    lanes = waiting;
  }
}

} // namespace ingot::sim
