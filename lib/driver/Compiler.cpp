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

  LogicalResult import() {
    progress.stage("importing");
    module = frontends::importModel(context, options.model, options.inputs);
    if (module)
      model = describeModel(*module);
    return success(bool(module));
  }

  LogicalResult compile() {
    if (llvm::sys::fs::equivalent(options.model, options.output))
      return report("the output would replace the model");
    llvm::Expected<cpu::Machine> machine = cpu::Machine::named(options.cpu);
    if (!machine)
      return report(llvm::toString(machine.takeError()));
    cpu::CpuTarget target(*machine, options.pipeline.optimize ? cpu::CpuTarget::Mode::Tuned
                                                              : cpu::CpuTarget::Mode::Reference);
    if (failed(import()) || failed(transform(target)))
      return failure();
    if (options.emit <= Emit::Plan)
      return writeText(print());

    FailureOr<Code> code = generateCode(*module, target, codeStage(), &progress);
    if (failed(code))
      return failure();
    if (options.emit < Emit::Module)
      return writeText(code->bytes);

    progress.stage("writing");
    model.metadata = {{"compiler", options.compilerVersion},
                      {"kernels", options.pipeline.optimize ? "tuned" : "reference"}};
    if (options.pipeline.precision != "f32")
      model.metadata.push_back({"precision", options.pipeline.precision});
    if (!options.pipeline.state.empty())
      model.metadata.push_back({"state", llvm::join(options.pipeline.state, " ")});
    Package package(std::move(model), *code, *machine);
    return report(options.emit == Emit::Module
                      ? artifact::writeModule(package.artifact, outputPath())
                      : artifact::writeExecutable(package.artifact, options.runner, outputPath()));
  }

  artifact::Manifest model;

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
    if (!runStage(Emit::Graph, "simplifying", [&](PassManager &passes) {
          addGraphPasses(passes, evaluator, options.pipeline);
        }))
      return failure();
    // State has left the signature.
    model = describeModel(*module);
    return success(runStage(Emit::Fused, "packing weights",
                            [&](PassManager &passes) {
                              addFusionPasses(passes, target, evaluator, options.pipeline);
                            }) &&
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
  Compilation compilation(options);
  return succeeded(compilation.import()) ? std::optional(compilation.model) : std::nullopt;
}

} // namespace ingot::driver
