// Operators on quantized tensors. Rounding is to nearest with ties to even, and saturates.

#include "lib/frontends/compose/Products.h"
#include "lib/frontends/onnx/ops/Sliding.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

static Type byteType(Builder &b) { return unsignedType(b.getContext(), 8); }

static bool isQuantized(Type element, int64_t mostBytes) {
  return isInteger(element) && byteWidth(element) <= mostBytes;
}

static bool isSingle(Value value) { return rankOf(value) <= 1 && product(shapeOf(value)) == 1; }

/// `scaled` is in units of the scale.
static Formula roundAndSaturate(Formula scaled, std::optional<Formula> zero, Type element) {
  // The sum is exact in this type, and the last cast saturates.
  Formula whole = byteWidth(element) > 2 ? scaled.round().toF64() : scaled.round().toF32();
  if (whole && zero)
    whole = whole + zero->to(elementOf(whole));
  return whole.to(element);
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

/// Makes a scale or a zero point broadcast to the first input, whether it is for the whole tensor,
/// for each place of an axis, or for each block of one.
static Formula spreadParameter(Node &node, Builder &b, size_t index, StringRef role) {
  Value x = node.input(0), parameter = node.input(index);
  int64_t stated = node.opset() >= 13 ? node.integer("axis", 1) : 1;
  int64_t block = node.opset() >= 21 ? node.integer("block_size", 0) : 0;
  if (block < 0 || block > INT32_MAX)
    return {b,
            node.fail("'block_size' is {0}, but cannot be negative and must fit 32 bits", block)};
  if (node.opset() < 13 || isSingle(parameter))
    return {b, node.single(parameter, role)};
  std::optional<int64_t> axis = node.axis(stated, rankOf(x));
  if (!axis)
    return {b, nullptr};
  Dim extent = shapeOf(x)[*axis];
  if (block == 0)
    return {b, alongAxis(b, node.vector(parameter, extent, role, "places on the axis"), *axis,
                         rankOf(x))};

  Shape blocks(shapeOf(x));
  blocks[*axis] = ceilDiv(extent, block);
  auto agree = [&](const Dim &actual, const Dim &needed) {
    return node.checks().equal(actual, needed, "'" + role + "' must have a value for each block");
  };
  if (!std::ranges::equal(shapeOf(parameter), blocks, agree))
    return {b, node.fail("'{0}' is {1}, but the blocks have the shape {2}", role,
                         typeOf(parameter).str(), toString(blocks))};
  return Formula(b, parameter).reshape(blocks).repeat(*axis, block).slice(*axis, 0, extent);
}

static Value importQuantizeLinear(Node &node, Builder &b) {
  Type element = node.input(2) ? elementOf(node.input(2)) : byteType(b);
  Type stated = node.opset() >= 21 ? readType(node, "output_dtype", element) : element;
  Type precision = elementOf(node.input(1));
  if (node.opset() >= 23)
    precision = readType(node, "precision", precision);
  if (!stated || !precision)
    return {};
  if (node.input(2) && stated != element)
    return node.fail("'output_dtype' is {0}, but the zero point is {1}", elementName(stated),
                     elementName(element));
  if (!isQuantized(stated, 4))
    return node.fail("cannot quantize to {0}, only to integers of 8 to 32 bits",
                     elementName(stated));
  // This concerns only the 8-bit floats.
  if (node.opset() >= 19)
    node.dismiss("saturate");
  if (!isFloat(precision))
    precision = Float64Type::get(b.getContext());

  Formula scale = spreadParameter(node, b, 1, "y_scale").to(precision);
  std::optional<Formula> zero;
  if (node.input(2))
    zero = spreadParameter(node, b, 2, "y_zero_point");
  return roundAndSaturate(Formula(b, node.input(0)).to(precision) / scale, zero, stated);
}

/// Checks that `x` is quantized, and that `zero`, which may be null, has its type.
static bool requireQuantized(Node &node, Value x, Value zero, int64_t mostBytes) {
  if (!isQuantized(elementOf(x), mostBytes))
    node.fail("works on integers of at most {0} bits, but an input is {1}", 8 * mostBytes,
              typeOf(x).str());
  else if (zero && elementOf(zero) != elementOf(x))
    node.fail("an input is {0}, but its zero point is {1}", typeOf(x).str(), typeOf(zero).str());
  else
    return true;
  return false;
}

static Value importDequantizeLinear(Node &node, Builder &b) {
  Formula x(b, node.input(0));
  Type element = elementOf(node.input(1));
  if (node.opset() >= 23)
    element = readType(node, "output_dtype", element);
  if (!element || !requireQuantized(node, x, node.input(2), 4))
    return {};
  if (!isFloat(element))
    return node.fail("cannot dequantize to {0}, only to floats", elementName(element));
  if (node.input(2)) {
    Type exact = signedType(b.getContext(), byteWidth(elementOf(x)) > 2 ? 64 : 32);
    x = x.to(exact) - spreadParameter(node, b, 2, "x_zero_point").to(exact);
  }
  Type wide = element.isF64() ? element : Float32Type::get(b.getContext());
  return (x.to(wide) * spreadParameter(node, b, 1, "x_scale").to(wide)).to(element);
}

static Value importDynamicQuantizeLinear(Node &node, Builder &b) {
  Formula x = Formula(b, node.input(0)).toF32();
  Formula least = x.reduceAll<ReduceMinOp>().min(0);
  Formula range = x.reduceAll<ReduceMaxOp>().max(0) - least;
  Formula scale = range.unless(range.equals(0), 1) / 255;
  Formula zero = roundAndSaturate(-least / scale, std::nullopt, byteType(b));
  node.setOutput(1, scale);
  node.setOutput(2, zero);
  return roundAndSaturate(x / scale, zero, byteType(b));
}

//===----------------------------------------------------------------------===//
// Products of 8-bit integers
//===----------------------------------------------------------------------===//

namespace {
/// An 8-bit operand of a product.
struct Operand {
  Formula value;
  StringRef name;
  /// The axis, counted from the end, that a vector of parameters lies along. Nothing if one value
  /// must serve the whole tensor.
  std::optional<int64_t> axisFromEnd;

  /// A scale or a zero point, which broadcasts to the operand.
  Formula parameter(Node &node, size_t index, StringRef kind) const;
  /// In si32, less the zero point at input `index`, which may be absent.
  Formula centred(Node &node, size_t index) const;
};
} // namespace

Formula Operand::parameter(Node &node, size_t index, StringRef kind) const {
  Value given = node.input(index);
  std::string role = (name + "_" + kind).str();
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

Formula Operand::centred(Node &node, size_t index) const {
  Builder &b = value.builder();
  if (!value || !requireQuantized(node, value, node.input(index), 1))
    return {b, nullptr};
  Formula wide = value.to(signedType(b.getContext(), 32));
  return node.input(index)
             ? wide - parameter(node, index, "zero_point").to(signedType(b.getContext(), 32))
             : wide;
}

/// Quantizes a sum of products with the scale and the zero point at inputs 6 and 7.
static Formula requantize(Node &node, Formula sums, Formula lhsScale, Formula rhsScale) {
  Formula scale = sums.like(node.single(node.input(6), "y_scale")).toF32();
  if (!requireQuantized(node, node.input(7), nullptr, 1))
    return {sums.builder(), nullptr};
  return roundAndSaturate(sums.toF32() * (lhsScale.toF32() * rhsScale.toF32() / scale),
                          sums.like(node.single(node.input(7), "y_zero_point")),
                          elementOf(node.input(7)));
}

static std::pair<Operand, Operand> matrixOperands(Node &node, Builder &b, size_t second) {
  return {{{b, asLeftMatrix(node, b, node.input(0))}, "a", 1},
          {{b, asRightMatrix(node, b, node.input(second))}, "b", 0}};
}

static Value importMatMulInteger(Node &node, Builder &b) {
  auto [lhs, rhs] = matrixOperands(node, b, 1);
  Formula sums = lhs.centred(node, 2).apply<MatMulOp>(rhs.centred(node, 3));
  return dropVectorAxes(b, sums, node.input(0), node.input(1));
}

static Value importQLinearMatMul(Node &node, Builder &b) {
  auto [lhs, rhs] = matrixOperands(node, b, 3);
  Formula sums = lhs.centred(node, 2).apply<MatMulOp>(rhs.centred(node, 5));
  Formula lhsScale = lhs.parameter(node, 1, "scale"), rhsScale = rhs.parameter(node, 4, "scale");
  return dropVectorAxes(b, requantize(node, sums, lhsScale, rhsScale), node.input(0),
                        node.input(3));
}

static std::pair<Operand, Operand> convolutionOperands(Node &node, Builder &b, size_t second) {
  Value filter =
      node.requireRank(node.input(second), 3, "the filter") ? node.input(second) : nullptr;
  return {{{b, node.input(0)}, "x", std::nullopt},
          {{b, filter}, "w", rankOf(node.input(second)) - 1}};
}

static Value importConvInteger(Node &node, Builder &b) {
  auto [x, filter] = convolutionOperands(node, b, 1);
  Formula centred = x.centred(node, 2);
  return convolve(node, centred, filter.centred(node, 3));
}

static Value importQLinearConv(Node &node, Builder &b) {
  auto [x, filter] = convolutionOperands(node, b, 3);
  Formula centred = x.centred(node, 2), sums = convolve(node, centred, filter.centred(node, 5));
  Formula xScale = x.parameter(node, 1, "scale"), filterScale = filter.parameter(node, 4, "scale");
  if (!sums || !filterScale)
    return {};
  if (Value bias = node.input(8)) {
    if (elementOf(bias) != elementOf(sums))
      return node.fail("'bias' must be si32, but is {0}", typeOf(bias).str());
    // Tiny weights put the bias near the limit of si32, where adding to it would wrap.
    sums = addChannelBias(node, sums.toSi64(), sums.like(bias).toSi64());
  }
  filterScale = filterScale.reshape({product(shapeOf(filterScale))}).trail(rankOf(x.value) - 2);
  return requantize(node, sums, xScale, filterScale);
}

static constexpr Operator kOperators[] = {
    {"ConvInteger", 10, {2, 4}, Numbers, importConvInteger},
    {"DequantizeLinear", 10, {2, 3}, Numbers, importDequantizeLinear},
    {"DynamicQuantizeLinear", 11, 1, Floats, importDynamicQuantizeLinear, 3},
    {"MatMulInteger", 10, {2, 4}, Numbers, importMatMulInteger},
    {"QLinearConv", 10, {8, 9}, Numbers, importQLinearConv},
    {"QLinearMatMul", 10, 8, Numbers, importQLinearMatMul},
    {"QuantizeLinear", 10, {2, 3}, Numbers, importQuantizeLinear},
};

ArrayRef<Operator> quantizedOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
