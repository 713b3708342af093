// The targets of one compilation.

#ifndef INGOT_LIB_DRIVER_BACKENDS_H
#define INGOT_LIB_DRIVER_BACKENDS_H

#include "lib/targets/cpu/CpuTarget.h"
#include "lib/targets/cuda/CudaTarget.h"

namespace ingot::driver {

struct TargetOptions {
  /// The preferred device: "cpu" or "cuda".
  std::string target = "cpu";
  std::string cpu = "native";
  std::string cudaArch = "sm_80";
  /// As for `cuda::Toolkit::find`.
  std::string cudaToolkit;
  bool tf32 = false;
};

class Backends {
public:
  /// The logical device of the GPU, if there is one.
  static constexpr int64_t kGpuDevice = 1;

  static llvm::Expected<Backends> choose(const TargetOptions &options, bool optimize);
  explicit Backends(const cpu::CpuTarget &onlyHost);

  const cpu::CpuTarget &host() const { return *hostTarget; }
  /// Null without one.
  const cuda::CudaTarget *gpu() const { return gpuTarget.get(); }
  Targets all() const { return targets; }

private:
  std::unique_ptr<cpu::CpuTarget> hostTarget;
  std::unique_ptr<cuda::CudaTarget> gpuTarget;
  std::vector<const Target *> targets;
};

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_BACKENDS_H
