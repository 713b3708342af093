// Elementwise arithmetic, comparisons and logic.

#include "lib/frontends/compose/Arithmetic.h"
#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/mindspore/Operators.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;

static Type boolType(Builder &b) { return IntegerType::get(b.getContext(), 1); }

/// `x` in the float type of the result, for the functions that take integers too.
static Formula asFloats(Node &node) {
  Formula x = node.formula();
  if (!isFloat(elementOf(x)) && !isFloat(node.resultElement()))
    node.fail("works on floats, but its input is {0}", typeOf(x).str());
  return isFloat(elementOf(x)) ? x : x.to(node.resultElement());
}

/// An operator that is named Inplace or Assign writes its result to `x`.
static Item give(Node &node, Value result) {
  bool writes = node.name().starts_with("Inplace") || node.name().starts_with("Assign");
  return writes && result ? node.write("x", result) : result;
}

//===----------------------------------------------------------------------===//
// Functions of one number
//===----------------------------------------------------------------------===//

template <typename Op>
static Formula applied(Formula x) {
  return x.apply<Op>();
}

template <Formula (*compose)(Formula)>
static Item importUnary(Node &node, Builder &) {
  return compose(node.formula());
}

/// Computed in at least f32.
template <Formula (*compose)(Formula)>
static Item importOnFloats(Node &node, Builder &b) {
  Formula x = asFloats(node);
  return compose({b, widen(b, x)}).to(elementOf(x));
}

template <typename Op>
static Item importFloatOp(Node &node, Builder &) {
  return asFloats(node).apply<Op>();
}

/// Exp and Log have had a base, a scale and a shift for other frameworks' sake.
template <typename Op>
static Item importExponential(Node &node, Builder &b) {
  for (auto [name, neutral] : {std::pair{"base", -1}, {"scale", 1}, {"shift", 0}})
    if (node.isGiven(name))
      node.expect(name, neutral);
  return importFloatOp<Op>(node, b);
}

/// The function of the operator's own name in C's math library.
static Item importMath(Node &node, Builder &) {
  StringRef name = node.name();
  name.consume_back("Ext");
  return asFloats(node).apply<MathOp>(StringRef(name.lower()));
}

/// Integers are round already.
template <Formula (*compose)(Formula)>
static Item importRounding(Node &node, Builder &) {
  if (node.isGiven("decimals"))
    node.expect("decimals", 0);
  return isFloat(elementOf(node.tensor())) ? compose(node.formula()) : node.formula();
}

static Formula sign(Formula x) { return x.like(signOf(x.builder(), x)); }
static Formula square(Formula x) { return x * x; }
static Formula reciprocal(Formula x) { return x.like(1) / x; }
static Formula reciprocalRoot(Formula x) { return x.like(1) / x.sqrt(); }
static Formula powerOfTwo(Formula x) { return x.like(2).pow(x); }
template <int base>
static Formula logarithmTo(Formula x) {
  return logarithm(x, base);
}

static Formula notANumber(Formula x) { return ~x.equals(x); }
static Formula infinite(Formula x) { return x.toF64().abs().equals(HUGE_VAL); }
static Formula finite(Formula x) { return x.toF64().abs() < HUGE_VAL; }

static Item importNanToNumber(Node &node, Builder &) {
  Formula x = node.formula();
  if (!isFloat(elementOf(x)))
    return node.fail("works on floats, but its input is {0}", typeOf(x).str());
  double most =
      APFloat::getLargest(cast<FloatType>(elementOf(x)).getFloatSemantics()).convertToDouble();
  auto stated = [&](StringRef name, double otherwise) {
    return node.has(name) ? node.formula(name, elementOf(x)) : x.like(otherwise);
  };
  return x.unless(notANumber(x), stated("nan", 0))
      .unless(x.equals(HUGE_VAL), stated("posinf", most))
      .unless(x.equals(-HUGE_VAL), stated("neginf", -most));
}

static Item importCast(Node &node, Builder &) {
  Type element = node.element();
  return element ? node.formula("x", element) : node.fail("has no type to cast to");
}

//===----------------------------------------------------------------------===//
// Functions of two numbers
//===----------------------------------------------------------------------===//

using Binary = Formula (*)(Formula x, Formula y);

template <typename Op, bool isReversed = false>
static Formula applied(Formula x, Formula y) {
  return isReversed ? y.apply<Op>(x) : x.apply<Op>(y);
}

/// The type in which to compute `common`. Bools count as ui8, so that their sum is their
/// disjunction. A Python number is never rounded to a half.
static Type workingType(Node &node, Builder &b, Type common, ArrayRef<StringRef> names) {
  if (isBool(common))
    return IntegerType::get(b.getContext(), 8, IntegerType::Unsigned);
  bool hasNumber = llvm::any_of(
      names, [&](StringRef name) { return node.item(name).kind == Item::Kind::Number; });
  return hasNumber && isFloat(common) && byteWidth(common) < 4 ? Float32Type::get(b.getContext())
                                                               : common;
}

static Item combine(Node &node, Builder &b, Type common,
                    function_ref<Formula(Formula, Formula)> compose) {
  Type working = workingType(node, b, common, {"x", "y"});
  Formula x = node.formula("x", working);
  return give(node, compose(x, node.formula("y", working)).to(common));
}

template <Binary compose>
static Item importBinary(Node &node, Builder &b) {
  return combine(node, b, node.commonType({"x", "y"}), compose);
}

/// Whether integers give floats differs between operators and releases, so the file decides.
template <Binary compose>
static Item importFractional(Node &node, Builder &b) {
  Type common = node.commonType({"x", "y"});
  return combine(node, b, isFloat(common) ? common : node.resultElement(), compose);
}

template <typename Op>
static Item importScaledSum(Node &node, Builder &b) {
  return combine(node, b, node.commonType({"x", "y"}), [&](Formula x, Formula y) {
    bool isPlain = !y || (node.item("alpha").isLiteral() && node.real("alpha") == 1);
    return x.apply<Op>(isPlain ? y : y * node.formula("alpha", elementOf(y)));
  });
}

static Item importRoundedDivision(Node &node, Builder &b) {
  if (!node.has("rounding_mode"))
    return importFractional<applied<DivOp>>(node, b);
  return node.choice("rounding_mode", {"", "trunc", "floor"}) == "trunc"
             ? importBinary<truncatedQuotient>(node, b)
             : importBinary<flooredQuotient>(node, b);
}

static Formula quotientOrZero(Formula x, Formula y) { return (x / y).unless(y.equals(0), 0); }
static Formula squaredDifference(Formula x, Formula y) { return square(x - y); }
static Formula differs(Formula x, Formula y) { return ~x.equals(y); }

template <Binary compose>
static Item importComparison(Node &node, Builder &b) {
  Type common = node.commonType({"x", "y"});
  if (isBool(common))
    common = workingType(node, b, common, {});
  Formula x = node.formula("x", common);
  return compose(x, node.formula("y", common));
}

template <typename Op>
static Item importBitwise(Node &node, Builder &b) {
  Type common = node.name().starts_with("Logical") ? boolType(b) : node.commonType({"x", "y"});
  Formula x = node.formula("x", common);
  return x.apply<Op>(node.formula("y", common));
}

static Item importLogicalNot(Node &node, Builder &b) { return ~node.formula("x", boolType(b)); }

//===----------------------------------------------------------------------===//
// Functions of more
//===----------------------------------------------------------------------===//

static Item importSumOfAll(Node &node, Builder &b) {
  SmallVector<Value> terms = node.tensors();
  Value sum = terms[0];
  for (Value term : llvm::drop_begin(terms))
    sum = b.add(sum, term);
  return sum;
}

static Item importSelect(Node &node, Builder &) {
  Type common = node.commonType({"x", "y"});
  Formula x = node.formula("x", common);
  return x.where(node.tensor("condition"), node.formula("y", common));
}

static Item importMaskedFill(Node &node, Builder &) {
  Formula x = node.formula();
  return give(node, x.unless(node.tensor("mask"), node.formula("value", elementOf(x))));
}

static Item importClamp(Node &node, Builder &) {
  auto names = llvm::filter_to_vector(ArrayRef<StringRef>{"x", "min", "max"}, [&](StringRef name) {
    return name == "x" || node.has(name);
  });
  Type common = node.commonType(names);
  Formula x = node.formula("x", common);
  if (node.has("min"))
    x = x.max(node.formula("min", common));
  return give(node, node.has("max") ? x.min(node.formula("max", common)) : x);
}

static Item importLerp(Node &node, Builder &) {
  Formula start = node.formula();
  Formula end = node.formula("end", elementOf(start));
  return lerp(start, end, node.formula("weight", elementOf(start)));
}

template <typename Op>
static Item importAddCombined(Node &node, Builder &) {
  Type common = node.commonType({"x", "y", "z"});
  Formula term = node.formula("y", common);
  term = term * node.formula("value", common);
  term = term.apply<Op>(node.formula("z", common));
  return node.formula("x", common) + term;
}

static constexpr Operator kOperators[] = {
    {"Abs", "x", importUnary<applied<AbsOp>>},
    {"ACos Acosh Asin Asinh Atan Atanh Cosh Expm1 Log1p Sinh Tan", "x", importMath},
    {"AcosExt AcoshExt AsinExt AsinhExt AtanExt", "x", importMath},
    {"Add AssignAdd", "x y", importBinary<applied<AddOp>>},
    {"Addcdiv AddcdivExt", "x y z value", importAddCombined<DivOp>},
    {"Addcmul AddcmulExt", "x y z value", importAddCombined<MulOp>},
    {"AddExt AddScalar InplaceAddExt InplaceAddsExt", "x y alpha", importScaledSum<AddOp>},
    {"AddN", "x ~n|N", importSumOfAll},
    {"Atan2 Atan2Ext", "x y", importFractional<arcTangent>},
    {"BitwiseAnd BitwiseAndScalar BitwiseAndTensor LogicalAnd", "x y", importBitwise<AndOp>},
    {"BitwiseOr BitwiseOrScalar BitwiseOrTensor LogicalOr", "x y", importBitwise<OrOp>},
    {"BitwiseXor BitwiseXorScalar BitwiseXorTensor LogicalXor", "x y", importBitwise<XorOp>},
    {"BitwiseNot Invert", "x", importUnary<applied<NotOp>>},
    {"Cast", "x dtype|dst_type|DstT ~SrcT", importCast},
    {"Ceil", "x", importRounding<applied<CeilOp>>},
    {"ClampScalar ClampTensor InplaceClampScalar InplaceClampTensor", "x min max", importClamp},
    {"Cos", "x", importFloatOp<CosOp>},
    {"Div Divs InplaceDiv InplaceDivs RealDiv", "x y", importFractional<applied<DivOp>>},
    {"DivMod DivMods InplaceDivMod InplaceDivMods", "x y rounding_mode", importRoundedDivision},
    {"DivNoNan", "x y", importBinary<quotientOrZero>},
    {"EqScalar Equal", "x y", importComparison<applied<EqOp>>},
    {"Erf", "x", importFloatOp<ErfOp>},
    {"Erfc", "x", importOnFloats<complementOfErf>},
    {"Exp", "x", importExponential<ExpOp>},
    {"Exp2", "x", importOnFloats<powerOfTwo>},
    {"Floor", "x", importRounding<applied<FloorOp>>},
    {"FloorDiv FloorDivScalar InplaceFloorDivide InplaceFloorDivides", "x y",
     importBinary<flooredQuotient>},
    {"FloorMod RemainderScalarTensor RemainderTensorScalar RemainderTensorTensor", "x y",
     importBinary<flooredRemainder>},
    {"FmodScalar FmodTensor Mod TruncateMod", "x y", importBinary<applied<RemOp>>},
    {"Greater", "x y", importComparison<applied<LtOp, true>>},
    {"GreaterEqual GreaterEqualScalar", "x y", importComparison<applied<LeOp, true>>},
    {"InplaceRemainderTensorScalar InplaceRemainderTensorTensor", "x y",
     importBinary<flooredRemainder>},
    {"Inv Reciprocal", "x", importOnFloats<reciprocal>},
    {"IsFinite", "x", importUnary<finite>},
    {"IsInf", "x", importUnary<infinite>},
    {"IsNan", "x", importUnary<notANumber>},
    {"Lerp LerpScalar", "x end weight", importLerp},
    {"Less LessScalar", "x y", importComparison<applied<LtOp>>},
    {"LessEqual", "x y", importComparison<applied<LeOp>>},
    {"Log", "x", importExponential<LogOp>},
    {"Log10", "x", importOnFloats<logarithmTo<10>>},
    {"Log2", "x", importOnFloats<logarithmTo<2>>},
    {"LogicalNot", "x", importLogicalNot},
    {"MaskedFill MaskedFillScalar InplaceMaskedFillScalar InplaceMaskedFillTensor", "x mask value",
     importMaskedFill},
    {"Maximum", "x y", importBinary<applied<MaxOp>>},
    {"Minimum", "x y", importBinary<applied<MinOp>>},
    {"Mul Muls InplaceMul InplaceMuls", "x y", importBinary<applied<MulOp>>},
    {"NanToNum", "x nan posinf neginf", importNanToNumber},
    {"Neg", "x", importUnary<applied<NegOp>>},
    {"NotEqual NeScalar", "x y", importComparison<differs>},
    {"Pow PowScalarTensor PowTensorScalar", "x y", importBinary<applied<PowOp>>},
    {"Rint Round", "x decimals", importRounding<applied<RoundOp>>},
    {"Rsqrt", "x", importOnFloats<reciprocalRoot>},
    {"Select", "condition x y", importSelect},
    {"Sign", "x", importUnary<sign>},
    {"Sin", "x", importFloatOp<SinOp>},
    {"Sqrt", "x", importFloatOp<SqrtOp>},
    {"Square", "x", importUnary<square>},
    {"SquaredDifference", "x y", importBinary<squaredDifference>},
    {"Sub AssignSub", "x y", importBinary<applied<SubOp>>},
    {"SubExt SubScalar InplaceSubExt InplaceSubScalar", "x y alpha", importScaledSum<SubOp>},
    {"Trunc", "x", importRounding<truncate>},
    {"TruncateDiv", "x y", importBinary<truncatedQuotient>},
    {"Xlogy XLogYScalarOther XLogYScalarSelf", "x y", importFractional<timesLog>},
};

ArrayRef<Operator> arithmeticOperators() { return kOperators; }

} // namespace ingot::frontends::mindspore
