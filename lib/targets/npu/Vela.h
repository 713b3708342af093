// Arm's compiler from TOSA to Ethos-U command streams, which runs as a child process.

#ifndef INGOT_LIB_TARGETS_NPU_VELA_H
#define INGOT_LIB_TARGETS_NPU_VELA_H

#include "lib/targets/npu/Npu.h"
#include "runtime/Manifest.h"

namespace ingot::npu {

/// One region, compiled.
struct Program {
  /// The command stream with its header, and the encoded weights, scales and tables.
  std::string commands, constants;
  artifact::NpuProgram layout;
};

struct Vela {
  /// Takes the program at `path`. With an empty one, it looks in the compiler's own Python
  /// environment, and then on the PATH.
  static llvm::Expected<Vela> find(StringRef path);

  /// Fails with Vela's own words if it refuses.
  llvm::Expected<Program> compile(StringRef tosa, const Npu &npu) const;

  std::string path;
};

/// The release whose command streams have been checked against TOSA's reference model.
inline constexpr StringLiteral kVelaVersion = "5.2.0";

} // namespace ingot::npu

#endif // INGOT_LIB_TARGETS_NPU_VELA_H
