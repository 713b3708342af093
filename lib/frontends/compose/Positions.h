// Arithmetic on positions in tensors, which the operators that index, scatter and select share.
//
// As in graph::Builder, a function that is given a null Value gives null silently.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_POSITIONS_H
#define INGOT_LIB_FRONTENDS_COMPOSE_POSITIONS_H

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends {

inline Value take(graph::Builder &b, Value x, Value indices) {
  return b.create<graph::GatherOp>(x, indices, 0);
}
/// Indices that fail the run if they are negative, where graph ops would count from the end.
Value fromFront(graph::Builder &b, Value indices);
/// Extends a row-major position by one more axis.
Value extendPosition(graph::Builder &b, Value position, Value index, const Dim &extent);
/// For each of `indices`, the row-major position in `shape` of its own place, with the index in
/// place of `axis`. The indices must be in range.
Value positionsAlong(graph::Builder &b, ArrayRef<Dim> shape, Value indices, int64_t axis);
/// The elements of `x` at those positions.
Value takeAlong(graph::Builder &b, Value x, Value indices, int64_t axis);
/// The checked positions in `x` of `indices`, which must have its rank and fit its other axes.
Value elementPositions(Site &site, graph::Builder &b, Value x, Value indices, int64_t picked);

/// Whether any of the bools along `axes` is true. The axes stay, as in a reduction.
Value anyAlong(graph::Builder &b, Value bools, ArrayRef<int64_t> axes);
/// The ascending row-major positions where `mask` is true. Their number is a new symbol.
Value placesOfTrue(Site &site, graph::Builder &b, Value mask);
/// Requires that all of `holds` are true: now if they are constants, and otherwise in each run.
bool requireTrue(Site &site, graph::Builder &b, Value holds, StringRef what);

/// `[rank, count]`: the indices of the elements of `x` that are not zero, in row-major order.
Value coordinatesOfNonZero(Site &site, graph::Builder &b, Value x);

/// Updates the slices of `x` that `positions` pick, counted through its first `depth` axes.
/// `combine` is that of graph.scatter.
Value scatterSlices(Site &site, graph::Builder &b, Value x, size_t depth, Value positions,
                    Value updates, StringRef combine);
/// Moves each of `axes` on by its shift. What leaves at one end enters at the other.
Value roll(Site &site, graph::Builder &b, Formula x, ArrayRef<int64_t> axes, ArrayRef<Dim> shifts);
/// Pads `x` with its own elements; `mode` is "edge", "wrap" or "reflect". A negative amount crops
/// first, so what it removes is not repeated at the other end.
Value padWithOwn(Site &site, graph::Builder &b, Value x, ArrayRef<Dim> before, ArrayRef<Dim> after,
                 StringRef mode);

/// For each place of a matrix, its column less its row.
Value diagonalNumbers(graph::Builder &b, const Dim &rows, const Dim &columns);
/// Matrices with zeros below diagonal `k` if `upper`, and otherwise above it.
Value keepTriangle(graph::Builder &b, Value x, Value k, bool upper);

/// For each place below `length`, how many of the vector `marks` are at most that place. A mark
/// must lie in [0, length].
Value countUpTo(graph::Builder &b, Value marks, const Dim &length);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_POSITIONS_H
