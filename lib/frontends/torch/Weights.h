// Which of a program's weights are one, and the values that a checkpoint gives them.

#ifndef INGOT_LIB_FRONTENDS_TORCH_WEIGHTS_H
#define INGOT_LIB_FRONTENDS_TORCH_WEIGHTS_H

#include "lib/frontends/Frontend.h"
#include "lib/frontends/torch/Archive.h"

namespace ingot::frontends::torch {

/// Torch stores all weights without values in one entry, as if they were tied. This gives each an
/// entry of its own, but for those that the graph shows to be tied.
void separateEmptyWeights(Program &program);

/// The new values by dotted name, which are none without --weights. Fails after reported errors.
FailureOr<llvm::StringMap<ElementsAttr>>
loadWeights(Location file, Archive &archive, const Program &program, const WeightsOptions &options);

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_WEIGHTS_H
