// Finds GELU as exporters spell it: the product of 1/2, x and a gate, associated in any way.
// The gate is 1 + erf(x / sqrt(2)), or 1 + tanh(sqrt(2/pi) * (x + 0.044715 * x^3)).

#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include <numbers>

namespace ingot {
#define GEN_PASS_DEF_RECOGNIZEGELU
#include "passes/Passes.h.inc"

using namespace graph;

static bool isCubeOf(Value value, Value x) {
  return bool(matchEitherOrder<MulOp>(value, [&](Value first, Value rest) {
    auto square = rest.getDefiningOp<MulOp>();
    return first == x && square && square.getLhs() == x && square.getRhs() == x ? x : Value();
  }));
}

static bool isTanhArgumentOf(Value value, Value x) {
  Value sum = matchScaledBy(value, std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return bool(matchEitherOrder<AddOp>(sum, [&](Value linear, Value cubic) {
    return linear == x && isCubeOf(matchScaledBy(cubic, 0.044715), x) ? x : Value();
  }));
}

static Value recognizeGelu(Builder &b, Operation *op) {
  Value result = op->getResult(0);
  auto tryGate = [&](Value x, Value gate) {
    if (!x || x.getType() != result.getType())
      return Value();
    return matchEitherOrder<AddOp>(gate, [&](Value one, Value curve) {
      if (!isNear(one, 1))
        return Value();
      if (matchScaledBy(matchInputOf<ErfOp>(curve), 1 / std::numbers::sqrt2) == x)
        return b.create<GeluOp>(x);
      return isTanhArgumentOf(matchInputOf<TanhOp>(curve), x) ? b.create<GeluTanhOp>(x) : Value();
    });
  };
  if (Value unhalved = matchScaledBy(result, 0.5))
    return matchEitherOrder<MulOp>(unhalved, tryGate);
  return matchEitherOrder<MulOp>(result, [&](Value x, Value gate) {
    Value found = tryGate(matchScaledBy(x, 0.5), gate);
    return found ? found : tryGate(x, matchScaledBy(gate, 0.5));
  });
}

namespace {
struct RecognizeGelu : impl::RecognizeGeluBase<RecognizeGelu> {
  void runOnOperation() override { mergeInOrder(getOperation(), recognizeGelu); }
};
} // namespace

} // namespace ingot
