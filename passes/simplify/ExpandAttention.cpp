// Replaces attention with its definition where the target has no kernel for it.

#include "dialects/graph/Devices.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace ingot {
#define GEN_PASS_DEF_EXPANDATTENTION
#include "passes/Passes.h.inc"

using namespace graph;

/// Scores are never narrower than f32, where adding a mask could overflow.
static Value expand(Builder &b, AttentionOp op) {
  Type wide = elementOf(op).isF64() ? elementOf(op) : Float32Type::get(b.getContext());
  Value query = b.cast(op.getQuery(), wide), key = b.cast(op.getKey(), wide);
  Value scores = b.create<MatMulOp>(query, b.transposeMatrix(key));
  scores = b.mul(scores, b.constant(op.getScale().convertToDouble(), wide));
  if (op.getMask())
    scores = b.add(scores, b.cast(op.getMask(), wide));
  Value weights = b.create<SoftmaxOp>(scores, rankOf(scores) - 1);
  if (op.getZeroNans())
    weights = b.create<SelectOp>(b.create<EqOp>(weights, weights), weights, b.constant(0, wide));
  return b.cast(b.create<MatMulOp>(weights, b.cast(op.getValue(), wide)), elementOf(op));
}

namespace {
struct ExpandAttention : impl::ExpandAttentionBase<ExpandAttention> {
  explicit ExpandAttention(Targets targets) : targets(targets) {}

  void runOnOperation() override {
    rewriteInOrder(getOperation(), [&](Builder &b, Operation *op) {
      auto attention = dyn_cast<AttentionOp>(op);
      int64_t device = pinOf(op).value_or(INT64_MAX);
      if (size_t(device) >= targets.kernelDevices())
        device = targets.preferredForKernels();
      return attention && targets[device].whyUnsupported(op) ? expand(b, attention) : Value();
    });
  }

  Targets targets;
};
} // namespace

std::unique_ptr<Pass> createExpandAttention(Targets targets) {
  return std::make_unique<ExpandAttention>(targets);
}

} // namespace ingot
