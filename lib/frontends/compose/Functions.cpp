// Composes elementwise functions from graph ops.

#include "lib/frontends/compose/Functions.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

Value whereNegative(Builder &b, Value x, Value negative) {
  return b.create<SelectOp>(b.create<LtOp>(x, b.weakInt(0)), negative, x);
}

Value exponentialTail(Builder &b, Value x, double alpha) {
  return b.mul(b.sub(b.create<ExpOp>(x), b.weakFloat(1)), b.weakFloat(alpha));
}

Value hardSigmoid(Builder &b, Value x, double alpha, double beta) {
  Value line = b.add(b.mul(x, b.weakFloat(alpha)), b.weakFloat(beta));
  return clampTo(b, line, b.weakFloat(0), b.weakFloat(1));
}

Value softplus(Builder &b, Value x) {
  Value small = b.create<ExpOp>(b.create<NegOp>(b.create<AbsOp>(x)));
  // Kahan's log1p: the quotient cancels the rounding of the sum.
  Value one = b.weakFloat(1), sum = b.add(small, one);
  Value corrected = b.mul(b.create<LogOp>(sum), b.div(small, b.sub(sum, one)));
  Value tail = b.create<SelectOp>(b.create<EqOp>(sum, one), small, corrected);
  return b.add(b.create<MaxOp>(x, b.weakFloat(0)), tail);
}

Value isNaN(Builder &b, Value x) { return b.create<NotOp>(b.create<EqOp>(x, x)); }

Value signOf(Builder &b, Value x) {
  Value zero = b.weakInt(0);
  Type element = elementOf(x);
  Value sign =
      b.sub(b.cast(b.create<LtOp>(zero, x), element), b.cast(b.create<LtOp>(x, zero), element));
  return isFloat(element) ? b.create<SelectOp>(isNaN(b, x), x, sign) : sign;
}

Value opposesDivisor(Builder &b, Value remainder, Value divisor) {
  Value zero = b.weakInt(0);
  return b.create<SelectOp>(b.create<LtOp>(divisor, zero), b.create<LtOp>(zero, remainder),
                            b.create<LtOp>(remainder, zero));
}

Value withSignOfDivisor(Builder &b, Value remainder, Value divisor) {
  Value isOpposed = opposesDivisor(b, remainder, divisor);
  return b.create<SelectOp>(isOpposed, b.add(remainder, divisor), remainder);
}

} // namespace ingot::frontends
