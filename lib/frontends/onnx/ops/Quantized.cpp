// The standard's operators on quantized tensors. Rounding is to nearest with ties to even, and
// saturates. A QLinear operator becomes its float twin between a dequantize and a quantize, which
// is the form that the compiler turns into integer kernels.

#include "lib/frontends/onnx/ops/Quantized.h"
#include "lib/frontends/compose/Products.h"
#include "lib/frontends/onnx/ops/Sliding.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// ONNX Runtime's own conversions have the attributes of this opset.
constexpr int64_t kContribOpset = 13;

static Type byteType(Builder &b) { return unsignedType(b.getContext(), 8); }

static bool isQuantized(Type element, int64_t mostBytes) {
  return isInteger(element) && byteWidth(element) <= mostBytes;
}

static bool isSingle(Value value) { return rankOf(value) <= 1 && product(shapeOf(value)) == 1; }

bool requireQuantized(Node &node, Value x, Value zero, int64_t mostBytes) {
  if (!isQuantized(elementOf(x), mostBytes))
    node.fail("works on integers of at most {0} bits, but an input is {1}", 8 * mostBytes,
              typeOf(x).str());
  else if (zero && elementOf(zero) != elementOf(x))
    node.fail("an input is {0}, but its zero point is {1}", typeOf(x).str(), typeOf(zero).str());
  else
    return true;
  return false;
}

/// The type that an attribute names, or `fallback` if it is 0. Null after an error.
static Type readType(Node &node, StringRef name, Type fallback) {
  int64_t code = node.integer(name, 0);
  Type type = code ? convertDataType(fallback.getContext(), code) : fallback;
  if (!type)
    node.fail("the {0} {1} is not supported", name, dataTypeName(code));
  return type;
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

Formula perBlock(Node &node, Formula parameter, Value x, int64_t axis, int64_t block,
                 StringRef role) {
  if (!parameter)
    return parameter;
  Shape blocks(shapeOf(x));
  blocks[axis] = ceilDiv(blocks[axis], block);
  auto agree = [&](const Dim &actual, const Dim &needed) {
    return node.checks().equal(actual, needed, "'" + role + "' must have a value for each block");
  };
  if (!std::ranges::equal(shapeOf(parameter), blocks, agree))
    return parameter.like(node.fail("'{0}' is {1}, but the blocks have the shape {2}", role,
                                    typeOf(parameter).str(), toString(blocks)));
  return parameter.reshape(blocks);
}

/// The parameters of a conversion, whether they are for the whole tensor, for each place of an
/// axis, or for each block of one. `name` is that of the quantized tensor, of type `element`.
static Grid readGrid(Node &node, Builder &b, int64_t opset, StringRef name, Type element) {
  Value x = node.input(0);
  int64_t stated = opset >= 13 ? node.integer("axis", 1) : 1;
  int64_t block = opset >= 21 ? node.integer("block_size", 0) : 0;
  Grid grid{{b, nullptr}, {b, nullptr}};
  if (block < 0 || block > INT32_MAX) {
    node.fail("'block_size' is {0}, but cannot be negative and must fit 32 bits", block);
    return grid;
  }
  auto read = [&](Value parameter, StringRef kind) -> Value {
    std::string role = (name + "_" + kind).str();
    if (opset < 13 || isSingle(parameter))
      return node.single(parameter, role);
    std::optional<int64_t> axis = node.axis(stated, rankOf(x));
    if (!axis)
      return {};
    if (block == 0)
      return alongAxis(b, node.vector(parameter, shapeOf(x)[*axis], role, "places on the axis"),
                       *axis, rankOf(x));
    grid.block = block;
    grid.axis = *axis;
    return perBlock(node, {b, parameter}, x, *axis, block, role);
  };
  grid.scale = {b, read(node.input(1), "scale")};
  grid.zero = {b, node.input(2) ? read(node.input(2), "zero_point") : b.constant(0, element)};
  return grid;
}

static Value quantizeLinear(Node &node, Builder &b, int64_t opset) {
  Value zero = node.input(2);
  Type element = zero ? elementOf(zero) : byteType(b);
  unsigned bits = zero ? packedBitsOf(zero) : 0;
  if (int64_t code = opset >= 21 ? node.integer("output_dtype", 0) : 0) {
    Type stated = convertStoredType(b.getContext(), code);
    if (!stated)
      return node.fail("the output_dtype {0} is not supported", dataTypeName(code));
    if (zero && (stated != element || packedBitsOf(code) != bits))
      return node.fail("'output_dtype' is {0}, but the zero point is {1}",
                       storedName(stated, packedBitsOf(code)), storedName(element, bits));
    element = stated;
    bits = packedBitsOf(code);
  }
  Type precision = elementOf(node.input(1));
  if (opset >= 23)
    precision = readType(node, "precision", precision);
  if (!precision)
    return {};
  if (!isQuantized(element, 4))
    return node.fail("cannot quantize to {0}, only to integers of at most 32 bits",
                     elementName(element));
  // This concerns only the 8-bit floats.
  if (opset >= 19)
    node.dismiss("saturate");
  if (!isFloat(precision))
    precision = Float64Type::get(b.getContext());

  IntegerRange range = IntegerRange::of(
      bits ? IntegerType::get(b.getContext(), bits, cast<IntegerType>(element).getSignedness())
           : element);
  Grid grid = readGrid(node, b, opset, "y", element);
  if (precision.isF32() && byteWidth(element) <= 2)
    return markPacked(grid.quantize(node.input(0), range), bits);
  auto compose = [&](Formula x, Formula scale, Formula centre) {
    Formula reals = x.to(precision), rounded = (reals / scale.to(precision)).round();
    // The sum is exact in this type, and the last cast saturates.
    Formula whole = byteWidth(element) > 2 ? rounded.toF64() : rounded.toF32();
    whole = whole + centre.to(elementOf(whole));
    return (bits ? whole.clamp(double(range.least), double(range.most)) : whole).to(element);
  };
  return markPacked(grid.apply(node.input(0), compose), bits);
}

static Value dequantizeLinear(Node &node, Builder &b, int64_t opset) {
  Value x = node.input(0);
  Type element = elementOf(node.input(1));
  if (opset >= 23)
    element = readType(node, "output_dtype", element);
  if (!element || !requireQuantized(node, x, node.input(2), 4))
    return {};
  if (!isFloat(element))
    return node.fail("cannot dequantize to {0}, only to floats", elementName(element));
  Grid grid = readGrid(node, b, opset, "x", elementOf(x));
  if (!element.isF64() && byteWidth(elementOf(x)) <= 2)
    return grid.dequantize(x).to(element);
  // The difference of two 32-bit integers needs more bits.
  Type wide = element.isF64() ? element : Float32Type::get(b.getContext());
  return grid.apply(x, [&](Formula integers, Formula scale, Formula zero) {
    Formula exact = integers.toSi64(), steps = (exact - zero.toSi64()).to(wide);
    return (steps * scale.to(wide)).to(element);
  });
}

template <Value (*convert)(Node &, Builder &, int64_t), bool isContrib = false>
static Value importConversion(Node &node, Builder &b) {
  return convert(node, b, isContrib ? kContribOpset : node.opset());
}

Grid fitGrid(Formula x) {
  Builder &b = x.builder();
  Formula least = x.reduceAll<ReduceMinOp>().min(0);
  Formula range = x.reduceAll<ReduceMaxOp>().max(0) - least;
  Formula scale = range.unless(range.equals(0), 1) / 255;
  return {scale, (-least / scale).round().to(byteType(b))};
}

static Value importDynamicQuantizeLinear(Node &node, Builder &b) {
  Formula x = Formula(b, node.input(0)).toF32();
  Grid grid = fitGrid(x);
  node.setOutput(1, grid.scale);
  node.setOutput(2, grid.zero);
  return grid.quantize(x);
}

//===----------------------------------------------------------------------===//
// Operands and results of 8 bits
//===----------------------------------------------------------------------===//

QuantizedOperand QuantizedOperand::left(Node &node, Builder &b, Value lhs) {
  return {{b, asLeftMatrix(node, b, lhs)}, "a", 1};
}

QuantizedOperand QuantizedOperand::right(Node &node, Builder &b, Value rhs) {
  return {{b, asRightMatrix(node, b, rhs)}, "b", 0};
}

Formula QuantizedOperand::parameter(Node &node, Value given, StringRef kind) const {
  std::string role = (name + "_" + kind).str();
  if (!given)
    return value.like(node.fail("needs the input '{0}'", role));
  if (!axisFromEnd || isSingle(given))
    return value.like(node.single(given, role));
  if (!value)
    return value;
  Formula shaped = value.like(given).trail(rankOf(given) == 1 ? *axisFromEnd : 0);
  // A parameter cannot vary along the axes that the product sums over.
  Shape allowed(shapeOf(value));
  int64_t rank = rankOf(value);
  for (int64_t fromEnd = 0; fromEnd < std::max<int64_t>(*axisFromEnd, 2); ++fromEnd)
    if (fromEnd != *axisFromEnd && fromEnd < rank)
      allowed[rank - 1 - fromEnd] = 1;
  return value.like(node.broadcastable(shaped, allowed, role));
}

Formula QuantizedOperand::scale(Node &node, size_t index) const {
  return parameter(node, node.input(index), "scale").toF32();
}

Formula QuantizedOperand::centred(Node &node, Value zero) const {
  if (!value || !requireQuantized(node, value, zero, 1))
    return value.like(Value());
  Type word = signedType(value.builder().getContext(), 32);
  Formula wide = value.to(word);
  return zero ? wide - parameter(node, zero, "zero_point").to(word) : wide;
}

Formula QuantizedOperand::real(Node &node, size_t scaleIndex, size_t zeroIndex) const {
  Value zero = node.input(zeroIndex);
  if (!value || !requireQuantized(node, value, zero, 1))
    return value.like(Value());
  return Grid{scale(node, scaleIndex), zero ? parameter(node, zero, "zero_point") : value.like(0)}
      .dequantize(value);
}

Formula quantizeResult(Node &node, Formula y, size_t index, Type fallback) {
  Value scale = node.input(index), zero = node.input(index + 1);
  if (!zero && fallback)
    zero = y.builder().constant(0, fallback);
  if (!scale || !zero)
    return y.like(node.fail("needs the input '{0}'", scale ? "y_zero_point" : "y_scale"));
  if (!requireQuantized(node, zero, nullptr, 1))
    return y.like(Value());
  return Grid{y.like(node.single(scale, "y_scale")), y.like(node.single(zero, "y_zero_point"))}
      .quantize(y);
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

static Value importMatMulInteger(Node &node, Builder &b) {
  Formula lhs = QuantizedOperand::left(node, b, node.input(0)).centred(node, node.input(2));
  Formula rhs = QuantizedOperand::right(node, b, node.input(1)).centred(node, node.input(3));
  return dropVectorAxes(b, lhs.apply<MatMulOp>(rhs), node.input(0), node.input(1));
}

static Value importQLinearMatMul(Node &node, Builder &b) {
  Formula lhs = QuantizedOperand::left(node, b, node.input(0)).real(node, 1);
  Formula rhs = QuantizedOperand::right(node, b, node.input(3)).real(node, 4);
  return dropVectorAxes(b, quantizeResult(node, lhs.apply<MatMulOp>(rhs), 6), node.input(0),
                        node.input(3));
}

static std::pair<QuantizedOperand, QuantizedOperand> convolutionOperands(Node &node, Builder &b,
                                                                         size_t second) {
  Value filter =
      node.requireRank(node.input(second), 3, "the filter") ? node.input(second) : nullptr;
  return {{{b, node.input(0)}, "x", std::nullopt},
          {{b, filter}, "w", rankOf(node.input(second)) - 1}};
}

static Value importConvInteger(Node &node, Builder &b) {
  auto [x, filter] = convolutionOperands(node, b, 1);
  Formula centred = x.centred(node, node.input(2));
  return convolve(node, centred, filter.centred(node, node.input(3)));
}

static Value importQLinearConv(Node &node, Builder &b) {
  auto [x, filter] = convolutionOperands(node, b, 3);
  Formula reals = x.real(node, 1), y = convolve(node, reals, filter.real(node, 4));
  if (Value bias = y ? node.input(8) : nullptr) {
    if (!elementOf(bias).isSignedInteger(32))
      return node.fail("'bias' must be si32, but is {0}", typeOf(bias).str());
    Formula counts = y.like(node.vector(bias, shapeOf(y)[1], "bias", "filters")).toF32();
    Formula steps = filter.scale(node, 4);
    steps = steps.reshape({product(shapeOf(steps))}) * x.scale(node, 1);
    y = addChannelBias(node, y, counts * steps);
  }
  return quantizeResult(node, y, 6);
}

// clang-format off
static constexpr Operator kOperators[] = {
    {"ConvInteger", 10, {2, 4}, Numbers, importConvInteger},
    {"DequantizeLinear", 10, {2, 3}, Packed, importConversion<dequantizeLinear>},
    {"DynamicQuantizeLinear", 11, 1, Floats, importDynamicQuantizeLinear, 3},
    {"MatMulInteger", 10, {2, 4}, Numbers, importMatMulInteger},
    {"QLinearConv", 10, {8, 9}, Numbers, importQLinearConv},
    {"QLinearMatMul", 10, 8, Numbers, importQLinearMatMul},
    {"QuantizeLinear", 10, {2, 3}, Packed, importConversion<quantizeLinear>},
    {"com.microsoft.DequantizeLinear", 1, {2, 3}, Packed, importConversion<dequantizeLinear, true>},
    {"com.microsoft.QuantizeLinear", 1, {2, 3}, Packed, importConversion<quantizeLinear, true>},
};
// clang-format on

ArrayRef<Operator> quantizedOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
