// An NPU target that does not take Vela's word for it.

#ifndef INGOT_LIB_DRIVER_AUDITEDNPU_H
#define INGOT_LIB_DRIVER_AUDITEDNPU_H

#include "lib/targets/npu/NpuTarget.h"

namespace ingot::driver {

/// Vela compiles some graphs wrongly, and says nothing. The lowering avoids the known ones. Against
/// the rest, each command stream runs once in the simulator, on random bytes, and its region is
/// refused unless it gives the bits of the reference path.
class AuditedNpu : public npu::NpuTarget {
public:
  using NpuTarget::NpuTarget;

  FailureOr<Refusal> whyRefused(plan::KernelOp region) const override;

private:
  FailureOr<Refusal> audit(plan::KernelOp region) const;

  mutable DenseSet<const npu::Program *> passed;
};

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_AUDITEDNPU_H
