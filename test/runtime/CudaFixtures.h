// What the CUDA tests share: a module made of GpuProgram.cpp, and a simulator of their own to run
// it in, behind a spy.

#ifndef INGOT_TEST_RUNTIME_CUDAFIXTURES_H
#define INGOT_TEST_RUNTIME_CUDAFIXTURES_H

#include "runtime/cuda/Gpu.h"
#include "test/runtime/Fixtures.h"
#include "test/runtime/GpuProgram.h"
#include "test/runtime/Spy.h"

#include <map>
#include <mutex>

namespace ingot::test {

using testing::AllOf;
using testing::StartsWith;

extern const std::string kPtx;
inline constexpr const char *kSimulator = "lib/libingot-cuda-simulator.so";

/// Takes what a lookup module does, and gives only its sum. All three lie on the GPU.
artifact::Artifact gpuArtifact();

class CudaTest : public testing::Test, Spy, Script {
protected:
  CudaTest();
  /// Checks that everything that was made in the driver has been freed.
  ~CudaTest() override;

  /// Sets a variable for the simulator, which starts with the first call into it.
  void configure(const char *name, const char *value);
  /// Loads `artifact`, and gives the outcome. On success, there is a `module` and a `context`.
  std::string open(const char *devices = nullptr, uint64_t contextFlags = 0);
  void close();

  /// A GPU as an application would see it.
  const runtime::cuda::Gpu &gpu(int ordinal = 0);
  /// New device memory that holds `bytes` from `offset` on. Gives their address.
  std::byte *onGpu(std::span<const std::byte> bytes, size_t offset = 0, int ordinal = 0);
  std::vector<float> fromGpu(const std::byte *address, size_t count, int ordinal = 0);
  std::string bindOnGpu(const char *name, int64_t length, const std::byte *address);
  std::string run() { return outcome(ingot_run(context.get())); }

  /// The calls that `body` makes into the driver, by cuda.h's names.
  std::vector<std::string> callsOf(const std::function<void()> &body);
  int64_t countOf(const std::string &function) const;
  /// Calls the simulator, past the spy.
  uint64_t forward(const std::string &function, const Words &words);

  artifact::Artifact artifact = gpuArtifact();
  /// The host code.
  std::function<void(Plan &)> script = &Plan::lookUp;
  /// What happens in place of the driver's functions of these names.
  std::map<std::string, std::function<uint64_t(const Words &)>> stubs;
  /// Counts down with each call that can be refused, and refuses the one that finds it zero.
  int64_t callsUntilFailure = -1;
  /// The part of `allocationCount` that is not the runtime's.
  int64_t driverAllocations = 0;
  ModuleHandle module;
  ContextHandle context;

private:
  uint64_t onCall(const char *symbol, const Words &words) override;
  void run(Plan &plan) override { script(plan); }

  TemporaryFolder folder;
  Script *self = this;
  void *simulator = nullptr;
  std::vector<std::string> variables;
  std::recursive_mutex mutex;
  std::vector<std::string> calls;
  std::map<std::string, int64_t> successes;
  std::map<int, runtime::cuda::Gpu> gpus;
  std::vector<runtime::cuda::DeviceMemory> memory;
};

} // namespace ingot::test

#endif // INGOT_TEST_RUNTIME_CUDAFIXTURES_H
