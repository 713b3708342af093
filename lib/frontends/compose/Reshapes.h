// Operators that rearrange or repeat all elements of a tensor. Each takes a null Value silently.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_RESHAPES_H
#define INGOT_LIB_FRONTENDS_COMPOSE_RESHAPES_H

#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends {

/// `wanted` is a vector of integers. One may be -1, which is inferred, and with `zeroCopies` a 0
/// keeps the extent of `x`. An extent that follows from the inputs' shapes is taken at its value.
Value reshapeAs(Site &site, graph::Builder &b, Value x, Value wanted, bool zeroCopies);
/// Removes axes, whose extents must be 1. Negative ones count from the end.
Value squeeze(Site &site, graph::Builder &b, Value x, ArrayRef<int64_t> stated);
/// Adds axes of extent 1, which are counted in the result.
Value unsqueeze(Site &site, graph::Builder &b, Value x, ArrayRef<int64_t> stated);
/// `x` and `shape` broadcast against each other. Two extents that both follow from the inputs'
/// shapes are taken to be equal, as in any elementwise op.
Value expand(Site &site, graph::Builder &b, Value x, Shape shape);

/// Move between channels and square blocks of `[batch, channels, rows, columns]`. The channels are
/// `[block, block, depth]` if `blocksFirst`, and otherwise `[depth, block, block]`.
Value depthToSpace(Site &site, graph::Builder &b, Value x, int64_t block, bool blocksFirst);
Value spaceToDepth(Site &site, graph::Builder &b, Value x, int64_t block, bool blocksFirst);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_RESHAPES_H
