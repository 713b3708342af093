// Activation functions, softmax and dropout.

#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/paddle/Operators.h"

namespace ingot::frontends::paddle {
using namespace graph;
using graph::Builder;

/// Imports a function of floats, which is computed in at least f32 if it `widens`.
template <Value (*compose)(Node &, Formula), bool widens = false>
static Value importFunction(Node &node, Builder &b) {
  Value x = node.tensor("x");
  if (!isFloat(elementOf(x)))
    return node.fail("works on floats, but its input is {0}", typeOf(x).str());
  return b.cast(compose(node, {b, widens ? widen(b, x) : x}), elementOf(x));
}

static Value importRelu(Node &node, Builder &b) {
  return b.create<MaxOp>(node.tensor("x"), b.weakInt(0));
}

static Value clamp(Formula x, double least, double most) {
  return clampTo(x.builder(), x, x.like(least), x.like(most));
}

static Value relu6(Node &node, Formula x) { return clamp(x, 0, node.real("threshold", 6)); }

static Value hardTanh(Node &node, Formula x) {
  double least = node.real("t_min", 0);
  return clamp(x, least, node.real("t_max", 24));
}

static Value leakyRelu(Node &node, Formula x) {
  return whereNegative(x.builder(), x, x * node.real("negative_slope", 0.02));
}

static Value prelu(Node &node, Formula x) {
  Builder &b = x.builder();
  Value slope = node.tensor("alpha");
  StringRef mode = node.choice("mode", {"all", "channel", "element"});
  bool isLast = node.choice("data_format", {"NCHW", "NHWC"}) == "NHWC";
  if (mode == "all")
    slope = node.single(slope, "alpha");
  else if (mode == "channel" && node.requireRank(x, 2))
    slope = alongAxis(b, asVector(b, slope), isLast ? rankOf(x) - 1 : 1, rankOf(x));
  return whereNegative(b, x, x * node.broadcastable(slope, shapeOf(x), "alpha"));
}

static Value elu(Node &node, Formula x) {
  return whereNegative(x.builder(), x, exponentialTail(x.builder(), x, node.real("alpha", 1)));
}

static Value selu(Node &node, Formula x) { return x.like(elu(node, x)) * node.real("scale", 1); }

static Value celu(Node &node, Formula x) {
  double alpha = node.real("alpha", 1);
  return whereNegative(x.builder(), x, exponentialTail(x.builder(), x / alpha, alpha));
}

static Value gelu(Node &node, Formula x) {
  return node.flag("approximate") ? x.apply<GeluTanhOp>() : x.apply<GeluOp>();
}

static Value swish(Node &node, Formula x) {
  double beta = node.real("beta", 1);
  return x * (beta == 1 ? x : x * beta).apply<SigmoidOp>();
}

/// Without `y`, the two halves of the last axis are the gate and the value.
static Value swiglu(Node &node, Formula x) {
  Formula gate = x, value = x.like(node.tensor("y"));
  if (!value && node.requireRank(x, 1)) {
    Dim half = floorDiv(shapeOf(x).back(), 2);
    gate = x.slice(rankOf(x) - 1, 0, half);
    value = x.slice(rankOf(x) - 1, half, shapeOf(x).back() - half);
  }
  return gate * gate.apply<SigmoidOp>() * value;
}

static Value logit(Node &node, Formula x) {
  double epsilon = node.real("eps", 1e-6);
  Formula chance = epsilon > 0 ? x.clamp(epsilon, 1 - epsilon) : x;
  return (chance / (-chance + 1)).apply<LogOp>();
}

static Value hardSigmoidOf(Node &node, Formula x) {
  double slope = node.real("slope", 0.2F);
  return hardSigmoid(x.builder(), x, slope, node.real("offset", 0.5));
}

/// x * clamp(x + offset, 0, threshold) / scale
static Value hardSwish(Node &node, Formula x) {
  double offset = node.real("offset", 3), threshold = node.real("threshold", 6),
         scale = node.real("scale", 6);
  if (threshold == scale && scale > 0)
    return x * hardSigmoid(x.builder(), x, 1 / scale, offset / scale);
  return x * clamp(x + offset, 0, threshold) / scale;
}

/// It is `x` itself where beta * x exceeds `threshold`.
static Formula softplusUpTo(Formula x, double beta, double threshold) {
  Formula scaled = x * beta;
  return x.where(scaled > threshold, x.like(softplus(x.builder(), scaled)) / beta);
}

static Value softplusOf(Node &node, Formula x) {
  double beta = node.real("beta", 1);
  return softplusUpTo(x, beta, node.real("threshold", 20));
}

static Value mish(Node &node, Formula x) {
  return x * softplusUpTo(x, 1, node.real("lambda", 20)).apply<TanhOp>();
}

static Value logSigmoid(Node &, Formula x) { return -x.like(softplus(x.builder(), -x)); }

static Value softsign(Node &, Formula x) { return x / (x.abs() + 1); }

static Value tanhShrink(Node &, Formula x) { return x - x.apply<TanhOp>(); }

static Value scaledTanh(Node &node, Formula x) {
  Formula inner = x * node.real("scale_a", 0.67);
  return inner.apply<TanhOp>() * node.real("scale_b", 1.7159);
}

static Value hardShrink(Node &node, Formula x) {
  return x.unless(x.abs() <= node.real("threshold", 0.5), 0);
}

static Value softShrink(Node &node, Formula x) {
  double threshold = node.real("threshold", 0.5);
  return x - x.clamp(-threshold, threshold);
}

static Value thresholdedRelu(Node &node, Formula x) {
  Formula isCut = x <= node.real("threshold", 1);
  return x.unless(isCut, node.real("value", 0));
}

template <bool isLog>
static Value softmax(Node &node, Formula x) {
  int64_t axis = node.axisOf(x, "axis", -1);
  Formula rows = x.like(x.builder().expandToRank(x, 1));
  return (isLog ? x.like(logSoftmax(x.builder(), rows, axis)) : rows.apply<SoftmaxOp>(axis))
      .reshape(shapeOf(x));
}

static Value dropout(Node &node, Formula x) {
  node.dismiss({"seed", "fix_seed", "seed_tensor"});
  bool scales =
      node.choice("mode", {"downgrade_in_infer", "upscale_in_train"}) != "upscale_in_train";
  double rate = node.real("p", 0.5);
  if (!node.flag("is_test") && rate != 0)
    return node.fail("was saved in training mode; call eval() on the model before saving it");
  return scales && rate != 0 ? x * (1 - rate) : x;
}

static constexpr Operator kOperators[] = {
    {"celu", "x", importFunction<celu, true>},
    {"dropout", "x seed_tensor? p?", importFunction<dropout>},
    {"elu", "x", importFunction<elu, true>},
    {"gelu", "x", importFunction<gelu>},
    {"hardshrink", "x", importFunction<hardShrink>},
    {"hardsigmoid", "x", importFunction<hardSigmoidOf>},
    {"hardswish", "x", importFunction<hardSwish>},
    {"hardtanh", "x", importFunction<hardTanh>},
    {"leaky_relu", "x", importFunction<leakyRelu>},
    {"log_softmax", "x", importFunction<softmax<true>>},
    {"logit", "x", importFunction<logit, true>},
    {"logsigmoid", "x", importFunction<logSigmoid, true>},
    {"mish", "x", importFunction<mish, true>},
    {"prelu", "x alpha", importFunction<prelu>},
    {"relu", "x", importRelu},
    {"relu6", "x", importFunction<relu6>},
    {"selu", "x", importFunction<selu, true>},
    {"sigmoid", "x", importUnary<SigmoidOp>},
    {"silu swish", "x", importFunction<swish>},
    {"softmax", "x", importFunction<softmax<false>>},
    {"softplus", "x", importFunction<softplusOf, true>},
    {"softshrink", "x", importFunction<softShrink>},
    {"softsign", "x", importFunction<softsign>},
    {"stanh", "x", importFunction<scaledTanh>},
    {"swiglu", "x y?", importFunction<swiglu>},
    {"tanh", "x", importUnary<TanhOp>},
    {"tanh_shrink", "x", importFunction<tanhShrink, true>},
    {"thresholded_relu", "x", importFunction<thresholdedRelu>},
};

ArrayRef<Operator> activationOperators() { return kOperators; }

} // namespace ingot::frontends::paddle
