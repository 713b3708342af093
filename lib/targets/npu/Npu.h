// The Ethos-U configurations, and the systems around them that programs are scheduled for.

#ifndef INGOT_LIB_TARGETS_NPU_NPU_H
#define INGOT_LIB_TARGETS_NPU_NPU_H

#include "dialects/graph/Dim.h"

#include "llvm/Support/Error.h"

namespace ingot::npu {

struct Npu {
  /// Takes a family and its multiply-adds in a cycle, as in "ethos-u65-256".
  static llvm::Expected<Npu> named(StringRef name);
  /// Whether the simulator runs its command streams.
  bool isSimulated() const { return family != "ethos-u85"; }

  std::string name;
  /// "ethos-u65"
  StringRef family;
  /// Sections of the `Arm/vela.ini` that comes with Vela.
  StringRef systemConfig, memoryMode;
  /// Whether feature maps live in SRAM. Otherwise they live in DRAM, and SRAM is their cache.
  bool isScratchInSram = false;
  /// How many bytes of SRAM a program may use, if not as many as the memory mode says.
  std::optional<int64_t> sramBytes;
};

} // namespace ingot::npu

#endif // INGOT_LIB_TARGETS_NPU_NPU_H
