// The back end for NVIDIA's GPUs.

#ifndef INGOT_LIB_TARGETS_CUDA_CUDATARGET_H
#define INGOT_LIB_TARGETS_CUDA_CUDATARGET_H

#include "lib/targets/Target.h"
#include "lib/targets/cuda/Toolkit.h"

namespace ingot::cuda {

class CudaTarget : public Target {
public:
  /// With `allowsTf32`, products and convolutions of f32 round their operands for the tensor cores.
  CudaTarget(const Gpu &gpu, Toolkit toolkit, bool allowsTf32)
      : gpu(gpu), toolkit(std::move(toolkit)), allowsTf32(allowsTf32) {}

  StringRef name() const override { return "cuda"; }
  std::optional<std::string> whyUnsupported(Operation *op) const override;
  Speeds speeds(Type element) const override;
  Layout chooseLayout(Operation *anchor) const override;
  DictionaryAttr schedule(graph::FusionOp fusion) const override;
  FailureOr<Entries> generate(plan::KernelOp op, OpBuilder &builder) const override;

  const Gpu gpu;
  const Toolkit toolkit;
  const bool allowsTf32;
};

} // namespace ingot::cuda

#endif // INGOT_LIB_TARGETS_CUDA_CUDATARGET_H
