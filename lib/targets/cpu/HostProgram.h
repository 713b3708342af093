// Compiles a plan to the function that the runtime calls.

#ifndef INGOT_LIB_TARGETS_CPU_HOSTPROGRAM_H
#define INGOT_LIB_TARGETS_CPU_HOSTPROGRAM_H

#include "lib/targets/Target.h"

namespace ingot::cpu {

struct GeneratedKernel {
  plan::KernelOp op;
  LaunchShape shape;
};

/// What the emitted code expects to find in the artifact beside it.
struct HostData {
  struct Weight {
    int64_t offset;
    ElementsAttr value;
  };
  SmallVector<Weight> weights;
  int64_t weightBytes = 0;
  /// Pieces of text, with a run-time value between each two.
  std::vector<std::vector<std::string>> messages;
};

/// Emits `abi::Program` and its `run` function at `builder`, for a program whose memory is planned.
/// The kernels are only declared.
HostData emitHostProgram(plan::ProgramOp program, ArrayRef<GeneratedKernel> kernels,
                         OpBuilder &builder);

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_HOSTPROGRAM_H
