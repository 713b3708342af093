// Comparisons, logic on bools and bits, and choices between values.

#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

enum class Form : uint8_t { Plain, Swapped, Negated };

/// An op on `self` and `other` in their common type.
template <typename Op, Form form = Form::Plain>
static Value importPromoted(Node &node, Builder &b) {
  Type common = commonType(node, {"self", "other"});
  Value x = node.operand("self", common), y = node.operand("other", common);
  Value result = form == Form::Swapped ? b.create<Op>(y, x) : b.create<Op>(x, y);
  return b.cast(form == Form::Negated ? b.create<NotOp>(result) : result, node.resultElement());
}

template <typename Op>
static Value importLogical(Node &node, Builder &b) {
  Value x = node.operand("self", boolType(b));
  return b.create<Op>(x, node.operand("other", boolType(b)));
}

static Value importLogicalNot(Node &node, Builder &b) {
  return b.create<NotOp>(node.operand("self", boolType(b)));
}

static Value importBitwiseNot(Node &node, Builder &b) { return b.create<NotOp>(node.tensor()); }

/// A test that only floats can pass, or that only they can fail.
template <Formula (*test)(Formula), bool ofIntegers = false>
static Value importFloatTest(Node &node, Builder &b) {
  Formula x(b, node.tensor());
  return isFloat(elementOf(x)) ? test(x)
                               : b.broadcast(b.constant(ofIntegers, boolType(b)), shapeOf(x));
}

static Formula isNotANumber(Formula x) { return x.like(isNaN(x.builder(), x)); }
static Formula isFinite(Formula x) { return x.abs() < HUGE_VAL; }
static Formula isInfinite(Formula x) { return x.abs().equals(HUGE_VAL); }
static Formula isPlusInfinity(Formula x) { return x.equals(HUGE_VAL); }
static Formula isMinusInfinity(Formula x) { return x.equals(-HUGE_VAL); }

static Value importIsClose(Node &node, Builder &b) {
  Formula x(b, node.tensor()), y(b, node.tensor("other")), equal = x.equals(y);
  if (node.flag("equal_nan"))
    equal = equal | (isNotANumber(x) & isNotANumber(y));
  if (!isFloat(elementOf(x))) {
    x = x.toF32();
    y = y.toF32();
  }
  Formula error = (x - y).abs();
  Formula allowed = (y * node.real("rtol", 1e-5)).abs() + node.real("atol", 1e-8);
  return equal | (isFinite(error) & (error <= allowed));
}

static Value importIsIn(Node &node, Builder &b) {
  StringRef sought = node.has("element") ? "element" : "elements";
  StringRef among = node.has("test_element") ? "test_element" : "test_elements";
  node.dismiss({"assume_unique"});
  Type common = commonType(node, {sought, among});
  Formula x = readAs(node, b, sought, common);
  if (!x)
    return {};
  Formula matches = x.trail(1).equals(asVector(b, node.operand(among, common)));
  Formula found = x.like(anyAlong(b, matches, {rankOf(x)})).reshape(shapeOf(x));
  return node.flag("invert") ? ~found : found;
}

static Value importNanToNum(Node &node, Builder &b) {
  Formula x(b, node.tensor());
  auto type = dyn_cast<FloatType>(elementOf(x));
  if (!type) {
    node.dismiss({"nan", "posinf", "neginf"});
    return x;
  }
  double largest = APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
  return x.unless(isNotANumber(x), node.real("nan", 0))
      .unless(isPlusInfinity(x), node.real("posinf", largest))
      .unless(isMinusInfinity(x), node.real("neginf", -largest));
}

static Value importHeaviside(Node &node, Builder &b) {
  Formula x(b, node.tensor());
  return (x > 0).to(elementOf(x)).unless(x.equals(0), node.tensor("values"));
}

static Value importWhere(Node &node, Builder &b) {
  Value condition = node.operand("condition", boolType(b));
  Formula chosen = readAs(node, b, "self", node.resultElement());
  Value other = node.operand("other", node.resultElement());
  // Decomposed attention chooses from zeros_like(other), which would fold to a stored tensor.
  auto filled = chosen && other ? Value(chosen).getDefiningOp<BroadcastOp>() : nullptr;
  if (filled && filled.getType() == other.getType())
    chosen = {b, filled.getInput()};
  return chosen.where(condition, other);
}

static Value importMaskedFill(Node &node, Builder &b) {
  Formula x(b, node.tensor());
  Value mask = node.operand("mask", boolType(b));
  return x.unless(mask, node.operand("value", elementOf(x)));
}

static constexpr Operator kOperators[] = {
    {"bitwise_and __and__", importPromoted<AndOp>},
    {"bitwise_left_shift __lshift__", importPromoted<ShlOp>},
    {"bitwise_not", importBitwiseNot},
    {"bitwise_or __or__", importPromoted<OrOp>},
    {"bitwise_right_shift __rshift__", importPromoted<ShrOp>},
    {"bitwise_xor __xor__", importPromoted<XorOp>},
    {"eq", importPromoted<EqOp>},
    {"ge greater_equal", importPromoted<LeOp, Form::Swapped>},
    {"gt greater", importPromoted<LtOp, Form::Swapped>},
    {"heaviside", importHeaviside},
    {"isclose", importIsClose},
    {"isfinite", importFloatTest<isFinite, /*ofIntegers=*/true>},
    {"isin", importIsIn},
    {"isinf", importFloatTest<isInfinite>},
    {"isnan", importFloatTest<isNotANumber>},
    {"isneginf", importFloatTest<isMinusInfinity>},
    {"isposinf", importFloatTest<isPlusInfinity>},
    {"le less_equal", importPromoted<LeOp>},
    {"logical_and", importLogical<AndOp>},
    {"logical_not", importLogicalNot},
    {"logical_or", importLogical<OrOp>},
    {"logical_xor", importLogical<XorOp>},
    {"lt less", importPromoted<LtOp>},
    {"masked_fill", importMaskedFill},
    {"nan_to_num", importNanToNum},
    {"ne not_equal", importPromoted<EqOp, Form::Negated>},
    {"where", importWhere},
};

ArrayRef<Operator> logicOperators() { return kOperators; }

} // namespace ingot::frontends::torch
