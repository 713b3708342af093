// The function that a CPU generator fills in, and the generators themselves.

#ifndef INGOT_LIB_TARGETS_CPU_KERNEL_H
#define INGOT_LIB_TARGETS_CPU_KERNEL_H

#include "lib/targets/common/Elements.h"
#include "lib/targets/common/Reductions.h"
#include "lib/targets/cpu/Schedule.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ingot::cpu {
using codegen::Buffer;
using codegen::Emitter;
using codegen::Values;

/// Declares a function with the type of `abi::Kernel`.
LLVM::LLVMFuncOp declareKernel(OpBuilder &builder, Location location, StringRef name);

class Kernel {
public:
  /// Creates the function, and leaves `builder` inside it.
  Kernel(plan::KernelOp op, const Schedule &schedule, OpBuilder &builder, codegen::Traits traits);

  /// Sets aside memory that is private to the running thread.
  Buffer scratch(Type element, const Dim &count);

  /// Emits the loop over this call's tasks, which are the indices of `grid`. `work` is roughly the
  /// vector instructions in one task.
  LaunchShape forEachTask(ArrayRef<Dim> grid, int64_t work, function_ref<void(Shape)> task);
  /// Whether this call has run no task yet that differs from the running one only in `last`, its
  /// index on the grid's last axis. Otherwise scratch memory is as such a task left it.
  Value startsRow(const Dim &last);

  /// Combines `element(i)` for each `i` in [0, length), in the schedule's vectors.
  Value reduceAlong(const Dim &length, codegen::Combiner combiner,
                    function_ref<Value(Dim)> element);

  const Schedule schedule;
  /// Null if the kernel has none.
  Operation *const anchor;
  Emitter e;

private:
  codegen::Elements readArguments(plan::KernelOp op);

  LLVM::LLVMFuncOp function;
  Dim scratchBytes = 0;
  /// The number of the task that is being emitted.
  Dim running;

public:
  codegen::Elements elements;
};

/// Plain or vector loops over the ops' definitions: elementwise ops, data movement, pools,
/// reductions across rows, and most of the reference path.
LaunchShape generateLoops(Kernel &kernel);
/// Softmax, norms, and reductions along rows.
LaunchShape generateRows(Kernel &kernel);
/// Matrix products and convolutions over packed panels.
LaunchShape generateContraction(Kernel &kernel);
LaunchShape generateWinograd(Kernel &kernel);
LaunchShape generateDepthwise(Kernel &kernel);
LaunchShape generateAttention(Kernel &kernel);
/// Running sums, sorts and scatters.
LaunchShape generateSequential(Kernel &kernel);

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_KERNEL_H
