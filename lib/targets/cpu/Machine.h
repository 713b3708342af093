// The facts about a CPU that schedules and code generation depend on.

#ifndef INGOT_LIB_TARGETS_CPU_MACHINE_H
#define INGOT_LIB_TARGETS_CPU_MACHINE_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Triple.h"

#include <string>
#include <vector>

namespace ingot::cpu {

struct Machine {
  /// `name` is one of LLVM's CPU names, or "native". `triple` defaults to the build machine's, and
  /// `name` to that machine's CPU, or else to what every CPU of the triple can run.
  static llvm::Expected<Machine> named(llvm::StringRef name, llvm::StringRef triple = "");
  /// What every CPU of the build machine's architecture can run.
  static llvm::Expected<Machine> baseline();

  /// Whether the build machine has this architecture.
  bool isNativeArchitecture() const;
  bool has(llvm::StringRef feature) const { return llvm::is_contained(features, feature); }
  std::unique_ptr<llvm::TargetMachine> createTargetMachine(llvm::CodeGenOptLevel level) const;

  llvm::Triple triple;
  /// Only tunes the code: `features` alone says which instructions it may use.
  std::string name;
  /// What the code needs beyond the architecture's baseline. The runtime checks each at load.
  std::vector<std::string> features;

  int64_t vectorBytes = 0;
  int64_t vectorRegisters = 0;
  /// The largest cache that one core has to itself.
  int64_t cacheBytes = 0;
};

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_MACHINE_H
