// Loss functions.

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// `scores` is `[batch, classes, space...]`, and input 1 names a class for each of the other
/// places.
static Value negativeLogLikelihood(Node &node, Builder &b, Formula scores) {
  if (!node.requireRank(scores, 2))
    return {};
  ArrayRef<Dim> shape = shapeOf(scores);
  Dim batch = shape[0], classes = shape[1], space = product(shape.drop_front(2));
  Shape places = joinShapes({batch, shape.drop_front(2)});
  Formula labels(b, node.input(1));
  auto agree = [&](const Dim &actual, const Dim &needed) {
    return node.checks().equal(actual, needed, "the labels must match the scores");
  };
  if (!isInteger(elementOf(labels)) || !std::ranges::equal(shapeOf(labels), places, agree))
    return node.fail("the labels are {0}, but must be integers of the shape {1}",
                     typeOf(labels).str(), toString(places));

  labels = labels.toSi64().reshape({batch, space});
  Formula isIgnored = node.has("ignore_index")
                          ? labels.equals(b.weakInt(node.integer("ignore_index", 0)))
                          : Formula::of(b, 0).equals(1);
  labels = labels.like(b.index(labels.unless(isIgnored, 0), classes));
  Formula weights = scores.like(1).broadcast({batch, space});
  if (Value given = node.input(2))
    weights =
        scores.like(widen(b, node.vector(given, classes, "weight", "classes"))).gather(labels, 0);

  Formula cells =
      (Formula::count(b, batch, 1) * classes + labels) * space + Formula::count(b, space);
  Formula losses =
      (-scores.reshape({product(shape)}).gather(cells, 0) * weights).unless(isIgnored, 0);
  StringRef reduction = node.choice("reduction", {"mean", "sum", "none"});
  losses = reduction == "none" ? losses.reshape(places) : losses.reduceAll<ReduceSumOp>();
  if (reduction == "mean")
    losses = losses / weights.unless(isIgnored, 0).reduceAll<ReduceSumOp>();
  return losses.to(elementOf(node.input(0)));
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
