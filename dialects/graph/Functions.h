// A model's function, and the values that its ops read.

#ifndef INGOT_DIALECTS_GRAPH_FUNCTIONS_H
#define INGOT_DIALECTS_GRAPH_FUNCTIONS_H

#include "dialects/graph/GraphOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/RegionUtils.h"

namespace ingot::graph {

/// The first of `module`, which must have one.
inline func::FuncOp functionOf(ModuleOp module) { return *module.getOps<func::FuncOp>().begin(); }

/// The results lose their names.
inline void setResults(func::FuncOp function, ValueRange values) {
  Operation *terminator = function.front().getTerminator();
  terminator->setOperands(llvm::to_vector(values));
  function.removeResAttrsAttr();
  function.setType(FunctionType::get(function.getContext(), function.front().getArgumentTypes(),
                                     terminator->getOperandTypes()));
}

/// The operands of `op`, and what its regions take from outside.
inline llvm::SetVector<Value> readBy(Operation *op) {
  llvm::SetVector<Value> values(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), values);
  return values;
}

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_FUNCTIONS_H
