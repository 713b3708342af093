// Arithmetic, comparisons and logic.

#include "lib/frontends/compose/Arithmetic.h"
#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/paddle/Operators.h"

namespace ingot::frontends::paddle {
using namespace graph;
using graph::Builder;

template <Value (*compose)(Node &, Formula)>
static Value importOne(Node &node, Builder &b) {
  return compose(node, {b, node.tensor("x")});
}

/// In a legacy program, the operand of lower rank lines up with the other from `axis` on.
template <Value (*compose)(Node &, Formula, Formula)>
static Value importTwo(Node &node, Builder &b) {
  Formula x(b, node.tensor("x")), y(b, node.tensor("y"));
  int64_t axis = node.integer("axis", -1), rank = std::max(rankOf(x), rankOf(y));
  if (axis == -1 || rankOf(x) == rankOf(y))
    return compose(node, x, y);
  Formula &lower = rankOf(x) < rankOf(y) ? x : y;
  Shape shape(shapeOf(lower));
  if (axis < 0 || axis > rank ||
      llvm::any_of(ArrayRef(shape).drop_front(std::min(rank - axis, rankOf(lower))),
                   [](const Dim &extent) { return extent != 1; }))
    return node.fail("{0} and {1} do not line up at axis {2}", typeOf(x).str(), typeOf(y).str(),
                     axis);
  shape.resize(rank - axis, 1);
  lower = lower.reshape(shape);
  return compose(node, x, y);
}

template <typename GraphOp>
static Value plain(Node &, Formula x, Formula y) {
  return x.apply<GraphOp>(Value(y));
}

template <typename GraphOp>
static Value swapped(Node &, Formula x, Formula y) {
  return y.apply<GraphOp>(Value(x));
}

static Value notEqual(Node &, Formula x, Formula y) { return ~x.equals(y); }

static Formula asBools(Formula x) { return x.to(IntegerType::get(x.builder().getContext(), 1)); }

template <typename GraphOp>
static Value logical(Node &, Formula x, Formula y) {
  return asBools(x).apply<GraphOp>(Value(asBools(y)));
}

static Value logicalNot(Node &, Formula x) { return ~asBools(x); }

/// The product of bools is their conjunction.
static Value multiply(Node &, Formula x, Formula y) {
  return isBool(elementOf(x)) && isBool(elementOf(y)) ? x & y : x * y;
}

static Value remainder(Node &, Formula x, Formula y) { return flooredRemainder(x, y); }

static Value floorDivide(Node &, Formula x, Formula y) {
  return flooredQuotient(x, y).to(elementOf(x));
}

/// NaN loses.
template <typename GraphOp>
static Value ignoringNaN(Node &, Formula x, Formula y) {
  Builder &b = x.builder();
  return x.apply<GraphOp>(Value(y)).unless(isNaN(b, x), y).unless(isNaN(b, y), x);
}

static Value importEqualAll(Node &node, Builder &b) {
  Formula x(b, node.tensor("x")), y(b, node.tensor("y"));
  if (shapeOf(x) != shapeOf(y))
    return node.fail("compares only tensors of one shape, but has {0} and {1}", typeOf(x).str(),
                     typeOf(y).str());
  return ~x.like(anyAlong(b, ~x.equals(y), axesFrom(0, x))).reshape({});
}

/// The factor and the bias are converted to the type of `x`, even where that holds integers.
static Value scale(Node &node, Formula x) {
  Builder &b = x.builder();
  Formula wide(b, widen(b, x));
  Value factor = node.scalar("scale", elementOf(wide), 1),
        bias = node.scalar("bias", elementOf(wide), 0);
  auto is = [&](Value value, int64_t number) { return node.known(value) == Shape{number}; };
  auto shift = [&](Formula v) { return is(bias, 0) ? v : v + bias; };
  auto stretch = [&](Formula v) { return is(factor, 1) ? v : v * factor; };
  bool shiftsLast = node.flag("bias_after_scale", true);
  if (is(factor, 1) && is(bias, 0))
    return x;
  return (shiftsLast ? shift(stretch(wide)) : stretch(shift(wide))).to(elementOf(x));
}

static Value increment(Node &node, Formula x) {
  return x + node.scalar(node.has("step") ? "step" : "value", elementOf(x), 1);
}

static Value clip(Node &node, Formula x) {
  Value least = node.scalar("min", elementOf(x), -HUGE_VAL);
  return clampTo(x.builder(), x, least, node.scalar("max", elementOf(x), HUGE_VAL));
}

static Value power(Node &node, Formula x) { return x.pow(node.scalar("y", elementOf(x), 1)); }

static Value cast(Node &node, Formula x) { return x.to(node.element(elementOf(x))); }

static Value same(Node &node, Formula x) {
  node.dismiss({"output", "dst_place_type"});
  return x;
}

static Value square(Node &, Formula x) { return x * x; }
static Value reciprocal(Node &, Formula x) { return x.like(1) / x; }
static Value inverseRoot(Node &, Formula x) { return x.like(1) / x.sqrt(); }
static Value sign(Node &, Formula x) { return signOf(x.builder(), x); }
template <int base>
static Value logToBase(Node &, Formula x) {
  return logarithm(x, base).to(elementOf(x));
}
static Value math(Node &node, Formula x) { return x.apply<MathOp>(StringRef(node.op.type)); }

/// Paddle 2 rounds ties away from zero, and Paddle 3 to even.
static Value rounding(Node &node, Formula x) {
  bool tiesAway = node.flag("ties_away");
  if (int64_t decimals = node.integer("decimals", 0))
    return node.fail("'decimals' is {0}, but only 0 is supported", decimals);
  StringRef type = node.op.type;
  if (!isFloat(elementOf(x)))
    return x;
  if (type == "trunc")
    return truncate(x);
  if (type != "round")
    return type == "floor" ? x.floor() : x.ceil();
  return tiesAway ? x.floor().where(x < 0, x.ceil()).where((x - x.floor()).equals(0.5), x.round())
                  : x.round();
}

static Value classify(Node &node, Formula x) {
  Formula size = (isFloat(elementOf(x)) ? x : x.toF32()).abs();
  if (node.op.type == "isnan")
    return isNaN(x.builder(), size);
  return node.op.type == "isinf" ? size.equals(HUGE_VAL) : size < HUGE_VAL;
}

static Value lerp(Node &node, Formula x) {
  return x + (x.like(node.tensor("y")) - x) * node.tensor("weight");
}

static Value where(Node &node, Formula x) {
  return x.where(node.tensor("condition"), node.tensor("y"));
}

static Value maskedFill(Node &node, Formula x) {
  return x.unless(node.tensor("mask"), x.like(node.tensor("value")).to(elementOf(x)));
}

static Value importAddAll(Node &node, Builder &b) {
  Value sum = node.tensors("x").front();
  for (Value term : node.tensors("x").drop_front())
    sum = b.add(sum, term);
  return sum;
}

static constexpr Operator kOperators[] = {
    {"abs", "x", importUnary<AbsOp>},
    {"acos acosh asin asinh atan atanh cosh expm1 log1p sinh tan", "x", importOne<math>},
    {"add", "x y", importTwo<plain<AddOp>>},
    {"add_n", "x*", importAddAll},
    {"assign memcpy share_data", "x", importOne<same>},
    {"assign_out", "x output", importOne<same>},
    {"bitwise_and", "x y", importTwo<plain<AndOp>>},
    {"bitwise_not", "x", importUnary<NotOp>},
    {"bitwise_or", "x y", importTwo<plain<OrOp>>},
    {"bitwise_xor", "x y", importTwo<plain<XorOp>>},
    {"cast", "x", importOne<cast>},
    {"ceil floor round trunc", "x", importOne<rounding>},
    {"clip", "x min? max?", importOne<clip>},
    {"cos", "x", importUnary<CosOp>},
    {"divide", "x y", importTwo<plain<DivOp>>},
    {"elementwise_pow", "x y", importTwo<plain<PowOp>>},
    {"equal", "x y", importTwo<plain<EqOp>>},
    {"equal_all", "x y", importEqualAll},
    {"erf", "x", importUnary<ErfOp>},
    {"exp", "x", importUnary<ExpOp>},
    {"floor_divide", "x y", importTwo<floorDivide>},
    {"fmax", "x y", importTwo<ignoringNaN<MaxOp>>},
    {"fmin", "x y", importTwo<ignoringNaN<MinOp>>},
    {"greater_equal", "x y", importTwo<swapped<LeOp>>},
    {"greater_than", "x y", importTwo<swapped<LtOp>>},
    {"increment", "x", importOne<increment>},
    {"isfinite isinf isnan", "x", importOne<classify>},
    {"lerp", "x y weight", importOne<lerp>},
    {"less_equal", "x y", importTwo<plain<LeOp>>},
    {"less_than", "x y", importTwo<plain<LtOp>>},
    {"log", "x", importUnary<LogOp>},
    {"log10", "x", importOne<logToBase<10>>},
    {"log2", "x", importOne<logToBase<2>>},
    {"logical_and", "x y", importTwo<logical<AndOp>>},
    {"logical_not", "x", importOne<logicalNot>},
    {"logical_or", "x y", importTwo<logical<OrOp>>},
    {"logical_xor", "x y", importTwo<logical<XorOp>>},
    {"masked_fill", "x mask value", importOne<maskedFill>},
    {"maximum", "x y", importTwo<plain<MaxOp>>},
    {"minimum", "x y", importTwo<plain<MinOp>>},
    {"multiply", "x y", importTwo<multiply>},
    {"not_equal", "x y", importTwo<notEqual>},
    {"pow", "x y?", importOne<power>},
    {"reciprocal", "x", importOne<reciprocal>},
    {"remainder", "x y", importTwo<remainder>},
    {"rsqrt", "x", importOne<inverseRoot>},
    {"scale", "x scale?", importOne<scale>},
    {"sign", "x", importOne<sign>},
    {"sin", "x", importUnary<SinOp>},
    {"sqrt", "x", importUnary<SqrtOp>},
    {"square", "x", importOne<square>},
    {"subtract", "x y", importTwo<plain<SubOp>>},
    {"where", "condition x y", importOne<where>},
};

ArrayRef<Operator> elementwiseOperators() { return kOperators; }

} // namespace ingot::frontends::paddle
