// Puts each op on the preferred device, with two exceptions.
//
// What that device cannot compute falls back to the host, and is reported. And the few numbers that
// only steer the host, such as a loop's counter or a size, are computed there, so that the host
// does not have to wait for the device to read them back.

#include "dialects/graph/Devices.h"
#include "passes/Passes.h"
#include "passes/place/Fallbacks.h"

namespace ingot {
#define GEN_PASS_DEF_PLACE
#include "passes/Passes.h.inc"

using namespace graph;

static bool isSmall(Value value) {
  constexpr int64_t kFewElements = 64;
  return provablyAtMost(typeOf(value).getNumElements(), kFewElements);
}

/// Whether a value that crosses a branch, a round or a call is kept on the host.
static bool isCounter(Value value) { return isSmall(value) && !isFloat(elementOf(value)); }

static bool isReadByHost(OpOperand &use) {
  Operation *user = use.getOwner();
  if (isa<TensorOp>(user))
    return placeOf(user) == 0;
  return isa<BindOp, IfOp, WhileOp, YieldOp, WriteStateOp>(user) &&
         (isCounter(use.get()) || isa<BindOp>(user));
}

/// Products and windows have been laid out for the preferred device by now.
static bool steersHost(Operation *op) {
  Value result = op->getResult(0);
  return !isa<MatMulOp, ConvOp, AttentionOp>(op) && isSmall(result) &&
         llvm::all_of(op->getOperands(), isSmall) && llvm::all_of(result.getUses(), isReadByHost);
}

namespace {
struct Place : impl::PlaceBase<Place> {
  Place(Targets targets, PlaceOptions options) : PlaceBase(options), targets(targets) {}

  void runOnOperation() override {
    int64_t preferred = targets.size() - 1;
    if (preferred == 0)
      return;
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) { ops.push_back(op); });
    auto keeperOf = [&](Value value) { return isCounter(value) ? 0 : preferred; };
    // Users come first, so that an op knows where its result is wanted.
    Fallbacks fallbacks;
    for (Operation *op : llvm::reverse(ops)) {
      if (isa<IfOp, WhileOp>(op))
        op->setAttr(
            kDevicesAttr,
            DenseI64ArrayAttr::get(&getContext(), llvm::map_to_vector(op->getResults(), keeperOf)));
      else if (isa<ReadStateOp>(op))
        placeOn(op, keeperOf(op->getResult(0)));
      if (!isa<TensorOp>(op) || steersHost(op))
        continue;
      if (std::optional<std::string> reason = targets.back()->whyUnsupported(op))
        fallbacks.add(op, *reason);
      else
        placeOn(op, preferred);
    }
    if (failed(fallbacks.report(getOperation(), *targets.back(), strict)))
      signalPassFailure();
  }

  Targets targets;
};
} // namespace

std::unique_ptr<Pass> createPlace(Targets targets, bool strict) {
  return std::make_unique<Place>(targets, PlaceOptions{.strict = strict});
}

} // namespace ingot
