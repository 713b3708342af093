// Floating-point arithmetic in all formats.
//
// An instruction that may approximate gives the correctly rounded result here, except where its
// special cases or its range differ on the hardware.

#include "tools/simulators/cuda/instructions/Formats.h"
#include "tools/simulators/cuda/instructions/Lanes.h"

#include <cfenv>
#include <numbers>

namespace ingot::sim {
namespace {

using enum Type;

/// Repeats a type for each index of a pack.
template <typename T, size_t>
using Each = T;

bool isBfloat(Type type) { return type == BF16 || type == BF16x2; }
bool isHalf(Type type) { return type >= F16 && type <= BF16x2; }

void runWithRounding(Warp &warp, const Instruction &inst, Mask active) {
  constexpr std::array kModes = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kModes[static_cast<size_t>(inst.rounding)]);
  inst.inner(warp, inst, active);
  std::fesetround(FE_TONEAREST);
}

template <typename Op, typename... Floats>
[[gnu::always_inline]] inline float applyToSingles(const Instruction &inst, Floats... x) {
  float result = Op()(flushIf(inst.ftz, x)...);
  return canonical(saturateIf(inst.saturate, flushIf(inst.ftz, result)));
}

/// Computes in f64, which is wide enough that rounding twice does no harm.
template <typename Op, typename... Bits>
uint32_t applyToHalves(const Instruction &inst, Bits... x) {
  Type type = isBfloat(inst.type) ? BF16 : F16;
  auto flush = [&](uint32_t bits) {
    return inst.ftz && !(bits & (type == F16 ? 0x7c00 : 0x7f80)) ? bits & 0x8000 : bits;
  };
  double result = saturateIf(inst.saturate, Op()(toDouble(type, flush(x))...));
  return flush(roundTo(type, Rounding::Nearest, inst.relu && result <= 0 ? 0 : result));
}

/// Makes an instruction of `Op` for `inst.type`. `kCommon` asks for a fast handler for plain f32.
template <bool kCommon, typename Op, size_t... I>
void applyOp(Decoder &d, Op, std::index_sequence<I...>) {
  Instruction &inst = d.inst;
  if (inst.type == F64) {
    laneByLane(d, [](Each<double, I>... x) -> double { return Op()(x...); });
  } else if (inst.type == F32x2) {
    d.needs(100, 86);
    laneByLane(d, [](Each<uint64_t, I>... x, const Instruction &inst) {
      auto half = [&](unsigned shift) -> uint64_t {
        return std::bit_cast<uint32_t>(
            applyToSingles<Op>(inst, std::bit_cast<float>(uint32_t(x >> shift))...));
      };
      return half(0) | half(32) << 32;
    });
  } else if (bitsOf(inst.type) == 16) {
    laneByLane(d, [](Each<uint16_t, I>... x, const Instruction &inst) -> uint16_t {
      return applyToHalves<Op>(inst, x...);
    });
  } else if (inst.type != F32) {
    laneByLane(d, [](Each<uint32_t, I>... x, const Instruction &inst) -> uint32_t {
      return applyToHalves<Op>(inst, x...) | applyToHalves<Op>(inst, x >> 16 ...) << 16;
    });
  } else if constexpr (!kCommon) {
    laneByLane(d, [](Each<float, I>... x, const Instruction &inst) {
      return applyToSingles<Op>(inst, x...);
    });
  } else if (inst.ftz || inst.saturate) {
    lanewise(d, [](Each<float, I>... x, const Instruction &inst) {
      return applyToSingles<Op>(inst, x...);
    });
  } else {
    lanewise(d, [](Each<float, I>... x) { return canonical(Op()(x...)); });
  }
  if (inst.rounding != Rounding::Nearest)
    inst.inner = std::exchange(inst.run, runWithRounding);
}

template <size_t kArity, typename Op>
void common(Decoder &d, Op op) {
  applyOp<true>(d, op, std::make_index_sequence<kArity>());
}
template <size_t kArity, typename Op>
void rare(Decoder &d, Op op) {
  applyOp<false>(d, op, std::make_index_sequence<kArity>());
}

void takeType(Decoder &d, std::initializer_list<Type> allowed) {
  d.inst.type = d.type(allowed);
  d.inst.ftz = d.inst.type != F64 && !isBfloat(d.inst.type) && d.take("ftz");
}

void takeRounding(Decoder &d, bool required) {
  if (isHalf(d.inst.type))
    return required ? d.require("rn") : void(d.take("rn"));
  d.inst.rounding =
      static_cast<Rounding>(required ? d.requireOneOf({"rn", "rz", "rm", "rp"})
                                     : d.takeOneOf({"rn", "rz", "rm", "rp"}).value_or(0));
}

void takeArithmeticModifiers(Decoder &d, bool needsRounding) {
  takeType(d, {F16, F16x2, BF16, BF16x2, F32, F32x2, F64});
  takeRounding(d, needsRounding);
  Type type = d.inst.type;
  d.inst.saturate = (type == F32 || type == F16 || type == F16x2) && d.take("sat");
}

/// The forms that take f16 or bf16 in all sources but the last, and give f32.
template <typename Op, size_t... I>
bool takeMixed(Decoder &d, Op, std::index_sequence<I...>) {
  if (d.inst.type != F32 || d.inst.ftz || !d.hasType())
    return false;
  d.needs(100, 86);
  d.inst.sourceType = d.type({F16, BF16});
  laneByLane(d, [](Each<uint16_t, I>... x, float last, const Instruction &inst) {
    return applyToSingles<Op>(inst, static_cast<float>(toDouble(inst.sourceType, x))..., last);
  });
  d.inst.inner = std::exchange(d.inst.run, runWithRounding);
  return true;
}

template <typename Op>
void decodeBinary(Decoder &d) {
  takeArithmeticModifiers(d, /*needsRounding=*/false);
  if (isBfloat(d.inst.type))
    d.needs(90, 78);
  if (std::is_same_v<Op, std::multiplies<>> || !takeMixed(d, Op(), std::index_sequence<0>()))
    common<2>(d, Op());
}

/// The product of two 16-bit numbers is exact, but their sum with a third may not be. Making its
/// last bit odd then keeps it from looking like a tie when it is rounded again.
double fmaRoundedToOdd(double a, double b, double c) {
  double product = a * b, sum = product + c, back = sum - product;
  double error = (product - (sum - back)) + (c - back);
  if (!std::isfinite(sum) || error == 0 || std::bit_cast<uint64_t>(sum) & 1)
    return sum;
  return std::nextafter(sum, error * INFINITY);
}

void decodeFma(Decoder &d) {
  d.inst.role = Role::Fma;
  takeArithmeticModifiers(d, /*needsRounding=*/true);
  auto fma = [](auto a, auto b, auto c) { return std::fma(a, b, c); };
  if (isHalf(d.inst.type)) {
    d.inst.relu = d.take("relu");
    if (d.inst.relu || isBfloat(d.inst.type))
      d.needs(80, 70);
    rare<3>(d, [](double a, double b, double c) { return fmaRoundedToOdd(a, b, c); });
  } else if (!takeMixed(d, fma, std::index_sequence<0, 1>())) {
    common<3>(d, fma);
  }
}

void decodeDiv(Decoder &d) {
  takeType(d, {F32, F64});
  if (d.inst.type == F32 && d.take("approx"))
    return common<2>(d, [](auto a, auto b) { return a * flushIf(std::abs(b) > 0x1p126F, 1 / b); });
  if (d.inst.type == F64 || !d.take("full"))
    takeRounding(d, /*required=*/true);
  common<2>(d, std::divides<>());
}

/// The f64 forms with .approx.ftz see and set only the upper 32 bits.
template <typename Op>
void coarseDouble(Decoder &d, Op) {
  laneByLane(d, [](double a) {
    auto upper = [](double x) {
      return flushIf(true, std::bit_cast<double>(std::bit_cast<uint64_t>(x) >> 32 << 32));
    };
    double result = Op()(upper(a));
    return std::isnan(result) ? std::bit_cast<double>(uint64_t{kCanonicalNan} << 32)
                              : upper(result);
  });
}

void decodeRcp(Decoder &d) {
  auto reciprocal = [](auto a) { return 1 / a; };
  takeType(d, {F32, F64});
  if (!d.take("approx")) {
    takeRounding(d, /*required=*/true);
  } else if (d.inst.type == F64) {
    d.require("ftz");
    return coarseDouble(d, reciprocal);
  }
  common<1>(d, reciprocal);
}

void decodeSqrt(Decoder &d) {
  takeType(d, {F32, F64});
  if (d.inst.type == F64 || !d.take("approx"))
    takeRounding(d, /*required=*/true);
  rare<1>(d, [](auto a) { return std::sqrt(a); });
}

void decodeRsqrt(Decoder &d) {
  auto rsqrt = [](double a) { return 1 / std::sqrt(a); };
  d.require("approx");
  takeType(d, {F32, F64});
  if (d.inst.type == F64 && d.take("ftz"))
    return coarseDouble(d, rsqrt);
  rare<1>(d, rsqrt);
}

/// The hardware first scales the angle to revolutions in f32, which spoils a large one.
template <bool kSine>
void decodeTrigonometric(Decoder &d) {
  d.require("approx");
  takeType(d, {F32});
  rare<1>(d, [](float a) {
    float revolutions = a * (std::numbers::inv_pi_v<float> / 2);
    double angle = std::remainder(revolutions, 1.F) * (2 * std::numbers::pi);
    return kSine ? std::sin(angle) : std::cos(angle);
  });
}

void decodeLg2(Decoder &d) {
  d.require("approx");
  takeType(d, {F32});
  rare<1>(d, [](auto a) { return std::log2(a); });
}

void decodeEx2(Decoder &d) {
  d.require("approx");
  d.inst.type = d.type({F16, F16x2, BF16, BF16x2, F32});
  d.inst.ftz = isBfloat(d.inst.type) || (d.inst.type == F32 && d.take("ftz"));
  if (isBfloat(d.inst.type)) {
    d.require("ftz");
    d.needs(90, 78);
  }
  rare<1>(d, [](auto a) { return std::exp2(a); });
}

void decodeTanh(Decoder &d) {
  d.require("approx");
  d.inst.type = d.type({F16, F16x2, BF16, BF16x2, F32});
  isBfloat(d.inst.type) ? d.needs(90, 78) : d.needs(75, 70);
  rare<1>(d, [](auto a) { return std::tanh(a); });
}

/// Orders -0 below +0. A NaN loses to a number unless `kPropagates`.
template <bool kMaximum, bool kPropagates>
struct Extreme {
  template <typename T>
  [[gnu::always_inline]] T operator()(T a, T b) const {
    bool first = a == b ? std::signbit(a) != kMaximum : kMaximum ? a > b : a < b;
    return first || std::isnan(kPropagates ? a : b) ? a : b;
  }
  template <typename T>
  T operator()(T a, T b, T c) const {
    return (*this)((*this)(a, b), c);
  }
};

template <bool kMaximum>
void decodeExtreme(Decoder &d) {
  takeType(d, {F16, F16x2, BF16, BF16x2, F32, F64});
  bool propagates = d.inst.type != F64 && d.take("NaN");
  if (propagates || isHalf(d.inst.type))
    d.needs(80, 70);
  auto finish = [&](auto op) {
    if (d.inst.type != F32 || d.operandsLeft() < 4)
      return common<2>(d, op);
    d.needs(100, 88);
    rare<3>(d, op);
  };
  propagates ? finish(Extreme<kMaximum, true>()) : finish(Extreme<kMaximum, false>());
}

template <bool kAbsolute>
void decodeSign(Decoder &d) {
  takeType(d, {F16, F16x2, BF16, BF16x2, F32, F64});
  if (isBfloat(d.inst.type))
    d.needs(80, 70);
  common<1>(d, [](auto a) { return kAbsolute ? std::abs(a) : -a; });
}

void decodeCopysign(Decoder &d) {
  if (d.type({F32, F64}) == F32)
    lanewise(d, [](float sign, float value) { return std::copysign(value, sign); });
  else
    laneByLane(d, [](double sign, double value) { return std::copysign(value, sign); });
}

void decodeTestp(Decoder &d) {
  d.inst.mode =
      d.requireOneOf({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  d.inst.type = d.type({F32, F64});
  d.result(Pred);
  d.source(d.inst.type);
  d.inst.run = [](Warp &warp, const Instruction &inst, Mask active) {
    Mask holds = 0;
    forEachLane(active, [&](unsigned lane) {
      int kind = inst.type == F32 ? std::fpclassify(laneOf<float>(warp, inst, 1, lane))
                                  : std::fpclassify(laneOf<double>(warp, inst, 1, lane));
      bool nan = kind == FP_NAN, infinite = kind == FP_INFINITE, subnormal = kind == FP_SUBNORMAL;
      // PTX counts zero as normal.
      std::array answers = {!nan && !infinite, infinite, !nan, nan, !nan && !infinite && !subnormal,
                            subnormal};
      holds |= Mask{answers[inst.mode]} << lane;
    });
    warp.setPredicate(inst, 0, active, holds);
  };
}

} // namespace

void addFloatOpcodes(Opcodes &opcodes) {
  opcodes.insert({
      {"abs", decodeSign<true>},
      {"add", decodeBinary<std::plus<>>},
      {"copysign", decodeCopysign},
      {"cos", decodeTrigonometric<false>},
      {"div", decodeDiv},
      {"ex2", decodeEx2},
      {"fma", decodeFma},
      {"lg2", decodeLg2},
      {"mad", decodeFma},
      {"max", decodeExtreme<true>},
      {"min", decodeExtreme<false>},
      {"mul", decodeBinary<std::multiplies<>>},
      {"neg", decodeSign<false>},
      {"rcp", decodeRcp},
      {"rsqrt", decodeRsqrt},
      {"sin", decodeTrigonometric<true>},
      {"sqrt", decodeSqrt},
      {"sub", decodeBinary<std::minus<>>},
      {"tanh", decodeTanh},
      {"testp", decodeTestp},
  });
}

} // namespace ingot::sim
