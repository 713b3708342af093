// Replaces the ops that depend on no input with their values.

#include "dialects/graph/Builder.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/ModelLimits.h"
#include "dialects/graph/Work.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace ingot {
#define GEN_PASS_DEF_FOLDCONSTANTS
#include "passes/Passes.h.inc"

using namespace graph;

using Ops = llvm::SetVector<Operation *>;

static bool isStored(Operation *op, const Ops &ops) {
  return llvm::any_of(op->getUsers(), [&](Operation *user) { return !ops.contains(user); });
}

/// The bytes of a result, or as many as take as long to write as a product or a pool to compute.
static double sizeOf(Operation *op) {
  constexpr double kStepsForByte = 16;
  graph::TensorType type = typeOf(op->getResult(0));
  double steps = countMultiplyAdds(op);
  if (isa<MaxPoolOp, AvgPoolOp>(op))
    steps = llvm::accumulate(Window(op).extents, double(type.getNumElements().constant()),
                             [](double all, const Dim &extent) { return all * extent.constant(); });
  return std::max(double(type.getByteSize().constant()), steps / kStepsForByte);
}

namespace {
/// A few ops make any amount of data from none: a pad, an outer sum, or a concat of a concat.
class Growth {
public:
  explicit Growth(Ops &ops);

  /// Leaves to run time what would take the ops past the limit.
  void limit();

private:
  bool hasGrown(Operation *op) const { return sizeOf(op) > kMaxGrowth * sources.at(op); }
  bool fits() const;
  /// Also drops what depends on those.
  void drop(function_ref<bool(Operation *)> isUnwanted);

  Ops &ops;
  /// The bytes of the largest constant that each op comes from.
  DenseMap<Operation *, double> sources;
  double allowance = kMaxFoldedBytes;
};
} // namespace

/// No result counts as having grown from less, so that shapes and scales are always folded.
constexpr double kLeastSource = 64;

Growth::Growth(Ops &ops) : ops(ops) {
  for (Operation *op : ops) {
    double source = kLeastSource;
    for (Value operand : op->getOperands()) {
      auto [known, isConstant] = sources.try_emplace(operand.getDefiningOp());
      if (isConstant)
        allowance += kMaxGrowth * (known->second = sizeOf(known->first));
      source = std::max(source, known->second);
    }
    sources[op] = source;
  }
}

/// The steps between a weight and its packed form share their memory, so they do not count.
bool Growth::fits() const {
  double total = 0;
  for (Operation *op : ops)
    total += isStored(op, ops) || hasGrown(op) ? sizeOf(op) : 0;
  return total <= allowance;
}

void Growth::drop(function_ref<bool(Operation *)> isUnwanted) {
  auto isKnown = [&](Value value) {
    return value.getDefiningOp<ConstantOp>() || ops.contains(value.getDefiningOp());
  };
  for (Operation *op : ops.takeVector())
    if (!isUnwanted(op) && llvm::all_of(op->getOperands(), isKnown))
      ops.insert(op);
}

void Growth::limit() {
  if (fits())
    return;
  // The first steps of a growth stay too, or the next run of this pass would go on from them.
  DenseSet<Operation *> growing;
  for (Operation *op : llvm::reverse(ops))
    if (hasGrown(op) ||
        llvm::any_of(op->getUsers(), [&](auto *user) { return growing.contains(user); }))
      growing.insert(op);
  drop([&](Operation *op) { return growing.contains(op) && sizeOf(op) > sources.at(op); });
  // What remains is in proportion to its source, but there may be many copies of each.
  if (!fits())
    drop([](Operation *op) { return sizeOf(op) > kMaxGrowth * kLeastSource; });
}

static LogicalResult fold(func::FuncOp function, const Evaluator &evaluator) {
  Ops ops = findFoldableOps(function);
  Growth(ops).limit();
  SmallVector<Value> results;
  for (Operation *op : ops)
    if (isStored(op, ops))
      results.push_back(op->getResult(0));

  if (!results.empty()) {
    FailureOr<SmallVector<ElementsAttr>> values = evaluator.evaluate(ops.getArrayRef(), results);
    if (failed(values))
      return failure();
    for (auto [result, value] : llvm::zip_equal(results, *values)) {
      OpBuilder insertion(result.getDefiningOp());
      result.replaceAllUsesWith(Builder(insertion, result.getLoc()).constant(value));
    }
  }
  for (Operation *op : llvm::reverse(ops))
    op->erase();
  function.walk([](ConstantOp constant) {
    if (constant->use_empty())
      constant.erase();
  });
  return success();
}

namespace {
struct FoldConstants : impl::FoldConstantsBase<FoldConstants> {
  explicit FoldConstants(const Evaluator &evaluator) : evaluator(evaluator) {}

  void runOnOperation() override {
    if (getOperation()->hasAttr(kPromotionAttr)) {
      getOperation().emitError("constants cannot fold before their types are unified");
      return signalPassFailure();
    }
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      if (failed(fold(function, evaluator)))
        return signalPassFailure();
    releaseDeadWeights(getOperation());
  }

  const Evaluator &evaluator;
};
} // namespace

std::unique_ptr<Pass> createFoldConstants(const Evaluator &evaluator) {
  return std::make_unique<FoldConstants>(evaluator);
}

} // namespace ingot
