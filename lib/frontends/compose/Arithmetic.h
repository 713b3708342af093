// Arithmetic as Python and its frameworks define it. The operands of each share one element type.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_ARITHMETIC_H
#define INGOT_LIB_FRONTENDS_COMPOSE_ARITHMETIC_H

#include "lib/frontends/compose/Formula.h"

namespace ingot::frontends {

/// Whether the sign bit is set, as it is for -0.
Formula hasSignBit(Formula x);
Formula copySign(Formula size, Formula sign);
/// Rounds floats towards zero.
Formula truncate(Formula x);

Formula truncatedQuotient(Formula x, Formula y);
/// The floor of the exact quotient, which the rounded one may already have passed. In at least f32.
Formula flooredQuotient(Formula x, Formula y);
Formula flooredRemainder(Formula x, Formula y);

Formula arcTangent(Formula y, Formula x);
/// x * log(y), and 0 where x is.
Formula timesLog(Formula x, Formula y);
Formula lerp(Formula start, Formula end, Formula weight);
// These give f64.
Formula logarithm(Formula x, double base);
Formula complementOfErf(Formula x);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_ARITHMETIC_H
