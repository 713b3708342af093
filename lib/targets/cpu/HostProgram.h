// Compiles a plan to the function that the runtime calls.

#ifndef INGOT_LIB_TARGETS_CPU_HOSTPROGRAM_H
#define INGOT_LIB_TARGETS_CPU_HOSTPROGRAM_H

#include "lib/targets/Target.h"

#include <map>

namespace ingot::cpu {

struct GeneratedKernel {
  plan::KernelOp op;
  int64_t device = 0;
  Entries entries;
};

/// What the emitted code expects to find in the artifact beside it.
struct HostData {
  struct Weight {
    int64_t offset;
    ElementsAttr value;
  };
  struct Weights {
    SmallVector<Weight> pieces;
    int64_t bytes = 0;
  };
  /// For each device that has any.
  std::map<int64_t, Weights> weights;
  /// Pieces of text, with a run-time value between each two.
  std::vector<std::vector<std::string>> messages;
};

/// Emits `abi::Program` and its `run` function at `builder`, for a program whose memory is planned.
/// The host's kernels are only declared. The entries of each device are numbered in their order
/// here, and the sites of launches in the program's.
HostData emitHostProgram(plan::ProgramOp program, ArrayRef<GeneratedKernel> kernels,
                         OpBuilder &builder);

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_HOSTPROGRAM_H
