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
  for (unsigned first = 0; first < kLanes; first += width) {
    Mask phase = lanes & (kAllLanes >> (kLanes - width) << first);
    if (!phase)
      continue;
    std::array<std::array<uint32_t, kLanes>, kLanes> units;
    std::array<uint8_t, kLanes> depth{};
    unsigned wavefronts = 1;
    forEachLane(phase, [&](unsigned lane) {
      uint32_t unit = static_cast<uint32_t>(addresses[lane]) >> shift, bank = unit & (width - 1);
      for (unsigned i = 0; i < depth[bank]; ++i)
        if (units[i][bank] == unit)
          return;
      units[depth[bank]++][bank] = unit;
      wavefronts = std::max<unsigned>(wavefronts, depth[bank]);
    });
    counters[SharedWavefronts] += wavefronts;
    counters[BankConflicts] += wavefronts - 1;
  }
}

} // namespace ingot::sim
