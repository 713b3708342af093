// The fixed parts of a .ingot file, around the flatbuffer of Artifact.fbs:
//
//   module:      Preamble | header | host code | weights | each device's code and weights
//   executable:  runner | module | Trailer
//   weights:     WeightsPreamble | the segments that a module leaves out

#ifndef INGOT_RUNTIME_FORMAT_H
#define INGOT_RUNTIME_FORMAT_H

#include <array>
#include <bit>
#include <cstdint>

namespace ingot::format {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

using Magic = std::array<char, 8>;
/// As in PNG, the first and the last two bytes expose a transfer that treated the file as text.
inline constexpr Magic kMagic = {'\x89', 'I', 'N', 'G', 'O', 'T', '\r', '\n'};
inline constexpr Magic kTrailerMagic = {'I', 'N', 'G', 'O', 'T', 'E', 'X', 'E'};
inline constexpr Magic kWeightsMagic = {'\x89', 'I', 'N', 'G', 'W', 'T', '\r', '\n'};

/// Changes only when an older runtime would misread the file.
inline constexpr uint32_t kVersion = 1;

/// Large weights of the host start at a multiple of this in the file, so that the kernel can map
/// them with huge pages.
inline constexpr uint64_t kHugePageSize = uint64_t{2} << 20;

/// The magic and the version keep their places in every version of the format.
struct Preamble {
  Magic magic;
  uint32_t version;
  uint32_t headerSize;
  uint64_t moduleSize;
  uint64_t headerChecksum; ///< Of the fields above, followed by the header.
};
static_assert(sizeof(Preamble) == 32);

struct Trailer {
  uint64_t moduleOffset;
  uint64_t moduleSize;
  Magic magic;
};
static_assert(sizeof(Trailer) == 24);

/// Lies once in the runner's data, so that an executable knows when it has lost its module.
struct RunnerMark {
  Magic magic = {'\x89', 'I', 'N', 'G', 'R', 'U', 'N', '\n'};
  bool hasModule = false;
};

struct WeightsPreamble {
  Magic magic;
  uint64_t identity;
};
static_assert(sizeof(WeightsPreamble) == 16);

/// `alignment` is a power of two.
constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

} // namespace ingot::format

#endif // INGOT_RUNTIME_FORMAT_H
