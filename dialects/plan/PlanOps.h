// The plan dialect: the host program that finds memory for a model's kernels and launches them.

#ifndef INGOT_DIALECTS_PLAN_PLANOPS_H
#define INGOT_DIALECTS_PLAN_PLANOPS_H

#include "dialects/graph/GraphOps.h"

#include "mlir/IR/SymbolTable.h"

#include "dialects/plan/PlanDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/plan/PlanTypes.h.inc"
#define GET_OP_CLASSES
#include "dialects/plan/PlanOps.h.inc"

namespace ingot::plan {

inline graph::TensorType tensorOf(Value buffer) {
  return cast<BufferType>(buffer.getType()).getTensor();
}
inline int64_t deviceOf(Value buffer) { return cast<BufferType>(buffer.getType()).getDevice(); }

/// The variable in whose memory `buffer` lies, if any.
std::optional<int64_t> variableOf(Value buffer);

/// The symbols that a kernel reads, in the order in which a launch passes them.
SmallVector<std::string> getKernelSymbols(KernelOp kernel);

} // namespace ingot::plan

#endif // INGOT_DIALECTS_PLAN_PLANOPS_H
