// Arithmetic, comparisons, logic and casts.

#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// Combines all inputs from the left.
template <typename Op>
static Value importChain(Node &node, Builder &b) {
  Value result = node.input(0);
  for (Value next : node.allInputs().drop_front())
    result = b.create<Op>(result, next);
  return result;
}

template <typename Op>
static Value importSwapped(Node &node, Builder &b) {
  return b.create<Op>(node.input(1), node.input(0));
}

static Value importMean(Node &node, Builder &b) {
  return b.div(importChain<AddOp>(node, b), b.weakFloat(node.allInputs().size()));
}

static Value importReciprocal(Node &node, Builder &b) {
  return b.div(b.weakFloat(1), node.input(0));
}

/// An operator that is the function of its own name in C's math library.
static Value importMath(Node &node, Builder &b) {
  std::string function = node.opType().lower();
  return b.create<MathOp>(node.input(0), StringRef(function));
}

static Value importBitShift(Node &node, Builder &b) {
  node.require("direction");
  return node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? importChain<ShlOp>(node, b)
                                                               : importChain<ShrOp>(node, b);
}

static Value importSign(Node &node, Builder &b) { return signOf(b, node.input(0)); }

/// The exponent may have any type, and the result has the base's.
static Value importPow(Node &node, Builder &b) {
  Value base = node.input(0), exponent = node.input(1);
  Type result = elementOf(base), common = result;
  // Powers of integers are exact in 64 bits, and wrap there as they would in fewer.
  if (isInteger(result) && isInteger(elementOf(exponent)))
    common = IntegerType::get(b.getContext(), 64,
                              cast<IntegerType>(elementOf(exponent)).getSignedness());
  else if (!isFloat(result) || elementOf(exponent).isF64())
    common = Float64Type::get(b.getContext());
  else if (elementOf(exponent) != result && !result.isF64())
    common = Float32Type::get(b.getContext());
  Value power = b.create<PowOp>(b.cast(base, common), b.cast(exponent, common));
  // A GPU's pow is good to two units in the last place, and 9^0.5 must not be cut down to 2.
  if (isFloat(common) && !isFloat(result)) {
    Value whole = b.create<RoundOp>(power), error = b.create<AbsOp>(b.sub(power, whole));
    Value slack = b.mul(b.create<AbsOp>(whole), b.constant(0x1p-51, common));
    power = b.create<SelectOp>(b.create<LeOp>(error, slack), whole, power);
  }
  return b.cast(power, result);
}

static Value importMod(Node &node, Builder &b) {
  Value divisor = node.input(1), remainder = b.create<RemOp>(node.input(0), divisor);
  if (node.flag("fmod") || elementOf(divisor).isUnsignedInteger())
    return remainder;
  if (isFloat(elementOf(divisor)))
    return node.fail("needs fmod = 1 for floats");
  return withSignOfDivisor(b, remainder, divisor);
}

static Value importIsNaN(Node &node, Builder &b) { return isNaN(b, node.input(0)); }

static Value importIsInf(Node &node, Builder &b) {
  Value x = node.input(0);
  bool negative = node.flag("detect_negative", true), positive = node.flag("detect_positive", true);
  if (!negative && !positive)
    return b.broadcast(b.constant(0, IntegerType::get(b.getContext(), 1)), shapeOf(x));
  return b.create<EqOp>(negative && positive ? b.create<AbsOp>(x) : x,
                        b.weakFloat(positive ? INFINITY : -INFINITY));
}

static Value importWhere(Node &node, Builder &b) {
  return b.create<SelectOp>(node.input(0), node.input(1), node.input(2));
}

static Value castInput(Node &node, Builder &b, Type element) {
  // These apply only to casts to 8-bit floats.
  node.dismiss("saturate");
  node.dismiss("round_mode");
  return b.cast(node.input(0), element);
}

/// The element type in the attribute 'to'; null after an error.
static Type readTarget(Node &node, Builder &b) {
  node.require("to");
  int64_t dataType = node.integer("to", 0);
  Type element = convertDataType(b.getContext(), dataType);
  if (!element)
    node.fail("the element type {0} is not supported", dataTypeName(dataType));
  return element;
}

static Value importCast(Node &node, Builder &b) {
  Type element = readTarget(node, b);
  return element ? castInput(node, b, element) : nullptr;
}

static Value importBitCast(Node &node, Builder &b) {
  Value x = node.input(0);
  Type element = readTarget(node, b);
  if (!element)
    return {};
  if (byteWidth(element) != byteWidth(elementOf(x)))
    return node.fail("{0} and {1} differ in width", elementName(elementOf(x)),
                     elementName(element));
  // A bool holds only 0 or 1, so any other byte becomes 1.
  if (isBool(element) || isBool(elementOf(x)))
    return b.cast(x, element);
  return b.createWithType<BitcastOp>(graph::TensorType::get({}, element), x);
}

static Value importCastLike(Node &node, Builder &b) {
  return castInput(node, b, elementOf(node.input(1)));
}

static Value importIdentity(Node &node, Builder &) { return node.input(0); }

static Value importDropout(Node &node, Builder &b) {
  Value x = node.input(0);
  node.dismiss(node.opset() < 12 ? "ratio" : "seed");
  Value ratio = node.opset() >= 12 ? node.input(1) : nullptr;
  if (Value training = node.opset() >= 12 ? node.input(2) : nullptr) {
    Value drops =
        b.cast(node.single(training, "training_mode"), IntegerType::get(b.getContext(), 1));
    if (ratio && drops)
      drops = b.create<AndOp>(drops, b.cast(node.single(ratio, "ratio"), elementOf(drops)));
    if (!requireTrue(node, b, b.create<NotOp>(drops),
                     "training mode is not supported unless 'ratio' is 0; export the model in "
                     "evaluation mode"))
      return {};
  }
  if (node.hasOutput(1)) {
    Type mask = node.opset() < 10 ? elementOf(x) : IntegerType::get(b.getContext(), 1);
    node.setOutput(1, b.broadcast(b.constant(1, mask), shapeOf(x)));
  }
  return x;
}

static constexpr Operator kOperators[] = {
    {"Abs", 1, 1, Numbers, importUnary<AbsOp>},
    {"Acos", 7, 1, Floats, importMath},
    {"Acosh", 9, 1, Floats, importMath},
    {"Add", 1, 2, Numbers, importChain<AddOp>},
    {"And", 1, 2, Bools, importChain<AndOp>},
    {"Asin", 7, 1, Floats, importMath},
    {"Asinh", 9, 1, Floats, importMath},
    {"Atan", 7, 1, Floats, importMath},
    {"Atanh", 9, 1, Floats, importMath},
    {"BitCast", 26, 1, Anything, importBitCast},
    {"BitShift", 11, 2, Numbers, importBitShift},
    {"BitwiseAnd", 18, 2, Numbers, importChain<AndOp>},
    {"BitwiseNot", 18, 1, Numbers, importUnary<NotOp>},
    {"BitwiseOr", 18, 2, Numbers, importChain<OrOp>},
    {"BitwiseXor", 18, 2, Numbers, importChain<XorOp>},
    {"Cast", 1, 1, Anything, importCast},
    {"CastLike", 15, 2, Anything, importCastLike},
    {"Ceil", 1, 1, Floats, importUnary<CeilOp>},
    {"Cos", 7, 1, Floats, importUnary<CosOp>},
    {"Cosh", 9, 1, Floats, importMath},
    {"Div", 1, 2, Numbers, importChain<DivOp>},
    {"Dropout", 1, {1, 3}, Floats, importDropout, {1, 2}},
    {"Equal", 1, 2, Anything, importChain<EqOp>},
    {"Erf", 9, 1, Floats, importUnary<ErfOp>},
    {"Exp", 1, 1, Floats, importUnary<ExpOp>},
    {"Floor", 1, 1, Floats, importUnary<FloorOp>},
    {"Greater", 1, 2, Numbers, importSwapped<LtOp>},
    {"GreaterOrEqual", 12, 2, Numbers, importSwapped<LeOp>},
    {"Identity", 1, 1, Anything, importIdentity},
    {"IsInf", 10, 1, Floats, importIsInf},
    {"IsNaN", 9, 1, Floats, importIsNaN},
    {"Less", 1, 2, Numbers, importChain<LtOp>},
    {"LessOrEqual", 12, 2, Numbers, importChain<LeOp>},
    {"Log", 1, 1, Floats, importUnary<LogOp>},
    {"Max", 1, {1, kAnyNumber}, Numbers, importChain<MaxOp>},
    {"Mean", 1, {1, kAnyNumber}, Floats, importMean},
    {"Min", 1, {1, kAnyNumber}, Numbers, importChain<MinOp>},
    {"Mod", 10, 2, Numbers, importMod},
    {"Mul", 1, 2, Numbers, importChain<MulOp>},
    {"Neg", 1, 1, Numbers, importUnary<NegOp>},
    {"Not", 1, 1, Bools, importUnary<NotOp>},
    {"Or", 1, 2, Bools, importChain<OrOp>},
    {"Pow", 1, 2, Numbers, importPow},
    {"Reciprocal", 1, 1, Floats, importReciprocal},
    {"Round", 11, 1, Floats, importUnary<RoundOp>},
    {"Sign", 9, 1, Numbers, importSign},
    {"Sin", 7, 1, Floats, importUnary<SinOp>},
    {"Sinh", 9, 1, Floats, importMath},
    {"Sqrt", 1, 1, Floats, importUnary<SqrtOp>},
    {"Sub", 1, 2, Numbers, importChain<SubOp>},
    {"Sum", 1, {1, kAnyNumber}, Numbers, importChain<AddOp>},
    {"Tan", 7, 1, Floats, importMath},
    {"Where", 9, 3, Anything, importWhere},
    {"Xor", 1, 2, Bools, importChain<XorOp>},
};

ArrayRef<Operator> elementwiseOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
