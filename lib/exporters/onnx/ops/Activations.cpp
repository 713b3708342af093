// Puts together the activations that importers take apart, since tools fuse them by their names.

#include "lib/exporters/onnx/Rules.h"
#include "passes/Rewriting.h"

namespace ingot::exporters::onnx {
using namespace ingot::graph;

namespace {
/// A float combined with a number that does not change its shape.
struct WithNumber {
  explicit operator bool() const { return bool(base); }

  Value base;
  double number = 0;
};
} // namespace

/// `Op` must commute.
template <typename Op>
static WithNumber matchNumber(Value value) {
  WithNumber found;
  found.base = matchEitherOrder<Op>(value, [&](Value base, Value other) {
    std::optional<double> number = getUniformValue(other);
    found.number = number.value_or(0);
    bool fits = number && !std::isnan(*number) && base.getType() == value.getType();
    return fits && isFloat(elementOf(base)) ? base : Value();
  });
  return found;
}

/// The `x` of `x` combined with exactly `number`, or null.
template <typename Op>
static Value matchNumber(Value value, double number) {
  WithNumber found = matchNumber<Op>(value);
  return found.number == number ? found.base : Value();
}

static Wire writeRelu(Emitter &e, MaxOp op) {
  Value x = matchNumber<MaxOp>(op, 0);
  return x ? e.node("Relu", e.widened(x)) : Wire();
}

template <typename Outer, typename Inner>
static Wire writeClip(Emitter &e, Outer op) {
  WithNumber outer = matchNumber<Outer>(op), inner = matchNumber<Inner>(outer.base);
  auto [least, most] = std::is_same_v<Outer, MinOp> ? std::pair(inner.number, outer.number)
                                                    : std::pair(outer.number, inner.number);
  if (!inner || least > most)
    return {};
  Wire x = e.widened(inner.base);
  return e.node("Clip", {x, e.like(x, least), e.like(x, most)});
}

/// `x`, with its slope and its offset, if `value` clamps a line to [0, 1].
static std::pair<WithNumber, double> matchHardSigmoid(Value value) {
  WithNumber line = matchNumber<AddOp>(matchNumber<MaxOp>(matchNumber<MinOp>(value, 1), 0));
  return {matchNumber<MulOp>(line.base), line.number};
}

static Wire writeHardSigmoid(Emitter &e, MinOp op) {
  auto [x, offset] = matchHardSigmoid(op);
  if (!x || elementOf(op).isF64())
    return {};
  return e.node("HardSigmoid", e.widened(x.base),
                {{"alpha", float(x.number)}, {"beta", float(offset)}});
}

static Wire writeHardSwish(Emitter &e, MulOp op) {
  Value x = matchEitherOrder<MulOp>(op, [](Value base, Value gate) {
    auto [line, offset] = matchHardSigmoid(gate);
    return line.base == base && float(line.number) == 1.0F / 6 && offset == 0.5 ? base : Value();
  });
  return x && !elementOf(op).isF64() ? e.since(14, e.node("HardSwish", e.widened(x))) : Wire();
}

/// The `x` of a choice between `x` and a value for where it is negative, or null.
static Value matchOnNegative(SelectOp op) {
  auto test = op.getCondition().getDefiningOp<LtOp>();
  Value x = op.getIfFalse();
  bool matches = test && test.getLhs() == x && getUniformValue(test.getRhs()) == 0.0;
  return matches && x.getType() == op.getType() && isFloat(elementOf(x)) ? x : Value();
}

static Wire writeLeakyRelu(Emitter &e, SelectOp op) {
  Value x = matchOnNegative(op);
  Value slope = matchEitherOrder<MulOp>(
      op.getIfTrue(), [&](Value base, Value factor) { return base == x ? factor : Value(); });
  if (!slope || elementOf(op).isF64())
    return {};
  if (std::optional<double> alpha = getUniformValue(slope))
    return e.node("LeakyRelu", e.widened(x), {{"alpha", float(*alpha)}});
  return e.node("PRelu", {e.widened(x), e.widened(slope)});
}

/// The `x` of `x - 1`, or null.
static Value matchLessOne(Value value) {
  auto sub = value.getDefiningOp<SubOp>();
  return sub && getUniformValue(sub.getRhs()) == 1.0 ? sub.getLhs() : Value();
}

static Wire writeElu(Emitter &e, SelectOp op) {
  Value x = matchOnNegative(op);
  Scaled tail = matchScaled(op.getIfTrue());
  if (!x || matchInputOf<ExpOp>(matchLessOne(tail.base)) != x || elementOf(op).isF64())
    return {};
  return e.node("Elu", e.widened(x), {{"alpha", float(tail.factor)}});
}

/// The `x` of log(1 + x), which is `u == 1 ? x : log(u) * (x / (u - 1))` for `u = x + 1`.
static Value matchLogOfOnePlus(Value value) {
  auto select = value.getDefiningOp<SelectOp>();
  auto isTiny = select ? select.getCondition().getDefiningOp<EqOp>() : nullptr;
  if (!isTiny || getUniformValue(isTiny.getRhs()) != 1.0)
    return {};
  Value x = select.getIfTrue(), sum = isTiny.getLhs();
  return matchEitherOrder<MulOp>(select.getIfFalse(), [&](Value logarithm, Value correction) {
    auto ratio = correction.getDefiningOp<DivOp>();
    bool matches = matchNumber<AddOp>(sum, 1) == x && matchInputOf<LogOp>(logarithm) == sum &&
                   ratio && ratio.getLhs() == x && matchLessOne(ratio.getRhs()) == sum;
    return matches ? x : Value();
  });
}

static Wire writeSoftplus(Emitter &e, AddOp op) {
  Value x = matchEitherOrder<AddOp>(op, [](Value ramp, Value tail) {
    Value base = matchNumber<MaxOp>(ramp, 0);
    Value size = matchInputOf<NegOp>(matchInputOf<ExpOp>(matchLogOfOnePlus(tail)));
    return matchInputOf<AbsOp>(size) == base ? base : Value();
  });
  return x && !elementOf(op).isF64() ? e.node("Softplus", e.widened(x)) : Wire();
}

static constexpr Rule kRules[] = {
    rule<writeHardSigmoid>,
    rule<writeHardSwish>,
    rule<writeClip<MinOp, MaxOp>>,
    rule<writeClip<MaxOp, MinOp>>,
    rule<writeRelu>,
    rule<writeLeakyRelu>,
    rule<writeElu>,
    rule<writeSoftplus>,
};

ArrayRef<Rule> activationRules() { return kRules; }

} // namespace ingot::exporters::onnx
