// A CPU kernel's side of the ABI: its arguments, its tasks, its scratch memory and its faults.

#include "lib/targets/cpu/Kernel.h"
#include "lib/targets/common/KernelWords.h"
#include "runtime/Abi.h"

namespace ingot::cpu {

namespace {
/// The parameters of `abi::Kernel`.
enum Parameter : uint8_t { Words, Begin, End, Scratch, Fault };
} // namespace

/// Less work than this, a few microseconds, is not worth handing to another thread.
constexpr int64_t kMinWorkPerChunk = 1 << 13;

LLVM::LLVMFuncOp declareKernel(OpBuilder &builder, Location location, StringRef name) {
  Type pointer = LLVM::LLVMPointerType::get(builder.getContext()), i64 = builder.getI64Type();
  auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(builder.getContext()),
                                          {pointer, i64, i64, pointer, pointer});
  auto function = LLVM::LLVMFuncOp::create(builder, location, name, type);
  function.setVisibility_(LLVM::Visibility::Hidden);
  return function;
}

static LLVM::LLVMFuncOp defineKernel(OpBuilder &builder, plan::KernelOp op) {
  LLVM::LLVMFuncOp function = declareKernel(builder, op.getLoc(), op.getSymName());
  builder.setInsertionPointToEnd(function.addEntryBlock(builder));
  builder.setInsertionPoint(LLVM::ReturnOp::create(builder, op.getLoc(), ValueRange()));
  return function;
}

Kernel::Kernel(plan::KernelOp op, const Schedule &schedule, OpBuilder &builder,
               codegen::Traits traits)
    : schedule(schedule), anchor(graph::findAnchor(*op.getBody())), e(builder, op.getLoc(), traits),
      function(defineKernel(builder, op)), elements(readArguments(op)) {}

codegen::Elements Kernel::readArguments(plan::KernelOp op) {
  auto word = [&](int64_t i, bool isAddress) {
    return e.loadWord(function.getArgument(Words), i, isAddress ? e.pointerType() : e.i64());
  };
  return codegen::readKernelWords(e, op, word, function.getArgument(Fault));
}

Buffer Kernel::scratch(Type element, const Dim &count) {
  Buffer bytes = e.advance({function.getArgument(Scratch), e.builder.getI8Type()}, scratchBytes);
  scratchBytes = scratchBytes + roundUp(count * graph::byteWidth(element), abi::kAlignment);
  return {bytes.address, element};
}

LaunchShape Kernel::forEachTask(ArrayRef<Dim> grid, int64_t work, function_ref<void(Shape)> task) {
  Dim tasks = product(grid);
  e.loop(function.getArgument(Begin), function.getArgument(End), tasks,
         [&](const Dim &number) { task(e.pinAxes(running = number, grid)); });
  return {tasks, llvm::divideCeilSigned(kMinWorkPerChunk, std::max<int64_t>(work, 1)),
          scratchBytes};
}

Value Kernel::startsRow(const Dim &last) {
  if (last == 0)
    return {};
  auto equal = [&](Value a, Value b) { return e.compare(arith::CmpIPredicate::eq, a, b); };
  return e.binary<arith::OrIOp>(equal(e.value(last), e.value(0)),
                                equal(e.value(running), function.getArgument(Begin)));
}

Value Kernel::reduceAlong(const Dim &length, codegen::Combiner combiner,
                          function_ref<Value(Dim)> element) {
  Value total = combiner.identity(e);
  Emitter::forEachWidth(length, schedule.widths(length), [&](const Emitter::Span &span) {
    Values partial =
        e.loop(span.count, {combiner.identity(e, span.width)}, [&](const Dim &i, Values sum) {
          return Values{combiner.combine(e, sum[0], element(e.indexIn(span, i)))};
        });
    total = combiner.combine(e, total, combiner.acrossLanes(e, partial[0]));
  });
  return total;
}

} // namespace ingot::cpu
