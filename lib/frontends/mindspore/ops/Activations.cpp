// Activation functions, softmax and dropout.

#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/mindspore/Operators.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;

/// A function of floats that takes several steps. They are computed in at least f32.
template <Formula (*compose)(Node &, Formula)>
static Item importComposed(Node &node, Builder &b) {
  Formula x = node.formula();
  if (!isFloat(elementOf(x)))
    return node.fail("works on floats, but its input is {0}", typeOf(x).str());
  Value result = compose(node, {b, widen(b, x)}).to(elementOf(x));
  return result && node.name().starts_with("Inplace") ? node.write("x", result) : result;
}

template <typename Op>
static Item importFloatOp(Node &node, Builder &b) {
  return b.create<Op>(node.tensor());
}

static Item importRelu(Node &node, Builder &) {
  Value result = node.formula().max(0);
  return result && node.name() == "InplaceReLU" ? node.write("x", result) : result;
}

static Item importRelu6(Node &node, Builder &) { return node.formula().max(0).min(6); }

static Item importHardTanh(Node &node, Builder &) {
  Formula x = node.formula();
  Formula least = node.formula("min", elementOf(x));
  return x.max(least).min(node.formula("max", elementOf(x)));
}

static Item importGelu(Node &node, Builder &b) {
  return node.choice("approximate", {"none", "tanh"}) == "none"
             ? importFloatOp<GeluOp>(node, b)
             : importFloatOp<GeluTanhOp>(node, b);
}

static Formula fastGelu(Node &, Formula x) { return x * (x * 1.702).apply<SigmoidOp>(); }
static Formula silu(Node &, Formula x) { return x * x.apply<SigmoidOp>(); }

static Formula leak(Formula x, const Formula::Operand &slope) {
  return x.like(whereNegative(x.builder(), x, x * slope));
}
static Formula leakyRelu(Node &node, Formula x) { return leak(x, node.real("slope")); }

static Item importPRelu(Node &node, Builder &b) {
  Formula x = node.formula();
  Value slopes = asVector(b, node.tensor("weight"));
  return leak(x,
              rankOf(x) < 2 ? node.single(slopes, "weight") : alongAxis(b, slopes, 1, rankOf(x)));
}

static Formula exponentialUnit(Formula x, Formula exponent, double alpha) {
  return x.like(whereNegative(x.builder(), x, exponentialTail(x.builder(), exponent, alpha)));
}
static Formula elu(Node &node, Formula x) { return exponentialUnit(x, x, node.real("alpha")); }
static Formula selu(Node &, Formula x) {
  return exponentialUnit(x, x, 1.6732632423543772) * 1.0507009873554805;
}
static Formula celu(Node &node, Formula x) {
  return exponentialUnit(x, x / node.real("alpha"), node.real("alpha"));
}

static Formula softRelu(Node &, Formula x) { return x.like(softplus(x.builder(), x)); }
static Formula scaledSoftRelu(Node &node, Formula x) {
  Formula scaled = x * node.real("beta");
  return x.where(scaled > node.real("threshold"), softRelu(node, scaled) / node.real("beta"));
}
static Formula mish(Node &node, Formula x) { return x * softRelu(node, x).apply<TanhOp>(); }
static Formula logSigmoid(Node &node, Formula x) { return -softRelu(node, -x); }
static Formula softSign(Node &, Formula x) { return x / (x.abs() + 1); }

/// The second result is a buffer for the gradient.
static Item importLogSigmoid(Node &node, Builder &b) {
  return Item::tuple({importComposed<logSigmoid>(node, b), Item::Kind::Missing});
}

static Formula hardGate(Node &, Formula x) {
  return x.like(hardSigmoid(x.builder(), x, 1.0 / 6, 0.5));
}
static Formula hardSwish(Node &node, Formula x) { return x * hardGate(node, x); }
static Formula hardShrink(Node &node, Formula x) {
  return x.unless(x.abs() <= node.real("lambd"), 0);
}
static Formula softShrink(Node &node, Formula x) {
  return x - x.clamp(-node.real("lambd"), node.real("lambd"));
}

static Formula gatedUnit(Node &node, Formula x) {
  std::optional<int64_t> axis = node.axis("axis", x);
  if (!axis)
    return {x.builder(), nullptr};
  Dim half = floorDiv(shapeOf(x)[*axis], 2);
  return x.slice(*axis, 0, half) * x.slice(*axis, half, half).apply<SigmoidOp>();
}

static Item importSoftmax(Node &node, Builder &b) {
  Value x = node.tensor();
  if (Type element = node.isGiven("dtype") ? node.element() : nullptr)
    x = b.cast(x, element);
  std::optional<int64_t> axis = node.axis("axis", x);
  if (!axis)
    return {};
  return node.name() == "Softmax" ? b.create<SoftmaxOp>(x, *axis) : logSoftmax(b, x, *axis);
}

/// Outside training, the layers leave this out.
static Item importDropout(Node &node, Builder &) {
  if (node.name() == "DropoutExt" ? node.real("p") != 0 : node.real("keep_prob") != 1)
    return node.failInTraining();
  return Item::tuple({node.tensor(), Item::Kind::Missing});
}

static constexpr Operator kOperators[] = {
    {"CeLU", "x alpha", importComposed<celu>},
    {"Dropout Dropout2D Dropout3D", "x keep_prob ~Seed0 ~Seed1", importDropout},
    {"DropoutExt", "x p ~seed ~offset", importDropout},
    {"Elu EluExt InplaceElu", "x alpha", importComposed<elu>},
    {"FastGeLU", "x", importComposed<fastGelu>},
    {"GeLU", "x", importFloatOp<GeluTanhOp>},
    {"GeluExt", "x approximate", importGelu},
    {"GLU", "x axis", importComposed<gatedUnit>},
    {"Hardtanh", "x min max", importHardTanh},
    {"HShrink", "x lambd", importComposed<hardShrink>},
    {"HSigmoid", "x", importComposed<hardGate>},
    {"HSwish", "x", importComposed<hardSwish>},
    {"LeakyReLUExt", "x slope", importComposed<leakyRelu>},
    {"LogSigmoid", "x", importLogSigmoid},
    {"LogSoftmax LogSoftmaxExt Softmax", "x axis dtype", importSoftmax},
    {"Mish MishExt", "x", importComposed<mish>},
    {"PReLU", "x weight", importPRelu},
    {"ReLU InplaceReLU", "x", importRelu},
    {"ReLU6", "x", importRelu6},
    {"SeLU SeLUExt", "x", importComposed<selu>},
    {"Sigmoid", "x", importFloatOp<SigmoidOp>},
    {"SiLU InplaceSiLU", "x", importComposed<silu>},
    {"Softplus", "x", importComposed<softRelu>},
    {"SoftplusExt", "x beta threshold", importComposed<scaledSoftRelu>},
    {"SoftShrink", "x lambd", importComposed<softShrink>},
    {"Softsign", "x", importComposed<softSign>},
    {"Tanh", "x", importFloatOp<TanhOp>},
};

ArrayRef<Operator> activationOperators() { return kOperators; }

} // namespace ingot::frontends::mindspore
