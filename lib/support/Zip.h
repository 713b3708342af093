// Finds the entries of a zip or zip64 archive that lies in memory.

#ifndef INGOT_LIB_SUPPORT_ZIP_H
#define INGOT_LIB_SUPPORT_ZIP_H

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ingot::support {

struct ZipEntry {
  bool isEncrypted() const { return flags & 1; }
  bool isCompressed() const { return method != 0; }

  std::string name;
  uint16_t flags;
  uint16_t method;
  uint32_t checksum;
  uint64_t size;
  uint64_t storedSize;
  uint64_t headerOffset;
};

// These give nothing for an archive that is truncated or damaged.

std::optional<std::vector<ZipEntry>> listZipEntries(std::span<const std::byte> archive);
/// The bytes of `entry` as they are stored.
std::optional<std::span<const std::byte>> findZipData(std::span<const std::byte> archive,
                                                      const ZipEntry &entry);

} // namespace ingot::support

#endif // INGOT_LIB_SUPPORT_ZIP_H
