// Carries what the batch analysis recorded on a function over to the artifact.

#ifndef INGOT_LIB_DRIVER_BATCHING_H
#define INGOT_LIB_DRIVER_BATCHING_H

#include "runtime/Manifest.h"

#include "mlir/IR/BuiltinOps.h"

namespace ingot::driver {

/// `manifest` describes the analysed `module` already.
void addBatching(mlir::ModuleOp module, artifact::Manifest &manifest);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_BATCHING_H
