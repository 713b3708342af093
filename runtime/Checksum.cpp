// The one place that compiles xxHash, inline, so that the runtime links no library for it.

#include "runtime/Checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ingot::format {

struct Checksum::State {
  XXH3_state_t hash;
};

Checksum::Checksum() : state(std::make_unique<State>()) { XXH3_64bits_reset(&state->hash); }
Checksum::~Checksum() = default;

void Checksum::add(std::span<const std::byte> bytes) {
  if (!bytes.empty())
    XXH3_64bits_update(&state->hash, bytes.data(), bytes.size());
}

uint64_t Checksum::value() const { return XXH3_64bits_digest(&state->hash); }

uint64_t checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

uint64_t headerChecksum(const Preamble &preamble, std::span<const std::byte> header) {
  Checksum sum;
  sum.add(std::as_bytes(std::span(&preamble, 1)).first(offsetof(Preamble, headerChecksum)));
  sum.add(header);
  return sum.value();
}

} // namespace ingot::format
