// NVIDIA's driver library, or the simulator that stands in for it, opened at run time.

#ifndef INGOT_RUNTIME_CUDA_DRIVER_H
#define INGOT_RUNTIME_CUDA_DRIVER_H

#include "runtime/Error.h"
#include "runtime/cuda/Api.h"

namespace ingot::runtime::cuda {

class DriverError : public Error {
public:
  template <typename... Parts>
  DriverError(Result result, const Parts &...parts)
      : Error(result == kOutOfMemory ? INGOT_OUT_OF_MEMORY : INGOT_SYSTEM_ERROR, parts...),
        result(result) {}

  Result result;
};

/// A table of functions that may be copied freely. The library is never unloaded, since the driver
/// keeps threads of its own.
class Driver {
public:
  /// Opens and starts the driver. An empty `path` means the usual place. Throws `Error`.
  Driver(std::string path, bool simulate);

  bool isSimulator() const { return simulatorReport != nullptr; }
  /// The driver's own name and words for the result of the call that has just failed.
  std::string describe(Result result) const;

  /// Throws "cannot ACTION: REASON" unless the call succeeded.
  template <typename... Parts>
  void check(Result result, const Parts &...action) const {
    if (result != kSuccess) [[unlikely]]
      throw DriverError(result, "cannot ", action..., ": ", describe(result));
  }

  /// As cuDriverGetVersion counts.
  int version = 0;

#define INGOT_DECLARE(name, original, suffix, ...) Result (*name)(__VA_ARGS__) = nullptr;
  INGOT_CUDA_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE

private:
  void start() const;

  const char *(*simulatorReport)() = nullptr;
};

} // namespace ingot::runtime::cuda

#endif // INGOT_RUNTIME_CUDA_DRIVER_H
