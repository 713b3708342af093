// What each elementwise op computes. A new one needs only a case here and a line of ODS.

#include "lib/targets/common/Elementwise.h"
#include "dialects/graph/GraphOps.h"
#include "lib/targets/common/Numbers.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

namespace ingot::codegen {
using namespace graph;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

static Value less(Emitter &e, Type element, Value a, Value b, bool orEqual = false) {
  if (isFloat(element))
    return e.compare(orEqual ? CmpFPredicate::OLE : CmpFPredicate::OLT, a, b);
  if (element.isSignedInteger())
    return e.compare(orEqual ? CmpIPredicate::sle : CmpIPredicate::slt, a, b);
  return e.compare(orEqual ? CmpIPredicate::ule : CmpIPredicate::ult, a, b);
}

static Value equal(Emitter &e, Type element, Value a, Value b) {
  return isFloat(element) ? e.compare(CmpFPredicate::OEQ, a, b)
                          : e.compare(CmpIPredicate::eq, a, b);
}

/// `b` if it is `better` or NaN. With a constant `b`, as in ReLU, this is one instruction.
static Value prefer(Emitter &e, Type element, Value better, Value a, Value b) {
  Value chosen = e.select(better, b, a);
  return isFloat(element) ? e.select(e.compare(CmpFPredicate::UNO, b, b), b, chosen) : chosen;
}

Value maximum(Emitter &e, Type element, Value a, Value b) {
  return prefer(e, element, less(e, element, a, b), a, b);
}

Value minimum(Emitter &e, Type element, Value a, Value b) {
  return prefer(e, element, less(e, element, b, a), a, b);
}

/// The machine traps on a divisor of 0, and of -1 under the least integer, so neither reaches it.
static Value divideIntegers(Emitter &e, Type element, Value a, Value b, bool remainder,
                            function_ref<void(Value)> fault) {
  Value zero = e.number(0, b), one = e.number(1, b), isZero = equal(e, element, b, zero);
  fault(isZero);
  b = e.select(isZero, one, b);
  if (element.isUnsignedInteger())
    return remainder ? e.binary<arith::RemUIOp>(a, b) : e.binary<arith::DivUIOp>(a, b);
  Value negates = equal(e, element, b, e.number(-1, b));
  b = e.select(negates, one, b);
  return remainder ? e.binary<arith::RemSIOp>(a, b)
                   : e.select(negates, e.sub(zero, a), e.binary<arith::DivSIOp>(a, b));
}

Value sortsBefore(Emitter &e, Type element, bool descending, Value a, Value b) {
  if (descending)
    std::swap(a, b);
  if (!isFloat(element))
    return less(e, element, a, b);
  return e.both(e.compare(CmpFPredicate::ORD, a, a), e.compare(CmpFPredicate::ULT, a, b));
}

/// Squares and multiplies, once for each bit of the exponent.
static Value powerOfIntegers(Emitter &e, Type element, Value base, Value exponent) {
  Value one = e.number(1, base);
  int64_t width = std::max(Emitter::widthOf(base), Emitter::widthOf(exponent));
  Values start{e.splat(one, width), e.splat(base, width), exponent};
  Value power = e.loop(element.getIntOrFloatBitWidth(), start, [&](const Dim &, Values v) {
    Value isOdd = equal(e, element, e.binary<arith::AndIOp>(v[2], one), one);
    return Values{e.select(isOdd, e.mul(v[0], v[1]), v[0]), e.mul(v[1], v[1]),
                  e.binary<arith::ShRUIOp>(v[2], one)};
  })[0];
  Value zero = e.number(0, base);
  Value isUnit = e.binary<arith::OrIOp>(equal(e, element, base, one),
                                        equal(e, element, base, e.number(-1, base)));
  return e.select(less(e, element, exponent, zero), e.select(isUnit, power, zero), power);
}

/// LLVM leaves a count outside [0, width) undefined.
static Value shift(Emitter &e, Type element, Value a, Value count, bool left) {
  Value last = e.number(element.getIntOrFloatBitWidth() - 1, count);
  Value clamped = e.binary<arith::MinUIOp>(count, last);
  if (!left && element.isSignedInteger())
    return e.binary<arith::ShRSIOp>(a, clamped);
  Value shifted = left ? e.binary<arith::ShLIOp>(a, clamped) : e.binary<arith::ShRUIOp>(a, clamped);
  return e.select(e.compare(CmpIPredicate::ule, count, last), shifted, e.number(0, a));
}

/// Near 1.5 * 2^23 an f32's last bit is worth 1, so adding this does the rounding, and the sum's
/// low bits are the integer. Every machine can do that with vectors.
constexpr double kRounder = 0x1.8p23;

/// The rounded and clamped quotient, plus `kRounder`.
static Value roundSteps(Emitter &e, QuantizeOp op, Value x, Value scale, Value zero) {
  Value centre = convert(e, zero, elementOf(op), elementOf(op.getInput()));
  Value least = e.sub(e.number(double(op.getRange().least), x), centre);
  Value most = e.sub(e.number(double(op.getRange().most), x), centre);
  Value steps = e.div(x, scale);
  steps = e.select(e.compare(CmpFPredicate::OGT, steps, least), steps, least);
  steps = e.select(e.compare(CmpFPredicate::OLT, steps, most), steps, most);
  return e.add(steps, e.number(kRounder, steps));
}

Value defineSteps(Emitter &e, QuantizeOp op, ArrayRef<Value> operands) {
  Value sum = roundSteps(e, op, operands[0], operands[1], operands[2]);
  return e.sub(sum, e.number(kRounder, sum));
}

static Value quantize(Emitter &e, QuantizeOp op, Value x, Value scale, Value zero) {
  Type word = signedType(op.getContext(), 32);
  Value sum = roundSteps(e, op, x, scale, zero);
  Value bits = e.create<arith::BitcastOp>(Emitter::shapedLike(registerType(word), sum), sum);
  // The sum is taken in 32 bits, where a reader in the same kernel wants it.
  return convert(e, e.add(bits, convert(e, zero, elementOf(op), word)), word, elementOf(op));
}

static Value dequantize(Emitter &e, DequantizeOp op, Value x, Value scale, Value zero) {
  Type element = elementOf(op.getInput()), word = signedType(op.getContext(), 32);
  Value steps = e.sub(convert(e, x, element, word), convert(e, zero, element, word));
  return e.mul(convert(e, steps, word, elementOf(op)), scale);
}

static Value rescale(Emitter &e, RescaleOp op, Value x, Value multiplier, Value shift) {
  Type word = elementOf(op), wide = si64Type(op.getContext());
  auto clamp = [&](Value value, IntegerRange range) {
    value = e.binary<arith::MaxSIOp>(value, e.value(range.least));
    return e.binary<arith::MinSIOp>(value, e.value(range.most));
  };
  x = convert(e, x, word, wide);
  shift = clamp(convert(e, shift, elementOf(op.getShift()), wide), {2, 62});
  Value half = e.binary<arith::ShLIOp>(e.value(1), e.sub(shift, e.value(1)));
  if (op.getDoubleRound()) {
    Value away = e.select(less(e, wide, x, e.value(0)), e.value(-(1 << 30)), e.value(1 << 30));
    half = e.select(less(e, wide, e.value(31), shift), e.add(half, away), half);
  }
  Value product = e.fma(x, convert(e, multiplier, word, wide), half);
  return convert(e, clamp(e.binary<arith::ShRSIOp>(product, shift), IntegerRange::of(word)), wide,
                 word);
}

static Value define(Emitter &e, Operation *op, ArrayRef<Value> operands,
                    function_ref<void(Value)> fault) {
  Type element = elementOf(op->getOperands().back());
  bool real = isFloat(element);
  Value a = operands.front(), b = operands.back();
  auto number = [&](double value) { return e.number(value, b); };
  auto negate = [&](Value x) { return real ? e.create<arith::NegFOp>(x) : e.sub(number(0), x); };
  auto gate = [&](Value curve) {
    Value half = e.mul(a, number(0.5));
    return e.mul(half, e.add(curve, number(1)));
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](AbsOp) -> Value {
        return real ? e.create<math::AbsFOp>(a)
                    : e.select(less(e, element, a, number(0)), negate(a), a);
      })
      .Case([&](NegOp) { return negate(a); })
      .Case([&](NotOp) { return e.binary<arith::XOrIOp>(a, number(-1)); })
      .Case([&](CeilOp) { return e.create<math::CeilOp>(a); })
      .Case([&](CosOp) { return e.create<math::CosOp>(a); })
      .Case([&](ErfOp) { return e.create<math::ErfOp>(a); })
      .Case([&](ExpOp) { return e.create<math::ExpOp>(a); })
      .Case([&](FloorOp) { return e.create<math::FloorOp>(a); })
      .Case([&](GeluOp) {
        return gate(e.create<math::ErfOp>(e.mul(a, number(1 / std::numbers::sqrt2))));
      })
      .Case([&](GeluTanhOp) {
        Value cubic = e.fma(e.mul(e.mul(a, a), number(0.044715)), a, a);
        Value scale = number(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
        return gate(e.create<math::TanhOp>(e.mul(cubic, scale)));
      })
      .Case([&](LogOp) { return e.create<math::LogOp>(a); })
      .Case([&](RoundOp) { return e.create<math::RoundEvenOp>(a); })
      .Case([&](SigmoidOp) {
        return e.div(number(1), e.add(e.create<math::ExpOp>(negate(a)), number(1)));
      })
      .Case([&](SinOp) { return e.create<math::SinOp>(a); })
      .Case([&](SqrtOp) { return e.create<math::SqrtOp>(a); })
      .Case([&](TanhOp) { return e.create<math::TanhOp>(a); })
      .Case([&](MathOp call) {
        StringAttr name = e.builder.getStringAttr("math." + call.getFunction());
        return e.builder.create(op->getLoc(), name, a, a.getType())->getResult(0);
      })
      .Case([&](AddOp) { return e.add(a, b); })
      .Case([&](SubOp) { return e.sub(a, b); })
      .Case([&](MulOp) { return e.mul(a, b); })
      .Case([&](DivOp) {
        return real ? e.div(a, b) : divideIntegers(e, element, a, b, /*remainder=*/false, fault);
      })
      .Case([&](RemOp) {
        return real ? e.binary<arith::RemFOp>(a, b)
                    : divideIntegers(e, element, a, b, /*remainder=*/true, fault);
      })
      .Case([&](PowOp) {
        return real ? e.binary<math::PowFOp>(a, b) : powerOfIntegers(e, element, a, b);
      })
      .Case<ShlOp, ShrOp>([&](Operation *) { return shift(e, element, a, b, isa<ShlOp>(op)); })
      .Case([&](MaxOp) { return maximum(e, element, a, b); })
      .Case([&](MinOp) { return minimum(e, element, a, b); })
      .Case([&](AndOp) { return e.binary<arith::AndIOp>(a, b); })
      .Case([&](OrOp) { return e.binary<arith::OrIOp>(a, b); })
      .Case([&](XorOp) { return e.binary<arith::XOrIOp>(a, b); })
      .Case([&](EqOp) { return equal(e, element, a, b); })
      .Case([&](LeOp) { return less(e, element, a, b, /*orEqual=*/true); })
      .Case([&](LtOp) { return less(e, element, a, b); })
      .Case([&](SelectOp) { return e.select(a, operands[1], b); })
      .Case([&](CastOp cast) { return convert(e, a, element, elementOf(cast)); })
      .Case([&](QuantizeOp typed) { return quantize(e, typed, a, operands[1], b); })
      .Case([&](DequantizeOp typed) { return dequantize(e, typed, a, operands[1], b); })
      .Case([&](RescaleOp typed) { return rescale(e, typed, a, operands[1], b); })
      .Case([&](BitcastOp cast) {
        Type stored = Emitter::shapedLike(storageType(elementOf(cast)), a);
        return fromStorage(e, e.create<arith::BitcastOp>(stored, toStorage(e, a, element)),
                           elementOf(cast));
      })
      .DefaultUnreachable("every elementwise op has a definition");
}

Value defineElementwise(Emitter &e, Operation *op, ArrayRef<Value> operands,
                        function_ref<void(Value)> fault) {
  return roundTo(e, define(e, op, operands, fault), elementOf(op->getResult(0)));
}

} // namespace ingot::codegen
