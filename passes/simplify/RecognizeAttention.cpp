// Finds softmax(scale * query key^T + mask) value. The scale may stand on the product or on either
// of its operands, and the mask may be absent.

#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace ingot {
#define GEN_PASS_DEF_RECOGNIZEATTENTION
#include "passes/Passes.h.inc"

using namespace graph;

static Value recognizeAttention(Builder &b, Operation *op) {
  auto second = dyn_cast<MatMulOp>(op);
  auto softmax = second ? second.getLhs().getDefiningOp<SoftmaxOp>() : nullptr;
  // Scores that something else reads have to be stored, which attention exists to avoid.
  if (!softmax || !softmax->hasOneUse() || !softmax.getInput().hasOneUse() ||
      int64_t(softmax.getAxis()) != rankOf(softmax) - 1)
    return {};

  auto tryScores = [&](Value scores, Value mask) {
    Scaled product = matchScaled(scores);
    auto first = product.base.getDefiningOp<MatMulOp>();
    if (!first || !first->hasOneUse() || !scores.hasOneUse() ||
        scores.getType() != softmax.getType())
      return Value();
    Scaled query = matchScaled(first.getLhs()), key = matchScaled(first.getRhs());
    return b.attention(query.base, b.transposeMatrix(key.base), second.getRhs(), mask,
                       product.factor * query.factor * key.factor);
  };
  Value masked = matchEitherOrder<AddOp>(softmax.getInput(), tryScores);
  return masked ? masked : tryScores(softmax.getInput(), {});
}

namespace {
struct RecognizeAttention : impl::RecognizeAttentionBase<RecognizeAttention> {
  void runOnOperation() override { rewriteInOrder(getOperation(), recognizeAttention); }
};
} // namespace

} // namespace ingot
