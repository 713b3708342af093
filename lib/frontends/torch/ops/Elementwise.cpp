// Arithmetic and mathematical functions.

#include "lib/frontends/compose/Arithmetic.h"
#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/torch/ops/Operands.h"

#include <numbers>

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

using std::numbers::pi;

//===----------------------------------------------------------------------===//
// Signs and rounding
//===----------------------------------------------------------------------===//

/// A function of `self` that keeps its type.
template <Formula (*compose)(Formula)>
static Value importOnNumbers(Node &node, Builder &b) {
  return compose(readAs(node, b, "self", arithmeticType(node, {"self"}))).to(node.resultElement());
}

template <typename Op>
static Formula applied(Formula x) {
  return x.apply<Op>();
}

/// Integers are round already.
template <Formula (*compose)(Formula)>
static Value importRounding(Node &node, Builder &b) {
  Formula x(b, node.tensor());
  return isFloat(elementOf(x)) ? compose(x) : x;
}

/// That of NaN is 0.
static Formula sign(Formula x) { return (x > 0).to(elementOf(x)) - (x < 0).to(elementOf(x)); }

static Formula fraction(Formula x) { return x - truncate(x); }

static Formula roundToDecimals(Node &node, Formula x) {
  double decimals = node.real("decimals"), power = std::pow(10, std::abs(decimals));
  return decimals < 0 ? (x / power).round() * power : (x * power).round() / power;
}

static Value importSignBit(Node &node, Builder &b) {
  return hasSignBit({b, asNumbers(b, node.tensor())});
}

//===----------------------------------------------------------------------===//
// Functions of one float
//===----------------------------------------------------------------------===//

static Formula math(Formula x, StringRef function) { return x.apply<MathOp>(function); }

/// The function of the operator's own name in C's math library; `arcsin` is its `asin`.
static Value importMath(Node &node, Builder &b) {
  StringRef name = node.name();
  name.consume_front("special_");
  std::string function = name.consume_front("arc") ? "a" + name.str() : name.str();
  return math(readAs(node, b, "self", floatType(node, {"self"})), function);
}

static Formula reciprocal(Node &, Formula x) { return x.like(1) / x; }
static Formula reciprocalRoot(Node &, Formula x) { return x.like(1) / x.sqrt(); }
static Formula powerOfTwo(Node &, Formula x) { return x.like(2).pow(x); }
static Formula toRadians(Node &, Formula x) { return x * (pi / 180); }
static Formula toDegrees(Node &, Formula x) { return x * (180 / pi); }

template <int base>
static Formula logarithmTo(Node &, Formula x) {
  return logarithm(x, base);
}
static Formula erfc(Node &, Formula x) { return complementOfErf(x); }

static Formula sinc(Node &, Formula x) {
  Formula angle = x * pi;
  return (angle.apply<SinOp>() / angle).unless(x.equals(0), 1);
}

static Formula logit(Node &node, Formula x) {
  if (double margin = node.real("eps", -1); margin >= 0)
    x = x.clamp(margin, 1 - margin);
  return (x / (x.like(1) - x)).apply<LogOp>();
}

//===----------------------------------------------------------------------===//
// Functions of two numbers
//===----------------------------------------------------------------------===//

using Binary = Formula (*)(Formula x, Formula y);

static Value combine(Node &node, Builder &b, Type element, Binary compose) {
  Formula x = readAs(node, b, "self", element);
  return compose(x, readAs(node, b, "other", element)).to(node.resultElement());
}

template <Binary compose>
static Value importBinary(Node &node, Builder &b) {
  return combine(node, b, arithmeticType(node, {"self", "other"}), compose);
}

template <Binary compose>
static Value importFloatBinary(Node &node, Builder &b) {
  return combine(node, b, widened(floatType(node, {"self", "other"})), compose);
}

template <typename Op>
static Formula applied(Formula x, Formula y) {
  return x.apply<Op>(y);
}

/// `alpha` scales the second operand, which `rsub` takes from `self`.
template <typename Op, bool isReversed = false>
static Value importSum(Node &node, Builder &b) {
  Type element = arithmeticType(node, {"self", "other"});
  if (node.literal("alpha", 1) != 1)
    element = widened(element);
  Formula first = readAs(node, b, isReversed ? "other" : "self", element);
  Formula second = readAs(node, b, isReversed ? "self" : "other", element);
  return first.apply<Op>(scaledBy(node, second, "alpha")).to(node.resultElement());
}

static Value importDivision(Node &node, Builder &b) {
  if (!node.has("rounding_mode"))
    return combine(node, b, floatType(node, {"self", "other"}), applied<DivOp>);
  return node.choice("rounding_mode", {"trunc", "floor"}) == "trunc"
             ? importBinary<truncatedQuotient>(node, b)
             : importBinary<flooredQuotient>(node, b);
}

template <typename Op>
static Formula ignoringNaN(Formula x, Formula y) {
  return x.apply<Op>(y).where(x.equals(x), y).where(y.equals(y), x);
}

static Formula hypotenuse(Formula x, Formula y) {
  Formula most = x.abs().max(y.abs()), ratio = x.abs().min(y.abs()) / most;
  return (most * (ratio * ratio + 1).sqrt())
      .unless(most.equals(0), 0)
      .unless(x.abs().equals(HUGE_VAL) | y.abs().equals(HUGE_VAL), HUGE_VAL);
}

Formula logAddExp(Formula x, Formula y) {
  // Equal infinities have no difference.
  Formula gap = (x - y).abs().unless(x.equals(y), 0);
  return x.max(y) + math((-gap).apply<ExpOp>(), "log1p");
}

static Value importPower(Node &node, Builder &b) {
  Type element = node.name() == "float_power" ? node.resultElement()
                                              : arithmeticType(node, {"self", "exponent"});
  Formula base = readAs(node, b, "self", element);
  std::optional<double> known = node.isTensor("exponent") ? std::nullopt : node.literal("exponent");
  Formula power = known == 0.5    ? base.sqrt()
                  : known == -0.5 ? reciprocalRoot(node, base)
                                  : base.pow(node.operand("exponent", element));
  return power.to(node.resultElement());
}

static Value importSquare(Node &node, Builder &b) {
  Formula x = readAs(node, b, "self", node.resultElement());
  return x * x;
}

//===----------------------------------------------------------------------===//
// Functions of three
//===----------------------------------------------------------------------===//

static Value importClamp(Node &node, Builder &b) {
  Type element = arithmeticType(node, {"self", "min", "max"});
  Formula x = readAs(node, b, "self", element);
  if (node.has("min"))
    x = x.max(node.operand("min", element));
  if (node.has("max"))
    x = x.min(node.operand("max", element));
  return x.to(node.resultElement());
}

static Value importLerp(Node &node, Builder &b) {
  Type element = widened(floatType(node, {"self", "end", "weight"}));
  Formula start = readAs(node, b, "self", element), end = readAs(node, b, "end", element);
  return lerp(start, end, readAs(node, b, "weight", element)).to(node.resultElement());
}

template <typename Op>
static Value importAddCombined(Node &node, Builder &b) {
  Type element = widened(arithmeticType(node, {"self", "tensor1", "tensor2"}));
  Formula first = scaledBy(node, readAs(node, b, "tensor1", element), "value");
  Formula term = first.apply<Op>(node.operand("tensor2", element));
  return (readAs(node, b, "self", element) + term).to(node.resultElement());
}

static constexpr Operator kOperators[] = {
    {"abs absolute", importOnNumbers<applied<AbsOp>>},
    {"acos acosh asin asinh atan atanh cosh sinh tan expm1 log1p", importMath},
    {"arccos arccosh arcsin arcsinh arctan arctanh special_expm1 special_log1p", importMath},
    {"add", importSum<AddOp>},
    {"addcdiv", importAddCombined<DivOp>},
    {"addcmul", importAddCombined<MulOp>},
    {"atan2 arctan2", importFloatBinary<arcTangent>},
    {"ceil", importRounding<applied<CeilOp>>},
    {"clamp clamp_max clamp_min clip", importClamp},
    {"copysign", importFloatBinary<copySign>},
    {"cos", importFloatOp<CosOp>},
    {"deg2rad", importComposed<toRadians>},
    {"div divide true_divide", importDivision},
    {"erf special_erf", importFloatOp<ErfOp>},
    {"erfc special_erfc", importComposed<erfc>},
    {"exp", importFloatOp<ExpOp>},
    {"exp2 special_exp2", importComposed<powerOfTwo>},
    {"floor", importRounding<applied<FloorOp>>},
    {"floor_divide", importBinary<flooredQuotient>},
    {"fmax", importBinary<ignoringNaN<MaxOp>>},
    {"fmin", importBinary<ignoringNaN<MinOp>>},
    {"fmod", importBinary<applied<RemOp>>},
    {"frac", importOnNumbers<fraction>},
    {"hypot", importFloatBinary<hypotenuse>},
    {"lerp", importLerp},
    {"log", importFloatOp<LogOp>},
    {"log10", importComposed<logarithmTo<10>>},
    {"log2", importComposed<logarithmTo<2>>},
    {"logaddexp", importFloatBinary<logAddExp>},
    {"logit special_logit", importComposed<logit>},
    {"maximum max.other", importBinary<applied<MaxOp>>},
    {"minimum min.other", importBinary<applied<MinOp>>},
    {"mul multiply", importBinary<applied<MulOp>>},
    {"neg negative", importOnNumbers<applied<NegOp>>},
    {"pow float_power", importPower},
    {"rad2deg", importComposed<toDegrees>},
    {"reciprocal", importComposed<reciprocal>},
    {"remainder", importBinary<flooredRemainder>},
    {"round", importRounding<applied<RoundOp>>},
    {"round.decimals", importComposed<roundToDecimals>},
    {"rsqrt", importComposed<reciprocalRoot>},
    {"rsub", importSum<SubOp, /*isReversed=*/true>},
    {"sign sgn", importOnNumbers<sign>},
    {"signbit", importSignBit},
    {"sin", importFloatOp<SinOp>},
    {"sinc special_sinc", importComposed<sinc>},
    {"sqrt", importFloatOp<SqrtOp>},
    {"square", importSquare},
    {"sub subtract", importSum<SubOp>},
    {"trunc fix", importRounding<truncate>},
    {"xlogy special_xlogy", importFloatBinary<timesLog>},
};

ArrayRef<Operator> elementwiseOperators() { return kOperators; }

} // namespace ingot::frontends::torch
