// Moves a quantize's division into the constants of the ops before it:
//
//   quantize(max(dequantize(sums, s) + bias, 0), t)
//   becomes   quantize(dequantize(sums, s/t) + bias/t, 1) {least = the zero point}
//
// The bias stays a float, so it survives a scale too small for an si32 to hold it in.

#include "dialects/graph/Constants.h"
#include "dialects/graph/Devices.h"
#include "passes/Rewriting.h"
#include "passes/quantize/Dequantized.h"

namespace ingot {
using namespace graph;

/// Bounds the search, which may visit both operands of each op.
constexpr int kMaxSteps = 8;

/// Whether `op` is less exact than a product with a reciprocal is.
static bool isApproximate(Operation *op) {
  return isa<SoftmaxOp, LayerNormOp, AttentionOp, GeluOp, GeluTanhOp, SigmoidOp, TanhOp>(op);
}

/// Whether constants can take over a division of `value` by a positive constant.
static bool absorbsDivision(Value value, int steps = kMaxSteps) {
  Operation *op = value.getDefiningOp();
  if (!op || steps == 0)
    return false;
  if (foldsToConstant(value) || (Dequantized::match(value) && foldsToConstant(op->getOperand(1))))
    return true;
  // What something else reads is computed anyway, and would then be computed twice.
  if (!value.hasOneUse())
    return false;
  auto absorbs = [&](Value operand) { return absorbsDivision(operand, steps - 1); };
  if (isa<AddOp, SubOp, MaxOp, MinOp>(op))
    return llvm::all_of(op->getOperands(), absorbs);
  if (isa<MulOp>(op))
    return llvm::any_of(op->getOperands(), absorbs);
  return isApproximate(op) || (isa<DequantizeOp, DivOp>(op) && foldsToConstant(op->getOperand(1)));
}

/// `value / divisor`, for a value that absorbs the division.
static Value divide(Builder b, Value value, Value divisor) {
  Operation *op = value.getDefiningOp();
  if (pinOf(op))
    b.setLocation(op->getLoc());
  if (foldsToConstant(value))
    return b.div(value, divisor);
  if (isApproximate(op))
    return b.mul(value, b.div(b.constant(1, elementOf(value)), divisor));
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  if (auto dequantize = dyn_cast<DequantizeOp>(op))
    return b.dequantize(lhs, b.div(rhs, divisor), dequantize.getZero());
  if (isa<DivOp>(op))
    return b.mul(lhs, b.div(b.div(b.constant(1, elementOf(value)), rhs), divisor));
  if (!isa<MulOp>(op)) {
    lhs = divide(b, lhs, divisor);
    return b.recreate(op, {lhs, divide(b, rhs, divisor)});
  }
  if (foldsToConstant(lhs) || !absorbsDivision(rhs))
    std::swap(lhs, rhs);
  // A clamp turns round under a negative factor, but a dequantize takes any.
  if (absorbsDivision(lhs) &&
      (isPositiveConstant(rhs) || (lhs.getDefiningOp<DequantizeOp>() && foldsToConstant(rhs))))
    return divide(b, lhs, b.div(divisor, rhs));
  return b.mul(lhs, divide(b, rhs, divisor));
}

namespace {
/// A quantize with one constant scale and one constant zero point.
struct Requantization {
  /// Null if nothing is gained over `quantize(value)`.
  Value fold(Value value) const;
  Value apply(Value value) const {
    Value folded = fold(value);
    return folded ? folded : b.quantize(value, number(scale), zeroPoint(), range);
  }

  Value number(double value) const { return b.constant(value, Float32Type::get(b.getContext())); }
  Value zeroPoint() const { return b.constant(double(zero), element); }
  Value foldClamp(Operation *op) const;

  Builder &b;
  float scale;
  int64_t zero;
  Type element;
  IntegerRange range;
};
} // namespace

/// Rounding keeps the order of numbers, so a bound on the input is a bound on the result.
Value Requantization::foldClamp(Operation *op) const {
  auto absorb = [&](Value input, Value limit) {
    std::optional<double> bound = getUniformValue(limit);
    if (!bound || std::isnan(*bound) || input.getType() != op->getResult(0).getType())
      return Value();
    double steps = std::nearbyint(float(*bound) / scale) + double(zero);
    Requantization narrower = *this;
    (isa<MaxOp>(op) ? narrower.range.least : narrower.range.most) =
        int64_t(std::clamp(steps, double(range.least), double(range.most)));
    return narrower.fold(input);
  };
  return isa<MaxOp>(op) ? matchEitherOrder<MaxOp>(op->getResult(0), absorb)
                        : matchEitherOrder<MinOp>(op->getResult(0), absorb);
}

Value Requantization::fold(Value value) const {
  std::optional<Dequantized> source = Dequantized::match(value);
  if (source && elementOf(source->steps) == element && getUniformValue(source->scale) == scale &&
      getUniformValue(source->zero) == zero)
    return clampSteps(b, source->steps, range);
  Operation *op = value.getDefiningOp();
  if (op && value.hasOneUse()) {
    // Each part is then quantized by the kernel that computes it.
    if (isa<ConcatOp>(op))
      return b.recreate(
          op, llvm::map_to_vector(op->getOperands(), [&](Value part) { return apply(part); }));
    if (isa<ReshapeOp, TransposeOp>(op))
      return b.recreate(op, fold(op->getOperand(0)));
    if (Value clamped = foldClamp(op))
      return clamped;
  }
  if (!absorbsDivision(value))
    return {};
  return b.quantize(divide(b, value, number(scale)), number(1), zeroPoint(), range);
}

Value foldQuantize(Builder &b, QuantizeOp op) {
  std::optional<double> scale = getUniformValue(op.getScale());
  std::optional<double> zero = getUniformValue(op.getZero());
  if (!scale || !zero || !isPositiveConstant(op.getScale()) ||
      shapeOf(op.getInput()) != shapeOf(op) || foldsToConstant(op))
    return {};
  return Requantization{b, float(*scale), int64_t(*zero), elementOf(op), op.getRange()}.fold(
      op.getInput());
}

} // namespace ingot
