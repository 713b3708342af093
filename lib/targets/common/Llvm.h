// The way from emitted code through LLVM, for the targets that take it.

#ifndef INGOT_LIB_TARGETS_COMMON_LLVM_H
#define INGOT_LIB_TARGETS_COMMON_LLVM_H

#include "dialects/graph/Dim.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace ingot::codegen {

void registerCodeGeneration(DialectRegistry &registry);

/// How a target computes the functions that it has no instruction for.
struct MathLibrary {
  /// Whether exp, erf and tanh of f32 are approximated. MLIR's formulas for other functions lose
  /// too much on large or subnormal arguments, and f64 has none.
  bool approximates;
  /// The function to call for each lane of an op, without the `f` that C appends for f32. Empty to
  /// leave the op to LLVM.
  function_ref<std::string(Operation *)> functionFor;
};

/// Consumes `module`. Null after reporting a failure.
std::unique_ptr<llvm::Module> translateToLlvm(ModuleOp module, llvm::LLVMContext &context,
                                              MathLibrary library);

/// Runs passes that are named as for `opt`. None of them vectorises.
void optimize(llvm::Module &module, llvm::TargetMachine &machine, StringRef pipeline);

enum class CodeForm : uint8_t { LlvmIr, Assembly, Object };

FailureOr<std::string> writeCode(llvm::Module &module, llvm::TargetMachine &machine, CodeForm form,
                                 Location location);

} // namespace ingot::codegen

#endif // INGOT_LIB_TARGETS_COMMON_LLVM_H
