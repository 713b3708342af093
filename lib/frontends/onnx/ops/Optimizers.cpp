// One step of the optimizers in ai.onnx.preview.training.

#include "lib/frontends/onnx/ops/Parts.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

namespace {
/// What the update of one tensor starts from, all in that tensor's type.
struct Step {
  Value rate, count, weights;
  /// With the term of the L2 norm.
  Value gradient;
  SmallVector<Value, 2> moments;
};
} // namespace

/// The inputs after the rate and the count, and the outputs, are grouped by role and not by tensor.
template <size_t kMoments, SmallVector<Value> (*update)(Node &, Builder &, const Step &)>
static Value importOptimizer(Node &node, Builder &b) {
  ArrayRef<Value> inputs = node.allInputs().drop_front(2);
  size_t tensors = inputs.size() / (kMoments + 2);
  if (inputs.size() % (kMoments + 2) != 0 || node.outputCount() != tensors * (kMoments + 1))
    return node.fail("needs {0} inputs and {1} outputs for each tensor", kMoments + 2,
                     kMoments + 1);
  Value first;
  for (size_t i = 0; i < tensors; ++i) {
    Value weights = inputs[i];
    Type element = elementOf(weights);
    if (!isFloat(element))
      return node.fail("works on floats, but a tensor is {0}", typeOf(weights).str());
    Value decay = b.mul(weights, b.weakFloat(node.real("norm_coefficient", 0)));
    Step step{b.cast(node.single(node.input(0), "R"), element),
              b.cast(node.single(node.input(1), "T"), element), weights,
              b.add(decay, inputs[tensors + i])};
    for (size_t moment = 0; moment < kMoments; ++moment)
      step.moments.push_back(inputs[(2 + moment) * tensors + i]);
    SmallVector<Value> results = update(node, b, step);
    for (auto [role, result] : llvm::enumerate(results))
      node.setOutput(role * tensors + i, result);
    first = i == 0 ? results[0] : first;
  }
  return first;
}

/// Moves the weights by rate * direction / (sqrt(squares) + epsilon).
static Value descend(Node &node, Builder &b, Value weights, Value rate, Value direction,
                     Value squares) {
  Value size = b.add(b.create<SqrtOp>(squares), b.weakFloat(node.real("epsilon", 1e-6F)));
  return b.sub(weights, b.mul(rate, b.div(direction, size)));
}

static Value afterFirstStep(Builder &b, const Step &step, Value later, Value first) {
  return b.create<SelectOp>(b.create<LtOp>(b.weakFloat(0), step.count), later, first);
}

static SmallVector<Value> updateAdagrad(Node &node, Builder &b, const Step &step) {
  Value age = b.mul(step.count, b.weakFloat(node.real("decay_factor", 0)));
  Value rate = b.div(step.rate, b.add(age, b.weakFloat(1)));
  Value squares = b.add(step.moments[0], b.mul(step.gradient, step.gradient));
  return {descend(node, b, step.weights, rate, step.gradient, squares), squares};
}

static SmallVector<Value> updateAdam(Node &node, Builder &b, const Step &step) {
  double alpha = node.real("alpha", 0.9F), beta = node.real("beta", 0.999F);
  auto blend = [&](Value old, Value now, double kept) {
    Value remainder = b.mul(old, b.weakFloat(kept));
    return b.add(remainder, b.mul(now, b.weakFloat(1 - kept)));
  };
  auto warmth = [&](double kept) {
    Value power = b.create<PowOp>(b.constant(kept, elementOf(step.weights)), step.count);
    return b.sub(b.weakFloat(1), power);
  };
  Value mean = blend(step.moments[0], step.gradient, alpha);
  Value squares = blend(step.moments[1], b.mul(step.gradient, step.gradient), beta);
  Value corrected = b.mul(step.rate, b.create<SqrtOp>(warmth(beta)));
  Value rate = afterFirstStep(b, step, b.div(corrected, warmth(alpha)), step.rate);
  Value moved = descend(node, b, step.weights, rate, mean, squares);
  return {b.mul(moved, b.weakFloat(1 - node.real("norm_coefficient_post", 0))), mean, squares};
}

static SmallVector<Value> updateMomentum(Node &node, Builder &b, const Step &step) {
  for (StringRef name : {"alpha", "beta", "mode", "norm_coefficient"})
    node.require(name);
  Value alpha = b.weakFloat(node.real("alpha", 0));
  Value damped = b.mul(step.gradient, b.weakFloat(node.real("beta", 1)));
  Value push = afterFirstStep(b, step, damped, step.gradient);
  Value velocity = b.add(b.mul(step.moments[0], alpha), push), direction = velocity;
  if (node.choice("mode", {"standard", "nesterov"}) == "nesterov")
    direction = b.add(step.gradient, b.mul(velocity, alpha));
  return {b.sub(step.weights, b.mul(step.rate, direction)), velocity};
}

// clang-format off
static constexpr Operator kOperators[] = {
    {"ai.onnx.preview.training.Adagrad", 1, {5, kAnyNumber}, Floats,
     importOptimizer<1, updateAdagrad>, {2, kAnyNumber}},
    {"ai.onnx.preview.training.Adam", 1, {6, kAnyNumber}, Floats,
     importOptimizer<2, updateAdam>, {3, kAnyNumber}},
    {"ai.onnx.preview.training.Momentum", 1, {5, kAnyNumber}, Floats,
     importOptimizer<1, updateMomentum>, {2, kAnyNumber}},
};
// clang-format on

ArrayRef<Operator> optimizerOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
