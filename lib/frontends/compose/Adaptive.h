// Adaptive pools of `[batch, channels, space...]`, with `counts` windows along the spatial axes.
// Window `i` of `n` spans floor(i * extent / n) to ceil((i + 1) * extent / n).

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_ADAPTIVE_H
#define INGOT_LIB_FRONTENDS_COMPOSE_ADAPTIVE_H

#include "lib/frontends/compose/Windows.h"

namespace ingot::frontends {

Formula averageAdaptively(Formula x, ArrayRef<Dim> counts);
Formula maximizeAdaptively(Formula x, ArrayRef<Dim> counts);
/// `[cells of a window, windows]`: the row-major position of each cell in `space`.
Formula adaptivePositions(graph::Builder &b, ArrayRef<Dim> space, ArrayRef<Dim> counts);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_ADAPTIVE_H
