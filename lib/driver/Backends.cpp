// Makes the targets that the options name.

#include "lib/driver/Backends.h"
#include "lib/driver/AuditedNpu.h"

namespace ingot::driver {

Backends::Backends(const cpu::CpuTarget &host, const npu::NpuTarget *npu)
    : hostTarget(std::make_unique<cpu::CpuTarget>(host)), npuTarget(npu),
      targets{hostTarget.get()} {
  if (npu)
    targets.push_back(npu);
}

static llvm::Expected<std::unique_ptr<npu::NpuTarget>> chooseNpu(const TargetOptions &options) {
  llvm::Expected<npu::Npu> npu = npu::Npu::named(options.npu);
  if (!npu)
    return npu.takeError();
  npu->sramBytes = options.npuSramBytes;
  std::optional<npu::Vela> vela;
  if (options.vela != "none")
    if (llvm::Error error = npu::Vela::find(options.vela).moveInto(vela))
      return error;
  if (vela && npu->isSimulated())
    return std::make_unique<AuditedNpu>(*npu, vela);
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
    if (llvm::Error error = chooseNpu(options).moveInto(backends.ownNpu))
      return error;
    backends.npuTarget = backends.ownNpu.get();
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
