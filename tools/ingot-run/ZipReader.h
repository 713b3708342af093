// Reads zip archives whose entries are stored or deflated.
//
// minizip writes the archives but cannot read them: on a 64-bit machine, version 1.1 ignores the
// zip64 sizes and offsets that NumPy uses from 2 GiB on.

#ifndef INGOT_TOOLS_INGOT_RUN_ZIPREADER_H
#define INGOT_TOOLS_INGOT_RUN_ZIPREADER_H

#include "lib/support/Zip.h"
#include "runtime/Memory.h"
#include "tools/ingot-run/Status.h"

#include <vector>
#include <zlib.h>

namespace ingot::cli {

using support::ZipEntry;

absl::StatusOr<std::vector<ZipEntry>> readZipDirectory(runtime::Bytes archive);

/// The contents of one entry.
class ZipStream {
public:
  ZipStream() = default;
  ZipStream(const ZipStream &) = delete;
  ZipStream &operator=(const ZipStream &) = delete;
  ~ZipStream() { inflateEnd(&inflater); }

  absl::Status open(runtime::Bytes archive, const ZipEntry &entry);
  /// Fills `bytes` as far as the entry goes, and gives the count. The checksum is tested at the
  /// end.
  absl::StatusOr<size_t> read(std::span<std::byte> bytes);

private:
  bool inflateInto(std::span<std::byte> bytes);

  runtime::Bytes input;
  bool deflated = false;
  uint64_t remaining = 0;
  uint32_t checksum = 0;
  uint32_t expectedChecksum = 0;
  z_stream inflater{};
};

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_ZIPREADER_H
