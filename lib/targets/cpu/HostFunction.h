// The host program's side of the ABI: its table, its `run` function, and calls of the services.

#ifndef INGOT_LIB_TARGETS_CPU_HOSTFUNCTION_H
#define INGOT_LIB_TARGETS_CPU_HOSTFUNCTION_H

#include "lib/targets/cpu/Kernel.h"
#include "runtime/Abi.h"

/// The position of a field in one of the ABI's structures of 64-bit words.
#define INGOT_WORD(STRUCTURE, FIELD) int64_t(offsetof(abi::STRUCTURE, FIELD) / 8)

namespace ingot::cpu {

class HostFunction {
public:
  /// Emits the table of `kernels`, and leaves the emitter inside `run`.
  HostFunction(Emitter &e, ArrayRef<StringRef> kernels);
  /// Returns success from `run`.
  void finish();

  /// Entry `index` of the list that a field of `abi::Arguments` points to.
  Value readArgument(int64_t field, int64_t index, Type type);

  /// Calls a service, and returns its status from `run` unless that is zero.
  void call(int64_t service, ArrayRef<Value> arguments);
  /// The same for a service whose last argument receives an address.
  Value callForAddress(int64_t service, Values arguments);
  /// Ends the run with one of the artifact's messages unless `condition` holds.
  void require(Value condition, int64_t message, ArrayRef<Value> values);

  /// Memory that holds `words` until the next list is made.
  Value asList(ArrayRef<Value> words);
  /// Memory for an `abi::Launch`.
  Value launchRecord() const { return record; }

  /// An empty block, for control flow that any service call can leave.
  Block *newBlock();

private:
  void emitTable(ArrayRef<StringRef> kernels);
  Value invoke(int64_t service, ArrayRef<Value> arguments);

  Emitter &e;
  LLVM::LLVMFuncOp run;
  Block *exit = nullptr;
  LLVM::AllocaOp list;
  size_t longestList = 1;
  Value record, returned;
};

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_HOSTFUNCTION_H
