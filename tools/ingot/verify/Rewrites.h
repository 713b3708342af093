// Changes that make a copy of a model answer another question.

#ifndef INGOT_TOOLS_INGOT_VERIFY_REWRITES_H
#define INGOT_TOOLS_INGOT_VERIFY_REWRITES_H

#include "dialects/graph/Functions.h"

namespace ingot::cli::verify {
using graph::functionOf;
using graph::setResults;

inline OperandRange resultsOf(ModuleOp module) {
  return functionOf(module).front().getTerminator()->getOperands();
}

/// Puts the copy beside `module`. All modules lie in one, so that folding the constants of a copy
/// frees no weight that another still needs.
inline OwningOpRef<ModuleOp> copyOf(ModuleOp module) {
  return cast<ModuleOp>(OpBuilder(module).clone(*module));
}

/// Computes in f64 between the inputs and the outputs, which keep their types.
void widenFloats(ModuleOp module);

/// Also returns what each quantize gives, but for those of constants and those in regions. Gives
/// how many results that adds.
size_t exposeQuantized(ModuleOp module);
/// Makes the ops that read the last `count` results read as many new inputs instead.
void feedFromInputs(ModuleOp module, size_t count);

/// Undoes placement, at any stage before the plan, so that the reference path can finish the
/// module.
void bringToHost(ModuleOp module);

} // namespace ingot::cli::verify

#endif // INGOT_TOOLS_INGOT_VERIFY_REWRITES_H
