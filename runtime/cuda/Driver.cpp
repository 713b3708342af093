// Finds the driver library, and says what to do where it is missing, old or has no GPU.

#include "runtime/cuda/Driver.h"

#include "runtime/cuda/Versions.h"

#include <cstdlib>
#include <dlfcn.h>
#include <filesystem>
#include <vector>

namespace ingot::runtime::cuda {
namespace {

namespace fs = std::filesystem;

constexpr const char *kDriverName = "libcuda.so.1";
constexpr const char *kSimulatorName = "libingot-cuda-simulator.so";
constexpr const char *kSimulatorVariable = "INGOT_CUDA_SIMULATOR";
constexpr const char *kOrSimulate = "or pass --simulate to run the module in the simulator";

template <typename... Parts>
Error unsupported(const Parts &...parts) {
  return Error(INGOT_UNSUPPORTED, parts...);
}

/// Looks near the program, and near the shared library that holds the runtime if one does.
std::string findSimulator() {
  if (const char *path = secure_getenv(kSimulatorVariable); path && *path)
    return path;
  std::error_code ignored;
  fs::path program = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  std::vector<fs::path> folders = {program.parent_path() / "lib", program};
  if (Dl_info self; dladdr(kSimulatorName, &self) && fs::path(self.dli_fname).is_absolute())
    folders.push_back(fs::path(self.dli_fname).parent_path());
  for (const fs::path &folder : folders)
    if (fs::exists(folder / kSimulatorName, ignored))
      return folder / kSimulatorName;
  throw unsupported("cannot find the simulator: ", kSimulatorName, " is in neither '",
                    folders[0].string(), "' nor '", folders[1].string(), "'; set ",
                    kSimulatorVariable, " to its path");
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
    path = simulate ? findSimulator() : kDriverName;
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
