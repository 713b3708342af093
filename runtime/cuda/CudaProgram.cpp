// Checks a module against a GPU and its driver, and loads it there.

#include "runtime/cuda/CudaProgram.h"

#include "runtime/cuda/CudaDevice.h"
#include "runtime/cuda/Versions.h"

#include <array>

namespace ingot::runtime::cuda {

CudaProgram::CudaProgram(const Driver &driver, int ordinal, const artifact::Device &device,
                         const Payload &payload)
    : gpu(driver, ordinal), gridLimit(gpu.attribute(kDeviceMaxGridX)) {
  checkArchitecture(device.architecture);
  Gpu::Current current(gpu);
  for (const artifact::CodeUnit &unit : payload.units) {
    Owned<CudaModule> loaded = loadCubin(unit.cubin);
    units.push_back(loaded ? std::move(loaded) : loadPtx(unit.ptx));
  }
  for (const artifact::DeviceKernel &kernel : device.kernels)
    kernels.push_back({&kernel, prepare(kernel)});
  if (!payload.weights.empty())
    weightMemory = gpu.copyOf(payload.weights, "the weights");
}

void CudaProgram::checkArchitecture(const std::string &architecture) const {
  Version capability{gpu.attribute(kDeviceMajor), gpu.attribute(kDeviceMinor)};
  if (runsOn(architecture, capability))
    return;
  constexpr Version kOldestGpu{8, 0};
  std::string actual = concat("sm_", capability.major, capability.minor);
  throw Error(INGOT_UNSUPPORTED, "the module was compiled for ", architecture, ", but ",
              gpu.label(), " is ", actual, "; ",
              capability >= kOldestGpu ? "compile it with --cuda-arch " + actual
                                       : "Ingot needs sm_80 or later, so compile it for the CPU");
}

/// Gives null if the driver will not have it: a cubin suits only one generation of GPUs, and only
/// drivers about as new as the assembler that made it.
Owned<CudaModule> CudaProgram::loadCubin(Bytes cubin) const {
  if (cubin.empty())
    return nullptr;
  // The driver reads ELF structures in place, and a module in memory need not be aligned.
  std::vector<std::byte> image(cubin.begin(), cubin.end());
  CudaModule module = nullptr;
  Result result = gpu.driver.moduleLoadData(&module, image.data());
  if (result == kOutOfMemory)
    gpu.check(result, "load the module's code");
  return {result == kSuccess ? module : nullptr, {&gpu}};
}

Owned<CudaModule> CudaProgram::loadPtx(Bytes ptx) const {
  const Driver &driver = gpu.driver;
  std::string text(reinterpret_cast<const char *>(ptx.data()), ptx.size());
  std::array<char, 8192> log{};
  std::array options = {kJitErrorLog, kJitErrorLogSize};
  std::array<void *, 2> values = {log.data(), std::bit_cast<void *>(log.size() - 1)};
  CudaModule module = nullptr;
  Result result =
      driver.moduleLoadDataEx(&module, text.c_str(), options.size(), options.data(), values.data());
  if (result == kSuccess)
    return {module, {&gpu}};

  if (std::optional<Version> version = ptxVersion(ptx);
      version && driverFor(*version) > driver.version)
    throw Error(INGOT_UNSUPPORTED, "the module's code is PTX ", toString(*version),
                ", which needs a driver for CUDA ", cudaVersionText(driverFor(*version)),
                " or later, but this one supports ", cudaVersionText(driver.version),
                "; update the driver");
  std::string reason = driver.describe(result);
  if (result == kJitNotFound || result == kJitDisabled)
    throw Error(INGOT_UNSUPPORTED, "the module has no cubin that ", gpu.label(), " accepts, and ",
                "the driver cannot compile PTX: ", reason, "; unset CUDA_DISABLE_PTX_JIT, or ",
                "compile the module for this GPU where ptxas is installed");
  ingot_code code = result == kOutOfMemory             ? INGOT_OUT_OF_MEMORY
                    : result == kUnsupportedPtxVersion ? INGOT_UNSUPPORTED
                                                       : INGOT_SYSTEM_ERROR;
  throw Error(code, "cannot compile the module's PTX for ", gpu.label(), ": ", reason,
              log[0] ? "\n" : "", log.data());
}

Function CudaProgram::prepare(const artifact::DeviceKernel &kernel) const {
  const Driver &driver = gpu.driver;
  Function function = nullptr;
  Result result =
      driver.moduleGetFunction(&function, units[kernel.unit].get(), kernel.name.c_str());
  if (result == kNotFound)
    throw malformed("has no kernel '", kernel.name, "' in unit ", kernel.unit);
  gpu.check(result, "load kernel '", kernel.name, "'");
  auto attribute = [&](int which) -> int64_t {
    int value = 0;
    gpu.check(driver.funcGetAttribute(&value, which, function), "load kernel '", kernel.name, "'");
    return value;
  };
  auto require = [&](int64_t needed, int64_t limit, const char *what) {
    if (needed > limit)
      throw Error(INGOT_UNSUPPORTED, "kernel '", kernel.name, "' needs ", needed, what,
                  " in a block, but ", gpu.label(), " allows it ", limit,
                  "; compile the module with --cuda-arch sm_", gpu.attribute(kDeviceMajor),
                  gpu.attribute(kDeviceMinor));
  };
  require(kernel.threads, attribute(kFunctionMaxThreads), " threads");
  require(kernel.sharedBytes + attribute(kFunctionStaticShared), gpu.attribute(kDeviceMaxShared),
          " bytes of shared memory");
  // A block gets more than 48 KiB only on request.
  if (kernel.sharedBytes > attribute(kFunctionMaxDynamicShared))
    gpu.check(driver.funcSetAttribute(function, kFunctionMaxDynamicShared, kernel.sharedBytes),
              "give kernel '", kernel.name, "' its shared memory");
  return function;
}

const CudaProgram::Kernel &CudaProgram::kernel(int64_t index) const {
  checkIndex("kernel", index, std::ssize(kernels));
  return kernels[index];
}

/// Asks for the address range, not the mapping: a framework's tensor may span several mappings.
Whereabouts CudaProgram::locate(const void *address) const {
  unsigned type = 0, isManaged = 0;
  int ordinal = -1;
  Address start = 0;
  size_t size = 0;
  std::array attributes = {kPointerMemoryType, kPointerIsManaged, kPointerOrdinal,
                           kPointerRangeStart, kPointerRangeSize};
  std::array<void *, attributes.size()> values = {&type, &isManaged, &ordinal, &start, &size};
  Gpu::Current current(gpu);
  gpu.check(gpu.driver.pointerGetAttributes(attributes.size(), attributes.data(), values.data(),
                                            addressOf(address)),
            "look up the address");
  if (type != kMemoryTypeDevice && !isManaged)
    return {};
  // Managed memory goes wherever it is used.
  return {isManaged != 0, isManaged ? identity().ordinal : ordinal,
          start + size - addressOf(address)};
}

std::unique_ptr<Accelerator> CudaProgram::open(const artifact::Manifest &manifest,
                                               bool isAlone) const {
  return std::make_unique<CudaDevice>(*this, manifest, isAlone);
}

} // namespace ingot::runtime::cuda
