// Opens a GPU, and allocates and frees on it.

#include "runtime/cuda/Gpu.h"

#include <algorithm>
#include <array>
#include <unistd.h>

namespace ingot::runtime::cuda {

Gpu::Gpu(const Driver &driver, int ordinal)
    : driver(driver), names{concat("cuda:", ordinal), "", ordinal, driver.isSimulator()},
      owner(getpid()) {
  int count = 0;
  driver.check(driver.deviceGetCount(&count), "count the GPUs");
  if (ordinal >= count)
    throw Error(INGOT_UNSUPPORTED, "there is no ", names.name, ": the driver finds ", count,
                count == 1 ? " GPU" : " GPUs",
                ", numbered from 0; check --devices and CUDA_VISIBLE_DEVICES");
  driver.check(driver.deviceGet(&device, ordinal), "open ", names.name);
  std::array<char, 256> model{};
  driver.check(driver.deviceGetName(model.data(), model.size() - 1, device), "open ", names.name);
  names.model = model.data();
  check(driver.primaryCtxRetain(&primary, device), "create a context");
}

Gpu::~Gpu() {
  if (owner == getpid())
    driver.primaryCtxRelease(device);
}

void Gpu::push() const {
  if (owner != getpid())
    throw Error(INGOT_UNSUPPORTED, "cannot use ", names.name, " after a fork: CUDA does not ",
                "survive one; load the module only after forking, or start the process with exec");
  check(driver.ctxPushCurrent(primary), "enter the context");
}

/// It can only fail if the driver has shut down, and then there is nothing left to restore.
void Gpu::pop() const noexcept {
  CudaContext popped = nullptr;
  driver.ctxPopCurrent(&popped);
}

std::string Gpu::label() const { return concat(names.name, " (", names.model, ")"); }

int Gpu::attribute(int which) const {
  int value = 0;
  check(driver.deviceGetAttribute(&value, which, device), "read an attribute");
  return value;
}

DeviceMemory Gpu::tryAllocate(size_t bytes) const {
  Address address = 0;
  Result result = driver.memAlloc(&address, std::max<size_t>(bytes, 1));
  if (result == kOutOfMemory)
    return nullptr;
  check(result, "allocate ", bytes, " bytes");
  return {std::bit_cast<std::byte *>(address), {this}};
}

DeviceMemory Gpu::allocate(size_t bytes, const char *purpose) const {
  if (DeviceMemory memory = tryAllocate(bytes))
    return memory;
  size_t free = 0, total = 0;
  check(driver.memGetInfo(&free, &total), "measure the memory");
  throw Error(INGOT_OUT_OF_MEMORY, "out of memory on ", label(), ": cannot allocate ", bytes,
              " bytes for ", purpose, ", with ", free, " of ", total,
              " free; free some, or use smaller inputs, a narrower --precision or a larger GPU");
}

PinnedMemory Gpu::allocatePinned(size_t bytes) const {
  void *memory = nullptr;
  driver.check(driver.memAllocHost(&memory, std::max<size_t>(bytes, 1)), "allocate ", bytes,
               " bytes of pinned host memory for ", names.name);
  return {memory, {this}};
}

Owned<Stream> Gpu::createStream() const {
  Stream stream = nullptr;
  check(driver.streamCreate(&stream, kStreamNonBlocking), "create a stream");
  return {stream, {this}};
}

/// cuMemcpyHtoD would not do: it may return before the bytes have arrived.
DeviceMemory Gpu::copyOf(Bytes bytes, const char *purpose) const {
  DeviceMemory memory = allocate(bytes.size(), purpose);
  if (bytes.empty())
    return memory;
  Owned<Stream> stream = createStream();
  check(driver.memcpyHtoDAsync(addressOf(memory.get()), bytes.data(), bytes.size(), stream.get()),
        "store ", purpose);
  check(driver.streamSynchronize(stream.get()), "store ", purpose);
  return memory;
}

/// Nobody could act on a failure here. What it leaves behind goes with the context.
template <typename Handle>
void Gpu::release(Result (*destroy)(Handle), Handle handle) const {
  if (owner != getpid() || driver.ctxPushCurrent(primary) != kSuccess)
    return;
  destroy(handle);
  pop();
}

void Release::operator()(std::byte *memory) const {
  gpu->release(gpu->driver.memFree, addressOf(memory));
}
void Release::operator()(void *pinned) const { gpu->release(gpu->driver.memFreeHost, pinned); }
void Release::operator()(CudaModule module) const {
  gpu->release(gpu->driver.moduleUnload, module);
}
void Release::operator()(Stream stream) const { gpu->release(gpu->driver.streamDestroy, stream); }
void Release::operator()(Graph graph) const { gpu->release(gpu->driver.graphDestroy, graph); }
void Release::operator()(GraphExec graph) const {
  gpu->release(gpu->driver.graphExecDestroy, graph);
}

} // namespace ingot::runtime::cuda
