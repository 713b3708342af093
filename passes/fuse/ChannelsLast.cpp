// Converts images to the channels-last layout.
//
// A converted op is followed by a transpose back, so the graph is right at every step. An op that
// reads such a transpose is converted in its turn if it can be, and reads what lies behind it, so
// the transposes inside a chain of image ops die.

#include "dialects/graph/Lookup.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace ingot {
#define GEN_PASS_DEF_CHANNELSLAST
#include "passes/Passes.h.inc"

using namespace graph;

/// [0, 2, 3, 1] for rank 4.
static SmallVector<int64_t> lastOrder(int64_t rank) { return moveAxis(rank, 1, rank - 1); }
static SmallVector<int64_t> firstOrder(int64_t rank) { return moveAxis(rank, rank - 1, 1); }

/// The channels-last value that `value` is a transpose of, or null.
static Value behindTranspose(Value value) {
  auto transpose = value.getDefiningOp<TransposeOp>();
  bool matches = transpose && rankOf(value) >= 3 &&
                 transpose.getOrder() == ArrayRef(firstOrder(rankOf(value)));
  return matches ? transpose.getInput() : Value();
}

/// Whether `value` is si32 arithmetic, element by element, on bytes and constants.
static bool widensBytes(Value value, int steps = 8) {
  Operation *op = value.getDefiningOp();
  if (!op || !op->hasTrait<Elementwise>() || !elementOf(value).isSignedInteger(32) || steps == 0)
    return false;
  return llvm::all_of(op->getOperands(), [&](Value v) {
    return elementOf(v).isInteger(8) || v.getDefiningOp<ConstantOp>() || widensBytes(v, steps - 1);
  });
}

static Value toLast(Builder &b, Value value, int64_t rank) {
  // The bytes are moved instead, which also leaves a quantized layer in one piece.
  if (widensBytes(value))
    return b.recreate(value.getDefiningOp(),
                      llvm::map_to_vector(value.getDefiningOp()->getOperands(),
                                          [&](Value v) { return toLast(b, v, rank); }));
  value = b.expandToRank(value, rank);
  Value behind = behindTranspose(value);
  return behind ? behind : b.transpose(value, lastOrder(rank));
}

static Value convertWindowOp(Builder &b, Operation *op, int64_t rank) {
  SmallVector<Value> operands{toLast(b, op->getOperand(0), rank)};
  if (auto conv = dyn_cast<ConvOp>(op)) {
    auto order = llvm::to_vector(llvm::seq<int64_t>(2, rank));
    order.append({1, 0});
    operands.push_back(b.transpose(conv.getFilter(), order));
  }
  return b.recreate(op, operands, {{"channels_last", UnitAttr::get(b.getContext())}});
}

/// The channels-last form of an op that works in any layout, or null.
static Value convertFollower(Builder &b, Operation *op, int64_t rank) {
  auto operands = [&] {
    return llvm::map_to_vector(op->getOperands(), [&](Value v) { return toLast(b, v, rank); });
  };
  auto reorder = [&](ArrayRef<Dim> dims) { return applyPermutation(dims, lastOrder(rank)); };
  if (op->hasTrait<Elementwise>())
    return b.recreate(op, operands());
  if (auto concat = dyn_cast<ConcatOp>(op))
    return b.concat(operands(), firstOrder(rank)[concat.getAxis()]);
  if (isByteLookup(op))
    return b.recreate(op, {op->getOperand(0), toLast(b, op->getOperand(1), rank)});
  if (auto gather = dyn_cast<GatherOp>(op); gather && rankOf(gather.getIndices()) == 1)
    return b.create<GatherOp>(toLast(b, gather.getInput(), rank), gather.getIndices(),
                              firstOrder(rank)[gather.getAxis()]);
  if (isa<BroadcastOp>(op))
    return b.broadcast(operands()[0], reorder(shapeOf(op->getResult(0))));
  if (auto pad = dyn_cast<PadOp>(op))
    return b.pad(toLast(b, pad.getInput(), rank), pad.getFill(), reorder(pad.getBefore()),
                 reorder(pad.getAfter()));
  if (auto slice = dyn_cast<SliceOp>(op))
    return b.slice(operands()[0], reorder(slice.getStarts()), reorder(shapeOf(slice)),
                   applyPermutation(slice.getSteps(), lastOrder(rank)));
  if (!op->hasTrait<Reduction>())
    return {};
  auto axes = llvm::map_to_vector(getRowAxes(op), [&](int64_t a) { return firstOrder(rank)[a]; });
  llvm::sort(axes);
  return b.recreate(op, operands(), {{"axes", DenseI64ArrayAttr::get(b.getContext(), axes)}});
}

/// A resize that repeats pixels is broadcasts between reshapes, which leave the channels alone.
static Value convertAroundBroadcast(Builder &b, ReshapeOp op) {
  Value behind = behindTranspose(op.getInput());
  if (!behind || rankOf(op) < 3 ||
      shapeOf(op).take_front(2) != shapeOf(op.getInput()).take_front(2))
    return {};
  if (!behind.getDefiningOp<BroadcastOp>() &&
      !llvm::all_of(op->getUsers(), llvm::IsaPred<BroadcastOp>))
    return {};
  return b.reshape(behind, applyPermutation(shapeOf(op), lastOrder(rankOf(op))));
}

namespace {
struct ChannelsLast : impl::ChannelsLastBase<ChannelsLast> {
  explicit ChannelsLast(const Target &target) : target(target) {}

  Value convert(Builder &b, Operation *op, const DenseSet<Value> &images) const {
    int64_t rank = rankOf(op->getResult(0));
    if (isa<ConvOp, MaxPoolOp, AvgPoolOp>(op)) {
      bool wanted = !Window(op).channelsLast && target.chooseLayout(op).channelsLast;
      return wanted ? convertWindowOp(b, op, rank) : Value();
    }
    if (auto reshape = dyn_cast<ReshapeOp>(op))
      return convertAroundBroadcast(b, reshape);
    // With three axes, the model's own transposes are mostly those of matrices, not of images.
    bool follows = llvm::any_of(op->getOperands(), [&](Value v) {
      return rankOf(v) == rank && behindTranspose(v) &&
             (rank > 3 || images.contains(behindTranspose(v)));
    });
    return follows ? convertFollower(b, op, rank) : Value();
  }

  void runOnOperation() override {
    DenseSet<Value> images;
    rewriteInOrder(getOperation(), [&](Builder &b, Operation *op) {
      Value converted = convert(b, op, images);
      images.insert(converted);
      return converted ? b.transpose(converted, firstOrder(rankOf(converted))) : Value();
    });
  }

  const Target &target;
};
} // namespace

std::unique_ptr<Pass> createChannelsLast(const Target &target) {
  return std::make_unique<ChannelsLast>(target);
}

} // namespace ingot
