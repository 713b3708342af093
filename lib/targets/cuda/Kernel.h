// The function that a CUDA generator fills in, and the generators themselves.

#ifndef INGOT_LIB_TARGETS_CUDA_KERNEL_H
#define INGOT_LIB_TARGETS_CUDA_KERNEL_H

#include "lib/targets/common/Elements.h"
#include "lib/targets/cuda/Schedule.h"
#include "lib/targets/cuda/Warp.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ingot::cuda {

/// The parameters of a kernel take at most 4 KiB.
constexpr int64_t kMaxParameters = 512;

class Kernel {
public:
  /// Creates the function, and leaves `builder` inside it.
  Kernel(plan::KernelOp op, StringRef name, const Schedule &schedule, OpBuilder &builder);

  /// Launches a block for each index of `grid`, and gives this block's.
  Shape blockIn(ArrayRef<Dim> grid);
  /// Launches a thread for each index of `grid`, and runs `body` in it.
  void forEachThread(ArrayRef<Dim> grid, function_ref<void(Shape)> body);

  /// Sets aside shared memory.
  Buffer shared(Type element, int64_t count);
  /// Lets later calls of `shared` reuse it all. A barrier must stand between the two uses.
  void releaseShared() { sharedInUse = 0; }
  /// Sets aside global memory that all blocks see.
  Buffer scratch(Type element, const Dim &count);

  /// One of `sums` sums, of which this block has computed one of `splits` parts.
  struct Part {
    Dim sum, sums, split, splits;
    /// Whether this thread's values matter. Null if all do.
    Value counts;
  };
  /// Launches a block for each part of each sum, and gives this block's.
  Part partOf(const Dim &sums, const Dim &splits);
  using Merge = function_ref<Values(const Values &, const Values &)>;
  /// Hands this thread's `values` to the block that is the last to finish its part. That block runs
  /// `then` on the totals. It merges the parts in their order, so results do not depend on timing.
  void mergeParts(const Part &part, const Values &values, Merge merge,
                  function_ref<void(const Values &)> then);

  int64_t countParameters() { return function.getNumArguments(); }

  const Schedule schedule;
  /// Null if the kernel has none.
  Operation *const anchor;
  Emitter e;
  LaunchShape shape;

private:
  codegen::Elements readArguments(plan::KernelOp op);
  Value arrivesLast(const Part &part);

  LLVM::LLVMFuncOp function;
  int64_t sharedInUse = 0;

public:
  codegen::Elements elements;
  /// This thread's number in its block; its warp's; and its own in that warp.
  Dim thread, warp, lane;
};

/// A thread for each vector of the result: elementwise ops, data movement, pools, and the products
/// that have no better generator.
void generateElements(Kernel &kernel);
/// Softmax, norms and reductions.
void generateRows(Kernel &kernel);
/// Matrix products and convolutions.
void generateGemm(Kernel &kernel);
void generateDepthwise(Kernel &kernel);
void generateAttention(Kernel &kernel);
void generateScan(Kernel &kernel);
void generateSort(Kernel &kernel);
void generateScatter(Kernel &kernel);

} // namespace ingot::cuda

#endif // INGOT_LIB_TARGETS_CUDA_KERNEL_H
