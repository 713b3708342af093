// The Ethos-U back end.

#ifndef INGOT_LIB_TARGETS_NPU_NPUTARGET_H
#define INGOT_LIB_TARGETS_NPU_NPUTARGET_H

#include "lib/targets/RegionTarget.h"
#include "lib/targets/npu/Vela.h"

#include <map>

namespace ingot::npu {

/// Only `matchLayer` and `generate` may be called from several threads at once.
class NpuTarget : public RegionTarget {
public:
  /// Without Vela, a region is only validated, and `compile` cannot be called.
  NpuTarget(Npu npu, std::optional<Vela> vela) : npu(std::move(npu)), vela(std::move(vela)) {}

  StringRef name() const override { return "npu"; }
  Layout chooseLayout(Operation *) const override { return {.channelsLast = true}; }
  void getDependentDialects(DialectRegistry &registry) const override;
  DeviceLayer matchLayer(Operation *last) const override;
  double launchCost(int64_t bytes) const override;
  FailureOr<Refusal> whyRefused(plan::KernelOp region) const override;
  /// Emits a function in the TOSA dialect.
  FailureOr<Entries> generate(plan::KernelOp region, OpBuilder &builder) const override;

  /// A region as a valid TOSA flatbuffer.
  llvm::Expected<std::string> serialize(plan::KernelOp region) const;
  /// The result lives as long as the target. Vela sees each distinct region once.
  llvm::Expected<const Program *> compile(plan::KernelOp region) const;

  const Npu npu;

private:
  std::optional<Vela> vela;
  /// By the hash of the flatbuffer.
  mutable std::map<std::array<uint8_t, 32>, Program> programs;
};

} // namespace ingot::npu

#endif // INGOT_LIB_TARGETS_NPU_NPUTARGET_H
