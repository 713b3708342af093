// Builds variants of the model that is being quantized, and runs them over the samples.

#ifndef INGOT_LIB_DRIVER_QUANTIZE_WORKBENCH_H
#define INGOT_LIB_DRIVER_QUANTIZE_WORKBENCH_H

#include "dialects/graph/Builder.h"
#include "dialects/graph/Functions.h"
#include "lib/driver/LoadedModel.h"
#include "lib/driver/NativeEvaluator.h"
#include "lib/driver/Pipeline.h"
#include "lib/driver/quantize/Samples.h"
#include "lib/support/Progress.h"

#include "mlir/IR/IRMapping.h"

namespace ingot::driver {

/// A copy of a function in a module of its own. That lies inside the model's module, so that
/// folding its constants frees no weight that the model still needs.
class Variant {
public:
  explicit Variant(func::FuncOp original);

  /// Builds before the function's end.
  graph::Builder &builder() { return b; }
  Operation *terminator() { return function.front().getTerminator(); }
  void setResults(ValueRange values) const { graph::setResults(function, values); }

  IRMapping copies;
  OwningOpRef<ModuleOp> module;
  func::FuncOp function;

private:
  OpBuilder insertion;
  graph::Builder b;
};

class Workbench {
public:
  /// `host` describes the build machine.
  Workbench(func::FuncOp function, const Samples &samples, const Backends &host,
            const PipelineOptions &shipped, support::Progress &progress)
      : function(function), samples(samples), progress(progress), host(host), shipped(shipped) {}

  /// Compiles with the precision and the arithmetic that the user chose, or in plain f32.
  FailureOr<LoadedModel> buildAsShipped(Variant &variant) const { return build(variant, shipped); }
  FailureOr<LoadedModel> buildInFloat(Variant &variant) const { return build(variant, {}); }
  /// A float model whose outputs are `tensors`, each with its axis in `channelAxes` moved last.
  FailureOr<LoadedModel> buildObserver(ArrayRef<Value> tensors,
                                       ArrayRef<int64_t> channelAxes) const;

  /// Whether the samples are consecutive calls. A state of fixed size starts as zeros, which say
  /// nothing about its range. One that grows, as a cache does, is filled by each sample alone.
  bool carriesState() const;
  /// Visits at most `limit` samples, evenly spread, and shows its progress as `stage`.
  LogicalResult forEachSample(StringRef stage, function_ref<LogicalResult(const Sample &)> visit,
                              size_t limit = SIZE_MAX) const;
  /// Reports a failure with the sample's name.
  LogicalResult run(LoadedModel &model, const Sample &sample) const;
  InFlightDiagnostic emitError() const;

  const func::FuncOp function;
  const Samples &samples;
  support::Progress &progress;

private:
  FailureOr<LoadedModel> build(Variant &variant, PipelineOptions options) const;

  const Backends &host;
  const PipelineOptions &shipped;
  NativeEvaluator evaluator;
};

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_QUANTIZE_WORKBENCH_H
