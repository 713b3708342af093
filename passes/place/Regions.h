// The part of placement that serves a device with a compiler of its own.

#ifndef INGOT_PASSES_PLACE_REGIONS_H
#define INGOT_PASSES_PLACE_REGIONS_H

#include "lib/targets/RegionTarget.h"
#include "passes/place/Fallbacks.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot {

/// Moves the layers that are meant for the last of `targets` into kernels before `function`, which
/// are numbered from `count` on. Fails if the device's compiler cannot be asked.
LogicalResult formRegions(func::FuncOp function, Targets targets, int64_t &count,
                          Fallbacks &fallbacks);

} // namespace ingot

#endif // INGOT_PASSES_PLACE_REGIONS_H
