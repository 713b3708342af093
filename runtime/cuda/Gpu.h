// One GPU's primary context, which the runtime shares with any other user of CUDA in the process,
// and owners of what is made in it.

#ifndef INGOT_RUNTIME_CUDA_GPU_H
#define INGOT_RUNTIME_CUDA_GPU_H

#include "runtime/Device.h"
#include "runtime/cuda/Driver.h"

#include <bit>
#include <sys/types.h>

namespace ingot::runtime::cuda {

class Gpu;

/// Frees what a GPU holds, from any thread and whatever context is current.
struct Release {
  void operator()(std::byte *memory) const;
  void operator()(void *pinned) const;
  void operator()(CudaModule module) const;
  void operator()(Stream stream) const;
  void operator()(Graph graph) const;
  void operator()(GraphExec graph) const;

  const Gpu *gpu = nullptr;
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;
using DeviceMemory = Owned<std::byte *>;
using PinnedMemory = Owned<void *>;

inline Address addressOf(const void *pointer) { return std::bit_cast<Address>(pointer); }

/// It never changes, so threads share it freely. The methods throw `Error`.
class Gpu {
public:
  Gpu(const Driver &driver, int ordinal);
  Gpu(const Gpu &) = delete;
  Gpu &operator=(const Gpu &) = delete;
  ~Gpu();

  /// Makes the context current on this thread, and then the one that was so before.
  void push() const;
  void pop() const noexcept;

  class Current {
  public:
    explicit Current(const Gpu &gpu) : gpu(gpu) { gpu.push(); }
    Current(const Current &) = delete;
    Current &operator=(const Current &) = delete;
    ~Current() { gpu.pop(); }

  private:
    const Gpu &gpu;
  };

  const DeviceIdentity &identity() const { return names; }
  /// "cuda:0 (NVIDIA H100 PCIe)".
  std::string label() const;
  CudaContext context() const { return primary; }
  int attribute(int which) const;

  /// Throws "cannot ACTION on cuda:0: REASON" unless the call succeeded.
  template <typename... Parts>
  void check(Result result, const Parts &...action) const {
    driver.check(result, action..., " on ", names.name);
  }

  // These need the context to be current. Memory is never null, even for no bytes.
  DeviceMemory allocate(size_t bytes, const char *purpose) const;
  /// Null if memory is short.
  DeviceMemory tryAllocate(size_t bytes) const;
  PinnedMemory allocatePinned(size_t bytes) const;
  /// It does not wait for the default stream, nor that for it.
  Owned<Stream> createStream() const;
  /// Memory that is complete when this returns.
  DeviceMemory copyOf(Bytes bytes, const char *purpose) const;

  const Driver driver;

private:
  friend Release;
  template <typename Handle>
  void release(Result (*destroy)(Handle), Handle handle) const;

  DeviceIdentity names;
  int device = 0;
  CudaContext primary = nullptr;
  /// The driver's state does not survive a fork, so no other process may call it.
  pid_t owner;
};

} // namespace ingot::runtime::cuda

#endif // INGOT_RUNTIME_CUDA_GPU_H
