// Activation functions. Each but Shrink keeps a NaN.

#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// Imports a composition that is computed in at least f32.
template <Value (*compose)(Node &, Builder &, Value)>
static Value importWidened(Node &node, Builder &b) {
  Value x = node.input(0);
  return b.cast(compose(node, b, widen(b, x)), elementOf(x));
}

static Value importRelu(Node &node, Builder &b) {
  return b.create<MaxOp>(node.input(0), b.weakInt(0));
}

static Value importClip(Node &node, Builder &b) {
  Value x = node.input(0);
  if (node.opset() < 11) {
    if (!isFloat(elementOf(x)))
      return node.fail("works on floats in opset {0}, but its input is {1}", node.opset(),
                       typeOf(x).str());
    constexpr float kLargest = std::numeric_limits<float>::max();
    return clampTo(b, x, b.weakFloat(node.real("min", -kLargest)),
                   b.weakFloat(node.real("max", kLargest)));
  }
  if (Value least = node.input(1))
    x = b.create<MaxOp>(x, node.single(least, "min"));
  if (Value most = node.input(2))
    x = b.create<MinOp>(x, node.single(most, "max"));
  return x;
}

static Value importLeakyRelu(Node &node, Builder &b) {
  Value x = node.input(0);
  return whereNegative(b, x, b.mul(x, b.weakFloat(node.real("alpha", 0.01F))));
}

static Value importPRelu(Node &node, Builder &b) {
  Value x = node.input(0);
  return whereNegative(b, x, b.mul(x, node.broadcastable(node.input(1), shapeOf(x), "slope")));
}

static Value importThresholdedRelu(Node &node, Builder &b) {
  Value x = node.input(0);
  Value isCut = b.create<LeOp>(x, b.weakFloat(node.real("alpha", 1)));
  return b.create<SelectOp>(isCut, b.weakFloat(0), x);
}

static Value importHardSigmoid(Node &node, Builder &b) {
  return hardSigmoid(b, node.input(0), node.real("alpha", 0.2F), node.real("beta", 0.5F));
}

static Value importHardSwish(Node &node, Builder &b) {
  Value x = node.input(0);
  return b.mul(x, hardSigmoid(b, x, 1.0 / 6, 0.5));
}

static Value importGelu(Node &node, Builder &b) {
  bool exact = node.choice("approximate", {"none", "tanh"}) == "none";
  return exact ? importUnary<GeluOp>(node, b) : importUnary<GeluTanhOp>(node, b);
}

static Value importSwish(Node &node, Builder &b) {
  Value x = node.input(0);
  double alpha = node.real("alpha", 1);
  return b.mul(x, b.create<SigmoidOp>(alpha == 1 ? x : b.mul(x, b.weakFloat(alpha))));
}

static Value importSoftsign(Node &node, Builder &b) {
  Value x = node.input(0);
  return b.div(x, b.add(b.create<AbsOp>(x), b.weakFloat(1)));
}

static Value importShrink(Node &node, Builder &b) {
  Type element = elementOf(node.input(0));
  // The bias and the threshold may be fractions, even for integers.
  Value x = isFloat(element) ? widen(b, node.input(0))
                             : b.cast(node.input(0), Float64Type::get(b.getContext()));
  double threshold = node.real("lambd", 0.5F);
  Value bias = b.weakFloat(node.real("bias", 0));
  Value upper =
      b.create<SelectOp>(b.create<LtOp>(b.weakFloat(threshold), x), b.sub(x, bias), b.weakFloat(0));
  return b.cast(
      b.create<SelectOp>(b.create<LtOp>(x, b.weakFloat(-threshold)), b.add(x, bias), upper),
      element);
}

static Value composeElu(Node &node, Builder &b, Value x) {
  return whereNegative(b, x, exponentialTail(b, x, node.real("alpha", 1)));
}

static Value composeSelu(Node &node, Builder &b, Value x) {
  Value elu = whereNegative(b, x, exponentialTail(b, x, node.real("alpha", 1.67326319F)));
  return b.mul(elu, b.weakFloat(node.real("gamma", 1.05070102F)));
}

static Value composeCelu(Node &node, Builder &b, Value x) {
  double alpha = node.real("alpha", 1);
  return whereNegative(b, x, exponentialTail(b, b.div(x, b.weakFloat(alpha)), alpha));
}

static Value composeSoftplus(Node &, Builder &b, Value x) { return softplus(b, x); }

static Value composeMish(Node &, Builder &b, Value x) {
  return b.mul(x, b.create<TanhOp>(softplus(b, x)));
}

static constexpr Operator kOperators[] = {
    {"Celu", 12, 1, Floats, importWidened<composeCelu>},
    {"Clip", 1, {1, 3}, Numbers, importClip},
    {"Elu", 1, 1, Floats, importWidened<composeElu>},
    {"Gelu", 20, 1, Floats, importGelu},
    {"HardSigmoid", 1, 1, Floats, importHardSigmoid},
    {"HardSwish", 14, 1, Floats, importHardSwish},
    {"LeakyRelu", 1, 1, Floats, importLeakyRelu},
    {"Mish", 18, 1, Floats, importWidened<composeMish>},
    {"PRelu", 1, 2, Numbers, importPRelu},
    {"Relu", 1, 1, Numbers, importRelu},
    {"Selu", 1, 1, Floats, importWidened<composeSelu>},
    {"Shrink", 9, 1, Numbers, importShrink},
    {"Sigmoid", 1, 1, Floats, importUnary<SigmoidOp>},
    {"Softplus", 1, 1, Floats, importWidened<composeSoftplus>},
    {"Softsign", 1, 1, Floats, importSoftsign},
    {"Swish", 24, 1, Floats, importSwish},
    {"Tanh", 1, 1, Floats, importUnary<TanhOp>},
    {"ThresholdedRelu", 10, 1, Floats, importThresholdedRelu},
};

ArrayRef<Operator> activationOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
