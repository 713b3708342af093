// Splits a plan's kernels into units, compiles those side by side, and links the host's with the
// program.

#include "lib/driver/Code.h"
#include "lib/driver/link/Linker.h"
#include "lib/targets/cpu/NativeCode.h"
#include "lib/targets/cuda/Ptx.h"

#include "mlir/IR/Threading.h"

#include <atomic>

namespace ingot::driver {
using codegen::CodeForm;
using cpu::GeneratedKernel;
using llvm::CodeGenOptLevel;

/// The split depends on the model alone, so the result does not depend on the number of cores. Each
/// of a GPU's units costs a run of the assembler, and a call of the driver at every load.
constexpr size_t kMaxHostUnits = 32, kMaxGpuUnits = 8;

static SmallVector<GeneratedKernel> kernelsOn(ArrayRef<int64_t> devices, ModuleOp module) {
  llvm::StringMap<int64_t> launched;
  module.walk([&](plan::LaunchOp launch) {
    if (llvm::is_contained(devices, launch.getDevice()))
      launched[launch.getKernel()] = launch.getDevice();
  });
  SmallVector<GeneratedKernel> kernels;
  for (plan::KernelOp op : module.getOps<plan::KernelOp>())
    if (launched.contains(op.getSymName()))
      kernels.push_back({op, launched.at(op.getSymName())});
  return kernels;
}

namespace {
class CodeGenerator {
public:
  CodeGenerator(ModuleOp module, const Backends &backends, CodeStage stage,
                support::Progress *progress)
      : module(module), backends(backends), stage(stage), progress(progress) {}

  FailureOr<Code> run() {
    SmallVector<GeneratedKernel> kernels = kernelsOn(0, module);
    SmallVector<int64_t> gpus = backends.devicesOf(backends.gpu());
    Code code{.npuKernels = kernelsOn(backends.devicesOf(backends.npu()), module)};
    if (progress)
      progress->stage("generating kernels", kernels.size() + kernelsOn(gpus, module).size());
    // PTX that is asked for by name is one module, so that other tools can read it.
    if (stage == CodeStage::Ptx) {
      GpuCode all{kernelsOn(gpus, module)};
      if (failed(compileGpuKernels(all)))
        return failure();
      return Code{.bytes = all.units[0].text};
    }
    for (int64_t device : gpus)
      if (failed(compileGpuKernels(code.gpus.emplace_back(GpuCode{kernelsOn(device, module)}))))
        return failure();
    if (failed(compileRegions(code)))
      return failure();
    FailureOr<std::vector<std::string>> units = compileHostKernels(kernels);
    if (failed(units))
      return failure();

    for (const GpuCode &gpu : code.gpus)
      llvm::append_range(kernels, gpu.kernels);
    llvm::append_range(kernels, code.npuKernels);
    OwningOpRef<ModuleOp> unit = ModuleOp::create(module.getLoc());
    auto builder = OpBuilder::atBlockEnd(unit->getBody());
    code.data = cpu::emitHostProgram(*module.getOps<plan::ProgramOp>().begin(), kernels, builder);
    FailureOr<std::string> program = lowerForHost(*unit, CodeGenOptLevel::None);
    if (failed(program))
      return failure();
    units->push_back(std::move(*program));

    if (stage != CodeStage::Binary) {
      for (const GpuCode &gpu : code.gpus)
        llvm::append_range(*units, llvm::map_range(gpu.units, std::mem_fn(&GpuUnit::text)));
      llvm::append_range(*units, regionTexts);
      code.bytes = llvm::join(*units, "\n");
      return code;
    }
    llvm::Expected<std::string> library = linkSharedObject(*units);
    if (!library)
      return emitError(module.getLoc(), "cannot link: ") << llvm::toString(library.takeError());
    code.bytes = std::move(*library);
    code.objects = std::move(*units);
    return code;
  }

private:
  /// Emits every `count`th of `kernels` into each of `count` modules, and hands those to `finish`.
  LogicalResult forEachUnit(MutableArrayRef<GeneratedKernel> kernels, size_t count,
                            function_ref<LogicalResult(size_t, ModuleOp)> finish) {
    return failableParallelForEachN(module.getContext(), 0, count, [&](size_t number) {
      OwningOpRef<ModuleOp> unit = ModuleOp::create(module.getLoc());
      auto builder = OpBuilder::atBlockEnd(unit->getBody());
      for (size_t i = number; i < kernels.size(); i += count) {
        FailureOr<Entries> entries =
            backends.all()[kernels[i].device].generate(kernels[i].op, builder);
        if (failed(entries))
          return failure();
        kernels[i].entries = std::move(*entries);
        if (progress)
          progress->advance();
      }
      return finish(number, *unit);
    });
  }

  static std::string print(ModuleOp unit) {
    std::string text;
    llvm::raw_string_ostream(text) << unit << '\n';
    return text;
  }

  CodeForm textForm() const {
    return stage == CodeStage::LlvmIr ? CodeForm::LlvmIr : CodeForm::Assembly;
  }

  FailureOr<std::string> lowerForHost(ModuleOp unit, CodeGenOptLevel level) const {
    if (stage == CodeStage::Loops)
      return print(unit);
    return cpu::emitNativeCode(unit, backends.host().machine, level,
                               stage == CodeStage::Binary ? CodeForm::Object : textForm());
  }

  FailureOr<std::vector<std::string>> compileHostKernels(MutableArrayRef<GeneratedKernel> kernels) {
    bool isTuned = backends.host().mode == cpu::CpuTarget::Mode::Tuned;
    std::vector<std::string> units(std::min(kernels.size(), kMaxHostUnits));
    auto finish = [&](size_t number, ModuleOp unit) {
      FailureOr<std::string> bytes =
          lowerForHost(unit, isTuned ? CodeGenOptLevel::Default : CodeGenOptLevel::Less);
      units[number] = bytes.value_or("");
      return LogicalResult(bytes);
    };
    if (failed(forEachUnit(kernels, units.size(), finish)))
      return failure();
    return units;
  }

  LogicalResult compileGpuKernels(GpuCode &code) {
    const cuda::CudaTarget *target = backends.gpu();
    code.units.resize(stage == CodeStage::Ptx ? 1 : std::min(code.kernels.size(), kMaxGpuUnits));
    std::atomic_flag hasComplained;
    auto finish = [&](size_t number, ModuleOp unit) -> LogicalResult {
      FailureOr<std::string> text = stage == CodeStage::Loops
                                        ? print(unit)
                                        : emitPtx(unit, target->gpu, target->toolkit, textForm());
      if (failed(text))
        return failure();
      code.units[number].text = *text;
      if (stage != CodeStage::Binary || target->toolkit.ptxas.empty())
        return success();
      llvm::Expected<std::string> cubin = target->toolkit.assemble(*text, target->gpu);
      if (cubin) {
        code.units[number].cubin = std::move(*cubin);
        return success();
      }
      // An assembler that is too old fails on every unit, and once says it all.
      std::string problem = llvm::toString(cubin.takeError());
      if (!hasComplained.test_and_set())
        emitError(UnknownLoc::get(module.getContext()), problem)
            << "; name another toolkit with --cuda-toolkit, or 'none' to store only PTX";
      return failure();
    };
    return forEachUnit(code.kernels, code.units.size(), finish);
  }

  LogicalResult compileRegions(Code &code) {
    for (GeneratedKernel &kernel : code.npuKernels) {
      kernel.entries = {{kernel.op.getSymName().str(), {}}};
      if (stage == CodeStage::Loops) {
        OwningOpRef<ModuleOp> unit = ModuleOp::create(module.getLoc());
        auto builder = OpBuilder::atBlockEnd(unit->getBody());
        if (failed(backends.npu()->generate(kernel.op, builder)))
          return failure();
        regionTexts.push_back(print(*unit));
      } else if (stage == CodeStage::Binary) {
        llvm::Expected<const npu::Program *> program = backends.npu()->compile(kernel.op);
        if (!program)
          return emitError(kernel.op.getLoc(), llvm::toString(program.takeError()));
        code.npuPrograms.push_back(*program);
      }
    }
    return success();
  }

  std::vector<std::string> regionTexts;
  ModuleOp module;
  const Backends &backends;
  CodeStage stage;
  support::Progress *progress;
};
} // namespace

FailureOr<Code> generateCode(ModuleOp module, const Backends &backends, CodeStage stage,
                             support::Progress *progress) {
  return CodeGenerator(module, backends, stage, progress).run();
}

FailureOr<std::vector<std::string>> serializeRegions(ModuleOp module, const Backends &backends) {
  std::vector<std::string> files;
  for (GeneratedKernel &kernel : kernelsOn(backends.devicesOf(backends.npu()), module))
    if (llvm::Error error = backends.npu()->serialize(kernel.op).moveInto(files.emplace_back()))
      return emitError(kernel.op.getLoc(), llvm::toString(std::move(error)));
  return files;
}

} // namespace ingot::driver
