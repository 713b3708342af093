// Lowers each step of a plan to a call of the runtime's services.

#include "lib/targets/cpu/HostProgram.h"
#include "dialects/graph/Locations.h"
#include "lib/targets/cpu/Kernel.h"
#include "runtime/Abi.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

/// The position of a field in one of the ABI's structures of 64-bit words.
#define WORD(STRUCTURE, FIELD) int64_t(offsetof(abi::STRUCTURE, FIELD) / 8)

namespace ingot::cpu {
using namespace plan;

static std::string prefixed(const std::string &origin, const std::string &text) {
  return origin.empty() ? text : origin + ": " + text;
}

namespace {
class ProgramEmitter {
public:
  ProgramEmitter(ProgramOp program, ArrayRef<GeneratedKernel> kernels, OpBuilder &builder)
      : program(program), kernels(kernels), builder(builder), e(builder, program.getLoc()) {
    for (auto [number, kernel] : llvm::enumerate(kernels))
      kernelNumbers[KernelOp(kernel.op).getSymName()] = number;
  }

  FailureOr<HostData> emit() {
    Type pointer = e.pointerType();
    run = e.create<LLVM::LLVMFuncOp>(
        "run", LLVM::LLVMFunctionType::get(e.i64(), {pointer, pointer, pointer}),
        LLVM::Linkage::Internal);
    // It runs straight through once a call, and optimising a huge function takes too long.
    run.setOptimizeNone(true);
    run.setNoInline(true);
    emitProgramTable();

    OpBuilder::InsertionGuard guard(builder);
    Block *entry = run.addEntryBlock(builder);
    exit = builder.createBlock(&run.getBody(), run.getBody().end(), e.i64(), program.getLoc());
    e.create<LLVM::ReturnOp>(exit->getArgument(0));
    builder.setInsertionPointToEnd(entry);
    allocateFrame();
    for (Operation &op : *program.getBody())
      if (failed(emitStep(&op)))
        return failure();
    e.create<LLVM::BrOp>(e.value(0), exit);
    return std::move(data);
  }

private:
  void emitProgramTable() {
    for (const GeneratedKernel &kernel : kernels)
      declareKernel(builder, program.getLoc(), KernelOp(kernel.op).getSymName());
    auto constantOf = [&](StringRef name, Type type, LLVM::Linkage linkage,
                          function_ref<Values()> fields) {
      auto global = e.create<LLVM::GlobalOp>(type, /*isConstant=*/true, linkage, name, Attribute());
      OpBuilder::InsertionGuard guard(builder);
      builder.createBlock(&global.getInitializerRegion());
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
    constantOf("kernels", LLVM::LLVMArrayType::get(pointer, kernels.size()),
               LLVM::Linkage::Internal, [&] {
                 return llvm::map_to_vector(kernels, [&](const GeneratedKernel &kernel) {
                   return address(KernelOp(kernel.op).getSymName());
                 });
               });
    static_assert(WORD(Program, run) == 2 && WORD(Program, kernels) == 4);
    auto type = LLVM::LLVMStructType::getLiteral(builder.getContext(),
                                                 {e.i64(), e.i64(), pointer, e.i64(), pointer});
    constantOf(abi::kProgramSymbol, type, LLVM::Linkage::External, [&] {
      return Values{number(abi::kVersion), number(8 * (WORD(Services, fail) + 1)), address("run"),
                    number(kernels.size()), address("kernels")};
    });
  }

  /// One area for lists of words and one for a launch serve every call in turn.
  void allocateFrame() {
    size_t longest = 2;
    for (const GeneratedKernel &kernel : kernels)
      longest = std::max(longest, KernelOp(kernel.op).getFunctionType().getNumInputs() + 2 +
                                      getKernelSymbols(kernel.op).size());
    for (OutputOp output : program.getOps<OutputOp>())
      longest = std::max<size_t>(longest, tensorOf(output).getRank());
    auto allocate = [&](int64_t words) -> Value {
      return e.create<LLVM::AllocaOp>(e.pointerType(), e.i64(), e.value(words));
    };
    list = allocate(longest);
    launchRecord = allocate(sizeof(abi::Launch) / 8);
    returned = allocate(1);
  }

  Value asList(ArrayRef<Value> words) {
    for (auto [i, word] : llvm::enumerate(words))
      e.storeWord(list, i, word);
    return list;
  }

  Values valuesOf(ArrayRef<Dim> dims) {
    return llvm::map_to_vector(dims, [&](const Dim &dim) { return e.value(dim); });
  }

  Value invoke(int64_t service, ArrayRef<Value> arguments) {
    Values operands{e.loadWord(run.getArgument(0), service, e.pointerType()), run.getArgument(1)};
    llvm::append_range(operands, arguments);
    auto types = llvm::to_vector(ValueRange(operands).drop_front().getTypes());
    return e.create<LLVM::CallOp>(LLVM::LLVMFunctionType::get(e.i64(), types), operands)
        .getResult();
  }

  /// Calls a service, and returns its status from `run` unless that is zero.
  void call(int64_t service, ArrayRef<Value> arguments) {
    Value status = invoke(service, arguments);
    Block *next = newBlock();
    e.create<LLVM::CondBrOp>(e.compare(arith::CmpIPredicate::ne, status, e.value(0)), exit, status,
                             next, ValueRange());
    builder.setInsertionPointToEnd(next);
  }

  Value callForAddress(int64_t service, Values arguments) {
    arguments.push_back(returned);
    call(service, arguments);
    return e.loadWord(returned, 0, e.pointerType());
  }

  Block *newBlock() {
    OpBuilder::InsertionGuard guard(builder);
    return builder.createBlock(exit);
  }

  Value offsetBy(Value address, const Dim &bytes) {
    return e.advance({address, builder.getI8Type()}, bytes).address;
  }

  Value readArgument(int64_t field, int64_t index, Type type) {
    return e.loadWord(e.loadWord(run.getArgument(2), field, e.pointerType()), index, type);
  }

  LogicalResult emitStep(Operation *op) {
    auto onHost = [](Value buffer) { return deviceOf(buffer) == abi::kHostDevice; };
    if (!llvm::all_of(op->getResults(), onHost))
      return op->emitOpError("is on a device that has no back end");
    if (isa<BufferOp>(op))
      return op->emitOpError("has not been given memory");
    TypeSwitch<Operation *>(op)
        .Case<SymbolOp, InputOp, OutputOp, WeightOp, ArenaOp, ViewOp, TransferOp, CheckOp,
              LaunchOp>([&](auto step) { emit(step); });
    return success();
  }

  void emit(SymbolOp op) {
    e.bindSymbol(op.getName(), readArgument(WORD(Arguments, symbols), symbols++, e.i64()));
  }

  void emit(InputOp op) {
    addresses[op] = readArgument(WORD(Arguments, inputs), inputs++, e.pointerType());
    for (auto [axis, extent] : llvm::enumerate(tensorOf(op).getShape()))
      if (std::optional<StringRef> symbol = extent.asSymbol())
        sources.try_emplace(*symbol,
                            ("axis " + Twine(axis) + " of input '" + op.getName() + "'").str());
  }

  void emit(OutputOp op) {
    Value shape = asList(valuesOf(tensorOf(op).getShape()));
    addresses[op] = callForAddress(WORD(Services, output), {e.value(outputs++), shape});
  }

  void emit(WeightOp op) {
    if (!weights)
      weights = callForAddress(WORD(Services, weights), {e.value(abi::kHostDevice)});
    auto [known, isNew] = weightOffsets.try_emplace(op.getValue(), data.weightBytes);
    if (isNew) {
      data.weights.push_back({data.weightBytes, op.getValue()});
      data.weightBytes += roundUp(tensorOf(op).getByteSize(), abi::kAlignment).constant();
    }
    addresses[op] = offsetBy(weights, known->second);
  }

  void emit(ArenaOp op) {
    addresses[op] = callForAddress(WORD(Services, arena),
                                   valuesOf({deviceOf(op), arenas++, tensorOf(op).getByteSize()}));
  }

  void emit(ViewOp op) {
    addresses[op] = offsetBy(addresses.at(op.getSource()), op.getOffset()[0]);
  }

  void emit(TransferOp op) {
    Value from = op.getSource(), to = op.getDestination();
    call(WORD(Services, transfer),
         {e.value(deviceOf(to)), addresses.at(to), e.value(deviceOf(from)), addresses.at(from),
          e.value(tensorOf(from).getByteSize())});
  }

  /// "node n: add: the sizes must be equal, but seq is 600 and min(seq, 512) is 512 (seq is ...)"
  std::vector<std::string> describe(CheckOp op) {
    auto subject = [](const Dim &side) { return side.isConstant() ? "" : side.str() + " = "; };
    std::set<std::string> notes;
    graph::forEachSymbol(op, [&](StringRef name) {
      notes.insert(Dim::symbol(name).str() + " is " + sources.lookup(name));
    });
    return {prefixed(graph::Origin::of(op.getLoc()).str(), op.getWhat().str()) +
                (op.getAtMost() ? ", but " : ", but are ") + subject(op.getSides()[0]),
            (op.getAtMost() ? " exceeds " : " and ") + subject(op.getSides()[1]),
            notes.empty() ? "" : " (" + llvm::join(notes, "; ") + ")"};
  }

  void emit(CheckOp op) {
    Values sides = valuesOf(op.getSides());
    auto predicate = op.getAtMost() ? arith::CmpIPredicate::sle : arith::CmpIPredicate::eq;
    Block *broken = newBlock(), *next = newBlock();
    e.create<LLVM::CondBrOp>(e.compare(predicate, sides[0], sides[1]), next, broken);
    builder.setInsertionPointToEnd(broken);
    Value message = e.value(data.messages.size());
    data.messages.push_back(describe(op));
    e.create<LLVM::BrOp>(invoke(WORD(Services, fail), {message, asList(sides), e.value(2)}), exit);
    builder.setInsertionPointToEnd(next);
  }

  void emit(LaunchOp op) {
    int64_t number = kernelNumbers.at(op.getKernel());
    KernelOp kernel = kernels[number].op;
    const LaunchShape &shape = kernels[number].shape;
    Values words{e.value(data.messages.size())};
    for (Value buffer : op.getOperands())
      words.push_back(addresses.at(buffer));
    for (const std::string &symbol : getKernelSymbols(kernel))
      words.push_back(e.value(Dim::symbol(symbol)));

    auto origin = op.getOrigins().getAsRange<StringAttr>().begin();
    for (Operation &inner : *kernel.getBody())
      if (graph::mayFault(&inner)) {
        auto [before, after] = codegen::describeFault(&inner);
        data.messages.push_back({prefixed((*origin++).str(), before), after});
      }

    std::pair<int64_t, Dim> fields[] = {{WORD(Launch, size), sizeof(abi::Launch)},
                                        {WORD(Launch, device), deviceOf(op.getOutput())},
                                        {WORD(Launch, kernel), number},
                                        {WORD(Launch, tasks), shape.tasks},
                                        {WORD(Launch, grain), shape.grain},
                                        {WORD(Launch, scratchBytes), shape.scratchBytes},
                                        {WORD(Launch, wordCount), words.size()}};
    for (const auto &[field, value] : fields)
      e.storeWord(launchRecord, field, e.value(value));
    e.storeWord(launchRecord, WORD(Launch, words), asList(words));
    call(WORD(Services, launch), launchRecord);
  }

  ProgramOp program;
  ArrayRef<GeneratedKernel> kernels;
  OpBuilder &builder;
  Emitter e;
  HostData data;
  llvm::StringMap<int64_t> kernelNumbers;
  /// For each symbol, the input that gives it its value.
  llvm::StringMap<std::string> sources;
  DenseMap<Value, Value> addresses;
  DenseMap<Attribute, int64_t> weightOffsets;
  int64_t symbols = 0, inputs = 0, outputs = 0, arenas = 0;

  LLVM::LLVMFuncOp run;
  Block *exit = nullptr;
  Value list, launchRecord, returned, weights;
};
} // namespace

FailureOr<HostData> emitHostProgram(ProgramOp program, ArrayRef<GeneratedKernel> kernels,
                                    OpBuilder &builder) {
  return ProgramEmitter(program, kernels, builder).emit();
}

} // namespace ingot::cpu
