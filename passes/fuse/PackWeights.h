// The layouts of constants: column panels, and weights that stay quantized until a kernel reads
// them.

#ifndef INGOT_PASSES_FUSE_PACKWEIGHTS_H
#define INGOT_PASSES_FUSE_PACKWEIGHTS_H

#include "passes/Rewriting.h"

namespace ingot {

/// Gives the axes from `first` on these `extents`, by adding `fill` or dropping elements at their
/// ends. `margins` are added before them.
Value resizeAxes(graph::Builder &b, Value value, int64_t first, ArrayRef<Dim> extents,
                 ArrayRef<int64_t> margins = {}, int64_t fill = 0);

/// Packs `[outer..., inner..., columns]`, which has `outerRank` outer axes, in panels of `width`
/// columns. `interleave` neighbours along the last inner axis stay together.
Value packColumns(graph::Builder &b, Value matrix, int64_t outerRank, int64_t width,
                  int64_t interleave = 1);

/// What moves all of a constant's bytes into [0, 15], if anything does.
std::optional<int64_t> findNibbleOffset(Value bytes);
/// Packs such bytes in panels, two to a byte, and gives them back as si32 with `offset` added.
Value packNibbles(graph::Builder &b, Value bytes, int64_t offset, int64_t width);

/// Whether `value` is a dequantized constant, perhaps behind views and casts.
bool isQuantizedWeight(Value value);
/// Packs the integers of such a value in panels, two to a byte if they fit.
Value packQuantizedWeight(graph::Builder &b, Value value, int64_t width);
/// Stores a quantized table two elements to a byte. Null if they do not fit.
Value packQuantizedTable(graph::Builder &b, graph::GatherOp op);

} // namespace ingot

#endif // INGOT_PASSES_FUSE_PACKWEIGHTS_H
