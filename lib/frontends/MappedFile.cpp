// Maps files, and gives their pages back.

#include "lib/frontends/MappedFile.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/Process.h"

#include <fcntl.h>
#include <map>
#include <mutex>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ingot::frontends {

/// By where each ends. A weight's blob does not say which file it points into.
static std::map<const char *, const MappedFile *> mappedFiles;
static std::mutex mappedFilesMutex;

static llvm::Error lastError() { return llvm::errorCodeToError(llvm::errnoAsErrorCode()); }

llvm::Expected<std::shared_ptr<MappedFile>> MappedFile::open(StringRef path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  int descriptor = ::open(path.str().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return lastError();
  llvm::scope_exit closer([&] { close(descriptor); });

  struct stat status;
  if (fstat(descriptor, &status) != 0)
    return lastError();
  if (S_ISDIR(status.st_mode))
    return llvm::createStringError("it is a directory");
  if (!S_ISREG(status.st_mode))
    return llvm::createStringError("it is not a regular file");

  size_t size = status.st_size;
  void *start = size ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : nullptr;
  if (start == MAP_FAILED)
    return lastError();
  return std::shared_ptr<MappedFile>(new MappedFile({static_cast<const char *>(start), size}));
}

MappedFile::MappedFile(StringRef contents) : contents(contents) {
  std::scoped_lock lock(mappedFilesMutex);
  if (!contents.empty())
    mappedFiles[contents.end()] = this;
}

MappedFile::~MappedFile() {
  if (contents.empty())
    return;
  std::scoped_lock lock(mappedFilesMutex);
  mappedFiles.erase(contents.end());
  munmap(const_cast<char *>(contents.data()), contents.size());
}

void MappedFile::releaseIfMapped(StringRef bytes) {
  std::scoped_lock lock(mappedFilesMutex);
  auto next = mappedFiles.lower_bound(bytes.end());
  if (next != mappedFiles.end() && std::less_equal()(next->second->contents.begin(), bytes.begin()))
    next->second->release(bytes);
}

void MappedFile::release(StringRef part) const {
  if (part.empty())
    return;
  // The mapping is never written, so dropping a page that a neighbour shares loses nothing.
  size_t before = (part.data() - contents.data()) % llvm::sys::Process::getPageSizeEstimate();
  madvise(const_cast<char *>(part.data() - before), before + part.size(), MADV_DONTNEED);
}

uint32_t MappedFile::checksum(StringRef part) const {
  constexpr size_t kPieceSize = 16 << 20;
  uint32_t sum = 0;
  for (StringRef rest = part; !rest.empty(); rest = rest.substr(kPieceSize)) {
    sum = llvm::crc32(sum, llvm::arrayRefFromStringRef(rest.take_front(kPieceSize)));
    release(rest.take_front(kPieceSize));
  }
  return sum;
}

AsmResourceBlob MappedFile::share(StringRef part) const {
  auto deleter = [file = shared_from_this(), part](void *, size_t, size_t) { file->release(part); };
  return {{part.data(), part.size()}, /*dataAlignment=*/1, deleter, /*dataIsMutable=*/false};
}

} // namespace ingot::frontends
