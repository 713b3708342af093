// Variants go through the same passes and kernels as the model that ships.

#include "lib/driver/quantize/Workbench.h"
#include "dialects/graph/Devices.h"
#include "passes/Rewriting.h"

namespace ingot::driver {
using namespace graph;

Variant::Variant(func::FuncOp original)
    : insertion(original.getContext()), b(insertion, original.getLoc()) {
  insertion.setInsertionPointAfter(original);
  module = ModuleOp::create(insertion, original.getLoc());
  insertion.setInsertionPointToEnd(module->getBody());
  function = cast<func::FuncOp>(insertion.clone(*original, copies));
  function.removeResAttrsAttr();
  // A variant runs on the host alone.
  function->removeAttr(kPinnedAttr);
  insertion.setInsertionPoint(terminator());
}

FailureOr<LoadedModel> Workbench::build(Variant &variant, PipelineOptions options) const {
  options.optimize = true;
  options.strict = false;
  PassManager passes(function->getContext());
  addCleanup(passes);
  addGraphPasses(passes, evaluator, options);
  addFusionPasses(passes, host.all(), evaluator, options);
  if (failed(passes.run(*variant.module)))
    return failure();
  return LoadedModel::build(*variant.module, host);
}

FailureOr<LoadedModel> Workbench::buildObserver(ArrayRef<Value> tensors,
                                                ArrayRef<int64_t> channelAxes) const {
  Variant variant(function);
  SmallVector<Value> results;
  for (auto [tensor, axis] : llvm::zip_equal(tensors, channelAxes)) {
    Value copy = variant.copies.lookup(tensor);
    int64_t rank = rankOf(copy);
    results.push_back(rank ? variant.builder().transpose(copy, moveAxis(rank, axis, rank - 1))
                           : copy);
  }
  variant.setResults(results);
  return buildInFloat(variant);
}

bool Workbench::carriesState() const {
  auto states = func::FuncOp(function).getOps<ReadStateOp>();
  return !states.empty() &&
         llvm::all_of(states, [](ReadStateOp state) { return state.getSymbols().empty(); });
}

LogicalResult Workbench::forEachSample(StringRef stage,
                                       function_ref<LogicalResult(const Sample &)> visit,
                                       size_t limit) const {
  size_t total = samples.size(), count = std::min(limit, total), seen = 0, visited = 0;
  progress.stage(stage, count);
  bool succeeds = true, isStream = carriesState();
  support::Failure problem = samples.forEach([&](Sample sample) {
    if (seen++ != visited * total / count)
      return true;
    sample.continues = isStream && visited > 0;
    succeeds = succeeded(visit(sample));
    progress.advance();
    return succeeds && ++visited < count;
  });
  return problem ? emitError() << *problem : success(succeeds);
}

LogicalResult Workbench::run(LoadedModel &model, const Sample &sample) const {
  support::Failure problem;
  for (auto [i, input] : llvm::enumerate(sample.inputs))
    problem = problem ? problem : model.bindInput(i, input.type, input.shape, input.bytes);
  // A state may not suit the next sample: a buffer is full, or the batch is another. A new stream
  // then starts.
  if (!problem && (!sample.continues || model.run(/*continues=*/true)))
    problem = model.run();
  return problem ? emitError() << "the model cannot run on " << sample.name << ": " << *problem
                 : success();
}

InFlightDiagnostic Workbench::emitError() const {
  return mlir::emitError(UnknownLoc::get(function->getContext()));
}

} // namespace ingot::driver
