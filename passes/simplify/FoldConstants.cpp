// Replaces the ops that depend on no input with their values.

#include "dialects/graph/Builder.h"
#include "dialects/graph/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace ingot {
#define GEN_PASS_DEF_FOLDCONSTANTS
#include "passes/Passes.h.inc"

using namespace graph;

static LogicalResult fold(func::FuncOp function, const Evaluator &evaluator) {
  llvm::SetVector<Operation *> ops = findFoldableOps(function);
  SmallVector<Value> results;
  for (Operation *op : ops)
    if (llvm::any_of(op->getUsers(), [&](Operation *user) { return !ops.contains(user); }))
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
