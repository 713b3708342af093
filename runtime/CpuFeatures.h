// Decides whether this CPU can run a module's host code, before an illegal instruction does.

#ifndef INGOT_RUNTIME_CPUFEATURES_H
#define INGOT_RUNTIME_CPUFEATURES_H

#include "runtime/Manifest.h"

#include <string_view>

namespace ingot::runtime {

struct CpuFeature {
  std::string_view name; ///< In LLVM's spelling.
  bool usable;           ///< The CPU has it, and the operating system saves its registers.
};

struct Cpu {
  std::string_view architecture;
  /// Every feature that the runtime knows how to test for.
  std::vector<CpuFeature> features;
};

Cpu detectCpu();

/// Why `cpu` cannot run the code of `device`, with everything that it lacks. Empty if it can.
std::string findObstacle(const artifact::Device &device, const Cpu &cpu);
/// Throws that as an `Error`.
void checkCompatible(const artifact::Device &device, const Cpu &cpu);

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_CPUFEATURES_H
