// Takes a model to the stage that was asked for, and writes that out.

#include "lib/driver/Compiler.h"
#include "lib/driver/Compilation.h"
#include "lib/driver/report/Report.h"
#include "lib/exporters/onnx/Exporter.h"
#include "lib/support/AtomicFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace ingot::driver {

namespace {
/// One run of `ingot compile`.
class Job {
public:
  explicit Job(const CompileOptions &options) : options(options), session(options.model) {}

  LogicalResult run() {
    if (llvm::sys::fs::equivalent(options.model, options.output))
      return session.report("the output would replace the model");
    if (llvm::sys::fs::equivalent(options.inputs.weights.path, options.output))
      return session.report("the output would replace the checkpoint");
    llvm::Expected<Backends> backends =
        Backends::choose(options.targets, options.pipeline.optimize);
    if (!backends)
      return session.report(llvm::toString(backends.takeError()));
    if (options.emit == Emit::Executable && !backends->host().machine.isNativeArchitecture())
      return session.report("an executable can be made only for this machine's architecture; "
                            "compile a module, and load it with the runtime of the other machine");
    if (!options.report.empty() && failed(report.emplace(session).open(options)))
      return failure();
    module = session.import(options.inputs);
    if (!module)
      return failure();
    Compilation compilation(session, *module, options, *backends);
    if (report)
      compilation.instrument = [&](PassManager &passes) { report->watch(passes); };
    if (failed(compilation.simplify()) || failed(compilation.lower()) ||
        failed(compilation.fuse()) || failed(compilation.plan()))
      return failure();
    return write(compilation, *backends);
  }

private:
  LogicalResult write(const Compilation &compilation, const Backends &backends) {
    if (options.emit == Emit::Onnx) {
      session.progress.finish();
      return exporters::onnx::exportModel(*module, outputPath(), options.compilerVersion);
    }
    if (options.emit <= Emit::Plan)
      return writeText(print());
    if (options.emit == Emit::Tosa)
      return writeRegions(backends);

    FailureOr<Code> code = generateCode(*module, backends, codeStage(), &session.progress);
    if (failed(code))
      return failure();
    if (options.emit < Emit::Module)
      return writeText(code->bytes);

    session.progress.stage("writing");
    Package package = compilation.package(*code);
    if ((report && failed(report->write(compilation, package.artifact.manifest, backends.all()))) ||
        failed(session.report(writeArtifact(package.artifact, compilation.handovers))))
      return failure();
    return report ? report->commit() : success();
  }

  support::Failure writeArtifact(const artifact::Artifact &made,
                                 const artifact::Handovers &handovers) const {
    if (options.emit == Emit::Static)
      return artifact::writeBareMetal(made, handovers, options.output);
    return options.emit == Emit::Module
               ? artifact::writeModule(made, outputPath())
               : artifact::writeExecutable(made, options.runner, outputPath());
  }

  /// A TOSA file holds one graph, so regions after the first go to `m.1.tosa` and so on.
  LogicalResult writeRegions(const Backends &backends) {
    FailureOr<std::vector<std::string>> files = serializeRegions(*module, backends);
    if (failed(files))
      return failure();
    if (files->empty())
      return session.report("no part of the model runs on the NPU, so there is no TOSA to write");
    if (files->size() > 1 && options.output == "-")
      return session.report("the model has " + std::to_string(files->size()) +
                            " regions, and each needs a file; name the first with -o");
    for (size_t i = 1; i < files->size(); ++i) {
      SmallString<128> path(options.output);
      llvm::sys::path::replace_extension(path,
                                         Twine(i) + llvm::sys::path::extension(options.output));
      if (failed(session.report(support::writeFileAtomically(std::string(path), (*files)[i]))))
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
    session.progress.finish();
    return session.report(support::writeFileAtomically(outputPath(), text));
  }

  const CompileOptions &options;
  Session session;
  OwningOpRef<ModuleOp> module;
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
