// The two parts of NVIDIA's toolkit that the compiler uses where it finds them.

#ifndef INGOT_LIB_TARGETS_CUDA_TOOLKIT_H
#define INGOT_LIB_TARGETS_CUDA_TOOLKIT_H

#include "lib/targets/cuda/Gpu.h"

namespace ingot::cuda {

struct Toolkit {
  /// Paths. Without the assembler, the driver compiles the PTX when it loads a module. Without the
  /// math library, the ops that need it have no kernel.
  std::string ptxas, libdevice;

  /// `folder` is the toolkit's, or "none". If it is empty, this looks at CUDA_HOME, at CUDA_PATH,
  /// above the `ptxas` on the PATH, and at /usr/local/cuda.
  static llvm::Expected<Toolkit> find(StringRef folder);

  /// The cubin for `ptx`.
  llvm::Expected<std::string> assemble(StringRef ptx, const Gpu &gpu) const;
};

} // namespace ingot::cuda

#endif // INGOT_LIB_TARGETS_CUDA_TOOLKIT_H
