// Elementwise functions that are no graph op of their own.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_FUNCTIONS_H
#define INGOT_LIB_FRONTENDS_COMPOSE_FUNCTIONS_H

#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends {

Value isNaN(graph::Builder &b, Value x);
/// -1, 0 or 1, and NaN for NaN.
Value signOf(graph::Builder &b, Value x);
/// Whether the result of a graph.rem is not zero, and has the other sign than its divisor.
Value opposesDivisor(graph::Builder &b, Value remainder, Value divisor);
/// Turns the result of a graph.rem into the remainder of a division that rounds down.
Value withSignOfDivisor(graph::Builder &b, Value remainder, Value divisor);

/// `negative` where `x` is, and `x` elsewhere.
Value whereNegative(graph::Builder &b, Value x, Value negative);
/// alpha * (exp(x) - 1)
Value exponentialTail(graph::Builder &b, Value x, double alpha);
/// alpha * x + beta, clamped to [0, 1].
Value hardSigmoid(graph::Builder &b, Value x, double alpha, double beta);
/// max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
Value softplus(graph::Builder &b, Value x);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_FUNCTIONS_H
