// Splits a plan's kernels into units, compiles those side by side, and links them with the program.

#include "lib/driver/Code.h"
#include "lib/driver/Linker.h"
#include "lib/targets/cpu/NativeCode.h"

#include "mlir/IR/Threading.h"

namespace ingot::driver {
using llvm::CodeGenOptLevel;

/// The split depends on the model alone, so the result does not depend on the number of cores.
constexpr size_t kMaxUnits = 32;

/// Compiles what `emit` puts in a module of its own.
static FailureOr<std::string> compileUnit(Location location, const cpu::Machine &machine,
                                          CodeStage stage, CodeGenOptLevel level,
                                          function_ref<LogicalResult(OpBuilder &)> emit) {
  OwningOpRef<ModuleOp> unit = ModuleOp::create(location);
  auto builder = OpBuilder::atBlockEnd(unit->getBody());
  if (failed(emit(builder)))
    return failure();
  if (stage == CodeStage::Loops) {
    std::string text;
    llvm::raw_string_ostream(text) << *unit << '\n';
    return text;
  }
  auto form = stage == CodeStage::LlvmIr ? cpu::CodeForm::LlvmIr : cpu::CodeForm::Assembly;
  return cpu::emitNativeCode(*unit, machine, level,
                             stage == CodeStage::SharedObject ? cpu::CodeForm::Object : form);
}

FailureOr<Code> generateCode(ModuleOp module, const cpu::CpuTarget &target, CodeStage stage,
                             support::Progress *progress) {
  auto kernels = llvm::map_to_vector(module.getOps<plan::KernelOp>(),
                                     [](plan::KernelOp op) { return cpu::GeneratedKernel{op}; });
  if (progress)
    progress->stage("generating kernels", kernels.size());
  auto level =
      target.mode == cpu::CpuTarget::Mode::Tuned ? CodeGenOptLevel::Default : CodeGenOptLevel::Less;
  std::vector<std::string> units(std::min(kernels.size(), kMaxUnits));
  auto compileKernels = [&](size_t unit) {
    FailureOr<std::string> bytes =
        compileUnit(module.getLoc(), target.machine, stage, level, [&](OpBuilder &builder) {
          for (size_t i = unit; i < kernels.size(); i += units.size()) {
            FailureOr<LaunchShape> shape = target.generate(kernels[i].op, builder);
            if (failed(shape))
              return failure();
            kernels[i].shape = *shape;
            if (progress)
              progress->advance();
          }
          return success();
        });
    units[unit] = bytes.value_or("");
    return LogicalResult(bytes);
  };
  if (failed(failableParallelForEachN(module.getContext(), 0, units.size(), compileKernels)))
    return failure();

  cpu::HostData data;
  FailureOr<std::string> host = compileUnit(
      module.getLoc(), target.machine, stage, CodeGenOptLevel::None, [&](OpBuilder &builder) {
        data = cpu::emitHostProgram(*module.getOps<plan::ProgramOp>().begin(), kernels, builder);
        return success();
      });
  if (failed(host))
    return failure();
  units.push_back(std::move(*host));
  if (stage != CodeStage::SharedObject)
    return Code{llvm::join(units, "\n"), std::move(data)};

  llvm::Expected<std::string> library = linkSharedObject(units);
  if (!library)
    return emitError(module.getLoc(), "cannot link: ") << llvm::toString(library.takeError());
  return Code{std::move(*library), std::move(data)};
}

} // namespace ingot::driver
