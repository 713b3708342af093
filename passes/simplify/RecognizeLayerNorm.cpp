// Finds layer norm as exporters spell it: c / sqrt(mean(c*c) + epsilon), with c = x - mean(x).

#include "dialects/graph/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace ingot {
#define GEN_PASS_DEF_RECOGNIZELAYERNORM
#include "passes/Passes.h.inc"

using namespace graph;

/// The layer norm that `centered / deviation` is, or null.
static Value buildNorm(Builder &b, Value centered, Value deviation) {
  auto difference = centered.getDefiningOp<SubOp>();
  auto mean = difference ? difference.getRhs().getDefiningOp<ReduceMeanOp>() : nullptr;
  if (!mean || mean.getInput() != difference.getLhs())
    return {};
  ArrayRef<int64_t> axes = mean.getAxes();
  if (axes.empty() || axes.front() != rankOf(mean) - int64_t(axes.size()))
    return {};

  return matchEitherOrder<AddOp>(matchInputOf<SqrtOp>(deviation), [&](Value spread, Value small) {
    auto variance = spread.getDefiningOp<ReduceMeanOp>();
    auto square = variance ? variance.getInput().getDefiningOp<MulOp>() : nullptr;
    std::optional<double> epsilon = getUniformValue(small);
    if (!square || square.getLhs() != centered || square.getRhs() != centered ||
        variance.getAxes() != axes || !epsilon)
      return Value();
    return b.create<LayerNormOp>(mean.getInput(), axes.front(), APFloat(*epsilon));
  });
}

static Value recognizeLayerNorm(Builder &b, Operation *op) {
  Value result = op->getResult(0);
  // A constant with more axes could broadcast the result beyond the input's shape.
  auto tryNorm = [&](Value centered, Value deviation) {
    return centered.getType() == result.getType() ? buildNorm(b, centered, deviation) : Value();
  };
  if (auto quotient = dyn_cast<DivOp>(op))
    return tryNorm(quotient.getLhs(), quotient.getRhs());
  return matchEitherOrder<MulOp>(result, [&](Value centered, Value factor) {
    auto reciprocal = factor.getDefiningOp<DivOp>();
    return reciprocal && getUniformValue(reciprocal.getLhs()) == 1.0
               ? tryNorm(centered, reciprocal.getRhs())
               : Value();
  });
}

namespace {
struct RecognizeLayerNorm : impl::RecognizeLayerNormBase<RecognizeLayerNorm> {
  void runOnOperation() override { mergeInOrder(getOperation(), recognizeLayerNorm); }
};
} // namespace

} // namespace ingot
