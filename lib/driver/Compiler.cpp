// Takes a model through the stages, and stops at the one that was asked for.

#include "lib/driver/Compiler.h"
#include "lib/driver/Batching.h"
#include "lib/driver/Diagnostics.h"
#include "lib/driver/Handovers.h"
#include "lib/driver/NativeEvaluator.h"
#include "lib/driver/Package.h"
#include "lib/driver/Pipeline.h"
#include "lib/exporters/onnx/Exporter.h"
#include "lib/frontends/Hashes.h"
#include "lib/support/AtomicFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace ingot::driver {

namespace {
/// One run of the compiler over one model.
class Compilation {
public:
  explicit Compilation(CompileOptions given) : options(std::move(given)) {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.loadAllAvailableDialects();
    context.printOpOnDiagnostic(false);
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      auto paused = progress.pause();
      llvm::errs() << formatDiagnostic(diagnostic, options.model);
    });
  }

  LogicalResult import() {
    progress.stage("importing");
    module = frontends::importModel(context, options.model, options.inputs);
    if (!module)
      return failure();
    frontends::addHashes(*module);
    model = describeModel(*module);
    return success();
  }

  LogicalResult compile() {
    if (llvm::sys::fs::equivalent(options.model, options.output))
      return report("the output would replace the model");
    if (llvm::sys::fs::equivalent(options.inputs.weights.path, options.output))
      return report("the output would replace the checkpoint");
    llvm::Expected<Backends> backends =
        Backends::choose(options.targets, options.pipeline.optimize);
    if (!backends)
      return report(llvm::toString(backends.takeError()));
    if (options.emit == Emit::Executable && !backends->host().machine.isNativeArchitecture())
      return report("an executable can be made only for this machine's architecture; compile a "
                    "module, and load it with the runtime of the other machine");
    if (failed(import()) || failed(transform(backends->all())))
      return failure();
    if (options.emit == Emit::Onnx) {
      progress.finish();
      return exporters::onnx::exportModel(*module, outputPath(), options.compilerVersion);
    }
    if (options.emit <= Emit::Plan)
      return writeText(print());
    if (options.emit == Emit::Tosa)
      return writeRegions(*backends);

    FailureOr<Code> code = generateCode(*module, *backends, codeStage(), &progress);
    if (failed(code))
      return failure();
    if (options.emit < Emit::Module)
      return writeText(code->bytes);

    progress.stage("writing");
    recordOptions();
    Package package(std::move(model), *module, *code, *backends);
    if (options.emit == Emit::Static)
      return report(artifact::writeBareMetal(package.artifact, handovers, options.output));
    return report(options.emit == Emit::Module
                      ? artifact::writeModule(package.artifact, outputPath())
                      : artifact::writeExecutable(package.artifact, options.runner, outputPath()));
  }

  artifact::Manifest model;

private:
  bool mayHaveReplicas() const {
    return options.emit >= Emit::Fused && options.emit != Emit::Static;
  }

  void recordOptions() {
    std::vector<artifact::Property> chosen{
        {"compiler", options.compilerVersion},
        {"kernels", options.pipeline.optimize ? "tuned" : "reference"}};
    if (options.pipeline.precision != "f32" || options.targets.tf32)
      chosen.push_back({"precision", options.targets.tf32 ? "tf32" : options.pipeline.precision});
    if (!options.pipeline.state.empty())
      chosen.push_back({"state", llvm::join(options.pipeline.state, " ")});
    for (const std::string &pin : options.targets.pins)
      chosen.push_back({"place", pin});
    if (quantization)
      llvm::append_range(chosen, quantization->properties());
    model.metadata.insert(model.metadata.begin(), chosen.begin(), chosen.end());
  }

  LogicalResult quantize(Targets targets) {
    // A scheme is for the whole model, so it has to suit the NPU if there is one.
    const Target &target =
        targets[targets.regionTarget() ? targets.size() - 1 : targets.preferred()];
    llvm::Expected<quantize::Scheme> scheme = quantize::Scheme::parse(
        options.quantization.scheme,
        {.int8 = target.name() == "npu" ? "ethos-u" : "", .weightBits = target.fastWeightBits()});
    if (!scheme)
      return report(llvm::toString(scheme.takeError()));
    options.pipeline.fixedPoint |= scheme->fixedPoint;
    quantization =
        quantizeModel(*module, *scheme, options.quantization, options.pipeline, progress);
    if (!quantization)
      return failure();
    auto paused = progress.pause();
    llvm::errs() << quantization->str();
    return success();
  }

  LogicalResult transform(Targets targets) {
    NativeEvaluator evaluator;
    auto runStage = [&](Emit result, StringRef name, function_ref<void(PassManager &)> add) {
      if (options.emit < result)
        return true;
      progress.stage(name);
      PassManager passes(&context);
      add(passes);
      return succeeded(passes.run(*module));
    };
    bool quantizes = !options.quantization.scheme.empty() && options.emit != Emit::Imported;
    auto simplify = [&](PassManager &passes) {
      // Pins name the model's own ops, so they come before any rewrite.
      if (!options.targets.pins.empty())
        passes.addNestedPass<func::FuncOp>(createPin(targets, options.targets.pins));
      // The reference path must run the same quantized model, and so must find the same layers.
      PipelineOptions own = options.pipeline;
      own.optimize |= quantizes;
      addSimplifyPasses(passes, evaluator, own);
    };
    auto lower = [&](PassManager &passes) {
      if (options.emit == Emit::Onnx)
        addExportPasses(passes, evaluator);
      else
        addGraphPasses(passes, evaluator, options.pipeline);
      // The numbers are final by now, and no op is fused yet.
      if (mayHaveReplicas())
        passes.addNestedPass<func::FuncOp>(createAnalyzeBatch());
    };
    auto fuse = [&](PassManager &passes) {
      addFusionPasses(passes, targets, evaluator, options.pipeline);
    };
    if (!runStage(Emit::Graph, "simplifying", simplify) ||
        (quantizes && failed(quantize(targets))) || failed(requireQuantized()) ||
        !runStage(Emit::Graph, "simplifying", lower) ||
        !runStage(Emit::Fused, "packing weights", fuse))
      return failure();
    if (options.emit == Emit::Static && failed(findHandovers(*module, handovers)))
      return failure();
    // State has left the signature, and the fallbacks are known.
    model = describeModel(*module);
    if (mayHaveReplicas())
      addBatching(*module, model);
    return success(runStage(Emit::Plan, "planning",
                            [&](PassManager &passes) { addPlanPasses(passes, targets); }));
  }

  LogicalResult requireQuantized() {
    auto findPair = [](Operation *op) {
      return isa<graph::QuantizeOp, graph::DequantizeOp, graph::RescaleOp>(op)
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    };
    if (!options.targets.uses("npu") || options.emit == Emit::Imported ||
        module->walk(findPair).wasInterrupted())
      return success();
    return report("the NPU runs only 8-bit layers, and this model is not quantized; add "
                  "--quantize int8 --calibrate DATA");
  }

  /// A TOSA file holds one graph, so regions after the first go to `m.1.tosa` and so on.
  LogicalResult writeRegions(const Backends &backends) {
    FailureOr<std::vector<std::string>> files = serializeRegions(*module, backends);
    if (failed(files))
      return failure();
    if (files->empty())
      return report("no part of the model runs on the NPU, so there is no TOSA to write");
    if (files->size() > 1 && options.output == "-")
      return report("the model has " + std::to_string(files->size()) +
                    " regions, and each needs a file; name the first with -o");
    for (size_t i = 1; i < files->size(); ++i) {
      SmallString<128> path(options.output);
      llvm::sys::path::replace_extension(path,
                                         Twine(i) + llvm::sys::path::extension(options.output));
      if (failed(report(support::writeFileAtomically(std::string(path), (*files)[i]))))
        return failure();
    }
    return writeText(files->front());
  }

  CodeStage codeStage() const {
    switch (options.emit) {
    case Emit::Loops:
      return CodeStage::Loops;
    case Emit::Llvm:
      return CodeStage::LlvmIr;
    case Emit::Asm:
      return CodeStage::Assembly;
    case Emit::Ptx:
      return CodeStage::Ptx;
    default:
      return CodeStage::Binary;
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

  CompileOptions options;
  std::optional<QuantizationReport> quantization;
  support::Progress progress;
  MLIRContext context;
  OwningOpRef<ModuleOp> module;
  artifact::Handovers handovers;
};
} // namespace

bool compile(const CompileOptions &options) { return succeeded(Compilation(options).compile()); }

std::optional<artifact::Manifest> inspectModel(const std::string &path) {
  CompileOptions options{.model = path};
  Compilation compilation(options);
  return succeeded(compilation.import()) ? std::optional(compilation.model) : std::nullopt;
}

} // namespace ingot::driver
