// Generates a plan's code, on all cores.

#ifndef INGOT_LIB_DRIVER_CODE_H
#define INGOT_LIB_DRIVER_CODE_H

#include "lib/support/Progress.h"
#include "lib/targets/cpu/CpuTarget.h"
#include "lib/targets/cpu/HostProgram.h"

namespace ingot::driver {

enum class CodeStage : uint8_t { Loops, LlvmIr, Assembly, SharedObject };

struct Code {
  /// Text, or an ELF file.
  std::string bytes;
  cpu::HostData data;
};

/// `module` holds kernels and a program. `progress` may be null.
FailureOr<Code> generateCode(ModuleOp module, const cpu::CpuTarget &target, CodeStage stage,
                             support::Progress *progress);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_CODE_H
