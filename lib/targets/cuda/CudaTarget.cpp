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

/// Half of the peak at 1.5 GHz, with the memory and the bus of a modest card.
Speeds CudaTarget::speeds(Type element) const {
  double cycles = 0.5 * 1.5e9 * double(gpu.multiprocessors);
  bool usesTensorCores = byteWidth(element) <= 2 || (element.isF32() && allowsTf32);
  return {.multiplyAdds = cycles * double(usesTensorCores ? gpu.halfProducts : gpu.floatProducts),
          .steps = cycles * double(gpu.floatProducts),
          .bytes = 300e9,
          .launchSeconds = 4e-6,
          .transferBytes = 12e9,
          .transferSeconds = 10e-6};
}

Layout CudaTarget::chooseLayout(Operation *anchor) const { return cuda::chooseLayout(anchor); }

DictionaryAttr CudaTarget::schedule(FusionOp fusion) const {
  return writeSchedules(chooseSchedules(gpu, *fusion.getBody(), allowsTf32), fusion.getContext());
}

FailureOr<Entries> CudaTarget::generate(plan::KernelOp op, OpBuilder &builder) const {
  // In the order of `Generator`.
  static constexpr void (*kGenerators[])(Kernel &) = {
      generateElements,  generateRows, generateGemm, generateDepthwise,
      generateAttention, generateScan, generateSort, generateScatter};
  Schedules schedules = readSchedules(op.getScheduleAttr());
  if (schedules.empty())
    return op.emitOpError("has no schedule for CUDA");
  Entries entries;
  for (auto [number, schedule] : llvm::enumerate(schedules)) {
    OpBuilder::InsertionGuard guard(builder);
    std::string name = op.getSymName().str();
    if (number > 0)
      name += "_from_" + std::to_string(schedule.fromRows);
    Kernel kernel(op, name, schedule, builder);
    if (kernel.countParameters() > kMaxParameters)
      return emitError(op.getLoc(), "a kernel needs ")
             << kernel.countParameters() << " parameters, and CUDA allows " << kMaxParameters
             << "; -O0 gives each op a kernel of its own";
    kGenerators[size_t(schedule.generator)](kernel);

    // 1 if the call has at least the rows of schedule `i`, and 0 otherwise.
    auto reaches = [&](size_t i) -> Dim {
      if (i == 0 || i == schedules.size())
        return i == 0;
      return minOf(floorDiv(codegen::ContractionSizes(kernel.anchor).rows, schedules[i].fromRows),
                   1);
    };
    kernel.shape.tasks = kernel.shape.tasks * (reaches(number) - reaches(number + 1));
    entries.push_back({name, kernel.shape});
  }
  return entries;
}

} // namespace ingot::cuda
