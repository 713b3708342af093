// Lowers emitted code through LLVM.

#ifndef INGOT_LIB_TARGETS_CPU_NATIVECODE_H
#define INGOT_LIB_TARGETS_CPU_NATIVECODE_H

#include "dialects/graph/Dim.h"
#include "lib/targets/cpu/Machine.h"

#include "mlir/IR/BuiltinOps.h"

namespace ingot::cpu {

enum class CodeForm : uint8_t { LlvmIr, Assembly, Object };

/// Has what emitting and lowering need loaded along with the graph dialect.
void registerCodeGeneration(DialectRegistry &registry);

/// Lowers `module` in place, and gives its code. Threads may work on different modules at once.
FailureOr<std::string> emitNativeCode(ModuleOp module, const Machine &machine,
                                      llvm::CodeGenOptLevel level, CodeForm form);

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_NATIVECODE_H
