// Finds softmax(scale * query key^T + mask) value. The scale may stand on the product or on either
// of its operands. The mask may be absent, added, or selected in several steps.

#include "dialects/graph/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace ingot {
#define GEN_PASS_DEF_RECOGNIZEATTENTION
#include "passes/Passes.h.inc"

using namespace graph;

/// Adding a number this large to a score below 1e22 gives that number, just as selecting it does.
/// Limit: a score that is NaN or infinite is no longer hidden by such a mask.
constexpr double kAbsorbsScores = 1e30;
constexpr int kMaxMaskSteps = 3;

/// Whether an elementwise op's result has no more elements than its operand `part`.
static bool spans(Value part, Value whole) {
  return part.hasOneUse() &&
         llvm::equal(shapeOf(part), shapeOf(whole),
                     [](const Dim &a, const Dim &b) { return (a == 1) == (b == 1); });
}

/// Walks from `scores` back to a scaled product, and lists the ops that mask it, first to last.
static std::optional<Scaled> findProduct(Value scores, SmallVectorImpl<OpOperand *> &masking,
                                         int steps) {
  Scaled product = matchScaled(scores);
  // The caller has counted the uses of the scores themselves.
  if (product.base.getDefiningOp<MatMulOp>() &&
      (product.base == scores || product.base.hasOneUse()))
    return product;
  Operation *op = scores.getDefiningOp();
  if (steps == 0 || !isa_and_nonnull<AddOp, SelectOp>(op))
    return std::nullopt;
  MutableArrayRef<OpOperand> sides = op->getOpOperands().take_back(2);
  for (int side = 0; side < 2; ++side) {
    bool masks =
        isa<AddOp>(op) || getUniformValue(sides[1 - side].get()).value_or(0) <= -kAbsorbsScores;
    if (!masks || !spans(sides[side].get(), scores))
      continue;
    if (std::optional<Scaled> found = findProduct(sides[side].get(), masking, steps - 1)) {
      masking.push_back(&sides[side]);
      return found;
    }
  }
  return std::nullopt;
}

/// What the masking ops make of scores of zero. Null if there are none.
static Value buildMask(Builder &b, ArrayRef<OpOperand *> masking) {
  Value mask;
  for (OpOperand *scores : masking) {
    Operation *op = scores->getOwner();
    SmallVector<Value> operands(op->getOperands());
    if (!mask && isa<AddOp>(op)) {
      mask = operands[1 - scores->getOperandNumber()];
      continue;
    }
    operands[scores->getOperandNumber()] = mask ? mask : b.constant(0, elementOf(scores->get()));
    mask = b.recreate(op, operands);
  }
  return mask;
}

/// The `x` of `select(x is NaN, 0, x)`, which PyTorch's exporter puts after the softmax, or null.
static Value matchZeroedNans(Value value) {
  auto select = value.getDefiningOp<SelectOp>();
  Value isNumber = select ? matchInputOf<NotOp>(select.getCondition()) : Value();
  auto test = isNumber ? isNumber.getDefiningOp<EqOp>() : nullptr;
  if (!test || getUniformValue(select.getIfTrue()) != 0.0)
    return {};
  Value x = select.getIfFalse();
  bool matches = test.getLhs() == x && test.getRhs() == x && x.getType() == value.getType();
  return matches && x.hasNUses(3) ? x : Value();
}

/// The softmax of `select(no score of the row is above minus infinity, 0, softmax(scores))`, which
/// is how PyTorch decomposes its attention, or null.
static Value matchZeroedHiddenRows(Value value) {
  auto select = value.getDefiningOp<SelectOp>();
  auto softmax = select ? select.getIfFalse().getDefiningOp<SoftmaxOp>() : nullptr;
  if (!softmax || softmax.getType() != value.getType() || !softmax->hasOneUse() ||
      getUniformValue(select.getIfTrue()) != 0.0)
    return {};
  Value seen = matchInputOf<CastOp>(matchInputOf<NotOp>(select.getCondition()));
  auto any = seen ? seen.getDefiningOp<ReduceMaxOp>() : nullptr;
  if (!any || any.getAxes() != ArrayRef<int64_t>{int64_t(softmax.getAxis())})
    return {};
  Value isHidden = matchInputOf<NotOp>(matchInputOf<CastOp>(any.getInput()));
  auto test = isHidden ? isHidden.getDefiningOp<EqOp>() : nullptr;
  bool matches = test && test.getLhs() == softmax.getInput() && shapeOf(test) == shapeOf(softmax) &&
                 getUniformValue(test.getRhs()) == -HUGE_VAL;
  return matches ? softmax : Value();
}

static Value recognizeAttention(Builder &b, Operation *op) {
  auto second = dyn_cast<MatMulOp>(op);
  // Scores that something else reads have to be stored, which attention exists to avoid.
  if (!second || !second.getLhs().hasOneUse())
    return {};
  Value ofHiddenRows = matchZeroedHiddenRows(second.getLhs());
  Value unguarded = ofHiddenRows ? ofHiddenRows : matchZeroedNans(second.getLhs());
  auto softmax = (unguarded ? unguarded : Value(second.getLhs())).getDefiningOp<SoftmaxOp>();
  if (!softmax || !softmax.getInput().hasNUses(ofHiddenRows ? 2 : 1) ||
      int64_t(softmax.getAxis()) != rankOf(softmax) - 1)
    return {};
  SmallVector<OpOperand *> masking;
  std::optional<Scaled> product = findProduct(softmax.getInput(), masking, kMaxMaskSteps);
  if (!product)
    return {};
  auto first = product->base.getDefiningOp<MatMulOp>();
  Scaled query = matchScaled(first.getLhs()), key = matchScaled(first.getRhs());
  // Without a mask no row is hidden, and a NaN should show.
  return b.attention(query.base, b.transposeMatrix(key.base), second.getRhs(),
                     buildMask(b, masking), product->factor * query.factor * key.factor,
                     unguarded && !(ofHiddenRows && masking.empty()));
}

namespace {
struct RecognizeAttention : impl::RecognizeAttentionBase<RecognizeAttention> {
  void runOnOperation() override { mergeInOrder(getOperation(), recognizeAttention); }
};
} // namespace

} // namespace ingot
