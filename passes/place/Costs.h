// Estimates of the seconds that ops and transfers take, with dynamic extents at a typical size.

#ifndef INGOT_PASSES_PLACE_COSTS_H
#define INGOT_PASSES_PLACE_COSTS_H

#include "dialects/graph/Work.h"
#include "lib/targets/Target.h"

namespace ingot {

/// On a module: the multiply-adds of each device, as the model has them before any are padded.
inline constexpr StringLiteral kProductsAttr = "graph.products";

/// What `op` adds to a run on `target`, with the copies that lay its operands out for that.
double timeOp(Operation *op, const Target &target);
/// Of a transfer between `target` and another device.
double timeTransfer(Value value, const Target &target);
/// Of storing `value`, if it would never leave a kernel with its reader on the same device.
double timeLostFusion(Value value, const Target &target);

} // namespace ingot

#endif // INGOT_PASSES_PLACE_COSTS_H
