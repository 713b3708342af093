// Composes arithmetic from graph ops.

#include "lib/frontends/compose/Arithmetic.h"
#include "lib/frontends/compose/Functions.h"

#include <numbers>

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

Formula hasSignBit(Formula x) {
  if (!x || !isFloat(elementOf(x)))
    return x < 0;
  Builder &b = x.builder();
  Type bits = IntegerType::get(b.getContext(), 8 * byteWidth(elementOf(x)), IntegerType::Signed);
  return Formula(b, b.createWithType<BitcastOp>(graph::TensorType::get({}, bits), Value(x))) < 0;
}

Formula copySign(Formula size, Formula sign) {
  return size.abs().unless(hasSignBit(sign), -size.abs());
}

Formula truncate(Formula x) { return x.ceil().where(x < 0, x.floor()); }

Formula truncatedQuotient(Formula x, Formula y) {
  return isFloat(elementOf(x)) ? truncate(x / y) : x / y;
}

Formula flooredQuotient(Formula x, Formula y) {
  Builder &b = x.builder();
  x = {b, widen(b, x)};
  y = {b, widen(b, y)};
  Formula rest = x % y, borrow = x.like(opposesDivisor(b, rest, y)).to(elementOf(x));
  if (!isFloat(elementOf(x)))
    return x / y - borrow;
  Formula quotient = ((x - rest) / y - borrow).round();
  return copySign(quotient, x / y).unless(y.equals(0), x / y);
}

Formula flooredRemainder(Formula x, Formula y) {
  return x.like(withSignOfDivisor(x.builder(), x % y, y));
}

Formula arcTangent(Formula y, Formula x) {
  // The quotients of two zeros and of two infinities are NaN, but their angles are not.
  Formula slope = (y / x).abs().unless(y.abs().equals(x.abs()), (y.abs() > 0).to(elementOf(y)));
  Formula angle = slope.apply<MathOp>(StringRef("atan"));
  return copySign(angle.unless(hasSignBit(x), -angle + std::numbers::pi), y);
}

Formula timesLog(Formula x, Formula y) {
  return (x * y.apply<LogOp>()).unless(x.equals(0) & y.equals(y), 0);
}

/// Models cut these to integers, so the logarithm of a power of the base must be exact.
Formula logarithm(Formula x, double base) {
  Formula estimate = x.toF64().apply<LogOp>() / std::log(base), whole = estimate.round();
  return whole.where((estimate - whole).abs() <= whole.abs() * 0x1p-52, estimate);
}

/// Far out, 1 - erf(x) cancels even in f64, and Laplace's continued fraction takes over.
Formula complementOfErf(Formula x) {
  Formula wide = x.toF64(), fraction = wide;
  for (int term = 24; term > 0; --term)
    fraction = wide + wide.like(term / 2.0) / fraction;
  Formula tail = (-wide * wide).apply<ExpOp>() * std::numbers::inv_sqrtpi / fraction;
  return tail.where(wide > 3, -wide.apply<ErfOp>() + 1);
}

/// Measuring from the nearer end makes both ends exact.
Formula lerp(Formula start, Formula end, Formula weight) {
  Formula span = end - start;
  return (start + weight * span).where(weight.abs() < 0.5, end + (weight - 1) * span);
}

} // namespace ingot::frontends
