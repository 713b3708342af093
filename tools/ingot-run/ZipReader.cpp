// Inflates the entries of a zip archive, and tests their checksums.

#include "tools/ingot-run/ZipReader.h"

#include <algorithm>
#include <cstring>

namespace ingot::cli {

static absl::Status damaged() { return failure("the archive is truncated or damaged"); }

absl::StatusOr<std::vector<ZipEntry>> readZipDirectory(runtime::Bytes archive) {
  if (std::optional<std::vector<ZipEntry>> entries = support::listZipEntries(archive))
    return *std::move(entries);
  return damaged();
}

absl::Status ZipStream::open(runtime::Bytes archive, const ZipEntry &entry) {
  if (entry.isEncrypted())
    return failure("it is encrypted");
  deflated = entry.method == Z_DEFLATED;
  if (!deflated && entry.isCompressed())
    return failure("it uses compression method ", entry.method, ", not deflate");

  std::optional<runtime::Bytes> data = support::findZipData(archive, entry);
  if (!data)
    return damaged();

  input = *data;
  remaining = entry.size;
  expectedChecksum = entry.checksum;
  // A negative window size means a stream with no zlib header.
  if (deflated && inflateInit2(&inflater, -MAX_WBITS) != Z_OK)
    return failure("out of memory");
  return absl::OkStatus();
}

bool ZipStream::inflateInto(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    // zlib counts in 32 bits.
    uInt offered = std::min<size_t>(input.size(), UINT32_MAX);
    uInt room = std::min<size_t>(bytes.size(), UINT32_MAX);
    inflater.next_in = reinterpret_cast<Bytef *>(const_cast<std::byte *>(input.data()));
    inflater.avail_in = offered;
    inflater.next_out = reinterpret_cast<Bytef *>(bytes.data());
    inflater.avail_out = room;
    int result = inflate(&inflater, Z_NO_FLUSH);
    input = input.subspan(offered - inflater.avail_in);
    bytes = bytes.subspan(room - inflater.avail_out);
    if (result != Z_OK)
      return result == Z_STREAM_END && bytes.empty();
  }
  return true;
}

absl::StatusOr<size_t> ZipStream::read(std::span<std::byte> bytes) {
  bytes = bytes.first(std::min<uint64_t>(bytes.size(), remaining));
  if (bytes.empty())
    return 0;
  if (!deflated) {
    std::memcpy(bytes.data(), input.data(), bytes.size());
    input = input.subspan(bytes.size());
  } else if (!inflateInto(bytes)) {
    return damaged();
  }
  checksum = crc32_z(checksum, reinterpret_cast<const Bytef *>(bytes.data()), bytes.size());
  remaining -= bytes.size();
  if (remaining == 0 && checksum != expectedChecksum)
    return failure("its data does not match its checksum");
  return bytes.size();
}

} // namespace ingot::cli
