// Finds how a model's inputs and outputs reach the NPU, for code that has no CPU kernels.

#ifndef INGOT_LIB_DRIVER_HANDOVERS_H
#define INGOT_LIB_DRIVER_HANDOVERS_H

#include "dialects/graph/GraphOps.h"
#include "lib/driver/artifact/BareMetal.h"

namespace ingot::driver {

/// `module` is fused. Fails, with an error, unless it is one region with nothing around it but
/// quantization and changes of layout.
LogicalResult findHandovers(ModuleOp module, artifact::Handovers &handovers);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_HANDOVERS_H
