// exp, erf and tanh of f32, in instructions that every vector unit has.

#ifndef INGOT_LIB_TARGETS_COMMON_APPROXIMATIONS_H
#define INGOT_LIB_TARGETS_COMMON_APPROXIMATIONS_H

#include "dialects/graph/Dim.h"

#include "mlir/IR/PatternMatch.h"

namespace ingot::codegen {

void populateApproximations(RewritePatternSet &patterns);

} // namespace ingot::codegen

#endif // INGOT_LIB_TARGETS_COMMON_APPROXIMATIONS_H
