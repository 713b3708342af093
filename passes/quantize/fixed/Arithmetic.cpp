// Grids, and the multipliers and shifts that lead from one to another.

#include "passes/quantize/fixed/Arithmetic.h"
#include "dialects/graph/Constants.h"

#include <cmath>

namespace ingot::fixed {
using namespace graph;
using graph::Builder;

constexpr int64_t kSignBit = 128;

std::optional<Grid> Grid::of(Operation *op) {
  if (!isa_and_nonnull<QuantizeOp, DequantizeOp>(op) ||
      shapeOf(op->getOperand(0)) != shapeOf(op->getResult(0)))
    return std::nullopt;
  Type element = elementOf(op->getOperand(2));
  std::optional<double> scale = readUniform(op->getOperand(1)),
                        zero = readUniform(op->getOperand(2));
  if (!element.isInteger(8) || !scale || !zero || !std::isfinite(*scale) || *scale <= 0)
    return std::nullopt;
  int64_t offset = element.isSignedInteger() ? 0 : kSignBit;
  Grid grid{*scale, int64_t(*zero) - offset};
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    grid.range = {quantize.getRange().least - offset, quantize.getRange().most - offset};
  return grid;
}

int64_t Grid::nearest(double real) const {
  double steps = std::nearbyint(float(real) / float(scale)) + double(zero);
  return int64_t(std::fmin(std::fmax(steps, double(range.least)), double(range.most)));
}

Value Grid::quantize(Builder &b, Value real) const {
  Value step = b.constant(scale, Float32Type::get(b.getContext()));
  return b.quantize(real, step, b.constant(double(zero), byteType(b)), range);
}

Value Grid::dequantize(Builder &b, Value bytes) const {
  Value step = b.constant(scale, Float32Type::get(b.getContext()));
  return b.dequantize(bytes, step, b.constant(double(zero), elementOf(bytes)));
}

std::optional<Activation> matchActivation(Builder &b, Value real) {
  auto op = real.getDefiningOp<DequantizeOp>();
  std::optional<Grid> grid = Grid::of(op);
  return grid ? std::optional(Activation{toSigned(b, op.getInput()), *grid}) : std::nullopt;
}

std::optional<double> matchNumber(Value real) {
  auto op = real.getDefiningOp<DequantizeOp>();
  if (!op)
    return readUniform(real);
  std::optional<double> steps = readUniform(op.getInput()), scale = readUniform(op.getScale()),
                        zero = readUniform(op.getZero());
  if (!steps || !scale || !zero)
    return std::nullopt;
  return float(*steps - *zero) * float(*scale);
}

Value toUnsigned(Builder &b, Value bytes) {
  Type element = unsignedType(b.getContext(), 8);
  Value cast = b.cast(bytes, element);
  return b.create<XorOp>(cast, b.constant(kSignBit, element));
}

Value matchUnsigned(Value bytes) {
  auto flip = bytes.getDefiningOp<XorOp>();
  Value source = flip ? matchInputOf<CastOp>(flip.getLhs()) : Value();
  bool matches = source && elementOf(source).isSignedInteger(8) &&
                 elementOf(bytes).isUnsignedInteger(8) && rankOf(flip.getRhs()) == 0 &&
                 getUniformValue(flip.getRhs()) == kSignBit;
  return matches ? source : Value();
}

Value toSigned(Builder &b, Value bytes) {
  if (elementOf(bytes).isSignedInteger())
    return bytes;
  if (Value source = matchUnsigned(bytes))
    return source;
  return b.cast(b.create<XorOp>(bytes, b.constant(kSignBit, elementOf(bytes))), byteType(b));
}

template <typename T>
static ElementsAttr encode(ArrayRef<double> numbers, TensorType type) {
  auto stored = llvm::map_to_vector(numbers, [](double number) { return T(number); });
  return copyElements(type, {reinterpret_cast<const char *>(stored.data()), stored.size_in_bytes()},
                      "fixed");
}

Value makeConstant(Builder &b, ArrayRef<double> numbers, ArrayRef<Dim> shape, Type element) {
  if (llvm::all_equal(numbers))
    return b.constant(numbers.front(), element);
  auto encoder = element.isF32()        ? encode<float>
                 : element.isInteger(8) ? encode<int8_t>
                                        : encode<int32_t>;
  return b.constant(encoder(numbers, graph::TensorType::get(shape, element)));
}

Value centre(Builder &b, const Activation &x) {
  Value wide = b.cast(x.bytes, wordType(b));
  return b.sub(wide, b.constant(double(x.grid.zero), wordType(b)));
}

/// The shift that leaves the most bits of `factor` in a multiplier below 2^31.
static int shiftFor(double factor) {
  constexpr int kMaxShift = 62;
  int exponent = 0;
  double fraction = std::frexp(factor, &exponent);
  bool roundsUpToOne = std::round(std::ldexp(fraction, 31)) == 0x1p31;
  return std::min(31 - exponent - roundsUpToOne, kMaxShift);
}

Value rescale(Builder &b, Value sums, ArrayRef<double> factors, ArrayRef<Dim> shape,
              Shifts shifts) {
  std::vector<double> multipliers, amounts;
  int common = std::min(shiftFor(std::ranges::max(factors)), 31);
  for (double factor : factors) {
    int shift = shifts == Shifts::Common ? common : shiftFor(factor);
    multipliers.push_back(std::round(std::ldexp(factor, shift)));
    amounts.push_back(shift);
  }
  Value multiplier = makeConstant(b, multipliers, shape, wordType(b));
  return b.rescale(sums, multiplier, makeConstant(b, amounts, shape, byteType(b)));
}

Value requantize(Builder &b, Value sums, const Grid &grid, ArrayRef<double> units,
                 ArrayRef<Dim> shape, Shifts shifts) {
  // With this factor, any sum but 0 saturates.
  constexpr double kMaxFactor = 256;
  auto factors = llvm::map_to_vector(
      units, [&](double unit) { return std::min(unit / grid.scale, kMaxFactor); });
  auto word = [&](int64_t number) { return b.constant(double(number), wordType(b)); };
  Value steps = rescale(b, sums, factors, shape, shifts);
  steps = b.add(steps, word(grid.zero));
  steps = b.create<MaxOp>(steps, word(grid.range.least));
  steps = b.create<MinOp>(steps, word(grid.range.most));
  return b.cast(steps, byteType(b));
}

} // namespace ingot::fixed
