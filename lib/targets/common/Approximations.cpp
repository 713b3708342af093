// The coefficients here minimise the largest relative error, and were found by Lawson's iteration.
// MLIR's own exp and erf take two to four times the instructions.

#include "lib/targets/common/Approximations.h"
#include "lib/targets/common/Emitter.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace ingot::codegen {
using arith::CmpFPredicate;

/// The constant term comes first.
static Value polynomial(Emitter &e, Value x, ArrayRef<double> coefficients) {
  Value sum = e.number(coefficients.back(), x);
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = e.fma(sum, x, e.number(coefficient, x));
  return sum;
}

/// These pass a NaN on.
static Value atMost(Emitter &e, Value x, double limit) {
  return e.select(e.compare(CmpFPredicate::OGT, x, e.number(limit, x)), e.number(limit, x), x);
}
static Value atLeast(Emitter &e, Value x, double limit) {
  return e.select(e.compare(CmpFPredicate::OLT, x, e.number(limit, x)), e.number(limit, x), x);
}

/// exp(x) = 2^(n-1) * 2 exp(r), where n is the integer nearest to x / ln 2. Taking 2^(n-1) keeps
/// the largest finite results in reach, and makes those below 2e-38 zero and never subnormal.
static Value approximateExp(Emitter &e, Value x) {
  // Adding this rounds to an integer, and leaves the exponent field of 2^(n-1) in the lowest bits.
  constexpr double kRounder = 0x1.8p23 + 126;
  // The first part of ln 2 is so short that its product with n is exact.
  constexpr double kLn2Head = 355.0 / 512, kLn2Tail = std::numbers::ln2 - kLn2Head;
  x = atLeast(e, atMost(e, x, 89), -87.5);
  Value rounded = e.fma(x, e.number(std::numbers::log2e, x), e.number(kRounder, x));
  Value n = e.sub(rounded, e.number(kRounder, x));
  Value r = e.fma(n, e.number(-kLn2Tail, x), e.fma(n, e.number(-kLn2Head, x), x));
  Value twice =
      polynomial(e, r, {2, 1.999999412, 0.999982962, 0.333352754, 0.083796237, 0.016580577});
  Type word = e.builder.getI32Type();
  Value bits = e.create<arith::BitcastOp>(Emitter::shapedLike(word, x), rounded);
  bits = e.binary<arith::ShLIOp>(bits, e.integer(23, word));
  return e.mul(twice, e.create<arith::BitcastOp>(x.getType(), bits));
}

/// x times a quotient of polynomials in x^2, which stops at `limit`, clamped to [-1, 1].
static Value saturatingQuotient(Emitter &e, Value x, double limit, ArrayRef<double> numerator,
                                ArrayRef<double> denominator) {
  Value square = atMost(e, e.mul(x, x), limit * limit);
  Value above = polynomial(e, square, numerator);
  Value below = polynomial(e, square, denominator);
  return atLeast(e, atMost(e, e.div(e.mul(x, above), below), 1), -1);
}

/// From 4 on, erf rounds to 1.
static Value approximateErf(Emitter &e, Value x) {
  return saturatingQuotient(
      e, x, 4, {1.12837914, 0.193546859, 0.0531019724, 0.0038834187, 0.000284567177, 1.98676289e-6},
      {1, 0.504858993, 0.115350733, 0.0152074001, 0.00118558856, 3.74200407e-5});
}

/// Beyond 9, the quotient passes 1, so the limits are exact with or without a fused multiply-add.
/// A GELU multiplies what is missing from them by its input.
static Value approximateTanh(Emitter &e, Value x) {
  return saturatingQuotient(e, x, 9, {1, 0.133839801, 0.00349899614, 2.0661264e-5, 1.34198244e-8},
                            {1, 0.46717301, 0.0258902069, 0.000329103845, 7.80473044e-7});
}

template <typename Op, Value (*Approximate)(Emitter &, Value)>
static LogicalResult expand(Op op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isF32())
    return failure();
  Emitter e(rewriter, op.getLoc());
  rewriter.replaceOp(op, Approximate(e, op.getOperand()));
  return success();
}

void populateApproximations(RewritePatternSet &patterns) {
  patterns.add(expand<math::ExpOp, approximateExp>);
  patterns.add(expand<math::ErfOp, approximateErf>);
  patterns.add(expand<math::TanhOp, approximateTanh>);
}

} // namespace ingot::codegen
