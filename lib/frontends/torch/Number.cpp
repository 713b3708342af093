// Each function is tried on Dims, then on constants, then on fractions, and is else left to the
// run.

#include "lib/frontends/torch/Number.h"
#include "dialects/graph/Constants.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Arithmetic.h"
#include "lib/frontends/compose/Parts.h"

#include "llvm/Support/CheckedArithmetic.h"

#include <cmath>

namespace ingot::frontends::torch {
using namespace graph;
using Kind = Number::Kind;
using Fraction = Number::Fraction;

/// With numbers up to this in a fraction, a double holds its value for any real extent exactly.
constexpr int64_t kMaxFractionTerm = 1 << 16;

Number Number::ofDouble(double value) {
  Number number(0, Kind::Float);
  number.real = value;
  number.exact.reset();
  for (int64_t scale = 1; scale <= kMaxFractionTerm && !number.exact; scale *= 2)
    if (double scaled = value * scale;
        std::abs(scaled) <= kMaxFractionTerm && scaled == std::trunc(scaled))
      number.exact = {int64_t(scaled), scale};
  return number;
}

Number Number::ofFraction(const Fraction &value) {
  if (value.numerator.isConstant())
    return ofDouble(double(value.numerator.constant()) / value.denominator);
  Number number(0, Kind::Float);
  number.exact = value;
  return number;
}

Type Number::elementFor(Kind kind, MLIRContext *context) {
  if (kind == Kind::Float)
    return Float64Type::get(context);
  return kind == Kind::Int ? si64Type(context) : IntegerType::get(context, 1);
}

Number Number::ofTensor(graph::Builder &b, Value tensor) {
  if (!tensor)
    return {};
  Type element = elementOf(tensor);
  Number number(0, isFloat(element) ? Kind::Float : (isBool(element) ? Kind::Bool : Kind::Int));
  if (std::optional<double> uniform = getUniformValue(tensor); uniform && isFloat(element))
    return ofDouble(*uniform);
  number.computed = b.cast(b.reshape(tensor, {}), elementFor(number.type, b.getContext()));
  if (number.computed)
    number.exact.reset();
  return number;
}

std::optional<Dim> Number::asDim() const {
  return exact && type != Kind::Float ? std::optional(exact->numerator) : std::nullopt;
}

std::optional<double> Number::asConstant() const {
  std::optional<Dim> dim = asDim();
  return dim && dim->isConstant() ? double(dim->constant()) : real;
}

Value Number::toTensor(graph::Builder &b) const {
  Type element = elementFor(type, b.getContext());
  if (computed)
    return computed;
  if (real)
    return b.constant(*real, element);
  Formula whole = Formula::of(b, exact->numerator).to(element);
  return exact->denominator == 1 ? whole : whole / double(exact->denominator);
}

Number Number::refined(Site &site) const {
  std::optional<Shape> known = type == Kind::Float ? std::nullopt : site.known(computed);
  return known ? Number(known->front(), type) : *this;
}

//===----------------------------------------------------------------------===//
// The functions
//===----------------------------------------------------------------------===//

namespace {

using MaybeDim = std::optional<Dim>;
using Operand = const Dim &;

/// The kind of a function's result.
enum class Gives : uint8_t {
  /// The highest of its operands' kinds, and at least an int.
  Sum,
  /// The same, but a bool for bools. It takes no floats.
  Bits,
  Bool,
  Int,
  Float,
};

/// A function of one operand is given that operand twice.
struct Function {
  StringLiteral name;
  size_t arity;
  Gives gives;
  /// On bools and ints; may be null, or give nothing.
  MaybeDim (*onDims)(Operand, Operand);
  /// On constants, of which one is a float or the result is. Null if it takes no floats.
  double (*onDoubles)(double, double);
  Formula (*onTensors)(Formula, Formula);
};

} // namespace

/// Whether sums and products of the two cannot overflow unnoticed.
static bool areSafe(Operand a, Operand b) { return fitsExtent(a) && fitsExtent(b); }

static MaybeDim multiply(Operand a, Operand b) {
  if (a.isConstant() && b.isConstant())
    return llvm::checkedMul(a.constant(), b.constant());
  return areSafe(a, b) ? MaybeDim(a * b) : std::nullopt;
}

static MaybeDim divideDims(Operand a, Operand b) {
  if (b == 0 || !areSafe(a, b))
    return std::nullopt;
  if (b.isProvablyNonNegative())
    return floorDiv(a, b);
  return provablyLess(b, 0) ? MaybeDim(floorDiv(0 - a, 0 - b)) : std::nullopt;
}

static MaybeDim power(Operand base, Operand exponent) {
  if (!exponent.isConstant() || exponent.constant() < 0 || exponent.constant() > 62)
    return std::nullopt;
  MaybeDim result = 1;
  for (int64_t i = 0; result && i < exponent.constant(); ++i)
    result = isTractable(*result) ? multiply(*result, base) : std::nullopt;
  return result;
}

static bool areBits(Operand a, Operand b) {
  return llvm::all_of(ArrayRef({a, b}),
                      [](Operand x) { return x.isProvablyNonNegative() && provablyAtMost(x, 1); });
}

/// Python's remainder has the sign of the divisor.
static double modulo(double a, double b) {
  double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// A row for each function reads better than what the formatter makes of these.
// clang-format off
#define ON_DIMS(value) [](Operand a, [[maybe_unused]] Operand b) -> MaybeDim { return value; }
#define ON_DOUBLES(value) [](double a, [[maybe_unused]] double b) -> double { return value; }
#define ON_TENSORS(value) [](Formula a, [[maybe_unused]] Formula b) -> Formula { return value; }
#define LIBM(name, value) {#name, 1, Gives::Float, nullptr, ON_DOUBLES(std::name(a)), ON_TENSORS(value)}
#define RARE_LIBM(name) LIBM(name, a.apply<MathOp>(StringRef(#name)))

static constexpr Function kFunctions[] = {
    {"add", 2, Gives::Sum, ON_DIMS(areSafe(a, b) ? MaybeDim(a + b) : std::nullopt), ON_DOUBLES(a + b), ON_TENSORS(a + b)},
    {"sub", 2, Gives::Sum, ON_DIMS(areSafe(a, b) ? MaybeDim(a - b) : std::nullopt), ON_DOUBLES(a - b), ON_TENSORS(a - b)},
    {"mul", 2, Gives::Sum, multiply, ON_DOUBLES(a * b), ON_TENSORS(a * b)},
    {"truediv", 2, Gives::Float, nullptr, ON_DOUBLES(a / b), ON_TENSORS(a / b)},
    {"floordiv", 2, Gives::Sum, divideDims, ON_DOUBLES(std::round((a - modulo(a, b)) / b)), flooredQuotient},
    {"mod", 2, Gives::Sum, ON_DIMS(divideDims(a, b) ? MaybeDim(a - b * *divideDims(a, b)) : std::nullopt), modulo, flooredRemainder},
    {"pow", 2, Gives::Sum, power, ON_DOUBLES(std::pow(a, b)), ON_TENSORS(a.pow(b))},
    {"neg", 1, Gives::Sum, ON_DIMS(multiply(a, -1)), ON_DOUBLES(-a), ON_TENSORS(-a)},
    {"pos", 1, Gives::Sum, ON_DIMS(a), ON_DOUBLES(a), ON_TENSORS(a)},
    {"abs", 1, Gives::Sum, ON_DIMS(greaterOf(a, 0 - a)), ON_DOUBLES(std::abs(a)), ON_TENSORS(a.abs())},
    {"max", 2, Gives::Sum, ON_DIMS(greaterOf(a, b)), ON_DOUBLES(std::max(a, b)), ON_TENSORS(b.where(a < b, a))},
    {"min", 2, Gives::Sum, ON_DIMS(lesserOf(a, b)), ON_DOUBLES(std::min(a, b)), ON_TENSORS(b.where(b < a, a))},

    {"eq", 2, Gives::Bool, ON_DIMS(isEqual(a, b)), ON_DOUBLES(a == b), ON_TENSORS(a.equals(b))},
    {"ne", 2, Gives::Bool, ON_DIMS(1 - isEqual(a, b)), ON_DOUBLES(a != b), ON_TENSORS(~a.equals(b))},
    {"lt", 2, Gives::Bool, ON_DIMS(isLess(a, b)), ON_DOUBLES(a < b), ON_TENSORS(a < b)},
    {"gt", 2, Gives::Bool, ON_DIMS(isLess(b, a)), ON_DOUBLES(a > b), ON_TENSORS(a > b)},
    {"le", 2, Gives::Bool, ON_DIMS(1 - isLess(b, a)), ON_DOUBLES(a <= b), ON_TENSORS(a <= b)},
    {"ge", 2, Gives::Bool, ON_DIMS(1 - isLess(a, b)), ON_DOUBLES(a >= b), ON_TENSORS(a >= b)},
    {"not", 1, Gives::Bool, ON_DIMS(areBits(a, a) ? 1 - a : isEqual(a, 0)), ON_DOUBLES(a == 0), ON_TENSORS(a.equals(0.0))},

    {"and", 2, Gives::Bits, ON_DIMS(areBits(a, b) ? MaybeDim(minOf(a, b)) : std::nullopt), nullptr, ON_TENSORS(a & b)},
    {"or", 2, Gives::Bits, ON_DIMS(areBits(a, b) ? MaybeDim(maxOf(a, b)) : std::nullopt), nullptr, ON_TENSORS(a | b)},
    {"xor", 2, Gives::Bits, nullptr, nullptr, ON_TENSORS(a.apply<XorOp>(Value(b)))},
    {"lshift", 2, Gives::Sum, ON_DIMS(power(2, b) ? multiply(a, *power(2, b)) : std::nullopt), nullptr, ON_TENSORS(a.apply<ShlOp>(Value(b)))},
    {"rshift", 2, Gives::Sum, ON_DIMS(power(2, b) ? divideDims(a, *power(2, b)) : std::nullopt), nullptr, ON_TENSORS(a.apply<ShrOp>(Value(b)))},

    // The conversion to an int that follows cuts towards zero.
    {"trunc", 1, Gives::Int, nullptr, ON_DOUBLES(a), ON_TENSORS(a)},
    {"floor", 1, Gives::Int, nullptr, ON_DOUBLES(std::floor(a)), ON_TENSORS(a.floor())},
    {"ceil", 1, Gives::Int, nullptr, ON_DOUBLES(std::ceil(a)), ON_TENSORS(a.ceil())},
    {"round", 1, Gives::Int, nullptr, ON_DOUBLES(std::nearbyint(a)), ON_TENSORS(a.round())},
    {"float", 1, Gives::Float, nullptr, ON_DOUBLES(a), ON_TENSORS(a)},

    LIBM(sqrt, a.sqrt()), LIBM(exp, a.apply<ExpOp>()), LIBM(log, a.apply<LogOp>()),
    LIBM(sin, a.apply<SinOp>()), LIBM(cos, a.apply<CosOp>()), LIBM(tanh, a.apply<TanhOp>()),
    RARE_LIBM(tan), RARE_LIBM(asin), RARE_LIBM(acos), RARE_LIBM(atan), RARE_LIBM(sinh), RARE_LIBM(cosh),
};
// clang-format on

/// Only steps that a double would make without rounding are followed, and one last division: no
/// rounding takes a quotient of small integers past a whole number.
static std::optional<Number> applyToFractions(StringRef name, const Fraction &a,
                                              const Fraction &b) {
  const Dim &x = a.numerator, &y = b.numerator;
  if (!areSafe(x, y))
    return std::nullopt;
  if (name == "floor" || (name == "trunc" && x.isProvablyNonNegative()))
    return Number(floorDiv(x, a.denominator));
  if (name == "trunc")
    return Number(floorDiv(maxOf(x, 0), a.denominator) - floorDiv(maxOf(0 - x, 0), a.denominator));
  if (name == "ceil")
    return Number(ceilDiv(x, a.denominator));
  if (name == "float")
    return Number::ofFraction(a);
  if (!llvm::isPowerOf2_64(a.denominator) || !llvm::isPowerOf2_64(b.denominator))
    return std::nullopt;

  std::optional<Fraction> result;
  int64_t both = a.denominator * b.denominator;
  if (name == "add" || name == "sub")
    result = {x * b.denominator + y * a.denominator * (name == "add" ? 1 : -1), both};
  else if (name == "mul" && (x.isConstant() || y.isConstant()))
    result = {x * y, both};
  else if (name == "truediv" && y.isConstant() && y.constant() > 0 &&
           y.constant() <= kMaxFractionTerm)
    result = {x * b.denominator, a.denominator * y.constant()};
  auto isSmall = [](const Dim::Term &term) {
    return std::abs(term.coefficient) <= kMaxFractionTerm;
  };
  if (!result || result->denominator > kMaxFractionTerm || !isTractable(result->numerator) ||
      !llvm::all_of(result->numerator.terms(), isSmall))
    return std::nullopt;
  return Number::ofFraction(*result);
}

static Number choose(graph::Builder &b, const Number &condition, const Number &ifTrue,
                     const Number &ifFalse) {
  if (std::optional<double> known = condition.asConstant())
    return *known != 0 ? ifTrue : ifFalse;
  Kind kind = std::max(ifTrue.kind(), ifFalse.kind());
  MaybeDim flag = condition.asDim(), x = ifTrue.asDim(), y = ifFalse.asDim();
  if (flag && x && y && areSafe(*x, *y) && isTractable(*y + *flag * (*x - *y)))
    return {*y + *flag * (*x - *y), kind};
  Type element = Number::elementFor(kind, b.getContext());
  return Number::ofTensor(b, b.create<SelectOp>(condition.toTensor(b),
                                                b.cast(ifTrue.toTensor(b), element),
                                                b.cast(ifFalse.toTensor(b), element)));
}

std::optional<Number> apply(Site &site, graph::Builder &b, StringRef name,
                            ArrayRef<Number> operands) {
  if (name == "ite" && operands.size() == 3 && operands[0].kind() == Kind::Bool)
    return choose(b, operands[0].refined(site), operands[1], operands[2]);
  const Function *function = std::ranges::find(kFunctions, name, &Function::name);
  if (function == std::end(kFunctions) || function->arity != operands.size())
    return std::nullopt;
  Number x = operands.front().refined(site), y = operands.back().refined(site);

  Gives gives = function->gives;
  Kind common = std::max({x.kind(), y.kind(), gives == Gives::Bits ? Kind::Bool : Kind::Int});
  if (gives == Gives::Float || (name == "pow" && y.asConstant().value_or(0) < 0))
    common = Kind::Float;
  if (common == Kind::Float && !function->onDoubles)
    return std::nullopt;
  Kind kind = gives == Gives::Bool ? Kind::Bool : (gives == Gives::Int ? Kind::Int : common);
  if (common != Kind::Float && gives == Gives::Int)
    return x.asDim() ? Number(*x.asDim()) : Number::ofTensor(b, asSi64(b, x.toTensor(b)));

  if (common != Kind::Float && x.asDim() && y.asDim() && function->onDims)
    if (MaybeDim result = function->onDims(*x.asDim(), *y.asDim()); result && isTractable(*result))
      return Number(*result, kind);
  if (common == Kind::Float && x.asConstant() && y.asConstant()) {
    double result = function->onDoubles(*x.asConstant(), *y.asConstant());
    if (kind == Kind::Float)
      return Number::ofDouble(result);
    return std::abs(result) < 0x1p63 ? std::optional(Number(int64_t(result), kind)) : std::nullopt;
  }
  if (common == Kind::Float && x.asFraction() && y.asFraction())
    if (std::optional<Number> result = applyToFractions(name, *x.asFraction(), *y.asFraction()))
      return result;

  Type element = Number::elementFor(common, b.getContext());
  Formula result = function->onTensors(Formula(b, x.toTensor(b)).to(element),
                                       Formula(b, y.toTensor(b)).to(element));
  return Number::ofTensor(b, result.to(Number::elementFor(kind, b.getContext())));
}

bool require(Site &site, graph::Builder &b, const Number &condition, const Twine &what) {
  Number fails = apply(site, b, "not", {condition})->refined(site);
  if (MaybeDim known = fails.asDim())
    return site.checks().atMost(*known, 0, what);
  FailureOr<Shape> bound =
      b.bind(asSi64(b, fails.toTensor(b)), "fails", "the number of breaches of that");
  return succeeded(bound) && site.checks().atMost(bound->front(), 0, what);
}

} // namespace ingot::frontends::torch
