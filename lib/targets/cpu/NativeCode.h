// Lowers emitted code through LLVM.

#ifndef INGOT_LIB_TARGETS_CPU_NATIVECODE_H
#define INGOT_LIB_TARGETS_CPU_NATIVECODE_H

#include "lib/targets/common/Llvm.h"
#include "lib/targets/cpu/Machine.h"

namespace ingot::cpu {

/// Lowers `module` in place, and gives its code. Threads may work on different modules at once.
FailureOr<std::string> emitNativeCode(ModuleOp module, const Machine &machine,
                                      llvm::CodeGenOptLevel level, codegen::CodeForm form);

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_NATIVECODE_H
