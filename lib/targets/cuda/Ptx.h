// Lowers emitted kernels through LLVM to PTX.

#ifndef INGOT_LIB_TARGETS_CUDA_PTX_H
#define INGOT_LIB_TARGETS_CUDA_PTX_H

#include "lib/targets/common/Llvm.h"
#include "lib/targets/cuda/Toolkit.h"

namespace ingot::cuda {

/// Adds the NVVM dialect to what `codegen::registerCodeGeneration` registers.
void registerCodeGeneration(DialectRegistry &registry);

/// Whether the code of a graph op calls a function that only libdevice has.
bool needsLibdevice(Operation *op);

/// Consumes `module`. Its assembly is PTX. Threads may work on different modules at once.
FailureOr<std::string> emitPtx(ModuleOp module, const Gpu &gpu, const Toolkit &toolkit,
                               codegen::CodeForm form);

} // namespace ingot::cuda

#endif // INGOT_LIB_TARGETS_CUDA_PTX_H
