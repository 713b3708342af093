// Finds the driver library, and says what to do where it is missing, old or has no GPU.

#include "runtime/cuda/Driver.h"

#include "runtime/Simulators.h"
#include "runtime/cuda/Versions.h"

#include <dlfcn.h>

namespace ingot::runtime::cuda {
namespace {

constexpr const char *kDriverName = "libcuda.so.1";
constexpr const char *kSimulatorName = "libingot-cuda-simulator.so";
constexpr const char *kSimulatorVariable = "INGOT_CUDA_SIMULATOR";
constexpr const char *kOrSimulate = "or pass --simulate to run the module in the simulator";

template <typename... Parts>
Error unsupported(const Parts &...parts) {
  return Error(INGOT_UNSUPPORTED, parts...);
}

void *openLibrary(const std::string &path, bool simulate) {
  if (void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE))
    return library;
  const char *reason = dlerror();
  if (simulate)
    throw unsupported("cannot load the simulator: ", reason ? reason : path);
  throw unsupported("the module needs an NVIDIA GPU, but the driver cannot be loaded (",
                    reason ? reason : path, "); install NVIDIA's driver, ", kOrSimulate);
}

/// cuda.h says of each of these that the process has to be started again.
bool isSticky(Result result) {
  return result == kIllegalAddress || result == kLaunchTimeout || result == kAssert ||
         (result >= kHardwareStackError && result <= kLaunchFailed);
}

} // namespace

Driver::Driver(std::string path, bool simulate) {
  if (path.empty())
    path = simulate ? findSimulator(kSimulatorName, kSimulatorVariable) : kDriverName;
  void *library = openLibrary(path, simulate);
  const char *missing = nullptr;
  auto resolve = [&]<typename Pointer>(Pointer &function, const char *symbol) {
    function = reinterpret_cast<Pointer>(dlsym(library, symbol));
    if (!function && !missing)
      missing = symbol;
  };
#define INGOT_RESOLVE(name, original, suffix, ...) resolve(name, #original suffix);
  INGOT_CUDA_FUNCTIONS(INGOT_RESOLVE)
#undef INGOT_RESOLVE
  simulatorReport = reinterpret_cast<const char *(*)()>(dlsym(library, "ingotSimulatorReport"));
  if (simulate && !isSimulator())
    throw unsupported("'", path, "' is not Ingot's CUDA simulator");

  if (!missing) {
    start();
    check(driverGetVersion(&version), "read the NVIDIA driver's version");
  } else if (!driverGetVersion || driverGetVersion(&version) != kSuccess ||
             version >= kOldestDriver) {
    // An old driver lacks functions too, but then its age is the better thing to report.
    throw unsupported("'", path, "' is not a CUDA driver that Ingot can use: it lacks ", missing);
  }
  if (version < kOldestDriver)
    throw unsupported("the NVIDIA driver supports CUDA ", cudaVersionText(version),
                      ", but Ingot needs ", cudaVersionText(kOldestDriver),
                      " or later; update the driver");
}

void Driver::start() const {
  Result result = init(0);
  int count = 0;
  if (result == kSuccess)
    result = deviceGetCount(&count);
  if (result == kNoDevice || (result == kSuccess && count == 0))
    throw unsupported("the module needs an NVIDIA GPU, but the driver finds none; check ",
                      "nvidia-smi and CUDA_VISIBLE_DEVICES, ", kOrSimulate);
  if (result == kStubLibrary)
    throw unsupported("the CUDA library that was found is the toolkit's stub; take its folder out ",
                      "of LD_LIBRARY_PATH and install NVIDIA's driver, ", kOrSimulate);
  if (result == kDriverMismatch || result == kCompatNotSupported)
    throw unsupported("the CUDA library does not match the NVIDIA driver in the kernel: ",
                      describe(result), "; restart after an update, or install the driver again");
  if (result == kNotInitialized)
    throw DriverError(result, "cannot start the NVIDIA driver: ", describe(result),
                      "; a process that was forked after its parent used CUDA cannot use it");
  check(result, "start the NVIDIA driver");
}

std::string Driver::describe(Result result) const {
  // The report is of the last call, so it is read before any other is made.
  const char *report = isSimulator() ? simulatorReport() : nullptr;
  std::string detail = report ? concat("; the simulator reports: ", report) : "";
  const char *name = nullptr, *words = nullptr;
  bool isKnown =
      getErrorName(result, &name) == kSuccess && getErrorString(result, &words) == kSuccess;
  return concat(isKnown ? concat(words, " (", name, ")") : concat("CUDA error ", result),
                isSticky(result) ? "; the GPU is unusable until the process is started again" : "",
                detail);
}

} // namespace ingot::runtime::cuda
