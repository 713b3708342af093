// Emits `abi::Program`, and the calls through which its `run` function reaches the runtime.

#include "lib/targets/cpu/HostFunction.h"

namespace ingot::cpu {

namespace {
/// The parameters of `abi::Program::run`.
enum Parameter : uint8_t { Services, Context, Arguments };
} // namespace

HostFunction::HostFunction(Emitter &e, ArrayRef<StringRef> kernels) : e(e) {
  Type pointer = e.pointerType();
  run = e.create<LLVM::LLVMFuncOp>(
      "run", LLVM::LLVMFunctionType::get(e.i64(), {pointer, pointer, pointer}),
      LLVM::Linkage::Internal);
  // It does little beside its kernels, and optimising a huge function takes too long.
  run.setOptimizeNone(true);
  run.setNoInline(true);
  emitTable(kernels);

  Block *entry = run.addEntryBlock(e.builder);
  exit = e.builder.createBlock(&run.getBody(), run.getBody().end(), e.i64(), run.getLoc());
  e.create<LLVM::ReturnOp>(exit->getArgument(0));
  e.builder.setInsertionPointToEnd(entry);
  auto allocate = [&](int64_t words) {
    return e.create<LLVM::AllocaOp>(pointer, e.i64(), e.value(words));
  };
  list = allocate(1);
  record = allocate(sizeof(abi::Launch) / 8);
  returned = allocate(1);
}

void HostFunction::finish() {
  e.create<LLVM::BrOp>(e.value(0), exit);
  e.builder.setInsertionPoint(list);
  list.getArraySizeMutable().assign(e.value(longestList));
  e.builder.setInsertionPointAfter(run);
}

void HostFunction::emitTable(ArrayRef<StringRef> kernels) {
  for (StringRef kernel : kernels)
    declareKernel(e.builder, run.getLoc(), kernel);
  auto constantOf = [&](StringRef name, Type type, LLVM::Linkage linkage,
                        function_ref<Values()> fields) {
    auto global = e.create<LLVM::GlobalOp>(type, /*isConstant=*/true, linkage, name, Attribute());
    OpBuilder::InsertionGuard guard(e.builder);
    e.builder.createBlock(&global.getInitializerRegion());
    Value value = e.create<LLVM::ZeroOp>(type);
    for (auto [i, field] : llvm::enumerate(fields()))
      value = e.create<LLVM::InsertValueOp>(value, field, int64_t(i));
    e.create<LLVM::ReturnOp>(value);
  };
  Type pointer = e.pointerType();
  auto address = [&](StringRef name) -> Value {
    return e.create<LLVM::AddressOfOp>(pointer, name);
  };
  auto number = [&](int64_t n) -> Value { return e.create<LLVM::ConstantOp>(e.i64(), n); };
  constantOf("kernels", LLVM::LLVMArrayType::get(pointer, kernels.size()), LLVM::Linkage::Internal,
             [&] { return llvm::map_to_vector(kernels, address); });
  static_assert(INGOT_WORD(Program, run) == 2 && INGOT_WORD(Program, kernels) == 4);
  auto type = LLVM::LLVMStructType::getLiteral(run.getContext(),
                                               {e.i64(), e.i64(), pointer, e.i64(), pointer});
  constantOf(abi::kProgramSymbol, type, LLVM::Linkage::External, [&] {
    return Values{number(abi::kVersion), number(sizeof(abi::Services)), address("run"),
                  number(kernels.size()), address("kernels")};
  });
}

Value HostFunction::readArgument(int64_t field, int64_t index, Type type) {
  return e.loadWord(e.loadWord(run.getArgument(Arguments), field, e.pointerType()), index, type);
}

Value HostFunction::asList(ArrayRef<Value> words) {
  longestList = std::max(longestList, words.size());
  for (auto [i, word] : llvm::enumerate(words))
    e.storeWord(list, i, word);
  return list;
}

Block *HostFunction::newBlock() {
  OpBuilder::InsertionGuard guard(e.builder);
  return e.builder.createBlock(exit);
}

Value HostFunction::invoke(int64_t service, ArrayRef<Value> arguments) {
  Values operands{e.loadWord(run.getArgument(Services), service, e.pointerType()),
                  run.getArgument(Context)};
  llvm::append_range(operands, arguments);
  auto types = llvm::to_vector(ValueRange(operands).drop_front().getTypes());
  return e.create<LLVM::CallOp>(LLVM::LLVMFunctionType::get(e.i64(), types), operands).getResult();
}

void HostFunction::call(int64_t service, ArrayRef<Value> arguments) {
  Value status = invoke(service, arguments);
  Block *next = newBlock();
  e.create<LLVM::CondBrOp>(e.compare(arith::CmpIPredicate::ne, status, e.value(0)), exit, status,
                           next, ValueRange());
  e.builder.setInsertionPointToEnd(next);
}

Value HostFunction::callForAddress(int64_t service, Values arguments) {
  arguments.push_back(returned);
  call(service, arguments);
  return e.loadWord(returned, 0, e.pointerType());
}

void HostFunction::require(Value condition, int64_t message, ArrayRef<Value> values) {
  Block *broken = newBlock(), *next = newBlock();
  e.create<LLVM::CondBrOp>(condition, next, broken);
  e.builder.setInsertionPointToEnd(broken);
  Value status = invoke(INGOT_WORD(Services, fail),
                        {e.value(message), asList(values), e.value(values.size())});
  e.create<LLVM::BrOp>(status, exit);
  e.builder.setInsertionPointToEnd(next);
}

} // namespace ingot::cpu
