// Generates a plan's code, on all cores.

#ifndef INGOT_LIB_DRIVER_CODE_H
#define INGOT_LIB_DRIVER_CODE_H

#include "lib/driver/Backends.h"
#include "lib/support/Progress.h"
#include "lib/targets/cpu/HostProgram.h"

namespace ingot::driver {

enum class CodeStage : uint8_t { Loops, LlvmIr, Assembly, Ptx, Binary };

/// GPU kernels that are compiled and loaded together.
struct GpuUnit {
  /// PTX, from the stage of assembly on.
  std::string text;
  /// Empty without `ptxas`.
  std::string cubin;
};

struct GpuCode {
  /// Kernel `i` is in unit `i` modulo the number of units.
  SmallVector<cpu::GeneratedKernel> kernels;
  std::vector<GpuUnit> units;
};

struct Code {
  /// The text of a stage, or the host's ELF file.
  std::string bytes;
  /// What that file was linked from.
  std::vector<std::string> objects;
  cpu::HostData data;
  /// One for each logical GPU.
  std::vector<GpuCode> gpus;
  /// The NPU's regions, and their programs, which belong to its target.
  SmallVector<cpu::GeneratedKernel> npuKernels;
  std::vector<const npu::Program *> npuPrograms;
};

/// `module` holds kernels and a program. `progress` may be null.
FailureOr<Code> generateCode(ModuleOp module, const Backends &backends, CodeStage stage,
                             support::Progress *progress);

/// The TOSA flatbuffer of each of the NPU's regions, in the order of their launches.
FailureOr<std::vector<std::string>> serializeRegions(ModuleOp module, const Backends &backends);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_CODE_H
