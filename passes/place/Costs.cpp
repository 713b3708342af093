// A roofline for each op, from its target's speeds.

#include "passes/place/Costs.h"
#include "dialects/graph/Constants.h"

#include <cmath>

namespace ingot {
using namespace graph;

static double bytesOf(Value value) {
  return estimateCount(shapeOf(value)) * double(byteWidth(elementOf(value)));
}

/// The elements that an op other than a product steps through.
static double countSteps(Operation *op) {
  double results = estimateCount(shapeOf(op->getResult(0)));
  if (isa<MaxPoolOp, AvgPoolOp>(op))
    return results * estimateCount(Window(op).extents);
  if (auto sort = dyn_cast<ArgSortOp>(op))
    return results * std::log2(2 + estimateCount(shapeOf(sort)[sort.getAxis()]));
  return op->hasTrait<Anchor>() ? std::max(results, estimateCount(shapeOf(op->getOperand(0))))
                                : results;
}

static double timeCopy(Value value, const Speeds &speeds) {
  return speeds.launchSeconds + 2 * bytesOf(value) / speeds.bytes;
}

/// A weight is laid out at compile time.
static bool isWeight(Value value) {
  Operation *op = value.getDefiningOp();
  while (op && op->getNumOperands() > 0 && (op->hasTrait<View>() || op->hasTrait<Elementwise>()))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_nonnull<ConstantOp>(op) ||
         (isa_and_nonnull<ConcatOp>(op) && foldsToConstant(op->getResult(0)));
}

static double timeLayouts(Operation *op, const Target &target, const Speeds &speeds) {
  if (!isa<MatMulOp>(op) && !(isa<ConvOp>(op) && Window(op).channelsLast))
    return 0;
  Layout layout = target.chooseLayout(op);
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  bool copiesLhs = layout.storePadding || layout.foldStrides ||
                   mod(shapeOf(lhs).back(), layout.depthMultiple) != 0;
  bool packsRhs = layout.panelWidth && !isWeight(rhs);
  return (copiesLhs ? timeCopy(lhs, speeds) : 0) + (packsRhs ? timeCopy(rhs, speeds) : 0);
}

double timeOp(Operation *op, const Target &target) {
  // A transpose is no more than index arithmetic either, but it reads memory out of order.
  if (op->hasTrait<View>() && !isa<TransposeOp>(op))
    return 0;
  Speeds speeds = target.speeds(elementOf(isProduct(op) ? op->getOperand(0) : op->getResult(0)));
  double arithmetic =
      isProduct(op) ? countMultiplyAdds(op) / speeds.multiplyAdds : countSteps(op) / speeds.steps;
  // Other ops join the kernel of an anchor, which pays for the launch and the memory.
  if (!op->hasTrait<Anchor>())
    return arithmetic;
  double bytes =
      llvm::sum_of(llvm::map_range(op->getOperands(), bytesOf), bytesOf(op->getResult(0)));
  return speeds.launchSeconds + std::max(arithmetic, bytes / speeds.bytes) +
         timeLayouts(op, target, speeds);
}

double timeTransfer(Value value, const Target &target) {
  Speeds speeds = target.speeds(elementOf(value));
  return speeds.transferSeconds + bytesOf(value) / speeds.transferBytes;
}

double timeLostFusion(Value value, const Target &target) {
  Operation *reader = value.hasOneUse() ? *value.user_begin() : nullptr;
  bool fuses = isa_and_nonnull<TensorOp>(value.getDefiningOp()) &&
               isa_and_nonnull<TensorOp>(reader) && !reader->hasTrait<Anchor>();
  return fuses ? timeCopy(value, target.speeds(elementOf(value))) : 0;
}

} // namespace ingot
