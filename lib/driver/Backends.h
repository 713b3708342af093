// The targets of one compilation.

#ifndef INGOT_LIB_DRIVER_BACKENDS_H
#define INGOT_LIB_DRIVER_BACKENDS_H

#include "lib/targets/cpu/CpuTarget.h"
#include "lib/targets/cuda/CudaTarget.h"
#include "lib/targets/npu/NpuTarget.h"

namespace ingot::driver {

struct TargetOptions {
  /// The preferred device: "cpu", "cuda" or "npu".
  std::string target = "cpu";
  std::string cpu = "native";
  std::string cudaArch = "sm_80";
  /// As for `cuda::Toolkit::find`.
  std::string cudaToolkit;
  bool tf32 = false;
  std::string npu = "ethos-u65-256";
  std::optional<int64_t> npuSramBytes;
  /// As for `npu::Vela::find`. With "none", regions can only be printed.
  std::string vela;
};

class Backends {
public:
  static llvm::Expected<Backends> choose(const TargetOptions &options, bool optimize);
  /// `npu` is borrowed.
  explicit Backends(const cpu::CpuTarget &host, const npu::NpuTarget *npu = nullptr);

  const cpu::CpuTarget &host() const { return *hostTarget; }
  /// Each is null without one.
  const cuda::CudaTarget *gpu() const { return gpuTarget.get(); }
  const npu::NpuTarget *npu() const { return npuTarget; }
  /// The logical device of one of these, or a number that no device has.
  int64_t deviceOf(const Target *target) const {
    return llvm::find(targets, target) - targets.begin();
  }
  Targets all() const { return targets; }

private:
  std::unique_ptr<cpu::CpuTarget> hostTarget;
  std::unique_ptr<cuda::CudaTarget> gpuTarget;
  std::unique_ptr<npu::NpuTarget> ownNpu;
  const npu::NpuTarget *npuTarget;
  std::vector<const Target *> targets;
};

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_BACKENDS_H
