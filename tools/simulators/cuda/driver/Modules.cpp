// Modules, their kernels' attributes, and launches.

#include "tools/simulators/cuda/driver/Driver.h"

#include <cstdio>
#include <cstring>

namespace ingot::sim {
namespace {

CUmodule loadModule(Driver &driver, const void *image) {
  Module module{driver.currentDevice()};
  const char *text = &out(static_cast<const char *>(image));
  for (const char *magic : {"\177ELF", "\x50\xed\x55\xba"})
    if (std::strncmp(text, magic, 4) == 0)
      fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "the simulator runs only PTX, not machine code");

  auto place = [&](std::span<const uint8_t> contents, uint64_t alignment) {
    Allocation &allocation =
        driver.memory.allocate(Allocation::Variable, module.device, contents.size(), alignment);
    allocation.write(0, contents);
    return module.variables.emplace_back(allocation.address);
  };
  try {
    module.program = loadProgram(
        text, {driver.settings.architecture->sm, newestPtx(driver.settings.driverVersion), place});
  } catch (...) {
    for (uint64_t address : module.variables)
      driver.memory.release(address);
    throw;
  }
  for (const Kernel &kernel : module.program.kernels)
    module.functions.push_back(driver.functions.add(
        {module.device, &kernel, module.program.header,
         kDefaultSharedBytes - std::min(kDefaultSharedBytes, kernel.staticSharedBytes)}));
  return driver.modules.add(std::move(module));
}

/// One of the logs of cuModuleLoadDataEx. Its size goes in and out in the place of a pointer.
struct Log {
  char *buffer = nullptr;
  void **size = nullptr;

  void write(const std::string &text) const {
    auto capacity = size ? static_cast<unsigned>(reinterpret_cast<uintptr_t>(*size)) : 0;
    if (!buffer || !capacity)
      return;
    std::snprintf(buffer, capacity, "%s", text.c_str());
    *size = reinterpret_cast<void *>(std::strlen(buffer)); // NOLINT(performance-no-int-to-ptr)
  }
};

void checkLimits(const LoadedKernel &function, const Launch &launch) {
  const Kernel &kernel = *function.kernel;
  auto format = [](Dim3 extents) { return concat(extents[0], "x", extents[1], "x", extents[2]); };
  auto refuse = [&](const auto &...parts) {
    fail(CUDA_ERROR_INVALID_VALUE, "kernel ", kernel.name, ": ", parts...);
  };
  auto checkExtents = [&](const char *what, Dim3 extents, Dim3 limits) {
    for (size_t axis = 0; axis < extents.size(); ++axis)
      if (extents[axis] == 0 || extents[axis] > limits[axis])
        refuse("a ", what, " of ", format(extents), " is empty or past the limit of ",
               format(limits));
  };
  checkExtents("grid", launch.grid, kMaxGrid);
  checkExtents("block", launch.block, kMaxBlock);
  if (volume(launch.block) > kernel.maxThreads)
    refuse("a block of ", volume(launch.block), " threads is past the limit of ",
           kernel.maxThreads);
  if (kernel.requiredBlock && launch.block != *kernel.requiredBlock)
    refuse("a block of ", format(launch.block), " is not the ", format(*kernel.requiredBlock),
           " that .reqntid asks for");
  if (launch.dynamicSharedBytes > function.maxDynamicSharedBytes)
    refuse(launch.dynamicSharedBytes, " bytes of dynamic shared memory are past the limit of ",
           function.maxDynamicSharedBytes, ", which cuFuncSetAttribute can raise");
}

std::vector<uint8_t> copyParameters(const Kernel &kernel, void **parameters, void **extra) {
  if (extra)
    fail(CUDA_ERROR_NOT_SUPPORTED, "the simulator takes parameters only as an array of pointers");
  std::vector<uint8_t> bytes(kernel.parameterBytes);
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (!parameters || !parameters[i])
      fail(CUDA_ERROR_INVALID_VALUE, "kernel ", kernel.name, ": parameter ", i, " is missing");
    std::copy_n(static_cast<const uint8_t *>(parameters[i]), kernel.parameters[i].bytes,
                bytes.begin() + kernel.parameters[i].offset);
  }
  return bytes;
}

} // namespace
} // namespace ingot::sim

using namespace ingot::sim;

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  return call(__func__, [&](Driver &driver) {
    CUmodule &result = out(module);
    result = loadModule(driver, image);
  });
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
  return call(__func__, [&](Driver &driver) {
    CUmodule &result = out(module);
    Log info, errors;
    for (unsigned i = 0; i < count; ++i) {
      CUjit_option option = (&out(options))[i];
      void *&value = (&out(values))[i];
      if (option == CU_JIT_INFO_LOG_BUFFER || option == CU_JIT_ERROR_LOG_BUFFER)
        (option == CU_JIT_INFO_LOG_BUFFER ? info : errors).buffer = static_cast<char *>(value);
      else if (option == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES)
        info.size = &value;
      else if (option == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
        errors.size = &value;
      else if (option != CU_JIT_OPTIMIZATION_LEVEL && option != CU_JIT_TARGET_FROM_CUCONTEXT &&
               option != CU_JIT_LOG_VERBOSE)
        fail(CUDA_ERROR_INVALID_VALUE, "the simulator does not know the option ", unsigned{option});
    }
    info.write("");
    try {
      result = loadModule(driver, image);
    } catch (const Failure &failure) {
      errors.write(failure.text);
      throw;
    }
    errors.write("");
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return call(__func__, [&](Driver &driver) {
    int device = driver.currentDevice();
    const Module &state = driver.modules[module];
    if (state.device != device)
      fail(CUDA_ERROR_INVALID_CONTEXT, "the module belongs to device ", state.device,
           ", but the current context to device ", device);
    driver.finishAll(device);
    for (CUfunction function : state.functions)
      driver.functions.remove(function);
    for (uint64_t address : state.variables)
      driver.memory.release(address);
    driver.modules.remove(module);
    driver.checkHealth(device);
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return call(__func__, [&](Driver &driver) {
    driver.currentDevice();
    const Module &state = driver.modules[module];
    const std::vector<Kernel> &kernels = state.program.kernels;
    auto found = std::ranges::find(kernels, std::string_view(&out(name)), &Kernel::name);
    if (found == kernels.end())
      fail(CUDA_ERROR_NOT_FOUND, "the module has no kernel '", name, "'");
    out(function) = state.functions[found - kernels.begin()];
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return call(__func__, [&](Driver &driver) {
    driver.currentDevice();
    LoadedKernel &state = driver.functions[function];
    const Architecture &architecture = *driver.settings.architecture;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
      int limit = architecture.sharedKib * 1024 - state.kernel->staticSharedBytes;
      if (value < 0 || value > limit)
        fail(CUDA_ERROR_INVALID_VALUE, "kernel ", state.kernel->name, ": ", value,
             " bytes of dynamic shared memory are past the limit of ", limit, " on sm_",
             architecture.sm);
      state.maxDynamicSharedBytes = value;
    } else if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT && value >= -1 &&
               value <= 100) {
      state.carveout = value;
    } else {
      fail(CUDA_ERROR_INVALID_VALUE, "the function attribute ", unsigned{attribute},
           " cannot be set to ", value);
    }
  });
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  return call(__func__, [&](Driver &driver) {
    driver.currentDevice();
    const LoadedKernel &state = driver.functions[function];
    const Kernel &kernel = *state.kernel;
    auto get = [&]() -> int {
      switch (attribute) {
      case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return kernel.requiredBlock ? volume(*kernel.requiredBlock) : kernel.maxThreads;
      case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
        return kernel.staticSharedBytes;
      case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
        return kernel.localBytes;
      case CU_FUNC_ATTRIBUTE_PTX_VERSION:
        return state.header.sm;
      case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        return driver.settings.architecture->sm;
      case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return state.maxDynamicSharedBytes;
      case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return state.carveout;
      }
      fail(CUDA_ERROR_INVALID_VALUE, "the simulator does not know the function attribute ",
           unsigned{attribute});
    };
    out(value) = get();
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ,
                        unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                        CUstream stream, void **parameters, void **extra) {
  return call(__func__, [&](Driver &driver) {
    int device = driver.currentDevice();
    const LoadedKernel &state = driver.functions[function];
    Stream &target = driver.stream(stream);
    if (state.device != device || target.device != device)
      fail(CUDA_ERROR_INVALID_HANDLE, "kernel ", state.kernel->name, " belongs to device ",
           state.device, ", the stream to device ", target.device,
           " and the current context to device ", device);
    Launch launch{state.kernel,
                  {gridX, gridY, gridZ},
                  {blockX, blockY, blockZ},
                  sharedBytes,
                  copyParameters(*state.kernel, parameters, extra),
                  device,
                  &driver.memory,
                  driver.settings.maxBranches};
    checkLimits(state, launch);
    driver.submit(target, [&driver, function, launch = std::move(launch)] {
      if (!driver.functions.objects.contains(function))
        fail(CUDA_ERROR_LAUNCH_FAILED, "a graph launches a kernel whose module was unloaded");
      Statistics::OfKernel &statistics = driver.statistics.kernels[launch.kernel->name];
      ++statistics.launches;
      statistics.counters += runGrid(launch);
    });
  });
}
