// The end record points at the central directory, whose records point at the entries. A field that
// is too narrow holds all ones, and its value is in a zip64 record.

#include "tools/ingot-run/ZipReader.h"

#include <algorithm>
#include <cstring>
#include <optional>

namespace ingot::cli {
namespace {

using runtime::Bytes;

constexpr uint32_t kEntryMagic = 0x04034b50;
constexpr uint32_t kDirectoryMagic = 0x02014b50;
constexpr uint32_t kEndMagic = 0x06054b50;
constexpr uint32_t kZip64EndMagic = 0x06064b50;
constexpr uint32_t kZip64LocatorMagic = 0x07064b50;
constexpr uint16_t kZip64Field = 1;
constexpr uint16_t kEncryptedFlag = 1;
constexpr size_t kEndSize = 22;
constexpr size_t kZip64LocatorSize = 20;

absl::Status damaged() { return failure("the archive is truncated or damaged"); }

/// Reads little-endian fields. Past the end it gives zeros and remembers the overrun.
class Cursor {
public:
  explicit Cursor(Bytes bytes) : rest(bytes) {}

  Bytes take(uint64_t size) {
    overran |= size > rest.size();
    Bytes taken = rest.first(std::min<uint64_t>(size, rest.size()));
    rest = rest.subspan(taken.size());
    return taken;
  }

  Cursor &skip(uint64_t size) {
    take(size);
    return *this;
  }

  template <typename Field>
  Field read() {
    Field field = 0;
    if (Bytes bytes = take(sizeof field); !overran)
      std::memcpy(&field, bytes.data(), sizeof field);
    return field;
  }

  bool ok() const { return !overran; }

private:
  Bytes rest;
  bool overran = false;
};

struct Directory {
  uint64_t count;
  uint64_t offset;
};

/// The end record is followed only by a comment of up to 64 KiB.
std::optional<size_t> findEndRecord(Bytes archive) {
  for (size_t comment = 0; comment <= UINT16_MAX && kEndSize + comment <= archive.size();
       ++comment) {
    Cursor end(archive.last(kEndSize + comment));
    if (end.read<uint32_t>() == kEndMagic && end.skip(16).read<uint16_t>() == comment)
      return archive.size() - kEndSize - comment;
  }
  return std::nullopt;
}

std::optional<Directory> findDirectory(Bytes archive) {
  std::optional<size_t> position = findEndRecord(archive);
  if (!position)
    return std::nullopt;
  Cursor locator(archive.first(*position).last(std::min(*position, kZip64LocatorSize)));
  if (locator.read<uint32_t>() != kZip64LocatorMagic) {
    Cursor end(archive.subspan(*position));
    return Directory{end.skip(10).read<uint16_t>(), end.skip(4).read<uint32_t>()};
  }
  Cursor end = Cursor(archive).skip(locator.skip(4).read<uint64_t>());
  if (end.read<uint32_t>() != kZip64EndMagic)
    return std::nullopt;
  Directory directory{end.skip(28).read<uint64_t>(), end.skip(8).read<uint64_t>()};
  return end.ok() ? std::optional(directory) : std::nullopt;
}

bool readZip64Fields(Cursor extras, ZipEntry &entry) {
  while (true) {
    auto kind = extras.read<uint16_t>();
    Cursor fields(extras.take(extras.read<uint16_t>()));
    if (!extras.ok())
      return true;
    if (kind != kZip64Field)
      continue;
    for (uint64_t *value : {&entry.size, &entry.storedSize, &entry.headerOffset})
      if (*value == UINT32_MAX)
        *value = fields.read<uint64_t>();
    return fields.ok();
  }
}

std::optional<ZipEntry> readDirectoryRecord(Cursor &record) {
  if (record.read<uint32_t>() != kDirectoryMagic)
    return std::nullopt;
  ZipEntry entry;
  entry.flags = record.skip(4).read<uint16_t>();
  entry.method = record.read<uint16_t>();
  entry.checksum = record.skip(4).read<uint32_t>();
  entry.storedSize = record.read<uint32_t>();
  entry.size = record.read<uint32_t>();
  auto nameSize = record.read<uint16_t>();
  auto extrasSize = record.read<uint16_t>();
  auto commentSize = record.read<uint16_t>();
  entry.headerOffset = record.skip(8).read<uint32_t>();
  Bytes name = record.take(nameSize);
  entry.name.assign(reinterpret_cast<const char *>(name.data()), name.size());
  if (!readZip64Fields(Cursor(record.take(extrasSize)), entry) || !record.skip(commentSize).ok())
    return std::nullopt;
  return entry;
}

} // namespace

absl::StatusOr<std::vector<ZipEntry>> readZipDirectory(Bytes archive) {
  std::optional<Directory> directory = findDirectory(archive);
  if (!directory)
    return damaged();
  Cursor records = Cursor(archive).skip(directory->offset);
  std::vector<ZipEntry> entries;
  while (entries.size() < directory->count) {
    std::optional<ZipEntry> entry = readDirectoryRecord(records);
    if (!entry)
      return damaged();
    entries.push_back(*std::move(entry));
  }
  // A count that is too low would hide entries.
  if (records.read<uint32_t>() == kDirectoryMagic)
    return damaged();
  return entries;
}

absl::Status ZipStream::open(Bytes archive, const ZipEntry &entry) {
  if (entry.flags & kEncryptedFlag)
    return failure("it is encrypted");
  deflated = entry.method == Z_DEFLATED;
  if (!deflated && entry.method != 0)
    return failure("it uses compression method ", entry.method, ", not deflate");

  Cursor header = Cursor(archive).skip(entry.headerOffset);
  auto magic = header.read<uint32_t>();
  auto nameSize = header.skip(22).read<uint16_t>();
  auto extrasSize = header.read<uint16_t>();
  Bytes name = header.take(nameSize);
  input = header.skip(extrasSize).take(entry.storedSize);
  if (magic != kEntryMagic || !header.ok() || (!deflated && entry.size != entry.storedSize) ||
      !std::ranges::equal(name, std::as_bytes(std::span(entry.name))))
    return damaged();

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
