// One model on its way through the stages.

#ifndef INGOT_LIB_DRIVER_COMPILATION_H
#define INGOT_LIB_DRIVER_COMPILATION_H

#include "lib/driver/Compiler.h"
#include "lib/driver/NativeEvaluator.h"
#include "lib/driver/Package.h"
#include "lib/driver/artifact/BareMetal.h"

namespace ingot::driver {

/// What all compilations of one model share. Diagnostics go to stderr.
class Session {
public:
  explicit Session(std::string modelPath);

  /// Null after reporting the model's problems.
  OwningOpRef<ModuleOp> import(const frontends::InputOptions &options);
  /// Reports `problem`, if there is one.
  LogicalResult report(const support::Failure &problem);

  const std::string modelPath;
  support::Progress progress;
  MLIRContext context;
};

/// Changes `module` in place. The steps are called in order, and each leaves out what lies beyond
/// `options.emit`.
class Compilation {
public:
  Compilation(Session &session, ModuleOp module, CompileOptions options, const Backends &backends)
      : module(module), options(std::move(options)), session(session), backends(backends) {}

  /// To explicit types and whole layers, quantized if that was asked for.
  LogicalResult simplify();
  /// To the arithmetic that will run.
  LogicalResult lower();
  /// After that, the same model for another CPU. Its module goes beside this one, which must lie in
  /// another, so that neither frees the weights of the other.
  Compilation fork(const Backends &others) const;
  /// To fusions with their devices.
  LogicalResult fuse();
  /// To kernels and a host program.
  LogicalResult plan();
  /// `code` must outlive the result.
  Package package(const Code &code) const;

  const ModuleOp module;
  CompileOptions options;
  /// Whether this is no model to ship, but a part that `verify` tries. That has no replicas, and
  /// need not give an NPU any work.
  bool isTrial = false;
  /// If set, it is shown each stage's passes before they run.
  std::function<void(PassManager &)> instrument;

  std::optional<QuantizationReport> quantization;
  artifact::Handovers handovers;

private:
  LogicalResult runStage(Emit result, StringRef name, function_ref<void(PassManager &)> add);
  LogicalResult quantize();
  LogicalResult requireQuantized() const;
  bool mayHaveReplicas() const {
    return options.emit >= Emit::Fused && options.emit != Emit::BareMetal && !isTrial;
  }

  Session &session;
  const Backends &backends;
  NativeEvaluator evaluator;
  artifact::Manifest manifest;
};

/// Whether any op under `root` quantizes, dequantizes or rescales.
bool isQuantized(Operation *root);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_COMPILATION_H
