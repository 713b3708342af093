// Runs each stage's passes, and the driver's own steps between them.

#include "lib/driver/Compilation.h"
#include "lib/driver/Batching.h"
#include "lib/driver/Diagnostics.h"
#include "lib/driver/Handovers.h"
#include "lib/frontends/Hashes.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::driver {

Session::Session(std::string path) : modelPath(std::move(path)) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadAllAvailableDialects();
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
    auto paused = progress.pause();
    llvm::errs() << formatDiagnostic(diagnostic, modelPath);
  });
}

OwningOpRef<ModuleOp> Session::import(const frontends::InputOptions &options) {
  progress.stage("importing");
  OwningOpRef<ModuleOp> module = frontends::importModel(context, modelPath, options);
  if (module)
    frontends::addHashes(*module);
  return module;
}

LogicalResult Session::report(const support::Failure &problem) {
  return problem ? emitError(UnknownLoc::get(&context), *problem) : success();
}

bool isQuantized(Operation *root) {
  auto findPair = [](Operation *op) {
    return isa<graph::QuantizeOp, graph::DequantizeOp, graph::RescaleOp>(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return root->walk(findPair).wasInterrupted();
}

Compilation Compilation::fork(const Backends &others) const {
  ModuleOp copy = ModuleOp(module).clone();
  module->getBlock()->push_back(copy);
  Compilation forked(session, copy, options, others);
  forked.quantization = quantization;
  return forked;
}

LogicalResult Compilation::runStage(Emit result, StringRef name,
                                    function_ref<void(PassManager &)> add) {
  if (options.emit < result)
    return success();
  session.progress.stage(name);
  PassManager passes(&session.context);
  add(passes);
  if (instrument)
    instrument(passes);
  return passes.run(module);
}

LogicalResult Compilation::quantize() {
  // A scheme is for the whole model, so it has to suit the NPU if there is one.
  Targets targets = backends.all();
  const Target &target = targets[targets.regionTarget() ? targets.size() - 1 : targets.preferred()];
  llvm::Expected<quantize::Scheme> scheme = quantize::Scheme::parse(
      options.quantization.scheme, {.int8 = target.name() == "npu" ? "ethos-u" : "",
                                    .weightBits = backends.fastWeightBits(target)});
  if (!scheme)
    return session.report(llvm::toString(scheme.takeError()));
  options.pipeline.fixedPoint |= scheme->fixedPoint;
  quantization =
      quantizeModel(module, *scheme, options.quantization, options.pipeline, session.progress);
  if (!quantization)
    return failure();
  auto paused = session.progress.pause();
  llvm::errs() << quantization->str();
  return success();
}

LogicalResult Compilation::requireQuantized() const {
  if (isTrial || !options.targets.uses("npu") || options.emit == Emit::Imported ||
      isQuantized(module))
    return success();
  return session.report("the NPU runs only 8-bit layers, and this model is not quantized; add "
                        "--quantize int8 --calibrate DATA");
}

LogicalResult Compilation::simplify() {
  bool quantizes = !options.quantization.scheme.empty() && options.emit != Emit::Imported;
  auto add = [&](PassManager &passes) {
    // Pins name the model's own ops, so they come before any rewrite.
    if (!options.targets.pins.empty())
      passes.addNestedPass<func::FuncOp>(createPin(backends.all(), options.targets.pins));
    // The reference path must run the same quantized model, and so must find the same layers.
    PipelineOptions own = options.pipeline;
    own.optimize |= quantizes;
    addSimplifyPasses(passes, evaluator, own);
  };
  if (failed(runStage(Emit::Graph, "simplifying", add)) || (quantizes && failed(quantize())))
    return failure();
  return requireQuantized();
}

LogicalResult Compilation::lower() {
  return runStage(Emit::Graph, "simplifying", [&](PassManager &passes) {
    if (options.emit == Emit::Onnx)
      addExportPasses(passes, evaluator);
    else
      addGraphPasses(passes, evaluator, options.pipeline);
    // The numbers are final by now, and no op is fused yet.
    if (mayHaveReplicas())
      passes.addNestedPass<func::FuncOp>(createAnalyzeBatch());
  });
}

LogicalResult Compilation::fuse() {
  return runStage(Emit::Fused, "packing weights", [&](PassManager &passes) {
    addFusionPasses(passes, backends.all(), evaluator, options.pipeline);
  });
}

LogicalResult Compilation::plan() {
  if (options.emit == Emit::BareMetal && failed(findHandovers(module, handovers)))
    return failure();
  // State has left the signature, and the fallbacks are known.
  manifest = describeModel(module);
  if (mayHaveReplicas())
    addBatching(module, manifest);
  return runStage(Emit::Plan, "planning",
                  [&](PassManager &passes) { addPlanPasses(passes, backends.all()); });
}

Package Compilation::package(const Code &code) const {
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
  artifact::Manifest model = manifest;
  model.metadata.insert(model.metadata.begin(), chosen.begin(), chosen.end());
  return {std::move(model), module, code, backends};
}

} // namespace ingot::driver
