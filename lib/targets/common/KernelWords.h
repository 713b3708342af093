// The arguments that a kernel takes on every target: the first of its fault messages, the addresses
// of its inputs and its output, and its symbols.

#ifndef INGOT_LIB_TARGETS_COMMON_KERNELWORDS_H
#define INGOT_LIB_TARGETS_COMMON_KERNELWORDS_H

#include "dialects/plan/PlanOps.h"
#include "lib/targets/common/Elements.h"

namespace ingot::codegen {

/// Binds a kernel's symbols, and gives its elements. `word` gives an argument, as a pointer or an
/// i64, and is asked for each once and in order. `fault` points to an `abi::Fault`.
Elements readKernelWords(Emitter &e, plan::KernelOp kernel,
                         function_ref<Value(int64_t index, bool isAddress)> word, Value fault);

} // namespace ingot::codegen

#endif // INGOT_LIB_TARGETS_COMMON_KERNELWORDS_H
