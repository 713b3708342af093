// Imports the user's inputs of a program, with the ranges and the guards that they must satisfy.

#ifndef INGOT_LIB_FRONTENDS_TORCH_INPUTS_H
#define INGOT_LIB_FRONTENDS_TORCH_INPUTS_H

#include "lib/frontends/Frontend.h"
#include "lib/frontends/torch/GraphImporter.h"
#include "lib/frontends/torch/Structure.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot::frontends::torch {

/// Gives `main` its arguments, and defines them in `importer`. One that fails is defined as
/// nothing.
LogicalResult importInputs(GraphImporter &importer, const Structure &structure, func::FuncOp main,
                           const InputOptions &options);

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_INPUTS_H
