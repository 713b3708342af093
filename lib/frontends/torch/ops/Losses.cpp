// Loss functions, with which a model may score its own results.

#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

/// Applies `reduction`. A mean divides by the sum of `weights`, if there are any.
static Value reduceLosses(Node &node, Formula losses, Value weights = {}) {
  enum Reduction : uint8_t { None, Mean, Sum };
  int64_t reduction = node.integer("reduction", Mean);
  if (reduction < None || reduction > Sum)
    return node.fail("reduction {0} is not supported", reduction);
  if (reduction == Mean && !weights)
    losses = losses.reduceAll<ReduceMeanOp>();
  else if (reduction != None)
    losses = losses.reduceAll<ReduceSumOp>();
  if (reduction == Mean && weights)
    losses = losses / losses.like(weights).reduceAll<ReduceSumOp>();
  return losses.to(node.resultElement());
}

/// A loss that compares each element with its target.
template <Formula (*compose)(Node &, Formula x, Formula target)>
static Value importElementLoss(Node &node, Builder &b) {
  Type element = widened(node.resultElement());
  Formula x = readAs(node, b, "self", element);
  Formula losses = compose(node, x, readAs(node, b, "target", element));
  return reduceLosses(node, node.has("weight") ? losses * node.operand("weight", element) : losses);
}

static Formula absoluteError(Node &, Formula x, Formula target) { return (x - target).abs(); }

static Formula squaredError(Node &, Formula x, Formula target) {
  Formula error = x - target;
  return error * error;
}

static Formula smoothError(Node &node, Formula x, Formula target) {
  bool isHuber = node.name() == "huber_loss";
  double knee = node.real(isHuber ? "delta" : "beta", 1);
  Formula error = (x - target).abs();
  Formula smooth = (error * error * 0.5 / knee).where(error < knee, error - knee / 2);
  return isHuber ? smooth * knee : smooth;
}

/// As in torch, a logarithm is never below -100.
static Formula binaryEntropy(Node &, Formula x, Formula target) {
  Formula ofFalse = (target - 1) * (-x).apply<MathOp>(StringRef("log1p")).max(-100);
  return ofFalse - target * x.apply<LogOp>().max(-100);
}

static Formula binaryEntropyOfLogits(Node &node, Formula x, Formula target) {
  Formula surprise = x.like(softplus(x.builder(), -x));
  if (node.has("pos_weight"))
    surprise = surprise * ((x.like(node.operand("pos_weight", elementOf(x))) - 1) * target + 1);
  return (-target + 1) * x + surprise;
}

/// nll_loss takes logarithms of probabilities, and cross_entropy_loss scores.
static Value importClassLoss(Node &node, Builder &b) {
  Value scores = widen(b, node.tensor()), targets = node.tensor("target");
  if (isFloat(elementOf(targets)) || node.real("label_smoothing", 0) != 0)
    return node.fail("takes only class indices, without label smoothing; run_decompositions() on "
                     "the exported program replaces the other forms");
  Formula batch(b, b.expandToRank(scores, 2));
  if (node.name() == "cross_entropy_loss")
    batch = {b, logSoftmax(b, batch, 1)};
  int64_t ignored = node.integer("ignore_index", -100);
  // A negative class would count from the end, so it is moved out of range.
  Formula labels = Formula(b, b.expandToRank(targets, 1)).toSi64();
  labels = labels.where((labels >= 0) | labels.equals(Dim(ignored)), Dim(INT64_MIN));
  std::optional<Losses> losses =
      measureLosses(node, batch, labels, node.optionalTensor("weight"), ignored);
  if (!losses)
    return {};
  return reduceLosses(node, losses->values.reshape(shapeOf(targets)), losses->weights);
}

static constexpr Operator kOperators[] = {
    {"binary_cross_entropy", importElementLoss<binaryEntropy>},
    {"binary_cross_entropy_with_logits", importElementLoss<binaryEntropyOfLogits>},
    {"cross_entropy_loss nll_loss nll_loss2d nll_loss_nd", importClassLoss},
    {"huber_loss smooth_l1_loss", importElementLoss<smoothError>},
    {"l1_loss", importElementLoss<absoluteError>},
    {"mse_loss", importElementLoss<squaredError>},
};

ArrayRef<Operator> lossOperators() { return kOperators; }

} // namespace ingot::frontends::torch
