// Turns the services into driver calls. All of a run's work goes into one stream, so it is ordered,
// and the host waits only to read a result or to free memory.

#include "runtime/cuda/CudaDevice.h"

#include <algorithm>
#include <cstring>

namespace ingot::runtime::cuda {

constexpr size_t kOutboxSize = size_t{256} << 10;
/// The addresses of `abi::CudaShared` and of the scratch memory.
constexpr size_t kFixedParameters = 2;

CudaDevice::CudaDevice(const CudaProgram &program, const artifact::Manifest &manifest, bool isAlone)
    : program(program), gpu(program.gpu), driver(gpu.driver), manifest(manifest), isAlone(isAlone) {
  Gpu::Current current(gpu);
  ownStream = gpu.createStream();
  shared = gpu.allocate(sizeof(abi::CudaShared), "working memory");
  fault = gpu.allocatePinned(sizeof(abi::Fault));
}

//===----------------------------------------------------------------------===//
// The stream
//===----------------------------------------------------------------------===//

bool CudaDevice::adoptQueue(void *queue) {
  auto candidate = static_cast<Stream>(queue);
  if (candidate && candidate != callerStream) {
    // The handles of the default streams stand for those of the current context.
    Gpu::Current current(gpu);
    CudaContext owner = nullptr;
    gpu.check(driver.streamGetCtx(candidate, &owner), "use the stream");
    if (owner != gpu.context())
      return false;
  }
  callerStream = candidate;
  return true;
}

void CudaDevice::enter(bool followsCaller) {
  gpu.push();
  try {
    stream = callerStream || followsCaller ? callerStream : ownStream.get();
    int status = kNotCapturing;
    if (stream != ownStream.get())
      gpu.check(driver.streamIsCapturing(stream, &status), "use the stream");
    if (status != kNotCapturing)
      throw Error(INGOT_INVALID_ARGUMENT, "the stream is being captured into a CUDA graph, which ",
                  "a run cannot be part of, because it waits for its results");
    // Another GPU that copies from this one has to wait for the caller's work too.
    backlog.hasWork |= !isAlone && stream != ownStream.get();
    if (!isSharedZero) {
      std::memset(fault.get(), 0, sizeof(abi::Fault));
      zero(shared.get(), sizeof(abi::CudaShared));
      isSharedZero = true;
    }
  } catch (...) {
    gpu.pop();
    throw;
  }
}

void CudaDevice::leave(bool hasFailed) noexcept {
  if (hasFailed) {
    // The run has its error already, and one that lasts will meet the next run too.
    if (backlog.hasWork && driver.ctxSetCurrent(gpu.context()) == kSuccess)
      driver.streamSynchronize(stream);
    backlog = {};
    outboxUsed = 0;
    isSharedZero = false;
  }
  gpu.pop();
}

/// Every GPU of the run has pushed its context, so the top of the stack is ours to replace.
void CudaDevice::makeCurrent() const {
  if (!isAlone)
    gpu.check(driver.ctxSetCurrent(gpu.context()), "enter the context");
}

Stream CudaDevice::queue() {
  makeCurrent();
  backlog.hasWork = true;
  return stream;
}

void CudaDevice::synchronize() {
  if (!backlog.hasWork)
    return;
  makeCurrent();
  gpu.check(driver.streamSynchronize(stream), "finish the work");
  backlog.hasWork = false;
  outboxUsed = 0;
}

void CudaDevice::fetchFault() {
  if (std::exchange(backlog.mayFault, false))
    startDownload(static_cast<std::byte *>(fault.get()),
                  shared.get() + offsetof(abi::CudaShared, fault), sizeof(abi::Fault));
}

void CudaDevice::wait() {
  // Nothing reads a result in a run that is recorded, so its faults can wait until its end.
  if (isCapturing)
    return;
  fetchFault();
  synchronize();
  checkFault(manifest, *static_cast<const abi::Fault *>(fault.get()));
}

void CudaDevice::launch(const abi::Launch &launch) {
  auto [declared, function] = program.kernel(launch.kernel);
  if (launch.tasks == 0)
    return;
  if (launch.tasks > program.gridLimit)
    throw Error(INGOT_RUN_FAILED, "the inputs are too large: kernel '", declared->name, "' needs ",
                launch.tasks, " blocks, but ", gpu.label(), " allows ", program.gridLimit);

  std::byte *sharedAddress = shared.get();
  std::byte *scratchAddress =
      launch.scratchBytes > 0 ? reserve(scratch, launch.scratchBytes, "working memory") : nullptr;
  parameters.resize(kFixedParameters + launch.wordCount);
  parameters[0] = &sharedAddress;
  parameters[1] = &scratchAddress;
  for (int64_t word = 0; word < launch.wordCount; ++word)
    parameters[kFixedParameters + word] = const_cast<int64_t *>(&launch.words[word]);

  gpu.check(driver.launchKernel(function, launch.tasks, 1, 1, declared->threads, 1, 1,
                                declared->sharedBytes, queue(), parameters.data(), nullptr),
            "launch kernel '", declared->name, "'");
  // A fault is one of the messages, so a module with none is spared the copy that would fetch it.
  backlog.mayFault = !manifest.messages.empty();
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// Gives `preferred` bytes if that is more and there is room. Geometric growth spares a model whose
/// sequence gets longer an allocation in every run.
CudaDevice::Block<DeviceMemory> CudaDevice::allocate(size_t bytes, size_t preferred,
                                                     const char *purpose) {
  makeCurrent();
  if (preferred > bytes)
    if (DeviceMemory memory = gpu.tryAllocate(preferred))
      return {std::move(memory), preferred};
  return {gpu.allocate(bytes, purpose), bytes};
}

/// Freeing need not wait for the work that uses the memory, so this does.
template <typename Memory>
void CudaDevice::discard(Block<Memory> &block) {
  if (!block.memory)
    return;
  synchronize();
  block = {};
  ++moves;
}

std::byte *CudaDevice::reserve(Block<DeviceMemory> &block, size_t bytes, const char *purpose) {
  if (!block.memory || bytes > block.capacity) {
    size_t preferred = block.capacity + block.capacity / 2;
    discard(block);
    block = allocate(bytes, preferred, purpose);
  }
  return block.memory.get();
}

std::byte *CudaDevice::reserve(Block<PinnedMemory> &block, size_t bytes) {
  if (!block.memory || bytes > block.capacity) {
    size_t capacity = std::max(bytes, block.capacity + block.capacity / 2);
    discard(block);
    makeCurrent();
    block = {gpu.allocatePinned(capacity), capacity};
  }
  return static_cast<std::byte *>(block.memory.get());
}

std::byte *CudaDevice::arena(size_t slot, size_t bytes) {
  return reserve(slotAt(arenas, slot), bytes, "working memory");
}

Device::Stage CudaDevice::stage(size_t slot, size_t bytes, bool isMirrored) {
  return {reserve(slotAt(stages, slot), bytes, "an input or an output"),
          isMirrored ? reserve(slotAt(mirrors, slot), bytes) : nullptr};
}

std::byte *CudaDevice::variable(size_t slot, size_t bytes) {
  auto &[block, used] = slotAt(variables, slot);
  if (bytes > block.capacity && used > 0) {
    Block<DeviceMemory> larger = allocate(bytes, 2 * used, "the model's state");
    copy(larger.memory.get(), block.memory.get(), used);
    discard(block);
    block = std::move(larger);
  }
  std::byte *memory = reserve(block, bytes, "the model's state");
  if (bytes > used)
    zero(memory + used, bytes - used);
  used = std::max(used, bytes);
  return memory;
}

void CudaDevice::reset() {
  for (Variable &variable : variables)
    variable.used = 0;
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

void CudaDevice::zero(std::byte *memory, size_t bytes) {
  gpu.check(driver.memsetD8Async(addressOf(memory), 0, bytes, queue()), "clear memory");
}

void CudaDevice::copy(std::byte *to, const std::byte *from, size_t bytes) {
  if (to == from)
    return;
  // The host's copies may overlap, but the driver's may not.
  if (overlap({to, bytes}, {from, bytes})) {
    std::byte *between = reserve(scratch, bytes, "working memory");
    copy(between, from, bytes);
    from = between;
  }
  gpu.check(driver.memcpyDtoDAsync(addressOf(to), addressOf(from), bytes, queue()), "copy ", bytes,
            " bytes");
}

void CudaDevice::startUpload(std::byte *to, const std::byte *from, size_t bytes) {
  gpu.check(driver.memcpyHtoDAsync(addressOf(to), from, bytes, queue()), "store ", bytes, " bytes");
}

void CudaDevice::startDownload(std::byte *to, const std::byte *from, size_t bytes) {
  gpu.check(driver.memcpyDtoHAsync(to, addressOf(from), bytes, queue()), "read ", bytes, " bytes");
}

/// The driver does not promise to have read even pageable memory by the time that it returns.
void CudaDevice::upload(std::byte *to, const std::byte *from, size_t bytes) {
  if (bytes > kOutboxSize - outboxUsed) {
    startUpload(to, from, bytes);
    synchronize();
    return;
  }
  std::byte *held = reserve(outbox, kOutboxSize) + outboxUsed;
  std::memcpy(held, from, bytes);
  outboxUsed += bytes;
  startUpload(to, held, bytes);
}

void CudaDevice::copyFromPeer(std::byte *to, Accelerator &source, const std::byte *from,
                              size_t bytes) {
  source.wait();
  const Gpu &peer = dynamic_cast<CudaDevice &>(source).gpu;
  gpu.check(driver.memcpyPeerAsync(addressOf(to), gpu.context(), addressOf(from), peer.context(),
                                   bytes, queue()),
            "store ", bytes, " bytes from ", peer.identity().name);
  synchronize();
}

//===----------------------------------------------------------------------===//
// Graphs
//===----------------------------------------------------------------------===//

/// Captures in the context's own stream, since the default one cannot be, and in a mode that leaves
/// other threads free to allocate.
Owned<Graph> CudaDevice::capture(const std::function<void()> &body) {
  gpu.check(driver.streamBeginCapture(ownStream.get(), kCaptureThreadLocal), "record a graph");
  Stream runStream = std::exchange(stream, ownStream.get());
  Backlog runBacklog = std::exchange(backlog, {});
  isCapturing = true;
  std::exception_ptr failure;
  try {
    body();
    fetchFault();
  } catch (...) {
    failure = std::current_exception();
  }
  isCapturing = false;
  backlog = runBacklog;
  stream = runStream;

  Graph graph = nullptr;
  Result result = driver.streamEndCapture(ownStream.get(), &graph);
  Owned<Graph> owned(result == kSuccess ? graph : nullptr, {&gpu});
  if (failure)
    std::rethrow_exception(failure);
  gpu.check(result, "record a graph");
  return owned;
}

bool CudaDevice::record(size_t slot, const std::function<void()> &body) {
  slotAt(graphs, slot).reset();
  Owned<Graph> graph;
  try {
    graph = capture(body);
  } catch (const DriverError &error) {
    // Another thread can end a capture, by waiting for the whole GPU.
    if (error.result == kCaptureInvalidated)
      return false;
    throw;
  }
  GraphExec executable = nullptr;
  gpu.check(driver.graphInstantiate(&executable, graph.get(), 0), "prepare a graph");
  graphs[slot] = {executable, {&gpu}};
  return true;
}

void CudaDevice::replay(size_t slot) {
  gpu.check(driver.graphLaunch(graphs[slot].get(), queue()), "launch a graph");
}

} // namespace ingot::runtime::cuda
