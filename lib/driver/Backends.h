// The targets of one compilation.

#ifndef INGOT_LIB_DRIVER_BACKENDS_H
#define INGOT_LIB_DRIVER_BACKENDS_H

#include "lib/targets/Targets.h"
#include "lib/targets/cpu/CpuTarget.h"
#include "lib/targets/cuda/CudaTarget.h"
#include "lib/targets/npu/NpuTarget.h"

namespace ingot::driver {

struct TargetOptions {
  /// The preferred device: "cpu", "cuda" or "npu".
  std::string target = "cpu";
  /// As for `cpu::Machine::named`, but `cpu` may list several, with commas between them.
  std::string cpu, triple;
  bool avoidsWinograd = false;
  std::string cudaArch = "sm_80";
  /// As for `cuda::Toolkit::find`.
  std::string cudaToolkit;
  bool tf32 = false;
  std::string npu = "ethos-u65-256";
  std::optional<int64_t> npuSramBytes;
  /// As for `npu::Vela::find`. With "none", regions can only be printed.
  std::string vela;
  /// GLOB=DEVICE. Each device that one names is part of the compilation.
  std::vector<std::string> pins;

  /// Whether the preferred device or that of a pin is of this kind.
  bool uses(StringRef kind) const;
};

/// "cpu", "npu", "cuda", or "cuda:N".
struct DeviceName {
  static constexpr int64_t kMaxGpus = 64;
  static std::optional<DeviceName> parse(StringRef text);
  /// The device of GLOB=DEVICE.
  static std::optional<DeviceName> ofPin(StringRef pin);

  StringRef kind;
  int64_t number = 0;
};

class Backends {
public:
  /// One for each CPU, with the best first. `warn` hears of a CPU that no machine would choose.
  static llvm::Expected<std::vector<Backends>>
  chooseAll(const TargetOptions &options, bool optimize, function_ref<void(const Twine &)> warn);
  /// The first of those.
  static llvm::Expected<Backends> choose(const TargetOptions &options, bool optimize);
  /// `npu` is borrowed.
  explicit Backends(const cpu::CpuTarget &host, const npu::NpuTarget *npu = nullptr);

  const cpu::CpuTarget &host() const { return *hostTarget; }
  /// Each is null without one.
  const cuda::CudaTarget *gpu() const { return gpuTarget.get(); }
  const npu::NpuTarget *npu() const { return npuTarget; }
  /// The logical devices of one of these.
  SmallVector<int64_t> devicesOf(const Target *target) const;
  Targets all() const { return {devices, preferred}; }
  /// The most that is fast on all of the CPUs, which are to give the same results.
  int64_t fastWeightBits(const Target &target) const {
    return &target == hostTarget.get() ? hostWeightBits : target.fastWeightBits();
  }

private:
  llvm::Error addGpus(const TargetOptions &options);

  std::shared_ptr<cpu::CpuTarget> hostTarget;
  std::shared_ptr<cuda::CudaTarget> gpuTarget;
  std::shared_ptr<npu::NpuTarget> ownNpu;
  const npu::NpuTarget *npuTarget;
  std::vector<LogicalDevice> devices;
  int64_t preferred = 0, hostWeightBits;
};

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_BACKENDS_H
