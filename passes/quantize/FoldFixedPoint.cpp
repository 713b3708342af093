// Rewrites float ops between 8-bit pairs as integer ops, in TOSA's arithmetic.
//
// A dequantize sinks below the ops that only move or pick elements. Each quantize then looks up for
// a layer that starts at dequantized values, and is replaced with its integer form. All integers
// become si8; ui8 remains only where something else reads or gives it.

#include "dialects/graph/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/quantize/fixed/Arithmetic.h"

#include <cmath>

namespace ingot {
#define GEN_PASS_DEF_FOLDFIXEDPOINT
#include "passes/Passes.h.inc"

using namespace graph;
using namespace fixed;
using graph::Builder;

/// The operands whose elements `op` only moves or picks among, so that it commutes with any rising
/// function of them. A pad's fill is left out.
static OperandRange carriedOperands(Operation *op) {
  if (isa<ConcatOp, MaxOp, MinOp>(op))
    return op->getOperands();
  return op->getOperands().take_front(
      op->hasTrait<View>() || isa<PadOp, GatherOp, MaxPoolOp, ReduceMaxOp, ReduceMinOp>(op));
}

/// `op` over si8 values in place of those that it carries. `fill` serves a pad.
static Value carry(Builder &b, Operation *op, ArrayRef<Value> bytes, int64_t fill) {
  auto operands = llvm::to_vector_of<Value>(op->getOperands());
  llvm::copy(bytes, operands.begin());
  if (isa<PadOp>(op))
    operands[1] = b.constant(double(fill), byteType(b));
  return b.recreate(op, operands);
}

static std::optional<double> fillOf(Operation *op) {
  auto pad = dyn_cast<PadOp>(op);
  return pad ? matchNumber(pad.getFill()) : 0;
}

static Value sinkDequantize(Builder &b, Operation *op) {
  OperandRange carried = carriedOperands(op);
  std::optional<Grid> grid = carried.empty() ? std::nullopt : Grid::of(carried[0].getDefiningOp());
  std::optional<double> fill = fillOf(op);
  auto sharesGrid = [&](Value real) {
    std::optional<Grid> own = Grid::of(real.getDefiningOp<DequantizeOp>());
    return own && own->hasSteps(*grid);
  };
  // Weights keep the form that every fold looks for.
  auto isWeight = [](Value real) { return foldsToConstant(matchInputOf<DequantizeOp>(real)); };
  if (!grid || !fill || !llvm::all_of(carried, sharesGrid) ||
      (llvm::all_of(carried, isWeight) && !isa<GatherOp>(op)) ||
      float(grid->nearest(*fill) - grid->zero) * float(grid->scale) != *fill)
    return {};
  auto bytes = llvm::map_to_vector(carried, [&](Value v) { return matchActivation(b, v)->bytes; });
  return grid->dequantize(b, carry(b, op, bytes, grid->nearest(*fill)));
}

static Value sinkUnsigned(Builder &b, Operation *op) {
  auto bytes = llvm::map_to_vector(carriedOperands(op), matchUnsigned);
  std::optional<double> fill = fillOf(op);
  if (bytes.empty() || llvm::is_contained(bytes, Value()) || !fill)
    return {};
  return toUnsigned(b, carry(b, op, bytes, int64_t(*fill) + kByteRange.least));
}

/// Moves the clamps that give `real` into the range of `grid`.
static void absorbClamps(Value &real, Grid &grid) {
  for (Operation *op; isa_and_nonnull<MaxOp, MinOp>(op = real.getDefiningOp());) {
    int side = matchNumber(op->getOperand(1)) ? 1 : 0;
    std::optional<double> limit = matchNumber(op->getOperand(side));
    if (!limit || std::isnan(*limit) || op->getOperand(1 - side).getType() != real.getType())
      return;
    (isa<MaxOp>(op) ? grid.range.least : grid.range.most) = grid.nearest(*limit);
    real = op->getOperand(1 - side);
  }
}

/// The si8 values of `real` on `grid`, from integers alone. Null where there is no such way.
static Value fold(Builder &b, Value real, Grid grid, int depth = 0) {
  constexpr int kMaxDepth = 16;
  absorbClamps(real, grid);
  for (auto layer : {foldProduct, foldAverage, foldElementwise})
    if (Value bytes = layer(b, real, grid))
      return bytes;

  Operation *op = real.getDefiningOp();
  std::optional<double> fill = op ? fillOf(op) : std::nullopt;
  if (!fill || std::isnan(*fill) || depth == kMaxDepth)
    return {};
  OperandRange carried = carriedOperands(op);
  auto bytes = llvm::map_to_vector(carried, [&](Value v) { return fold(b, v, grid, depth + 1); });
  if (llvm::count(bytes, Value()) == int64_t(bytes.size()))
    return {};
  b.setLocation(op->getLoc());
  for (auto [folded, source] : llvm::zip_equal(bytes, carried))
    if (!folded)
      folded = grid.quantize(b, source);
  return carry(b, op, bytes, grid.nearest(*fill));
}

static Value foldQuantize(Builder &b, QuantizeOp op) {
  std::optional<Grid> grid = Grid::of(op);
  if (!grid)
    return {};
  Value bytes = fold(b, op.getInput(), *grid);
  b.setLocation(op.getLoc());
  if (elementOf(op).isSignedInteger())
    return bytes;
  return toUnsigned(b, bytes ? bytes : grid->quantize(b, op.getInput()));
}

static Value rewrite(Builder &b, Operation *op) {
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return foldQuantize(b, quantize);
  if (auto dequantize = dyn_cast<DequantizeOp>(op)) {
    std::optional<Grid> grid = Grid::of(op);
    Value bytes = matchUnsigned(dequantize.getInput());
    return grid && bytes ? grid->dequantize(b, bytes) : Value();
  }
  return isFloat(elementOf(op->getResult(0))) ? sinkDequantize(b, op) : sinkUnsigned(b, op);
}

namespace {
struct FoldFixedPoint : impl::FoldFixedPointBase<FoldFixedPoint> {
  void runOnOperation() override {
    rewriteInOrder(getOperation(), rewrite);
    // A layer that turns out not to match leaves its first ops behind.
    eraseDeadOps(getOperation());
  }
};
} // namespace

} // namespace ingot
