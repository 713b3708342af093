// Makes the targets that the options name.

#include "lib/driver/Backends.h"

namespace ingot::driver {

Backends::Backends(const cpu::CpuTarget &onlyHost)
    : hostTarget(std::make_unique<cpu::CpuTarget>(onlyHost)), targets{hostTarget.get()} {}

static llvm::Expected<std::unique_ptr<npu::NpuTarget>> chooseNpu(const TargetOptions &options) {
  llvm::Expected<npu::Npu> npu = npu::Npu::named(options.npu);
  if (!npu)
    return npu.takeError();
  npu->sramBytes = options.npuSramBytes;
  std::optional<npu::Vela> vela;
  if (options.vela != "none")
    if (llvm::Error error = npu::Vela::find(options.vela).moveInto(vela))
      return error;
  return std::make_unique<npu::NpuTarget>(*npu, vela);
}

llvm::Expected<Backends> Backends::choose(const TargetOptions &options, bool optimize) {
  using Mode = cpu::CpuTarget::Mode;
  llvm::Expected<cpu::Machine> machine = cpu::Machine::named(options.cpu);
  if (!machine)
    return machine.takeError();
  Backends backends({*machine, optimize ? Mode::Tuned : Mode::Reference});
  if (options.target == "cpu")
    return backends;
  if (options.target == "npu") {
    if (llvm::Error error = chooseNpu(options).moveInto(backends.npuTarget))
      return error;
    backends.targets.push_back(backends.npu());
    return backends;
  }
  if (options.target != "cuda")
    return llvm::createStringError("unknown target '" + options.target + "'; use cpu, cuda or npu");

  llvm::Expected<cuda::Gpu> gpu = cuda::Gpu::named(options.cudaArch);
  if (!gpu)
    return gpu.takeError();
  llvm::Expected<cuda::Toolkit> toolkit = cuda::Toolkit::find(options.cudaToolkit);
  if (!toolkit)
    return toolkit.takeError();
  backends.gpuTarget = std::make_unique<cuda::CudaTarget>(*gpu, *toolkit, options.tf32);
  backends.targets.push_back(backends.gpu());
  return backends;
}

} // namespace ingot::driver
