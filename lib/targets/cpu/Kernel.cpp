// A CPU kernel's side of the ABI: its arguments, its tasks, its scratch memory and its faults.

#include "lib/targets/cpu/Kernel.h"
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

Kernel::Kernel(plan::KernelOp op, const Schedule &schedule, OpBuilder &builder)
    : schedule(schedule), anchor(graph::findAnchor(*op.getBody())), e(builder, op.getLoc()),
      function(defineKernel(builder, op)), elements(readArguments(op)) {}

codegen::Elements Kernel::readArguments(plan::KernelOp op) {
  int64_t next = 0;
  auto read = [&](Type type) { return e.loadWord(function.getArgument(Words), next++, type); };
  Value firstMessage = read(e.i64());
  Values inputs(op.getBody()->getNumArguments());
  for (Value &input : inputs)
    input = read(e.pointerType());
  Value output = read(e.pointerType());
  for (const std::string &symbol : plan::getKernelSymbols(op))
    e.bindSymbol(symbol, read(e.i64()));

  auto onFault = [this, firstMessage](int64_t ordinal, Value value) {
    static_assert(offsetof(abi::Fault, message) == 0 && offsetof(abi::Fault, value) == 8);
    Value fault = function.getArgument(Fault);
    Value swap = e.create<LLVM::AtomicCmpXchgOp>(
        fault, e.value(0), e.add(firstMessage, e.value(ordinal + 1)),
        LLVM::AtomicOrdering::monotonic, LLVM::AtomicOrdering::monotonic);
    e.when(e.create<LLVM::ExtractValueOp>(swap, 1), [&] { e.storeWord(fault, 1, value); });
  };
  return {e, *op.getBody(), inputs, output, onFault};
}

Buffer Kernel::scratch(Type element, const Dim &count) {
  Buffer bytes = e.advance({function.getArgument(Scratch), e.builder.getI8Type()}, scratchBytes);
  scratchBytes = scratchBytes + roundUp(count * graph::byteWidth(element), abi::kAlignment);
  return {bytes.address, element};
}

LaunchShape Kernel::forEachTask(ArrayRef<Dim> grid, int64_t work, function_ref<void(Shape)> task) {
  Dim tasks = product(grid);
  e.loop(function.getArgument(Begin), function.getArgument(End), tasks, [&](const Dim &number) {
    Shape index = delinearize(number, grid);
    for (auto [i, extent] : llvm::zip_equal(index, grid))
      i = e.pin(i, extent);
    task(index);
  });
  return {tasks, llvm::divideCeilSigned(kMinWorkPerChunk, std::max<int64_t>(work, 1)),
          scratchBytes};
}

} // namespace ingot::cpu
