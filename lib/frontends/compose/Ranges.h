// Evenly spaced numbers.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_RANGES_H
#define INGOT_LIB_FRONTENDS_COMPOSE_RANGES_H

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends {

/// From `first` to before `end`. All three are single values of one element type.
Value countRange(Site &site, graph::Builder &b, Value first, Value end, Value step);
/// `count` numbers from `first` to `last`, which are single f64 values, and are both exact.
Formula spaceEvenly(Formula first, Formula last, const Dim &count);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_RANGES_H
