// Maps between named arrays and the entries of a zip archive.

#include "tools/ingot-run/Npz.h"

#include "lib/support/AtomicFile.h"
#include "lib/support/Contents.h"
#include "lib/support/Printable.h"
#include "runtime/Error.h"
#include "tools/ingot-run/ZipReader.h"

#include <algorithm>
#include <minizip/zip.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace ingot::cli {
namespace {

/// minizip counts a transfer in 32 bits.
constexpr size_t kLargestTransfer = size_t{1} << 30;
constexpr size_t kLongestName = UINT16_MAX;
constexpr std::string_view kSuffix = ".npy";

absl::StatusOr<NpyReader> openEntry(runtime::Bytes archive, const ZipEntry &entry) {
  auto stream = std::make_shared<ZipStream>();
  INGOT_RETURN_IF_ERROR(stream->open(archive, entry));
  return NpyReader::open([stream](std::span<std::byte> bytes) { return stream->read(bytes); });
}

/// Lets minizip write to an `AtomicFile`, which remembers the first failure for `commit`.
zlib_filefunc64_def callbacksFor(support::AtomicFile &target) {
  using File = support::AtomicFile;
  zlib_filefunc64_def callbacks{};
  callbacks.opaque = &target;
  callbacks.zopen64_file = [](void *file, const void *, int) { return file; };
  callbacks.zwrite_file = [](void *file, void *, const void *data, uLong size) -> uLong {
    (void)static_cast<File *>(file)->write({static_cast<const std::byte *>(data), size});
    return size;
  };
  callbacks.ztell64_file = [](void *file, void *) -> ZPOS64_T {
    return static_cast<File *>(file)->tell();
  };
  callbacks.zseek64_file = [](void *file, void *, ZPOS64_T offset, int origin) -> long {
    if (origin != ZLIB_FILEFUNC_SEEK_SET)
      return -1;
    (void)static_cast<File *>(file)->seek(offset);
    return 0;
  };
  callbacks.zclose_file = callbacks.zerror_file = [](void *, void *) { return 0; };
  return callbacks;
}

bool append(zipFile archive, std::span<const std::byte> bytes) {
  for (size_t offset = 0; offset < bytes.size(); offset += kLargestTransfer)
    if (zipWriteInFileInZip(archive, &bytes[offset],
                            std::min(bytes.size() - offset, kLargestTransfer)) != ZIP_OK)
      return false;
  return true;
}

bool writeEntry(zipFile archive, const NamedView &entry) {
  // Python refuses a whole archive over one name that claims to be UTF-8 and is not.
  constexpr uLong kUtf8Flag = 1 << 11;
  std::string name = entry.name + std::string(kSuffix), header = npyHeader(entry.array);
  zip_fileinfo info{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
  bool needsZip64 = header.size() + entry.array.bytes.size() >= UINT32_MAX;
  return name.size() <= kLongestName &&
         zipOpenNewFileInZip4_64(archive, name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr,
                                 /*method=*/0, /*level=*/0, /*raw=*/0, 0, 0, 0, nullptr, 0, 0,
                                 support::isUtf8(name) ? kUtf8Flag : 0, needsZip64) == ZIP_OK &&
         append(archive, std::as_bytes(std::span(header))) && append(archive, entry.array.bytes) &&
         zipCloseFileInZip(archive) == ZIP_OK;
}

} // namespace

absl::Status NpzReader::openEntries() {
  runtime::Bytes archive = file.bytes();
  std::string_view text(reinterpret_cast<const char *>(archive.data()), archive.size());
  if (std::optional<std::string_view> standIn = support::describeStandIn(text))
    return failure("it is ", std::string(*standIn));
  if (!text.starts_with("PK"))
    return failure("it is not a .npz file", text.starts_with("\x93NUMPY")
                                                ? ", but a .npy, which --input NAME=FILE takes"
                                                : "");
  absl::StatusOr<std::vector<ZipEntry>> entries = readZipDirectory(archive);
  INGOT_RETURN_IF_ERROR(entries.status());

  for (const ZipEntry &entry : *entries) {
    std::string name = entry.name;
    if (name.ends_with(kSuffix))
      name.resize(name.size() - kSuffix.size());
    absl::StatusOr<NpyReader> reader = openEntry(archive, entry);
    if (!reader.ok())
      return failure("array '", name, "': ", reader.status().message());
    if (!arrays.emplace(name, *std::move(reader)).second)
      return failure("it holds two arrays named '", name, "'");
  }
  return absl::OkStatus();
}

absl::Status NpzReader::open(const std::string &path) {
  if (struct stat status; stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    return failure("cannot read '", path, "': it is not a regular file");
  try {
    file = runtime::Mapping::ofFile(path.c_str());
  } catch (const runtime::Error &error) {
    return failure(error.what());
  }
  absl::Status status = openEntries();
  return status.ok() ? status : failure("cannot read '", path, "': ", status.message());
}

void NpzReader::releaseMemory() const { madvise(file.data(), file.bytes().size(), MADV_DONTNEED); }

absl::StatusOr<Arrays> readNpz(const std::string &path) {
  NpzReader file;
  INGOT_RETURN_IF_ERROR(file.open(path));
  Arrays arrays;
  for (auto &[name, reader] : file.arrays) {
    absl::StatusOr<Array> array = reader.read(reader.shape());
    if (!array.ok())
      return failure("cannot read '", path, "': array '", name, "': ", array.status().message());
    arrays.emplace(name, *std::move(array));
  }
  return arrays;
}

absl::Status writeNpz(const std::string &path, std::span<const NamedView> arrays) {
  support::AtomicFile file;
  if (support::Failure reason = file.open(path))
    return failure(*reason);

  zlib_filefunc64_def callbacks = callbacksFor(file);
  zipFile archive = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &callbacks);
  auto unwritten = std::find_if_not(arrays.begin(), arrays.end(), [&](const NamedView &entry) {
    return writeEntry(archive, entry);
  });
  bool closed = zipClose(archive, nullptr) == ZIP_OK;
  if (unwritten != arrays.end())
    return failure("cannot write '", path, "': a zip archive cannot hold '", unwritten->name, "'");
  if (!closed)
    return failure("cannot write '", path, "': the zip archive could not be completed");

  support::Failure reason = file.commit();
  return reason ? failure(*reason) : absl::OkStatus();
}

} // namespace ingot::cli
