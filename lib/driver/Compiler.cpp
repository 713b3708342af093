// Takes a model to the stage that was asked for, and writes that out.

#include "lib/driver/Compiler.h"
#include "lib/driver/Deployable.h"
#include "lib/driver/report/Report.h"
#include "lib/exporters/onnx/Exporter.h"
#include "lib/support/AtomicFile.h"
#include "lib/support/SameFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace ingot::driver {

namespace {
/// One run of `ingot compile`.
class Job {
public:
  explicit Job(const CompileOptions &options) : options(options), session(options.model) {}

  LogicalResult run() {
    if (failed(checkOutputs()))
      return failure();
    Location nowhere = UnknownLoc::get(&session.context);
    llvm::Expected<std::vector<Backends>> backends =
        Backends::chooseAll(options.targets, options.pipeline.optimize,
                            [&](const Twine &text) { emitWarning(nowhere, text); });
    if (!backends)
      return session.report(llvm::toString(backends.takeError()));
    llvm::Expected<Deployable> deployable =
        Deployable::prepare(options, backends->front().host().machine);
    if (!deployable)
      return session.report(llvm::toString(deployable.takeError()));
    if (!options.report.empty() && failed(report.emplace(session).open(options)))
      return failure();
    module = session.import(options.inputs).release();
    if (!module)
      return failure();
    shelf = ModuleOp::create(nowhere);
    shelf->push_back(module);
    graph::setMetadata(module, options.metadata);

    Compilation &best = variants
                            .emplace_back(Compilation(session, module, options, backends->front()),
                                          backends->front())
                            .compilation;
    if (report)
      best.instrument = [&](PassManager &passes) { report->watch(passes); };
    if (failed(best.simplify()) || failed(best.lower()))
      return failure();
    if (options.emit < Emit::Module)
      return failure(failed(best.fuse()) || failed(best.plan()) ||
                     failed(writeStage(backends->front())));
    for (const Backends &other : llvm::drop_begin(*backends))
      variants.emplace_back(best.fork(other), other);
    return deploy(*deployable);
  }

private:
  LogicalResult checkOutputs() {
    for (const std::string &path : filesOf(options)) {
      if (support::isSameFile(options.model, path) && llvm::sys::fs::exists(path))
        return session.report("the output would replace the model");
      if (support::isSameFile(options.inputs.weights.path, path))
        return session.report("the output would replace the checkpoint");
    }
    return success();
  }

  LogicalResult deploy(const Deployable &deployable) {
    for (Variant &variant : variants) {
      // Every variant has the same fallbacks.
      ScopedDiagnosticHandler once(&session.context, [&](Diagnostic &diagnostic) {
        return success(&variant != &variants.front() &&
                       diagnostic.getSeverity() != DiagnosticSeverity::Error);
      });
      Compilation &compilation = variant.compilation;
      if (failed(compilation.fuse()) || failed(compilation.plan()))
        return failure();
      FailureOr<Code> code =
          generateCode(compilation.module, variant.backends, CodeStage::Binary, &session.progress);
      if (failed(code))
        return failure();
      variant.code = std::move(*code);
      variant.package.emplace(compilation.package(variant.code));
    }

    session.progress.stage("writing");
    const Variant &best = variants.front();
    if ((report && failed(report->write(best.compilation, best.package->artifact.manifest,
                                        best.backends.all()))) ||
        failed(session.report(deployable.write(variants))))
      return failure();
    return report ? report->commit() : success();
  }

  LogicalResult writeStage(const Backends &backends) {
    if (options.emit == Emit::Onnx) {
      session.progress.finish();
      return exporters::onnx::exportModel(module, options.outputPath(), options.compilerVersion);
    }
    if (options.emit <= Emit::Plan)
      return writeText(print());
    if (options.emit == Emit::Tosa)
      return writeRegions(backends);
    FailureOr<Code> code = generateCode(module, backends, codeStage(), &session.progress);
    return failed(code) ? failure() : writeText(code->bytes);
  }

  /// A TOSA file holds one graph, so regions after the first go to `m.1.tosa` and so on.
  LogicalResult writeRegions(const Backends &backends) {
    FailureOr<std::vector<std::string>> files = serializeRegions(module, backends);
    if (failed(files))
      return failure();
    if (files->empty())
      return session.report("no part of the model runs on the NPU, so there is no TOSA to write");
    if (files->size() > 1 && options.output == "-")
      return session.report("the model has " + std::to_string(files->size()) +
                            " regions, and each needs a file; name the first with -o");
    session.progress.finish();
    support::OutputFiles outputs;
    for (auto [number, contents] : llvm::enumerate(*files)) {
      SmallString<128> path(options.outputPath());
      if (number > 0)
        llvm::sys::path::replace_extension(path, Twine(number) +
                                                     llvm::sys::path::extension(options.output));
      if (failed(session.report(outputs.add(std::string(path), contents))))
        return failure();
    }
    return session.report(outputs.commit());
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
      return CodeStage::Ptx;
    }
  }

  std::string print() {
    std::string text;
    llvm::raw_string_ostream stream(text);
    OpPrintingFlags flags;
    // Only a module that stands alone prints its aliases and its weights.
    OwningOpRef<ModuleOp> alone = module;
    module->remove();
    module.print(stream, flags.enableDebugInfo(options.printLocations));
    return text;
  }

  LogicalResult writeText(const std::string &text) {
    session.progress.finish();
    return session.report(support::writeFileAtomically(options.outputPath(), text));
  }

  const CompileOptions &options;
  Session session;
  /// Holds the module of each variant. `module` is the first.
  OwningOpRef<ModuleOp> shelf;
  ModuleOp module;
  std::deque<Variant> variants;
  std::optional<report::Report> report;
};
} // namespace

bool compile(const CompileOptions &options) { return succeeded(Job(options).run()); }

std::optional<artifact::Manifest> inspectModel(const std::string &path) {
  Session session(path);
  OwningOpRef<ModuleOp> module = session.import({});
  return module ? std::optional(describeModel(*module)) : std::nullopt;
}

} // namespace ingot::driver
