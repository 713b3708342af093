// One step of Adagrad or Momentum, from ai.onnx.preview.training.

#include "lib/frontends/onnx/Operators.h"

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
  /// What the optimizer keeps from step to step.
  Value memory;
};
struct Update {
  Value weights, memory;
};
} // namespace

/// The inputs after the rate and the count, and the outputs, are grouped by role and not by tensor.
template <Update (*update)(Node &, Builder &, const Step &)>
static Value importOptimizer(Node &node, Builder &b) {
  ArrayRef<Value> inputs = node.allInputs().drop_front(2);
  size_t tensors = inputs.size() / 3;
  if (inputs.size() % 3 != 0 || node.outputCount() != tensors * 2)
    return node.fail("needs 3 inputs and 2 outputs for each tensor");
  Value first;
  for (size_t i = 0; i < tensors; ++i) {
    Value weights = inputs[i];
    Type element = elementOf(weights);
    if (!isFloat(element))
      return node.fail("works on floats, but a tensor is {0}", typeOf(weights).str());
    Value decay = b.mul(weights, b.weakFloat(node.real("norm_coefficient", 0)));
    Update next = update(node, b,
                         {b.cast(node.single(node.input(0), "R"), element),
                          b.cast(node.single(node.input(1), "T"), element), weights,
                          b.add(decay, inputs[tensors + i]), inputs[2 * tensors + i]});
    node.setOutput(i, next.weights);
    node.setOutput(tensors + i, next.memory);
    first = i == 0 ? next.weights : first;
  }
  return first;
}

static Update updateAdagrad(Node &node, Builder &b, const Step &step) {
  Value age = b.mul(step.count, b.weakFloat(node.real("decay_factor", 0)));
  Value rate = b.div(step.rate, b.add(age, b.weakFloat(1)));
  Value squares = b.add(step.memory, b.mul(step.gradient, step.gradient));
  Value size = b.add(b.create<SqrtOp>(squares), b.weakFloat(node.real("epsilon", 1e-6F)));
  return {b.sub(step.weights, b.mul(rate, b.div(step.gradient, size))), squares};
}

static Update updateMomentum(Node &node, Builder &b, const Step &step) {
  for (StringRef name : {"alpha", "beta", "mode", "norm_coefficient"})
    node.require(name);
  Value alpha = b.weakFloat(node.real("alpha", 0));
  Value damped = b.mul(step.gradient, b.weakFloat(node.real("beta", 1)));
  Value isLater = b.create<LtOp>(b.weakFloat(0), step.count);
  Value push = b.create<SelectOp>(isLater, damped, step.gradient);
  Value velocity = b.add(b.mul(step.memory, alpha), push), direction = velocity;
  if (node.choice("mode", {"standard", "nesterov"}) == "nesterov")
    direction = b.add(step.gradient, b.mul(velocity, alpha));
  return {b.sub(step.weights, b.mul(step.rate, direction)), velocity};
}

// clang-format off
static constexpr Operator kOperators[] = {
    {"ai.onnx.preview.training.Adagrad", 1, {5, kAnyNumber}, Floats,
     importOptimizer<updateAdagrad>, {2, kAnyNumber}},
    {"ai.onnx.preview.training.Momentum", 1, {5, kAnyNumber}, Floats,
     importOptimizer<updateMomentum>, {2, kAnyNumber}},
};
// clang-format on

ArrayRef<Operator> optimizerOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
