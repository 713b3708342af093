// Replaces attention with its definition where the target has no kernel for it.

#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace ingot {
#define GEN_PASS_DEF_EXPANDATTENTION
#include "passes/Passes.h.inc"

using namespace graph;

static Value expand(Builder &b, AttentionOp op) {
  Value scores = b.create<MatMulOp>(op.getQuery(), b.transposeMatrix(op.getKey()));
  scores = b.mul(scores, b.constant(op.getScale().convertToDouble(), elementOf(op)));
  if (op.getMask())
    scores = b.add(scores, op.getMask());
  return b.create<MatMulOp>(b.create<SoftmaxOp>(scores, rankOf(scores) - 1), op.getValue());
}

namespace {
struct ExpandAttention : impl::ExpandAttentionBase<ExpandAttention> {
  explicit ExpandAttention(const Target &target) : target(target) {}

  void runOnOperation() override {
    rewriteInOrder(getOperation(), [&](Builder &b, Operation *op) {
      auto attention = dyn_cast<AttentionOp>(op);
      return attention && target.whyUnsupported(op) ? expand(b, attention) : Value();
    });
  }

  const Target &target;
};
} // namespace

std::unique_ptr<Pass> createExpandAttention(const Target &target) {
  return std::make_unique<ExpandAttention>(target);
}

} // namespace ingot
