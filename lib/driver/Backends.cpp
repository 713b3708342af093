// Makes the targets that the options name.

#include "lib/driver/Backends.h"
#include "lib/driver/AuditedNpu.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::driver {

std::optional<DeviceName> DeviceName::parse(StringRef text) {
  if (text == "cpu" || text == "cuda" || text == "npu")
    return DeviceName{text};
  DeviceName name{"cuda"};
  bool isGpu = text.consume_front("cuda:") && !text.getAsInteger(10, name.number) &&
               name.number >= 0 && name.number < kMaxGpus && text == std::to_string(name.number);
  return isGpu ? std::optional(name) : std::nullopt;
}

std::optional<DeviceName> DeviceName::ofPin(StringRef pin) {
  auto [glob, device] = pin.rsplit('=');
  return glob.empty() ? std::nullopt : parse(device);
}

/// Logical devices of one kind are numbered without a gap.
static int64_t countDevices(const TargetOptions &options, StringRef kind) {
  int64_t count = options.target == kind;
  for (const std::string &pin : options.pins)
    if (std::optional<DeviceName> name = DeviceName::ofPin(pin); name && name->kind == kind)
      count = std::max(count, name->number + 1);
  return count;
}

bool TargetOptions::uses(StringRef kind) const { return countDevices(*this, kind) > 0; }

Backends::Backends(const cpu::CpuTarget &host, const npu::NpuTarget *npu)
    : hostTarget(std::make_shared<cpu::CpuTarget>(host)), npuTarget(npu),
      devices{{"cpu", hostTarget.get()}}, hostWeightBits(host.fastWeightBits()) {
  if (npu)
    devices.push_back({"npu", npu});
}

SmallVector<int64_t> Backends::devicesOf(const Target *target) const {
  return llvm::filter_to_vector(llvm::seq<int64_t>(std::ssize(devices)),
                                [&](int64_t device) { return devices[device].target == target; });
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

llvm::Error Backends::addGpus(const TargetOptions &options) {
  llvm::Expected<cuda::Gpu> gpu = cuda::Gpu::named(options.cudaArch);
  if (!gpu)
    return gpu.takeError();
  llvm::Expected<cuda::Toolkit> toolkit = cuda::Toolkit::find(options.cudaToolkit);
  if (!toolkit)
    return toolkit.takeError();
  gpuTarget = std::make_shared<cuda::CudaTarget>(*gpu, *toolkit, options.tf32);
  for (int64_t number : llvm::seq(countDevices(options, "cuda")))
    devices.push_back({"cuda:" + std::to_string(number), gpuTarget.get()});
  return llvm::Error::success();
}

/// A CPU comes before all whose instructions it has too, since the runtime takes the first that
/// fits.
static llvm::Expected<std::vector<cpu::Machine>>
chooseMachines(const TargetOptions &options, function_ref<void(const Twine &)> warn) {
  std::vector<cpu::Machine> machines;
  for (StringRef name : llvm::split(options.cpu, ',')) {
    if (name.empty() && !options.cpu.empty())
      return llvm::createStringError("a name is missing in the list of CPUs '" + options.cpu + "'");
    llvm::Expected<cpu::Machine> machine = cpu::Machine::named(name, options.triple);
    if (!machine)
      return machine.takeError();
    auto twin = llvm::find_if(
        machines, [&](const cpu::Machine &other) { return other.features == machine->features; });
    auto isWorse = [&](const cpu::Machine &other) {
      return std::pair(other.vectorBytes, other.features.size()) <
             std::pair(machine->vectorBytes, machine->features.size());
    };
    if (twin == machines.end())
      machines.insert(llvm::find_if(machines, isWorse), *machine);
    else
      warn(name + " gets no code of its own: it would use the same instructions as " + twin->name);
  }
  return machines;
}

llvm::Expected<Backends> Backends::choose(const TargetOptions &options, bool optimize) {
  llvm::Expected<std::vector<Backends>> all = chooseAll(options, optimize, [](const Twine &) {});
  if (!all)
    return all.takeError();
  return all->front();
}

llvm::Expected<std::vector<Backends>> Backends::chooseAll(const TargetOptions &options,
                                                          bool optimize,
                                                          function_ref<void(const Twine &)> warn) {
  using Mode = cpu::CpuTarget::Mode;
  llvm::Expected<std::vector<cpu::Machine>> machines = chooseMachines(options, warn);
  if (!machines)
    return machines.takeError();
  auto hostFor = [&](const cpu::Machine &machine) {
    return cpu::CpuTarget(machine, optimize ? Mode::Tuned : Mode::Reference,
                          !options.avoidsWinograd);
  };
  Backends backends(hostFor(machines->front()));
  if (options.uses("cuda"))
    if (llvm::Error error = backends.addGpus(options))
      return error;
  if (options.uses("npu")) {
    if (llvm::Error error = chooseNpu(options).moveInto(backends.ownNpu))
      return error;
    backends.npuTarget = backends.ownNpu.get();
    backends.devices.push_back({"npu", backends.npu()});
  }
  std::optional<int64_t> preferred = backends.all().find(options.target);
  if (!preferred)
    return llvm::createStringError("unknown target '" + options.target + "'; use cpu, cuda or npu");
  backends.preferred = *preferred;

  for (const cpu::Machine &machine : *machines)
    backends.hostWeightBits = std::min(backends.hostWeightBits, hostFor(machine).fastWeightBits());
  std::vector<Backends> all(machines->size(), backends);
  for (auto [each, machine] : llvm::zip_equal(all, *machines)) {
    each.hostTarget = std::make_shared<cpu::CpuTarget>(hostFor(machine));
    each.devices.front().target = each.hostTarget.get();
  }
  return all;
}

} // namespace ingot::driver
