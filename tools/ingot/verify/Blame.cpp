// Bisects the passes, and then compares kernel by kernel.

#include "tools/ingot/verify/Blame.h"
#include "dialects/graph/Devices.h"
#include "tools/ingot/verify/Rewrites.h"

#include "mlir/Pass/PassInstrumentation.h"

namespace ingot::cli::verify {
using namespace graph;

namespace {
struct Snapshot {
  std::string pass;
  OwningOpRef<ModuleOp> module;
  Stage stage;
};

class Recorder : public PassInstrumentation {
public:
  Recorder(Stage stage, std::vector<Snapshot> &snapshots) : stage(stage), snapshots(snapshots) {}

  void runAfterPass(Pass *pass, Operation *op) override {
    // A pass without a name only runs others.
    if (!pass->getArgument().empty())
      snapshots.push_back({pass->getArgument().str(),
                           copyOf(cast<ModuleOp>(isa<ModuleOp>(op) ? op : op->getParentOp())),
                           stage});
  }

private:
  Stage stage;
  std::vector<Snapshot> &snapshots;
};
} // namespace

/// Returns each kernel's result too. Both paths plan their memory alike, and this leaves that pass
/// nothing to get wrong.
static void exposeKernels(ModuleOp module) {
  func::FuncOp function = functionOf(module);
  if (function.getOps<FusionOp>().empty() && function.getOps<OffloadOp>().empty())
    return;
  SmallVector<Value> results(resultsOf(module));
  for (Operation &op : function.front())
    if (isa<FusionOp, OffloadOp, IfOp, WhileOp>(op))
      llvm::append_range(results, op.getResults());
  setResults(function, results);
}

/// Up to the last pass before the plan.
static std::vector<Snapshot> record(const Lab &lab, const Case &subject) {
  std::vector<Snapshot> snapshots;
  // What the passes of `simplify`, `lower` and `fuse` leave behind.
  constexpr Stage kStages[] = {Stage::Typed, Stage::Typed, Stage::Lowered};
  ArrayRef<Stage> stages = kStages;
  auto instrument = [&](PassManager &passes) {
    if (!stages.empty())
      passes.addInstrumentation(std::make_unique<Recorder>(stages.consume_front(), snapshots));
  };
  lab.runOptimized(*subject.module, {}, Stage::Typed, instrument).IgnoreError();
  for (const Snapshot &snapshot : snapshots)
    exposeKernels(*snapshot.module);
  return snapshots;
}

/// Only its kernel says what `graph.winograd` computes.
static bool hasWinograd(ModuleOp module) {
  return module.walk([](WinogradOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

static std::string describeKernel(const Lab &lab, Operation *op) {
  Targets targets = lab.backends.all();
  const std::string &device = targets.nameOf(placeOf(op));
  if (isa<OffloadOp>(op))
    return "the code of a region for " + device + " (its TOSA, or what Vela makes of that)";
  auto fusion = dyn_cast<FusionOp>(op);
  if (!fusion)
    return "a kernel inside " + op->getName().getStringRef().str();
  auto generator = targets[placeOf(op)].schedule(fusion).getAs<StringAttr>("generator");
  return "the '" + generator.str() + "' kernel for " + device;
}

/// All passes are right up to `fused`, whose kernels both paths share.
static std::string findKernel(const Lab &lab, const Case &subject, ModuleOp fused) {
  absl::StatusOr<Calls> expected = lab.runReference(fused, subject.calls(), Stage::Fused);
  absl::StatusOr<Calls> actual = lab.runOptimized(fused, subject.calls(), Stage::Fused);
  if (!expected.ok() || !actual.ok())
    return "every pass up to the plan is right, so the plan or a kernel causes it";
  // The case's own results come first, and are among the kernels' again.
  for (size_t call = 0; call < actual->size(); ++call)
    for (auto [value, a, b] :
         llvm::drop_begin(llvm::zip_equal(resultsOf(fused), (*actual)[call], (*expected)[call]),
                          subject.reference[call].size()))
      if (!compare(a->view(), b->view(), lab.tolerance).agrees)
        return "every pass is right, and " + describeKernel(lab, value.getDefiningOp()) +
               " causes it";
  return "every kernel is right when no memory is used twice, so the pass ingot-plan-memory "
         "causes it";
}

std::string findCause(const Lab &lab, Case &given) {
  std::optional<Case> tied = withoutDrift(given);
  Case &subject = tied && lab.test(*tied) ? *tied : given;
  std::vector<Snapshot> snapshots = record(lab, subject);
  auto wrong = std::ranges::partition_point(snapshots, [&](const Snapshot &snapshot) {
    return !hasWinograd(*snapshot.module) &&
           !lab.judge(subject, lab.runReference(*snapshot.module, subject.calls(), snapshot.stage));
  });
  if (wrong == snapshots.end())
    return findKernel(lab, subject, *snapshots.back().module);
  if (hasWinograd(*wrong->module))
    return "it starts with the Winograd convolution that the pass " + wrong->pass +
           " makes, in that pass, a later one or the kernel; --no-winograd avoids it";
  return "the pass " + wrong->pass + " causes it";
}

} // namespace ingot::cli::verify
