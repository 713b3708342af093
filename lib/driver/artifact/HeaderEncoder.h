// Turns manifests and their tables of segments into the flatbuffer of runtime/Artifact.fbs.

#ifndef INGOT_LIB_DRIVER_ARTIFACT_HEADERENCODER_H
#define INGOT_LIB_DRIVER_ARTIFACT_HEADERENCODER_H

#include "runtime/Artifact_generated.h"
#include "runtime/Manifest.h"

namespace ingot::artifact {

struct SegmentEntry {
  format::SegmentKind kind;
  uint32_t device = 0, unit = 0;
  uint64_t offset = 0, size = 0, checksum = 0;
};

struct VariantHeader {
  const Manifest *manifest;
  std::vector<SegmentEntry> segments;
};

struct WeightsFileEntry {
  /// Empty if there is no such file.
  std::string name;
  uint64_t size = 0, identity = 0;
};

/// The last variant becomes the root. The size does not depend on any offset, size or checksum.
std::vector<std::byte> encodeHeader(std::span<const VariantHeader> variants,
                                    const WeightsFileEntry &weights);

} // namespace ingot::artifact

#endif // INGOT_LIB_DRIVER_ARTIFACT_HEADERENCODER_H
