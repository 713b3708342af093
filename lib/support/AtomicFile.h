// An output file that appears whole or not at all.

#ifndef INGOT_LIB_SUPPORT_ATOMICFILE_H
#define INGOT_LIB_SUPPORT_ATOMICFILE_H

#include "lib/support/Failure.h"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace ingot::support {

/// Collects its contents in a file with no name, which `commit` moves into place. Until then a
/// failure, a full disk or a signal leaves an earlier file untouched, and nothing else behind.
///
/// A symbolic link is written through. A target that cannot be replaced, such as a pipe, /dev/null
/// or /dev/stdout, receives the contents on `commit`.
class AtomicFile {
public:
  struct Options {
    /// Gives mode 0755 in place of 0666, less the umask in both cases.
    bool executable = false;
    /// Without O_TMPFILE, which some file systems lack, `commit` has to copy the contents.
    bool tryTmpfile = true;
  };

  AtomicFile() = default;
  AtomicFile(const AtomicFile &) = delete;
  AtomicFile &operator=(const AtomicFile &) = delete;
  /// Discards the contents unless they were committed.
  ~AtomicFile();

  [[nodiscard]] Failure open(const std::string &path, Options options);
  [[nodiscard]] Failure open(const std::string &path) { return open(path, Options()); }

  /// Writes at the current position, unbuffered. After one failure, `commit` fails too.
  [[nodiscard]] Failure write(std::span<const std::byte> bytes);
  [[nodiscard]] Failure seek(uint64_t offset);
  uint64_t tell() const { return position; }

  [[nodiscard]] Failure commit();

private:
  friend class OutputFiles;
  static Failure commitAll(std::span<AtomicFile *const> files);
  int openStaging(bool tryTmpfile);
  int takeTemporaryName();
  Failure check(int error);
  void discard();

  std::string shownPath;
  std::string target; ///< The path with its links followed.
  std::string temporary;
  unsigned mode = 0;
  int staging = -1;
  int stream = -1;       ///< The target itself, where it cannot be replaced.
  bool linkable = false; ///< Whether `staging` can be given a name.
  int firstError = 0;
  uint64_t position = 0;
};

/// Files that belong together, such as a library and its header. None replaces an earlier file
/// until all are whole, and no signal comes between the first and the last.
class OutputFiles {
public:
  /// It is still to be opened.
  AtomicFile &add() { return files.emplace_back(); }
  [[nodiscard]] Failure add(const std::string &path, std::string_view contents,
                            AtomicFile::Options options = {});
  [[nodiscard]] Failure commit();

private:
  std::deque<AtomicFile> files;
};

/// Replaces `path` with `contents`, by way of an `AtomicFile`.
[[nodiscard]] Failure writeFileAtomically(const std::string &path, std::string_view contents);

/// Makes `path` the file that would be written. It follows links, even to a file that does not
/// exist yet, but not into this process's descriptors. Gives zero or an `errno` value.
int followLinks(std::filesystem::path &path);

} // namespace ingot::support

#endif // INGOT_LIB_SUPPORT_ATOMICFILE_H
