// Activation functions.

#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

static Value importRelu(Node &node, Builder &b) { return Formula(b, node.tensor()).max(0); }

static Value importRelu6(Node &node, Builder &b) { return Formula(b, node.tensor()).max(0).min(6); }

static Value importHardTanh(Node &node, Builder &b) {
  Formula x(b, node.tensor());
  x = x.max(node.operand("min_val", elementOf(x), -1));
  return x.min(node.operand("max_val", node.resultElement(), 1));
}

static Value importThreshold(Node &node, Builder &b) {
  Formula x(b, node.tensor()), wide(b, widen(b, x));
  Formula isCut = wide <= node.operand("threshold", elementOf(wide));
  return x.unless(isCut, node.operand("value", elementOf(x)));
}

static Formula leak(Formula x, const Formula::Operand &slope) {
  return x.like(whereNegative(x.builder(), x, x * slope));
}

static Formula leakyRelu(Node &node, Formula x) {
  return leak(x, node.operand("negative_slope", elementOf(x), 0.01));
}

/// Outside training, the slope is the middle of its range.
static Formula randomRelu(Node &node, Formula x) {
  node.dismiss({"noise"});
  if (node.flag("training"))
    node.failInTraining();
  return leak(x, (node.real("lower", 1.0 / 8) + node.real("upper", 1.0 / 3)) / 2);
}

static Value importPRelu(Node &node, Builder &b) {
  Formula x(b, node.tensor());
  Value slopes = node.tensor("weight");
  if (node.name() == "prelu")
    slopes = rankOf(x) < 2 ? node.single(slopes, "weight")
                           : alongAxis(b, asVector(b, slopes), 1, rankOf(x));
  return leak(x, slopes);
}

static Formula exponentialUnit(Formula x, double alpha, double scale, double inputScale) {
  Builder &b = x.builder();
  Value tail = exponentialTail(b, inputScale == 1 ? x : x * inputScale, alpha);
  Formula unit(b, whereNegative(b, x, tail));
  return scale == 1 ? unit : unit * scale;
}

static Formula elu(Node &node, Formula x) {
  return exponentialUnit(x, node.real("alpha", 1), node.real("scale", 1),
                         node.real("input_scale", 1));
}

static Formula selu(Node &, Formula x) {
  return exponentialUnit(x, 1.6732632423543772, 1.0507009873554805, 1);
}

static Formula celu(Node &node, Formula x) {
  double alpha = node.real("alpha", 1);
  return exponentialUnit(x, alpha, 1, 1 / alpha);
}

static Value importGelu(Node &node, Builder &b) {
  return node.choice("approximate", {"none", "tanh"}) == "none"
             ? importFloatOp<GeluOp>(node, b)
             : importFloatOp<GeluTanhOp>(node, b);
}

static Formula silu(Node &, Formula x) { return x * x.apply<SigmoidOp>(); }

static Formula softRelu(Formula x) { return x.like(softplus(x.builder(), x)); }

static Formula softPlus(Node &node, Formula x) {
  double beta = node.real("beta", 1);
  Formula scaled = beta == 1 ? x : x * beta, soft = softRelu(scaled);
  return x.where(scaled > node.real("threshold", 20), beta == 1 ? soft : soft / beta);
}

static Formula mish(Node &, Formula x) { return x * softRelu(x).apply<TanhOp>(); }
static Formula logSigmoid(Node &, Formula x) { return -softRelu(-x); }

static Formula hardGate(Node &, Formula x) {
  return x.like(hardSigmoid(x.builder(), x, 1.0 / 6, 0.5));
}
static Formula hardSwish(Node &node, Formula x) { return x * hardGate(node, x); }

static Formula hardShrink(Node &node, Formula x) {
  return x.unless(x.abs() <= node.real("lambd", 0.5), 0);
}

static Formula softShrink(Node &node, Formula x) {
  double threshold = node.real("lambd", 0.5);
  return x - x.clamp(-threshold, threshold);
}

static Formula gatedUnit(Node &node, Formula x) {
  std::optional<Along> along = readAlong(node, x.builder(), x, -1);
  if (!along)
    return {x.builder(), nullptr};
  Dim half = floorDiv(along->extent(), 2);
  return along->x.slice(along->axis, 0, half) *
         along->x.slice(along->axis, half, half).apply<SigmoidOp>();
}

static constexpr Operator kOperators[] = {
    {"celu", importComposed<celu>},
    {"elu", importComposed<elu>},
    {"gelu", importGelu},
    {"glu", importComposed<gatedUnit>},
    {"hardshrink", importComposed<hardShrink>},
    {"hardsigmoid", importComposed<hardGate>},
    {"hardswish", importComposed<hardSwish>},
    {"hardtanh", importHardTanh},
    {"leaky_relu", importComposed<leakyRelu>},
    {"log_sigmoid log_sigmoid_forward", importComposed<logSigmoid>},
    {"mish", importComposed<mish>},
    {"prelu _prelu_kernel", importPRelu},
    {"relu", importRelu},
    {"relu6", importRelu6},
    {"rrelu rrelu_with_noise rrelu_with_noise_functional", importComposed<randomRelu>},
    {"selu", importComposed<selu>},
    {"sigmoid special_expit", importFloatOp<SigmoidOp>},
    {"silu", importComposed<silu>},
    {"softplus", importComposed<softPlus>},
    {"softshrink", importComposed<softShrink>},
    {"tanh", importFloatOp<TanhOp>},
    {"threshold", importThreshold},
};

ArrayRef<Operator> activationOperators() { return kOperators; }

} // namespace ingot::frontends::torch
