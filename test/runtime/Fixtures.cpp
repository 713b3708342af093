// The shared fixtures, and the hooks that count allocations.

#include "test/runtime/Fixtures.h"

#include "runtime/CpuFeatures.h"

#include <atomic>
#include <filesystem>
#include <fstream>
#include <map>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static std::atomic<int64_t> allocations = 0;

// NOLINTBEGIN(readability-identifier-naming): the linker's --wrap gives the names.
extern "C" {
decltype(aligned_alloc) __real_aligned_alloc;
decltype(mmap) __real_mmap;

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
  ++allocations;
  return __real_aligned_alloc(alignment, size);
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
  ++allocations;
  return __real_mmap(address, size, protection, flags, file, offset);
}
}
// NOLINTEND(readability-identifier-naming)

// The sanitizers bring an operator new of their own.
#if !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)
void *operator new(size_t size) {
  ++allocations;
  if (void *memory = std::malloc(size))
    return memory;
  throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }
#endif

namespace ingot::test {

namespace fs = std::filesystem;

int64_t allocationCount() { return allocations; }

TemporaryFolder::TemporaryFolder() : path(fs::temp_directory_path() / "ingot-test-XXXXXX") {
  EXPECT_NE(mkdtemp(path.data()), nullptr);
}

TemporaryFolder::~TemporaryFolder() { fs::remove_all(path); }

std::string TemporaryFolder::write(const std::string &name, std::string_view contents) const {
  fs::path file = *this / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file) << contents;
  return file;
}

std::vector<std::string> TemporaryFolder::list() const {
  std::vector<std::string> names;
  for (const fs::directory_entry &entry : fs::directory_iterator(path))
    names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

std::string buildPath(const std::string &path) {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / path;
}

std::string readFile(const std::string &path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

artifact::Artifact lookupArtifact(const std::string &program) {
  using artifact::ElementType;
  static std::map<std::string, std::string> images;
  std::string &image = images[program];
  if (image.empty())
    image = readFile(buildPath("test/runtime/" + program + ".so"));

  artifact::Extent length{.symbol = 0};
  artifact::Manifest manifest{
      .signature = {.inputs = {{"ids", ElementType::I64, {length}},
                               {"bias", ElementType::F32, {length}}},
                    .outputs = {{"sum", ElementType::F32, {length}},
                                {"positive", ElementType::I64, {{.text = "count"}}}},
                    .symbols = {{"length", 0, 1'000'000}}},
      .devices = {{.architecture = std::string(runtime::detectCpu().architecture),
                   .model = "generic"}},
      .messages = {{{"index ", " is outside the table"}}, {{"a length of ", " is unlucky"}}},
      .fingerprint = "0123abcd",
      .metadata = {{"source", "lookup.onnx"}}};
  return {manifest, bytesOf(image), {{0, bytesOf(kTable)}}};
}

std::vector<std::byte> pack(const artifact::Artifact &artifact) {
  std::vector<std::byte> bytes;
  EXPECT_EQ(writeModuleToMemory(artifact, bytes), std::nullopt);
  return bytes;
}

std::string outcome(ingot_error *error) {
  constexpr std::array kCodes = {
      "ok",           "invalid argument: ", "invalid module: ", "unsupported: ",
      "run failed: ", "out of memory: ",    "system error: "};
  std::string text = std::string(kCodes.at(ingot_error_code(error))) + ingot_error_message(error);
  ingot_error_free(error);
  return text;
}

std::string loadOutcome(std::span<const std::byte> bytes, uint64_t flags) {
  ingot_module *module = nullptr;
  ingot_load_options options{sizeof options, flags};
  ingot_error *error = ingot_module_load_memory(bytes.data(), bytes.size(), &options, &module);
  ingot_module_free(module);
  return outcome(error);
}

ModuleHandle load(std::span<const std::byte> bytes, uint64_t flags) {
  ingot_module *module = nullptr;
  ingot_load_options options{sizeof options, flags};
  EXPECT_EQ(outcome(ingot_module_load_memory(bytes.data(), bytes.size(), &options, &module)), "ok");
  return {module, ingot_module_free};
}

ContextHandle createContext(const ModuleHandle &module, size_t threads) {
  ingot_context *context = nullptr;
  ingot_context_options options{sizeof options, threads};
  EXPECT_EQ(outcome(ingot_context_create(module.get(), &options, &context)), "ok");
  return {context, ingot_context_free};
}

Call Call::ofLength(int64_t length) {
  Call call;
  for (int64_t index = 0; index < length; ++index) {
    call.ids.push_back(index * 5 % std::ssize(kTable));
    call.bias.push_back(static_cast<float>(index % 100 - 50));
  }
  return call;
}

ingot_error *Call::run(const ContextHandle &context) const {
  auto bind = [&](const char *name, ingot_type type, const auto &values) {
    int64_t length = std::ssize(values);
    return ingot_bind_input(context.get(), name, type, &length, 1, values.data(),
                            bytesOf(values).size());
  };
  ingot_error *error = bind("ids", INGOT_I64, ids);
  error = error ? error : bind("bias", INGOT_F32, bias);
  return error ? error : ingot_run(context.get());
}

bool Call::works(const ContextHandle &context, float scale) const {
  std::vector<float> expected = bias;
  for (size_t index = 0; index < ids.size(); ++index)
    expected[index] += scale * kTable[ids[index]];
  return outcome(run(context)) == "ok" && result<float>(context, "sum") == expected;
}

int inChild(const std::function<bool()> &body) {
  pid_t child = fork();
  if (child == 0)
    _exit(body() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

} // namespace ingot::test
