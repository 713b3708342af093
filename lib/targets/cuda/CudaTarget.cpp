// Answers the Target interface from the GPU's cost model and generators.

#include "lib/targets/cuda/CudaTarget.h"
#include "lib/targets/cuda/Kernel.h"
#include "lib/targets/cuda/Ptx.h"

namespace ingot::cuda {
using namespace graph;

std::optional<std::string> CudaTarget::whyUnsupported(Operation *op) const {
  if (isa<ScalarOp>(op))
    return "a weak scalar has no type yet";
  if (auto attention = dyn_cast<AttentionOp>(op))
    return whyNotFlash(attention);
  // The other half is left to the rest of its kernel.
  if (op->getNumOperands() > kMaxParameters / 2)
    return "it has more than " + std::to_string(kMaxParameters / 2) + " operands";
  if (toolkit.libdevice.empty() && needsLibdevice(op))
    return "it needs libdevice, from the CUDA toolkit; name that with --cuda-toolkit";
  return std::nullopt;
}

Layout CudaTarget::chooseLayout(Operation *anchor) const { return cuda::chooseLayout(anchor); }

DictionaryAttr CudaTarget::schedule(FusionOp fusion) const {
  return chooseSchedule(gpu, *fusion.getBody(), allowsTf32).toAttribute(fusion.getContext());
}

FailureOr<LaunchShape> CudaTarget::generate(plan::KernelOp op, OpBuilder &builder) const {
  // In the order of `Generator`.
  static constexpr void (*kGenerators[])(Kernel &) = {
      generateElements,  generateRows, generateGemm, generateDepthwise,
      generateAttention, generateScan, generateSort, generateScatter};
  std::optional<Schedule> chosen = Schedule::fromAttribute(op.getScheduleAttr());
  if (!chosen)
    return op.emitOpError("has no schedule for CUDA");
  OpBuilder::InsertionGuard guard(builder);
  Kernel kernel(op, *chosen, builder);
  if (kernel.countParameters() > kMaxParameters)
    return emitError(op.getLoc(), "a kernel needs ")
           << kernel.countParameters() << " parameters, and CUDA allows " << kMaxParameters
           << "; -O0 gives each op a kernel of its own";
  kGenerators[size_t(chosen->generator)](kernel);
  return kernel.shape;
}

} // namespace ingot::cuda
