// The CPU back end.

#ifndef INGOT_LIB_TARGETS_CPU_CPUTARGET_H
#define INGOT_LIB_TARGETS_CPU_CPUTARGET_H

#include "lib/targets/Target.h"
#include "lib/targets/cpu/Machine.h"

namespace ingot::cpu {

class CpuTarget : public Target {
public:
  enum class Mode : uint8_t {
    Tuned,
    /// Plain scalar loops over the ops' definitions, with no layout of its own.
    Reference,
  };

  CpuTarget(Machine machine, Mode mode, bool allowsWinograd = true)
      : machine(std::move(machine)), mode(mode), allowsWinograd(allowsWinograd) {}

  StringRef name() const override { return "cpu"; }
  std::optional<std::string> whyUnsupported(Operation *op) const override;
  int64_t fastWeightBits() const override;
  Speeds speeds(Type element) const override;
  Layout chooseLayout(Operation *anchor) const override;
  DictionaryAttr schedule(graph::FusionOp fusion) const override;
  FailureOr<Entries> generate(plan::KernelOp op, OpBuilder &builder) const override;

  const Machine machine;
  const Mode mode;
  const bool allowsWinograd;
};

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_CPUTARGET_H
