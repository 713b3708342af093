// Loss functions.

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

static Value negativeLogLikelihood(Node &node, Builder &b, Formula scores) {
  std::optional<int64_t> ignored;
  if (node.has("ignore_index"))
    ignored = node.integer("ignore_index", 0);
  std::optional<Losses> losses = measureLosses(node, scores, node.input(1), node.input(2), ignored);
  StringRef reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (!losses)
    return {};
  Formula result = reduction == "none" ? losses->values : losses->values.reduceAll<ReduceSumOp>();
  if (reduction == "mean")
    result = result / losses->weights.reduceAll<ReduceSumOp>();
  return result.to(elementOf(node.input(0)));
}

static Value importNegativeLogLikelihoodLoss(Node &node, Builder &b) {
  return negativeLogLikelihood(node, b, {b, widen(b, node.input(0))});
}

static Value importSoftmaxCrossEntropyLoss(Node &node, Builder &b) {
  Value scores = node.input(0);
  if (!node.requireRank(scores, 2))
    return {};
  Formula logarithms(b, logSoftmax(b, widen(b, scores), 1));
  if (node.hasOutput(1))
    node.setOutput(1, logarithms.to(elementOf(scores)));
  return negativeLogLikelihood(node, b, logarithms);
}

static constexpr Operator kOperators[] = {
    {"NegativeLogLikelihoodLoss", 12, {2, 3}, Floats, importNegativeLogLikelihoodLoss},
    {"SoftmaxCrossEntropyLoss", 12, {2, 3}, Floats, importSoftmaxCrossEntropyLoss, {1, 2}},
};

ArrayRef<Operator> lossOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
