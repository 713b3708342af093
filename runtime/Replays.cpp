// A small cache of recordings, which drops the one that was used least recently.

#include "runtime/Replays.h"

#include <algorithm>

namespace ingot::runtime {

Replays::Replays(size_t symbolCount, size_t extentCount, size_t addressCount)
    : key{std::vector<int64_t>(symbolCount), std::vector<int64_t>(extentCount),
          std::vector<int64_t>(addressCount)} {
  slots.fill({key});
}

bool Replays::begin(Words symbols) {
  if (!std::ranges::equal(symbols, key.symbols)) {
    std::ranges::copy(symbols, key.symbols.begin());
    streak = 0;
  }
  for (const Slot &slot : slots)
    if (slot.lastUse != 0 && slot.key.symbols == key.symbols) {
      key.shapes = slot.key.shapes;
      return true;
    }
  return streak >= kRunsBeforeRecording;
}

std::optional<size_t> Replays::find() {
  for (size_t index = 0; index < kSlots; ++index) {
    Slot &slot = slots[index];
    if (slot.lastUse != 0 && slot.key.symbols == key.symbols &&
        slot.key.addresses == key.addresses) {
      slot.lastUse = ++clock;
      return index;
    }
  }
  return std::nullopt;
}

size_t Replays::evict() {
  size_t oldest = std::ranges::min_element(slots, {}, &Slot::lastUse) - slots.begin();
  slots[oldest].lastUse = 0;
  return oldest;
}

void Replays::fill(size_t slot) {
  slots[slot].key = key;
  slots[slot].lastUse = ++clock;
}

void Replays::clear() {
  for (Slot &slot : slots)
    slot.lastUse = 0;
  streak = 0;
}

} // namespace ingot::runtime
