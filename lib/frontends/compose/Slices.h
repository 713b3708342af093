// Operators that pick parts of tensors.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_SLICES_H
#define INGOT_LIB_FRONTENDS_COMPOSE_SLICES_H

#include "lib/frontends/compose/Positions.h"

namespace ingot::frontends {

/// What a backward slice gives if it starts before the axis. In Python, that is nothing.
enum class BeforeAxis : uint8_t { Nothing, FirstElement };

/// Slices the `stated` axes as Python does: negative bounds count from the end, and all are
/// clamped. The three lists are si64 vectors, which only a run may know. `strides` may be null.
Value sliceAlong(Site &site, graph::Builder &b, Value x, ArrayRef<int64_t> stated, Value starts,
                 Value ends, Value strides, BeforeAxis before = BeforeAxis::Nothing);
/// Cuts `axis` into `count` parts of `sizes`. Empty after an error.
SmallVector<Value> splitInto(Site &site, graph::Builder &b, Value x, int64_t axis,
                             ArrayRef<Dim> sizes, size_t count);

/// The last axis of `indices` holds a place in the axes of `x` that follow the `batchRank` axes
/// that they share. Gives its checked row-major position among all those axes.
Value tuplePositions(Site &site, graph::Builder &b, Value x, Value indices, int64_t batchRank = 0);
/// The slices of `x` at those places.
Value gatherTuples(Site &site, graph::Builder &b, Value x, Value indices, int64_t batchRank = 0);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_SLICES_H
