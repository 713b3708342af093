// Devices, their primary contexts, and each thread's stack of current contexts.

#include "tools/simulators/cuda/driver/Driver.h"

#include <cstdio>

namespace ingot::sim {
namespace {

constexpr uintptr_t kFirstContext = uintptr_t{1} << 40, kContextStride = 16;

Device &deviceAt(Driver &driver, CUdevice ordinal) {
  if (ordinal < 0 || ordinal >= std::ssize(driver.devices))
    fail(CUDA_ERROR_INVALID_DEVICE, "there is no device ", ordinal, " among ",
         driver.devices.size());
  return driver.devices[ordinal];
}

int attributeOf(const Architecture &architecture, CUdevice_attribute attribute) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    return kMaxThreads;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
    return kMaxBlock[attribute - CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X];
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
    return kMaxGrid[attribute - CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X];
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
    return kDefaultSharedBytes;
  case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
    return kLanes;
  case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    return 65536;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    return architecture.multiprocessors;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
    return architecture.threadsPerMultiprocessor;
  case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    return 1;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    return architecture.sm / 10;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    return architecture.sm % 10;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
    // From sm_80 on, the driver keeps 1 KiB of each block's share.
    return (architecture.sharedKib + (architecture.sm >= 80)) * 1024;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    return architecture.sharedKib * 1024;
  }
  fail(CUDA_ERROR_INVALID_VALUE, "the simulator does not know the device attribute ",
       unsigned{attribute});
}

CUcontext currentContext() {
  const std::vector<CUcontext> &stack = thisThread().contexts;
  if (stack.empty())
    fail(CUDA_ERROR_INVALID_CONTEXT, "the calling thread has no current context");
  return stack.back();
}

} // namespace

CUcontext Driver::contextOf(int device) const {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<CUcontext>(kFirstContext + device * kContextStride);
}

int Driver::deviceOf(CUcontext context) const {
  uintptr_t device = (reinterpret_cast<uintptr_t>(context) - kFirstContext) / kContextStride;
  if (device >= devices.size() || contextOf(device) != context)
    fail(CUDA_ERROR_INVALID_CONTEXT, Hex{reinterpret_cast<uintptr_t>(context)},
         " is not a context");
  if (!devices[device].retained)
    fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the primary context of device ", device,
         " is not retained");
  return device;
}

int Driver::currentDevice() const {
  int device = deviceOf(currentContext());
  checkHealth(device);
  return device;
}

void Driver::checkHealth(int device) const {
  if (const std::optional<Failure> &error = devices[device].stickyError)
    throw Failure(*error);
}

void Driver::resetDevice(int device) {
  for (Stream *stream : streamsOf(device))
    if (std::shared_ptr<Capture> capture = stream->captured.capture)
      endCapture(*capture);
  streams.removeAllOf(device);
  events.removeAllOf(device);
  functions.removeAllOf(device);
  modules.removeAllOf(device);
  memory.releaseAllOf(device);
  devices[device] = {.legacy = {.device = device, .legacy = true}};
}

} // namespace ingot::sim

using namespace ingot::sim;

CUresult cuDeviceGetCount(int *count) {
  return call(__func__, [&](Driver &driver) { out(count) = driver.devices.size(); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return call(__func__, [&](Driver &driver) {
    deviceAt(driver, ordinal);
    out(device) = ordinal;
  });
}

CUresult cuDeviceGetName(char *name, int capacity, CUdevice device) {
  return call(__func__, [&](Driver &driver) {
    deviceAt(driver, device);
    if (capacity <= 0)
      fail(CUDA_ERROR_INVALID_VALUE, "there is no room for the name");
    std::snprintf(&out(name), capacity, "Simulated sm_%d", driver.settings.architecture->sm);
  });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return call(__func__, [&](Driver &driver) {
    deviceAt(driver, device);
    out(value) = attributeOf(*driver.settings.architecture, attribute);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return call(__func__, [&](Driver &driver) {
    Device &state = deviceAt(driver, device);
    out(context) = driver.contextOf(device);
    ++state.retained;
  });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return call(__func__, [&](Driver &driver) {
    Device &state = deviceAt(driver, device);
    if (!state.retained)
      fail(CUDA_ERROR_INVALID_CONTEXT, "the primary context of device ", device,
           " is not retained");
    if (--state.retained)
      return;
    driver.finishAll(device);
    driver.resetDevice(device);
    driver.writeStatistics();
  });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return call(__func__, [&](Driver &driver) {
    driver.deviceOf(context);
    thisThread().contexts.push_back(context);
  });
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
  return call(__func__, [&](Driver &) {
    CUcontext top = currentContext();
    thisThread().contexts.pop_back();
    if (context)
      *context = top;
  });
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return call(__func__, [&](Driver &) {
    out(context) = thisThread().contexts.empty() ? nullptr : currentContext();
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return call(__func__, [&](Driver &driver) {
    std::vector<CUcontext> &stack = thisThread().contexts;
    if (context)
      driver.deviceOf(context);
    if (!stack.empty())
      stack.pop_back();
    if (context)
      stack.push_back(context);
  });
}

CUresult cuCtxGetDevice(CUdevice *device) {
  return call(__func__, [&](Driver &driver) { out(device) = driver.deviceOf(currentContext()); });
}

CUresult cuCtxSynchronize() {
  return call(__func__, [&](Driver &driver) {
    int device = driver.currentDevice();
    for (Stream *stream : driver.streamsOf(device))
      if (stream->captured.capture)
        invalidate(*stream->captured.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                   "a context cannot be synchronised while one of its streams is capturing");
    driver.finishAll(device);
    driver.checkHealth(device);
  });
}
