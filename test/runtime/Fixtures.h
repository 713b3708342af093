// What the tests share: temporary folders, and modules made of LookupProgram.cpp.

#ifndef INGOT_TEST_RUNTIME_FIXTURES_H
#define INGOT_TEST_RUNTIME_FIXTURES_H

#include "ingot/runtime.h"
#include "lib/driver/artifact/ArtifactWriter.h"

#include <array>
#include <functional>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <memory>

namespace ingot::test {

using testing::ElementsAre;
using testing::HasSubstr;

class TemporaryFolder {
public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder();

  std::string operator/(const std::string &name) const { return path + "/" + name; }
  /// Creates the folders above the file too, and gives its path.
  std::string write(const std::string &name, std::string_view contents) const;
  /// Sorted.
  std::vector<std::string> list() const;

  std::string path;
};

/// `path` within the build folder.
std::string buildPath(const std::string &path);
inline std::string runnerPath() { return buildPath("bin/ingot-run"); }
std::string readFile(const std::string &path);

template <typename Container>
std::span<const std::byte> bytesOf(const Container &container) {
  return std::as_bytes(std::span(container));
}

inline constexpr std::array<float, 8> kTable = {0, 10, 20, 30, 40, 50, 60, 70};

/// `program` is one of the names in CMakeLists.txt.
artifact::Artifact lookupArtifact(const std::string &program = "Lookup");
std::vector<std::byte> pack(const artifact::Artifact &artifact);

/// Frees the error, and gives "ok" or its code and message, as in "invalid argument: ...".
std::string outcome(ingot_error *error);
std::string loadOutcome(std::span<const std::byte> bytes, uint64_t flags = 0);

using ModuleHandle = std::shared_ptr<ingot_module>;
using ContextHandle = std::shared_ptr<ingot_context>;
ModuleHandle load(std::span<const std::byte> bytes, uint64_t flags = 0);
ContextHandle createContext(const ModuleHandle &module, size_t threads = 1);

/// The inputs of one call to a lookup module.
struct Call {
  std::vector<int64_t> ids;
  std::vector<float> bias;

  static Call ofLength(int64_t length);
  /// Binds the inputs and runs. Allocates only for an error.
  ingot_error *run(const ContextHandle &context) const;
  /// Whether a run gives the right sum.
  bool works(const ContextHandle &context, float scale = 1) const;
};

template <typename Element>
std::vector<Element> result(const ContextHandle &context, const char *name) {
  const ingot_tensor *tensor = ingot_result(context.get(), name);
  if (!tensor)
    return {};
  std::vector<Element> values(tensor->bytes / sizeof(Element));
  std::copy_n(static_cast<const char *>(tensor->data), tensor->bytes,
              reinterpret_cast<char *>(values.data()));
  return values;
}

/// Runs `body` in a forked child, and gives the status that `waitpid` reports: zero if it held.
int inChild(const std::function<bool()> &body);

/// Counts calls of operator new, aligned_alloc and mmap, on all threads.
int64_t allocationCount();

} // namespace ingot::test

#endif // INGOT_TEST_RUNTIME_FIXTURES_H
