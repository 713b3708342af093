// Allocation, queries about pointers, and copies.

#include "tools/simulators/cuda/driver/Driver.h"

#include <cstring>

namespace ingot::sim {
namespace {

/// How much of a pageable buffer is still on its way to the device when cuMemcpyHtoD returns.
constexpr size_t kStagedBytes = 1 << 20;

uint64_t addressOf(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }

/// A range of one device's memory, or of pinned memory. Checked when a copy is issued and again
/// when it runs, since a graph may outlive it.
class Range {
public:
  Range(Driver &driver, int device, uint64_t address, uint64_t bytes)
      : memory(driver.memory), device(device), address(address), bytes(bytes) {
    find(CUDA_ERROR_INVALID_VALUE);
  }
  Allocation &allocation() const { return find(CUDA_ERROR_ILLEGAL_ADDRESS); }
  uint64_t offset() const { return address - allocation().address; }

private:
  Allocation &find(CUresult code) const {
    Allocation *found = memory.find(address);
    if (!found || !found->holds(address, bytes) ||
        (found->device != device && found->kind != Allocation::Pinned))
      fail(code, "a copy cannot use ", bytes, " bytes at ", Hex{address}, ": ",
           memory.explain(address, bytes, device));
    return *found;
  }

  GlobalMemory &memory;
  int device;
  uint64_t address, bytes;
};

/// The range if the host's buffer is pinned.
std::optional<Range> checkHostBuffer(Driver &driver, const void *pointer, size_t bytes) {
  if (!pointer || isDeviceAddress(addressOf(pointer)))
    fail(CUDA_ERROR_INVALID_VALUE, Hex{addressOf(pointer)}, " is not a host pointer");
  if (!driver.memory.find(addressOf(pointer)))
    return std::nullopt;
  return Range(driver, 0, addressOf(pointer), bytes);
}

Stream &streamForCopy(Driver &driver, CUstream handle) {
  driver.currentDevice();
  return driver.stream(handle);
}

void submitCopy(Driver &driver, Stream &stream, const Range &to, const Range &from, size_t bytes) {
  driver.submit(
      stream, [=] { to.allocation().copy(to.offset(), from.allocation(), from.offset(), bytes); });
}

void copyToDevice(Driver &driver, Stream &stream, uint64_t address, const void *from,
                  size_t bytes) {
  Range to(driver, stream.device, address, bytes);
  if (std::optional<Range> pinned = checkHostBuffer(driver, from, bytes))
    return submitCopy(driver, stream, to, *pinned, bytes);
  std::span source(static_cast<const uint8_t *>(from), bytes);
  // Pageable memory is staged before the call returns, but a graph reads it at each launch.
  if (stream.captured.capture)
    driver.submit(stream, [=] { to.allocation().write(to.offset(), source); });
  else
    driver.submit(stream, [to, staged = std::vector(source.begin(), source.end())] {
      to.allocation().write(to.offset(), staged);
    });
}

void copyToHost(Driver &driver, Stream &stream, void *to, uint64_t address, size_t bytes) {
  Range from(driver, stream.device, address, bytes);
  driver.submit(stream, [=, pinned = checkHostBuffer(driver, to, bytes)] {
    if (pinned)
      pinned->allocation();
    from.allocation().read(from.offset(), {static_cast<uint8_t *>(to), bytes});
  });
}

Allocation &allocate(Driver &driver, Allocation::Kind kind, size_t bytes) {
  int device = driver.currentDevice();
  driver.refuseIfUnsafeForCaptures();
  if (bytes == 0)
    fail(CUDA_ERROR_INVALID_VALUE, "an allocation cannot be empty");
  uint64_t total = driver.settings.memoryBytes, used = driver.memory.bytesInUse(device);
  if (kind == Allocation::Device && (used > total || bytes > total - used))
    fail(CUDA_ERROR_OUT_OF_MEMORY, "device ", device, " has no room for ", bytes, " bytes: ", used,
         " of its ", total, " are in use");
  return driver.memory.allocate(kind, device, bytes);
}

/// Freeing waits for the device, as the real driver does.
void release(Driver &driver, Allocation::Kind kind, uint64_t address) {
  int device = driver.currentDevice();
  driver.refuseIfUnsafeForCaptures();
  if (address == 0)
    return;
  const Allocation *found = driver.memory.find(address);
  if (!found || found->address != address || found->kind != kind)
    fail(CUDA_ERROR_INVALID_VALUE, Hex{address}, " is not the start of a live allocation of ",
         kind == Allocation::Pinned ? "cuMemAllocHost" : "cuMemAlloc");
  driver.finishAll(found->device);
  driver.memory.release(address);
  driver.checkHealth(device);
}

/// Gives the defaults of cuPointerGetAttributes if there is no allocation.
void getAttribute(const Driver &driver, const Allocation *found, uint64_t address,
                  CUpointer_attribute attribute, void *value) {
  auto give = [&](auto result) {
    std::memcpy(&out(static_cast<char *>(value)), &result, sizeof result);
  };
  bool pinned = found && found->kind == Allocation::Pinned;
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_CONTEXT:
    return give(addressOf(found ? driver.contextOf(found->device) : nullptr));
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    return give(!found ? 0U : pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
  case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
    return give(found ? address : 0);
  case CU_POINTER_ATTRIBUTE_HOST_POINTER:
    return give(pinned ? address : 0);
  case CU_POINTER_ATTRIBUTE_IS_MANAGED:
    return give(0U);
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    return give(found ? found->device : -2); // CU_DEVICE_INVALID
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    return give(found ? found->address : 0);
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    return give(found ? found->bytes : 0);
  }
  fail(CUDA_ERROR_INVALID_VALUE, "the simulator does not know the pointer attribute ",
       unsigned{attribute});
}

} // namespace
} // namespace ingot::sim

using namespace ingot::sim;

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
  return call(__func__, [&](Driver &driver) {
    uint64_t used = driver.memory.bytesInUse(driver.currentDevice());
    out(total) = driver.settings.memoryBytes;
    out(available) = *total - std::min(*total, used);
  });
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
  return call(__func__, [&](Driver &driver) {
    CUdeviceptr &result = out(address);
    result = allocate(driver, Allocation::Device, bytes).address;
  });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  return call(__func__, [&](Driver &driver) { release(driver, Allocation::Device, address); });
}

CUresult cuMemAllocHost_v2(void **pointer, size_t bytes) {
  return call(__func__, [&](Driver &driver) {
    void *&result = out(pointer);
    result = allocate(driver, Allocation::Pinned, bytes).data;
  });
}

CUresult cuMemFreeHost(void *pointer) {
  return call(__func__,
              [&](Driver &driver) { release(driver, Allocation::Pinned, addressOf(pointer)); });
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr address) {
  return call(__func__, [&](Driver &driver) {
    driver.currentDevice();
    const Allocation *found = driver.memory.find(address);
    if (!found)
      fail(CUDA_ERROR_NOT_FOUND, Hex{address}, " is in no allocation");
    if (base)
      *base = found->address;
    if (bytes)
      *bytes = found->bytes;
  });
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  return call(__func__, [&](Driver &driver) {
    const Allocation *found = driver.memory.find(address);
    if (!found)
      fail(CUDA_ERROR_INVALID_VALUE, Hex{address}, " is in no allocation");
    if (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER && found->kind != Allocation::Pinned)
      fail(CUDA_ERROR_INVALID_VALUE, "the host cannot reach ", Hex{address});
    getAttribute(driver, found, address, attribute, value);
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
  return call(__func__, [&](Driver &driver) {
    for (unsigned i = 0; i < count; ++i)
      getAttribute(driver, driver.memory.find(address), address, (&out(attributes))[i],
                   (&out(values))[i]);
  });
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
  return call(__func__, [&](Driver &driver) {
    Stream &stream = driver.stream(nullptr);
    if (bytes == 0)
      return;
    Range range(driver, stream.device, to, bytes);
    bool pinned = checkHostBuffer(driver, from, bytes).has_value();
    driver.synchronise(stream);
    // From pageable memory, the call returns once the last part is staged.
    size_t arrived = pinned ? bytes : bytes - std::min(bytes, kStagedBytes);
    const auto *source = static_cast<const uint8_t *>(from);
    range.allocation().write(range.offset(), {source, arrived});
    if (arrived < bytes)
      copyToDevice(driver, stream, to + arrived, source + arrived, bytes - arrived);
  });
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
  return call(__func__, [&](Driver &driver) {
    Stream &stream = driver.stream(nullptr);
    if (bytes == 0)
      return;
    copyToHost(driver, stream, to, from, bytes);
    driver.synchronise(stream);
  });
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  return call(__func__, [&](Driver &driver) {
    if (Stream &target = streamForCopy(driver, stream); bytes)
      copyToDevice(driver, target, to, from, bytes);
  });
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return call(__func__, [&](Driver &driver) {
    if (Stream &target = streamForCopy(driver, stream); bytes)
      copyToHost(driver, target, to, from, bytes);
  });
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return call(__func__, [&](Driver &driver) {
    Stream &target = streamForCopy(driver, stream);
    if (bytes == 0)
      return;
    Range destination(driver, target.device, to, bytes), source(driver, target.device, from, bytes);
    if (to != from && to < from + bytes && from < to + bytes)
      fail(CUDA_ERROR_INVALID_VALUE, "the ranges of ", bytes, " bytes at ", Hex{to}, " and ",
           Hex{from}, " overlap, so the result would be undefined");
    submitCopy(driver, target, destination, source, bytes);
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext toContext, CUdeviceptr from,
                           CUcontext fromContext, size_t bytes, CUstream stream) {
  return call(__func__, [&](Driver &driver) {
    Stream &target = streamForCopy(driver, stream);
    int toDevice = driver.deviceOf(toContext), fromDevice = driver.deviceOf(fromContext);
    if (bytes)
      submitCopy(driver, target, Range(driver, toDevice, to, bytes),
                 Range(driver, fromDevice, from, bytes), bytes);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return call(__func__, [&](Driver &driver) {
    if (Stream &target = streamForCopy(driver, stream); bytes)
      driver.submit(target, [=, range = Range(driver, target.device, to, bytes)] {
        range.allocation().fill(range.offset(), bytes, value);
      });
  });
}
