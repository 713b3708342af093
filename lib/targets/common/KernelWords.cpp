// Reads a kernel's arguments, and reports its faults as the ABI says.

#include "lib/targets/common/KernelWords.h"
#include "runtime/Abi.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ingot::codegen {

Elements readKernelWords(Emitter &e, plan::KernelOp kernel,
                         function_ref<Value(int64_t index, bool isAddress)> word, Value fault) {
  int64_t next = 0;
  Value firstMessage = word(next++, false);
  Values inputs(kernel.getBody()->getNumArguments());
  for (Value &input : inputs)
    input = word(next++, true);
  Value output = word(next++, true);
  for (const std::string &symbol : plan::getKernelSymbols(kernel))
    e.bindSymbol(symbol, word(next++, false));

  auto onFault = [&e, firstMessage, fault](int64_t ordinal, Value value) {
    static_assert(offsetof(abi::Fault, message) == 0 && offsetof(abi::Fault, value) == 8);
    Value swap = e.create<LLVM::AtomicCmpXchgOp>(
        fault, e.value(0), e.add(firstMessage, e.value(ordinal + 1)),
        LLVM::AtomicOrdering::monotonic, LLVM::AtomicOrdering::monotonic);
    e.when(e.create<LLVM::ExtractValueOp>(swap, 1), [&] { e.storeWord(fault, 1, value); });
  };
  return {e, *kernel.getBody(), inputs, output, onFault};
}

} // namespace ingot::codegen
