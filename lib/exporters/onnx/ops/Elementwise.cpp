// Elementwise ops.

#include "lib/exporters/onnx/Rules.h"

#include "llvm/ADT/StringExtras.h"

#include <numbers>

namespace ingot::exporters::onnx {
using namespace ingot::graph;

namespace {
/// An op that is one operator.
struct Direct {
  StringLiteral op, type;
  /// The operator for integers, where that is another. Those came with opset 18.
  StringLiteral bitwise = "";
};
} // namespace

// clang-format off
static constexpr Direct kDirect[] = {
    {"abs", "Abs"}, {"neg", "Neg"}, {"ceil", "Ceil"}, {"floor", "Floor"}, {"round", "Round"},
    {"cos", "Cos"}, {"sin", "Sin"}, {"erf", "Erf"}, {"exp", "Exp"}, {"log", "Log"},
    {"sigmoid", "Sigmoid"}, {"sqrt", "Sqrt"}, {"tanh", "Tanh"},
    {"add", "Add"}, {"sub", "Sub"}, {"mul", "Mul"}, {"div", "Div"}, {"pow", "Pow"},
    {"max", "Max"}, {"min", "Min"}, {"eq", "Equal"}, {"le", "LessOrEqual"}, {"lt", "Less"},
    {"not", "Not", "BitwiseNot"}, {"and", "And", "BitwiseAnd"},
    {"or", "Or", "BitwiseOr"}, {"xor", "Xor", "BitwiseXor"},
};
// clang-format on

static Wire writeDirect(Emitter &e, Operation *op) {
  const Direct *entry = llvm::find_if(
      kDirect, [&](const Direct &each) { return each.op == op->getName().stripDialect(); });
  if (entry == std::end(kDirect))
    return {};
  bool isOnBits = !entry->bitwise.empty();
  SmallVector<Wire> inputs = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return isOnBits ? e[operand] : e.widened(operand); });
  if (isOnBits && !isBool(inputs[0].element))
    return e.since(18, e.node(entry->bitwise, inputs));
  return op->hasTrait<YieldsBool>() ? e.test(entry->type, inputs) : e.node(entry->type, inputs);
}

static Wire writeUnsignedNeg(Emitter &e, NegOp op) {
  Wire x = e.widened(op.getInput());
  return x.element.isUnsignedInteger() ? e.node("Sub", {e.like(x, 0), x}) : Wire();
}

/// Pow takes no unsigned base. Powers wrap, so their bits do not depend on the sign.
static Wire writeUnsignedPow(Emitter &e, PowOp op) {
  if (!elementOf(op).isUnsignedInteger(64))
    return {};
  return e.node("Pow",
                {e.cast(e[op.getLhs()], e.indexType()), e.cast(e[op.getRhs()], e.indexType())});
}

static Wire writeRem(Emitter &e, RemOp op) {
  Wire a = e.widened(op.getLhs()), b = e.widened(op.getRhs());
  if (isFloat(a.element))
    return e.node("Mod", {a, b}, {{"fmod", int64_t(1)}});
  // Runtimes take `fmod` of integers through doubles.
  return e.node("Sub", {a, e.node("Mul", {e.node("Div", {a, b}), b})});
}

/// The operator Gelu needs opset 20, and tools recognise these steps as well.
template <typename Op>
static Wire writeGelu(Emitter &e, Op op) {
  Wire x = e.widened(op.getInput()), curve;
  if constexpr (std::is_same_v<Op, GeluOp>) {
    curve = e.node("Erf", e.node("Div", {x, e.like(x, std::numbers::sqrt2)}));
  } else {
    Wire cubic = e.node("Mul", {e.node("Pow", {x, e.like(x, 3)}), e.like(x, 0.044715)});
    Wire slope = e.like(x, std::sqrt(2 / std::numbers::pi));
    curve = e.node("Tanh", e.node("Mul", {e.node("Add", {x, cubic}), slope}));
  }
  return e.node("Mul", {e.node("Mul", {x, e.node("Add", {curve, e.like(x, 1)})}), e.like(x, 0.5)});
}

static Wire writeMath(Emitter &e, MathOp op) {
  Wire x = e.widened(op.getInput()), one = e.like(x, 1);
  std::string function = op.getFunction().str();
  // ONNX lacks these two, and the plain formulas lose a small x.
  if (function == "expm1")
    return e.node("Mul", {e.node("Tanh", e.node("Mul", {x, e.like(x, 0.5)})),
                          e.node("Add", {e.node("Exp", x), one})});
  if (function == "log1p") {
    Wire sum = e.node("Add", {x, one});
    Wire lost = e.node("Div", {e.node("Sub", {x, e.node("Sub", {sum, one})}), sum});
    return e.node("Add", {e.node("Log", sum), e.where(e.test("IsNaN", lost), e.like(x, 0), lost)});
  }
  function[0] = llvm::toUpper(function[0]);
  return e.node(function, x);
}

/// BitShift takes only unsigned integers, and says nothing about a count out of range.
template <typename Op>
static Wire writeShift(Emitter &e, Op op) {
  constexpr bool kIsLeft = std::is_same_v<Op, ShlOp>;
  Type element = elementOf(op), word = unsignedType(op.getContext(), 64);
  Wire x = e.cast(e[op.getLhs()], e.indexType()), count = e.cast(e[op.getRhs()], e.indexType());
  Wire none = e.like(x, 0), width = e.like(x, element.getIntOrFloatBitWidth());
  // A negative number shifts right as its complement does.
  Wire isNegative = !kIsLeft && element.isSignedInteger() ? e.test("Less", {x, none}) : Wire();
  auto complement = [&](Wire value) {
    return isNegative ? e.where(isNegative, e.node("Sub", {e.like(x, -1), value}), value) : value;
  };
  Wire shifted = e.node("BitShift", {e.cast(complement(x), word), e.cast(count, word)},
                        {{"direction", kIsLeft ? "LEFT" : "RIGHT"}});
  Wire isInRange =
      e.node("And", {e.test("LessOrEqual", {none, count}), e.test("Less", {count, width})});
  return complement(e.where(isInRange, e.cast(shifted, e.indexType()), none));
}

static Wire writeSelect(Emitter &e, SelectOp op) {
  return e.where(e[op.getCondition()], e[op.getIfTrue()], e[op.getIfFalse()]);
}

static Wire writeCast(Emitter &e, CastOp op) {
  Wire x = e[op.getInput()];
  Type element = elementOf(op);
  // ONNX leaves overflow undefined. Compositions rely on saturation where floats hold the limits.
  if (isFloat(x.element) && isInteger(element) &&
      byteWidth(element) <= (x.element.isF64() ? 4 : 2)) {
    IntegerRange range = IntegerRange::of(element);
    x = x.element.isF64() ? x : e.cast(x, e.floatType());
    x = e.node("Clip", {x, e.like(x, double(range.least)), e.like(x, double(range.most))});
  }
  return e.cast(x, element);
}

static Wire writeBitcast(Emitter &e, BitcastOp op) {
  Wire x = e[op.getInput()];
  if (isInteger(x.element) && isInteger(elementOf(op)))
    return e.cast(x, elementOf(op));
  return e.since(26,
                 e.node("BitCast", x, {{"to", int64_t(dataTypeOf(elementOf(op)))}}, elementOf(op)));
}

/// An index beyond its axis is not caught, unless the combined index is out of range too.
static Wire writeIndex(Emitter &e, IndexOp op) {
  Wire x = e.cast(e[op.getInput()], e.indexType());
  Wire extent = e.reshape(e.extents(op.getExtent()), Dim(1), {});
  return e.where(e.test("Less", {x, e.like(x, 0)}), e.node("Add", {x, extent}), x);
}

static constexpr Rule kRules[] = {
    rule<writeUnsignedNeg>,  rule<writeUnsignedPow>,      writeDirect,     rule<writeRem>,
    rule<writeGelu<GeluOp>>, rule<writeGelu<GeluTanhOp>>, rule<writeMath>, rule<writeShift<ShlOp>>,
    rule<writeShift<ShrOp>>, rule<writeSelect>,           rule<writeCast>, rule<writeBitcast>,
    rule<writeIndex>,
};

ArrayRef<Rule> elementwiseRules() { return kRules; }

} // namespace ingot::exporters::onnx
