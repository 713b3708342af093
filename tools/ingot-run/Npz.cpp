// Reads and writes the zip container with minizip.

#include "tools/ingot-run/Npz.h"

#include "lib/support/AtomicFile.h"
#include "lib/support/Printable.h"
#include "tools/ingot-run/Npy.h"

#include <algorithm>
#include <cstring>
#include <fcntl.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ingot::cli {
namespace {

/// minizip counts a transfer in 32 bits.
constexpr size_t kLargestTransfer = size_t{1} << 30;
constexpr size_t kLongestName = UINT16_MAX;
constexpr std::string_view kSuffix = ".npy";

absl::Status damaged() { return failure("the archive is truncated or damaged"); }

absl::StatusOr<Array> readEntry(unzFile archive, const unz_file_info64 &info) {
  if (info.flag & 1)
    return failure("it is encrypted");
  if (info.compression_method != 0 && info.compression_method != Z_DEFLATED)
    return failure("it uses compression method ", info.compression_method, ", not deflate");
  if (unzOpenCurrentFile(archive) != UNZ_OK)
    return damaged();

  // minizip skips the checksum of an entry that ends early, so the size is checked here.
  uint64_t consumed = 0;
  absl::StatusOr<Array> array = readNpy([&](std::span<std::byte> bytes) -> absl::StatusOr<size_t> {
    size_t filled = 0;
    while (filled < bytes.size()) {
      int count = unzReadCurrentFile(archive, &bytes[filled],
                                     std::min(bytes.size() - filled, kLargestTransfer));
      if (count < 0)
        return damaged();
      if (count == 0)
        break;
      filled += count;
    }
    consumed += filled;
    return filled;
  });
  bool intact = unzCloseCurrentFile(archive) == UNZ_OK && consumed == info.uncompressed_size;
  if (array.ok() && !intact)
    return failure("its data does not match its checksum");
  return array;
}

/// minizip says only that it cannot open a file, and says so of an archive with no entries too.
absl::StatusOr<Arrays> explainUnopened(const std::string &path) {
  constexpr size_t kEmptyArchiveSize = 22;
  runtime::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string start(kEmptyArchiveSize + 1, '\0');
  ssize_t count = file ? read(file.get(), start.data(), start.size()) : -1;
  if (count < 0)
    return failure(std::strerror(errno));
  if (count == kEmptyArchiveSize && start.starts_with("PK\5\6"))
    return Arrays();
  if (start.starts_with("PK"))
    return damaged();
  return failure("it is not a .npz file", start.starts_with("\x93NUMPY")
                                              ? ", but a .npy, which --input NAME=FILE takes"
                                              : "");
}

absl::StatusOr<Arrays> readArchive(const std::string &path) {
  if (struct stat status; stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    return failure("it is not a regular file");
  std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  if (!archive)
    return explainUnopened(path);

  Arrays arrays;
  std::vector<char> fileName(kLongestName + 1);
  for (int next = unzGoToFirstFile(archive.get()); next != UNZ_END_OF_LIST_OF_FILE;
       next = unzGoToNextFile(archive.get())) {
    unz_file_info64 info;
    if (next != UNZ_OK ||
        unzGetCurrentFileInfo64(archive.get(), &info, fileName.data(), fileName.size(), nullptr, 0,
                                nullptr, 0) != UNZ_OK)
      return damaged();
    std::string name(fileName.data(), info.size_filename);
    if (name.ends_with(kSuffix))
      name.resize(name.size() - kSuffix.size());

    absl::StatusOr<Array> array = readEntry(archive.get(), info);
    if (!array.ok())
      return failure("array '", name, "': ", array.status().message());
    if (!arrays.emplace(name, *std::move(array)).second)
      return failure("it holds two arrays named '", name, "'");
  }
  return arrays;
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

absl::StatusOr<Arrays> readNpz(const std::string &path) {
  absl::StatusOr<Arrays> arrays = readArchive(path);
  if (!arrays.ok())
    return failure("cannot read '", path, "': ", arrays.status().message());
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
