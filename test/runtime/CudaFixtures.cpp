// The test kernels, and the spy's side of a test.

#include "test/runtime/CudaFixtures.h"

#include <dlfcn.h>
#include <filesystem>

namespace ingot::test {

using namespace runtime::cuda;

constexpr const char *kSpyLibrary = "test/runtime/Spy.so";

/// An entry point whose first thread runs `body`, with the task in %task, and the parameters in
/// %shared, %scratch, %p0, %p1 and so on.
static std::string entry(const std::string &name, int words, const std::string &body) {
  std::string parameters = ".param .u64 a, .param .u64 b", loads;
  for (int word = 0; word < words; ++word) {
    parameters += runtime::concat(", .param .u64 w", word);
    loads += runtime::concat("  ld.param.u64 %p", word, ", [w", word, "];\n");
  }
  return ".visible .entry " + name + "(" + parameters + R"() {
  .reg .pred %if;
  .reg .b32 %r;
  .reg .f32 %x, %y;
  .reg .b64 %shared, %scratch, %task, %id, %old, %p<3>;
  mov.u32 %r, %tid.x;
  setp.ne.u32 %if, %r, 0;
  @%if bra END;
  mov.u32 %r, %ctaid.x;
  cvt.u64.u32 %task, %r;
  ld.param.u64 %shared, [a];
  ld.param.u64 %scratch, [b];
)" + loads +
         body + "\nEND:\n  ret;\n}\n";
}

const std::string kPtx = R"(// For tests.
.version 8.0
.target sm_80
.address_size 64
.extern .shared .align 4 .b8 tile[];
)" + entry("gather", 3, R"(
  mad.lo.u64 %p0, %task, 8, %p0;
  ld.global.u64 %id, [%p0];
  setp.lt.u64 %if, %id, 8;
  @%if bra READ;
  atom.global.cas.b64 %old, [%shared], 0, 1;
  setp.eq.u64 %if, %old, 0;
  @%if st.global.u64 [%shared+8], %id;
  mov.u64 %id, 0;
READ:
  mad.lo.u64 %p1, %id, 4, %p1;
  ld.global.f32 %x, [%p1];
  mad.lo.u64 %p2, %task, 4, %p2;
  st.global.f32 [%p2], %x;)") +
                         entry("sum", 3, R"(
  mad.lo.u64 %p0, %task, 4, %p0;
  mad.lo.u64 %p1, %task, 4, %p1;
  mad.lo.u64 %p2, %task, 4, %p2;
  mad.lo.u64 %scratch, %task, 4, %scratch;
  ld.global.f32 %x, [%p0];
  st.global.f32 [%scratch], %x;
  ld.global.f32 %x, [%scratch];
  ld.global.f32 %y, [%p1];
  add.rn.f32 %x, %x, %y;
  st.global.f32 [%p2], %x;)") +
                         entry("count", 1, R"(
  atom.global.add.u32 %r, [%shared+16], 1;
  cvt.rn.f32.u32 %x, %r;
  st.global.f32 [%p0], %x;)") +
                         entry("wide", 1, R"(
  mov.f32 %x, 0f40E00000;
  st.shared.f32 [tile+99996], %x;
  ld.shared.f32 %y, [tile+99996];
  st.global.f32 [%p0], %y;)");

artifact::Artifact gpuArtifact() {
  artifact::Artifact artifact = lookupArtifact("Gpu");
  artifact::Signature &signature = artifact.manifest.signature;
  signature.outputs.pop_back();
  signature.symbols[0].max = 10'000'000;
  signature.inputs[0].device = signature.inputs[1].device = signature.outputs[0].device = kGpu;
  artifact.manifest.devices[0].share = 0;
  artifact.manifest.devices.push_back(
      {.kind = artifact::DeviceKind::Cuda,
       .architecture = "sm_80",
       .kernels = {{"gather", 0, 32}, {"sum", 0, 32}, {"count", 0, 32}, {"wide", 0, 32, 100'000}}});
  artifact.weights.clear();
  artifact.weightsSize = sizeof(Script *);
  artifact.payloads = {{.units = {{bytesOf(kPtx)}}, .weights = {{0, bytesOf(kTable)}}}};
  return artifact;
}

CudaTest::CudaTest() {
  artifact.weights = {{0, std::as_bytes(std::span(&self, 1))}};
  // A copy has state of its own, so that each test gets a new machine.
  std::filesystem::copy_file(buildPath(kSimulator), folder / "simulator.so");
  simulator = dlopen((folder / "simulator.so").c_str(), RTLD_NOW);
  void *spy = dlopen(buildPath(kSpyLibrary).c_str(), RTLD_NOW);
  if (!simulator || !spy)
    throw std::runtime_error(dlerror());
  *static_cast<Spy **>(dlsym(spy, kSpySymbol)) = this;
}

CudaTest::~CudaTest() {
  stubs.clear();
  close();
  memory.clear();
  gpus.clear();
  for (const std::string &name : variables)
    unsetenv(name.c_str());

  successes["cuModuleLoadDataEx"] += successes["cuModuleLoadData"];
  for (auto [make, free] : std::initializer_list<std::pair<const char *, const char *>>{
           {"cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease"},
           {"cuCtxPushCurrent", "cuCtxPopCurrent"},
           {"cuMemAlloc", "cuMemFree"},
           {"cuMemAllocHost", "cuMemFreeHost"},
           {"cuModuleLoadDataEx", "cuModuleUnload"},
           {"cuStreamCreate", "cuStreamDestroy"},
           {"cuStreamBeginCapture", "cuStreamEndCapture"},
           {"cuGraphInstantiateWithFlags", "cuGraphExecDestroy"}})
    EXPECT_EQ(successes[make], countOf(free)) << make;
  EXPECT_EQ(successes["cuStreamEndCapture"], countOf("cuGraphDestroy"));
}

void CudaTest::configure(const char *name, const char *value) {
  setenv(name, value, /*overwrite=*/1);
  variables.emplace_back(name);
}

std::string CudaTest::open(const char *devices, uint64_t contextFlags) {
  close();
  std::vector<std::byte> bytes = pack(artifact);
  std::string spy = buildPath(kSpyLibrary);
  ingot_load_options options{sizeof options, INGOT_LOAD_SIMULATE, devices, spy.c_str()};
  ingot_module *loaded = nullptr;
  ingot_error *error = ingot_module_load_memory(bytes.data(), bytes.size(), &options, &loaded);
  module = {loaded, ingot_module_free};

  ingot_context_options contextOptions{sizeof contextOptions, 1, contextFlags};
  ingot_context *created = nullptr;
  error = error ? error : ingot_context_create(loaded, &contextOptions, &created);
  context = {created, ingot_context_free};
  return outcome(error);
}

void CudaTest::close() {
  context.reset();
  module.reset();
}

const Gpu &CudaTest::gpu(int ordinal) {
  if (!gpus.contains(ordinal))
    gpus.try_emplace(ordinal, Driver(buildPath(kSpyLibrary), /*simulate=*/true), ordinal);
  return gpus.at(ordinal);
}

std::byte *CudaTest::onGpu(std::span<const std::byte> bytes, size_t offset, int ordinal) {
  std::vector<std::byte> padded(offset);
  padded.insert(padded.end(), bytes.begin(), bytes.end());
  Gpu::Current current(gpu(ordinal));
  return memory.emplace_back(gpu(ordinal).copyOf(padded, "a test")).get() + offset;
}

/// Uses a stream of its own, so it would not see work that a run had left unfinished.
std::vector<float> CudaTest::fromGpu(const std::byte *address, size_t count, int ordinal) {
  const Driver &driver = gpu(ordinal).driver;
  Gpu::Current current(gpu(ordinal));
  Owned<Stream> stream = gpu(ordinal).createStream();
  std::vector<float> values(count);
  EXPECT_EQ(driver.memcpyDtoHAsync(values.data(), addressOf(address), 4 * count, stream.get()),
            kSuccess);
  EXPECT_EQ(driver.streamSynchronize(stream.get()), kSuccess);
  return values;
}

std::string CudaTest::bindOnGpu(const char *name, int64_t length, const std::byte *address) {
  if (name == std::string_view("sum"))
    return outcome(ingot_bind_device_output(context.get(), name, const_cast<std::byte *>(address),
                                            4 * length));
  ingot_type type = name == std::string_view("ids") ? INGOT_I64 : INGOT_F32;
  return outcome(ingot_bind_device_input(context.get(), name, type, &length, 1, address,
                                         length * ingot_type_size(type)));
}

std::vector<std::string> CudaTest::callsOf(const std::function<void()> &body) {
  size_t before = calls.size();
  body();
  return {calls.begin() + before, calls.end()};
}

int64_t CudaTest::countOf(const std::string &function) const {
  return std::ranges::count(calls, function);
}

uint64_t CudaTest::forward(const std::string &function, const Words &words) {
  void *address = dlsym(simulator, (function + "_v2").c_str());
  address = address ? address : dlsym(simulator, function.c_str());
  auto call = [&](auto... word) {
    return reinterpret_cast<uint64_t (*)(decltype(word)...)>(address)(word...);
  };
  return std::apply(call, words);
}

/// Whether the runtime has to act on a failure of `function`. It can do nothing about a failure to
/// clean up, which includes entering the context to do so, or to describe another.
static bool isRefusable(const std::string &function) {
  return !testing::Value(
      function, testing::ContainsRegex("Free|Destroy|Unload|Release|Push|Pop|GetError|Report"));
}

uint64_t CudaTest::onCall(const char *symbol, const Words &words) {
  std::lock_guard lock(mutex);
  int64_t before = allocationCount();
  std::string function = calls.emplace_back(symbol);
  uint64_t result = 0;
  bool counts = callsUntilFailure >= 0 && isRefusable(function);
  bool fails = counts && callsUntilFailure == 0;
  callsUntilFailure -= int(counts);
  if (fails) {
    constexpr uint64_t kUnknownError = 999;
    result = kUnknownError;
    // A capture ends even where ending it fails.
    if (function == "cuStreamEndCapture" &&
        static_cast<Result>(forward(function, words)) == kSuccess)
      forward("cuGraphDestroy", {*std::bit_cast<uint64_t *>(words[1])});
  } else {
    result = stubs.contains(function) ? stubs[function](words) : forward(function, words);
  }
  successes[function] += static_cast<Result>(result) == kSuccess;
  driverAllocations += allocationCount() - before;
  return result;
}

} // namespace ingot::test
