// The end record points at the central directory, whose records point at the entries. A field that
// is too narrow holds all ones, and its value is in a zip64 record.

#include "lib/support/Zip.h"

#include <algorithm>
#include <cstring>

namespace ingot::support {
namespace {

using Bytes = std::span<const std::byte>;

constexpr uint32_t kEntryMagic = 0x04034b50;
constexpr uint32_t kDirectoryMagic = 0x02014b50;
constexpr uint32_t kEndMagic = 0x06054b50;
constexpr uint32_t kZip64EndMagic = 0x06064b50;
constexpr uint32_t kZip64LocatorMagic = 0x07064b50;
constexpr uint16_t kZip64Field = 1;
constexpr size_t kEndSize = 22;
constexpr size_t kZip64LocatorSize = 20;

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

std::optional<std::vector<ZipEntry>> listZipEntries(Bytes archive) {
  std::optional<Directory> directory = findDirectory(archive);
  if (!directory)
    return std::nullopt;
  Cursor records = Cursor(archive).skip(directory->offset);
  std::vector<ZipEntry> entries;
  while (entries.size() < directory->count) {
    std::optional<ZipEntry> entry = readDirectoryRecord(records);
    if (!entry)
      return std::nullopt;
    entries.push_back(*std::move(entry));
  }
  // A count that is too low would hide entries.
  if (records.read<uint32_t>() == kDirectoryMagic)
    return std::nullopt;
  return entries;
}

std::optional<Bytes> findZipData(Bytes archive, const ZipEntry &entry) {
  Cursor header = Cursor(archive).skip(entry.headerOffset);
  auto magic = header.read<uint32_t>();
  auto nameSize = header.skip(22).read<uint16_t>();
  auto extrasSize = header.read<uint16_t>();
  Bytes name = header.take(nameSize);
  Bytes data = header.skip(extrasSize).take(entry.storedSize);
  if (magic != kEntryMagic || !header.ok() ||
      (!entry.isCompressed() && entry.size != entry.storedSize) ||
      !std::ranges::equal(name, std::as_bytes(std::span(entry.name))))
    return std::nullopt;
  return data;
}

} // namespace ingot::support
