// The artifact's checksum, 64-bit XXH3. It finds damage; it is no defence against tampering.

#ifndef INGOT_RUNTIME_CHECKSUM_H
#define INGOT_RUNTIME_CHECKSUM_H

#include "runtime/Format.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace ingot::format {

/// The checksum of bytes that arrive in pieces.
class Checksum {
public:
  Checksum();
  ~Checksum();

  void add(std::span<const std::byte> bytes);
  uint64_t value() const;

private:
  struct State;
  std::unique_ptr<State> state;
};

uint64_t checksum(std::span<const std::byte> bytes);
/// What `preamble.headerChecksum` should hold.
uint64_t headerChecksum(const Preamble &preamble, std::span<const std::byte> header);

} // namespace ingot::format

#endif // INGOT_RUNTIME_CHECKSUM_H
