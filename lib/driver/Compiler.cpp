// Takes a model through the stages, and stops at the one that was asked for.

#include "lib/driver/Compiler.h"
#include "lib/driver/Diagnostics.h"
#include "lib/driver/NativeEvaluator.h"
#include "lib/driver/Package.h"
#include "lib/driver/Pipeline.h"
#include "lib/support/AtomicFile.h"

#include "llvm/Support/FileSystem.h"

namespace ingot::driver {

namespace {
/// One run of the compiler over one model.
class Compilation {
public:
  explicit Compilation(const CompileOptions &options) : options(options) {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.loadAllAvailableDialects();
    context.printOpOnDiagnostic(false);
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      auto paused = progress.pause();
      llvm::errs() << formatDiagnostic(diagnostic, this->options.model);
    });
  }

  FailureOr<artifact::Manifest> import() {
    progress.stage("importing");
    module = frontends::importModel(context, options.model, options.inputs);
    if (!module)
      return failure();
    return describeModel(*module);
  }

  LogicalResult compile() {
    if (llvm::sys::fs::equivalent(options.model, options.output))
      return report("the output would replace the model");
    llvm::Expected<cpu::Machine> machine = cpu::Machine::named(options.cpu);
    if (!machine)
      return report(llvm::toString(machine.takeError()));
    cpu::CpuTarget target(*machine, options.optimize ? cpu::CpuTarget::Mode::Tuned
                                                     : cpu::CpuTarget::Mode::Reference);
    FailureOr<artifact::Manifest> model = import();
    if (failed(model) || failed(transform(target)))
      return failure();
    if (options.emit <= Emit::Plan)
      return writeText(print());

    FailureOr<Code> code = generateCode(*module, target, codeStage(), &progress);
    if (failed(code))
      return failure();
    if (options.emit < Emit::Module)
      return writeText(code->bytes);

    progress.stage("writing");
    model->metadata = {{"compiler", options.compilerVersion},
                       {"kernels", options.optimize ? "tuned" : "reference"}};
    Package package(std::move(*model), *code, *machine);
    return report(options.emit == Emit::Module
                      ? artifact::writeModule(package.artifact, outputPath())
                      : artifact::writeExecutable(package.artifact, options.runner, outputPath()));
  }

private:
  LogicalResult transform(const Target &target) {
    NativeEvaluator evaluator;
    auto runStage = [&](Emit result, StringRef name, function_ref<void(PassManager &)> add) {
      if (options.emit < result)
        return true;
      progress.stage(name);
      PassManager passes(&context);
      add(passes);
      return succeeded(passes.run(*module));
    };
    bool optimize = options.optimize;
    return success(
        runStage(Emit::Graph, "simplifying",
                 [&](PassManager &passes) { addGraphPasses(passes, evaluator, optimize); }) &&
        runStage(
            Emit::Fused, "packing weights",
            [&](PassManager &passes) { addFusionPasses(passes, target, evaluator, optimize); }) &&
        runStage(Emit::Plan, "planning",
                 [&](PassManager &passes) { addPlanPasses(passes, target); }));
  }

  CodeStage codeStage() const {
    switch (options.emit) {
    case Emit::Loops:
      return CodeStage::Loops;
    case Emit::Llvm:
      return CodeStage::LlvmIr;
    case Emit::Asm:
      return CodeStage::Assembly;
    default:
      return CodeStage::SharedObject;
    }
  }

  std::string print() {
    std::string text;
    llvm::raw_string_ostream stream(text);
    OpPrintingFlags flags;
    module->print(stream, flags.enableDebugInfo(options.printLocations));
    return text;
  }

  std::string outputPath() const { return options.output == "-" ? "/dev/stdout" : options.output; }

  LogicalResult writeText(const std::string &text) {
    progress.finish();
    return report(support::writeFileAtomically(outputPath(), text));
  }

  LogicalResult report(const support::Failure &problem) {
    return problem ? emitError(UnknownLoc::get(&context), *problem) : success();
  }

  const CompileOptions &options;
  support::Progress progress;
  MLIRContext context;
  OwningOpRef<ModuleOp> module;
};
} // namespace

bool compile(const CompileOptions &options) { return succeeded(Compilation(options).compile()); }

std::optional<artifact::Manifest> inspectModel(const std::string &path) {
  CompileOptions options{.model = path};
  return Compilation(options).import();
}

} // namespace ingot::driver
