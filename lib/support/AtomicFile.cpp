// The contents have a temporary name only for the moment before the rename, and signals are held
// back for that moment, so there is never anything to clean up after a signal.

#include "lib/support/AtomicFile.h"

#include "lib/support/Printable.h"

#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <mutex>
#include <sys/mman.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>
#include <utility>
#include <vector>

namespace ingot::support {
namespace {

namespace fs = std::filesystem;

// The functions here return zero or an `errno` value, unless they say otherwise.

/// Holds back the signals that end a command, and delivers one that came when the scope ends. A
/// mask would not do, since any other thread could take the signal.
class DeferredSignals {
public:
  DeferredSignals() {
    struct sigaction record{};
    record.sa_handler = [](int signal) { received = signal; };
    record.sa_flags = SA_RESTART;
    for (size_t index = 0; index < kSignals.size(); ++index)
      sigaction(kSignals[index], &record, &previous[index]);
  }

  ~DeferredSignals() {
    for (size_t index = 0; index < kSignals.size(); ++index)
      sigaction(kSignals[index], &previous[index], nullptr);
    if (int signal = received.exchange(0))
      kill(getpid(), signal);
  }

private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
  static inline std::atomic<int> received = 0;
  static inline std::mutex mutex;

  std::lock_guard<std::mutex> lock{mutex};
  std::array<struct sigaction, kSignals.size()> previous{};
};

fs::path folderOf(const fs::path &path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// The descriptor that `path` stands for, as /dev/fd/1 does, or -1.
int ownDescriptor(const fs::path &path) {
  std::error_code ignored;
  int number = -1;
  if (fs::equivalent(folderOf(path), "/proc/self/fd", ignored)) {
    std::string name = path.filename();
    std::from_chars(name.data(), name.data() + name.size(), number);
  }
  return number;
}

/// Calls `create`, which returns -1 for failure, with names beside `target` until one is free.
template <typename Create>
int createBeside(const fs::path &target, fs::path &name, Create create) {
  for (unsigned attempt = 0;; ++attempt) {
    name = folderOf(target) /
           (".ingot-" + std::to_string(getpid()) + "-" + std::to_string(attempt) + ".tmp");
    if (create(name.c_str()) >= 0)
      return 0;
    if (errno != EEXIST)
      return errno;
  }
}

int createFileBeside(const fs::path &target, unsigned mode, fs::path &name, int &file) {
  return createBeside(target, name, [&](const char *candidate) {
    return file = open(candidate, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  });
}

int writeAll(int file, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    ssize_t written = TEMP_FAILURE_RETRY(write(file, bytes.data(), bytes.size()));
    if (written < 0)
      return errno;
    bytes = bytes.subspan(written);
  }
  return 0;
}

int copyAll(int from, int to) {
  std::vector<std::byte> block(size_t{1} << 20);
  for (off_t offset = 0;;) {
    ssize_t count = TEMP_FAILURE_RETRY(pread(from, block.data(), block.size(), offset));
    if (count <= 0)
      return count == 0 ? 0 : errno;
    if (int error = writeAll(to, std::span(block).first(count)))
      return error;
    offset += count;
  }
}

} // namespace

int followLinks(fs::path &path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int links = 0; fs::is_symlink(path, error) && ownDescriptor(path) < 0; ++links) {
    if (links == kMostLinks)
      return ELOOP;
    path = folderOf(path) / fs::read_symlink(path, error);
    if (error)
      return error.value();
  }
  return 0;
}

AtomicFile::~AtomicFile() { discard(); }

void AtomicFile::discard() {
  for (int *file : {&staging, &stream})
    if (*file >= 0)
      close(std::exchange(*file, -1));
}

Failure AtomicFile::check(int error) {
  if (firstError == 0)
    firstError = error;
  if (firstError == 0)
    return std::nullopt;
  return "cannot write '" + shownPath + "': " + std::generic_category().message(firstError);
}

Failure AtomicFile::open(const std::string &path, Options options) {
  discard();
  shownPath = printable(path);
  mode = options.executable ? 0755 : 0666;
  linkable = false;
  firstError = 0;
  position = 0;

  fs::path resolved = path;
  if (int error = path.empty() ? ENOENT : followLinks(resolved))
    return check(error);
  target = resolved;

  struct stat status;
  bool exists = stat(target.c_str(), &status) == 0;
  if (!exists && errno != ENOENT)
    return check(errno);
  int descriptor = ownDescriptor(resolved);
  if (descriptor < 0 && (!exists || S_ISREG(status.st_mode)))
    return check(openStaging(options.tryTmpfile));

  // Opening a descriptor's file anew would lose its position, and with it the shell's `>>`.
  stream = descriptor >= 0 ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0)
                           : ::open(target.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
  if (stream >= 0)
    staging = memfd_create("ingot-output", MFD_CLOEXEC);
  return check(staging < 0 ? errno : 0);
}

int AtomicFile::openStaging(bool tryTmpfile) {
  if (tryTmpfile)
    staging = ::open(folderOf(target).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  linkable = staging >= 0;
  if (linkable)
    return 0;

  // If the folder is at fault, and not the file system, this fails too and gives the reason.
  DeferredSignals deferred;
  fs::path name;
  if (int error = createFileBeside(target, 0600, name, staging))
    return error;
  unlink(name.c_str());
  return 0;
}

Failure AtomicFile::write(std::span<const std::byte> bytes) {
  position += bytes.size();
  return check(firstError != 0 ? firstError : writeAll(staging, bytes));
}

Failure AtomicFile::seek(uint64_t offset) {
  position = offset;
  return check(lseek(staging, static_cast<off_t>(offset), SEEK_SET) < 0 ? errno : 0);
}

Failure AtomicFile::commit() { return commitAll(std::array{this}); }

Failure AtomicFile::commitAll(std::span<AtomicFile *const> files) {
  Failure failure;
  auto forEach = [&](auto step) {
    for (AtomicFile *file : files)
      if (!failure)
        failure = file->check(step(*file));
  };
  forEach([](AtomicFile &file) { return file.staging < 0 ? EBADF : 0; });
  // A pipe may block, so it is served while Ctrl-C still works.
  forEach(
      [](AtomicFile &file) { return file.stream < 0 ? 0 : copyAll(file.staging, file.stream); });

  DeferredSignals deferred;
  forEach([](AtomicFile &file) { return file.stream < 0 ? file.takeTemporaryName() : 0; });
  // The kernel refuses to execute a file that is open for writing.
  for (AtomicFile *file : files)
    file->discard();
  forEach([](AtomicFile &file) {
    if (!file.temporary.empty() && rename(file.temporary.c_str(), file.target.c_str()) != 0)
      return errno;
    file.temporary.clear();
    return 0;
  });
  for (AtomicFile *file : files)
    if (!file->temporary.empty())
      unlink(std::exchange(file->temporary, "").c_str());
  return failure;
}

int AtomicFile::takeTemporaryName() {
  fs::path name;
  std::string source = "/proc/self/fd/" + std::to_string(staging);
  auto link = [&](const char *candidate) {
    return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, candidate, AT_SYMLINK_FOLLOW);
  };
  int error = 0;
  if (!linkable || createBeside(target, name, link) != 0) {
    int copy = -1;
    if (int failure = createFileBeside(target, mode, name, copy))
      return failure;
    error = copyAll(staging, copy);
    // A network file system may report a full disk only now.
    if (close(copy) != 0 && error == 0)
      error = errno;
  }
  temporary = name;
  return error;
}

Failure OutputFiles::add(const std::string &path, std::string_view contents,
                         AtomicFile::Options options) {
  AtomicFile &file = add();
  Failure failure = file.open(path, options);
  return failure ? failure : file.write(std::as_bytes(std::span(contents)));
}

Failure OutputFiles::commit() {
  std::vector<AtomicFile *> all;
  all.reserve(files.size());
  for (AtomicFile &file : files)
    all.push_back(&file);
  return AtomicFile::commitAll(all);
}

Failure writeFileAtomically(const std::string &path, std::string_view contents) {
  OutputFiles files;
  Failure failure = files.add(path, contents);
  return failure ? failure : files.commit();
}

} // namespace ingot::support
