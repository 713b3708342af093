// Lowers each step of a plan to calls of the runtime's services.
//
// Variable `v` takes two of the runtime's: number 2v, on the host, holds a word that says whether
// it was ever written and then its extents; number 2v + 1 holds its elements.

#include "lib/targets/cpu/HostProgram.h"
#include "dialects/graph/Locations.h"
#include "lib/targets/cpu/HostFunction.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

namespace ingot::cpu {
using namespace plan;
using arith::CmpIPredicate;

static std::string prefixed(const std::string &origin, const std::string &text) {
  return origin.empty() ? text : origin + ": " + text;
}

static std::string located(Operation *op, const Twine &text) {
  return prefixed(graph::Origin::of(op->getLoc()).str(), text.str());
}

static SmallVector<StringRef> hostKernelNames(ArrayRef<GeneratedKernel> kernels) {
  SmallVector<StringRef> names;
  for (const GeneratedKernel &kernel : kernels)
    if (kernel.device == abi::kHostDevice)
      llvm::append_range(names, llvm::map_range(kernel.entries, std::mem_fn(&Entry::name)));
  return names;
}

namespace {
class ProgramEmitter {
public:
  ProgramEmitter(ProgramOp program, ArrayRef<GeneratedKernel> kernels, OpBuilder &builder)
      : e(builder, program.getLoc()), host(e, hostKernelNames(kernels)) {
    DenseMap<int64_t, int64_t> counts;
    for (const GeneratedKernel &kernel : kernels) {
      numbered[KernelOp(kernel.op).getSymName()] = {&kernel, counts[kernel.device]};
      counts[kernel.device] += kernel.entries.size();
    }
    program.walk([&](WeightOp weight) {
      Value &start = weights[deviceOf(weight)];
      if (!start)
        start = host.callForAddress(INGOT_WORD(Services, weights), {e.value(deviceOf(weight))});
    });
    e.storeWord(host.launchRecord(), INGOT_WORD(Launch, size), e.value(sizeof(abi::Launch)));
    emitBlock(*program.getBody());
    host.finish();
  }

  HostData data;

private:
  void emitBlock(Block &block) {
    // What a branch or a round computes, the symbols that it binds included, is lost at its end.
    Emitter::Scope scope(e);
    for (Operation &op : block)
      TypeSwitch<Operation *>(&op)
          .Case<SymbolOp, InputOp, OutputOp, WeightOp, ArenaOp, ViewOp, TransferOp, CheckOp,
                LaunchOp, BindOp, IfOp, WhileOp, ReadOp, ExtendOp, WriteOp>(
              [&](auto step) { emit(step); });
  }

  Values valuesOf(ArrayRef<Dim> dims) {
    return llvm::map_to_vector(dims, [&](const Dim &dim) { return e.value(dim); });
  }

  Value offsetBy(Value address, const Dim &bytes) {
    return e.advance({address, e.builder.getI8Type()}, bytes).address;
  }

  //===--------------------------------------------------------------------===//
  // Checks
  //===--------------------------------------------------------------------===//

  void require(Value condition, std::vector<std::string> pieces, ArrayRef<Value> values = {}) {
    host.require(condition, data.messages.size(), values);
    data.messages.push_back(std::move(pieces));
  }

  /// An f64 that no step in computing `dim` exceeds in magnitude, and that cannot wrap.
  Value magnitude(const Dim &dim) {
    auto number = [&](int64_t n) {
      return e.constant(e.builder.getF64FloatAttr(std::abs(double(n))));
    };
    Value sum = number(dim.constant());
    Values inner;
    for (const Dim::Term &term : dim.terms()) {
      Value factor = number(term.coefficient);
      for (const Dim::AtomRef &atom : term.atoms) {
        // This value is right unless one of the atom's own sides is too large.
        Value real = e.create<arith::SIToFPOp>(sum.getType(), e.value(Dim::of(atom)));
        factor = e.mul(factor, e.create<math::AbsFOp>(real));
        for (const Dim &side : {atom->lhs, atom->rhs})
          if (!side.isConstant())
            inner.push_back(magnitude(side));
      }
      sum = e.add(sum, factor);
    }
    for (Value part : inner)
      sum = e.add(sum, part);
    return sum;
  }

  /// Sizes can come from data, and one that wrapped would give too little memory or pass a check.
  Value checkedSize(Operation *op, const Dim &size) {
    if (!size.isConstant() && !size.asSymbol()) {
      Value bound = magnitude(size);
      require(e.compare(arith::CmpFPredicate::OLT, bound, e.number(0x1p62, bound)),
              {located(op, "these inputs ask for a size that is too large to compute")});
    }
    return e.value(size);
  }

  /// "node n: add: the sizes must be equal, but are seq = 3 and m = 2 (seq is axis 1 of ...)"
  void emit(CheckOp op) {
    auto subject = [](const Dim &side) { return side.isConstant() ? "" : side.str() + " = "; };
    std::set<std::string> notes;
    graph::forEachSymbol(op, [&](StringRef name) {
      if (sources.contains(name))
        notes.insert(Dim::symbol(name).str() + " is " + sources.at(name));
    });
    Values sides{checkedSize(op, op.getSides()[0]), checkedSize(op, op.getSides()[1])};
    Value holds =
        e.compare(op.getAtMost() ? CmpIPredicate::sle : CmpIPredicate::eq, sides[0], sides[1]);
    std::string need = located(op, op.getWhat());
    // That some count is zero reads best without its symbol.
    if (op.getAtMost() && op.getSides()[1] == 0 && op.getSides()[0].asSymbol() && !notes.empty())
      return require(holds,
                     {need + ", but " + sources.at(*op.getSides()[0].asSymbol()) + " is ", ""},
                     sides[0]);
    require(holds,
            {need + (op.getAtMost() ? ", but " : ", but are ") + subject(op.getSides()[0]),
             (op.getAtMost() ? " exceeds " : " and ") + subject(op.getSides()[1]),
             notes.empty() ? "" : " (" + llvm::join(notes, "; ") + ")"},
            sides);
  }

  //===--------------------------------------------------------------------===//
  // Memory and launches
  //===--------------------------------------------------------------------===//

  void emit(SymbolOp op) {
    e.bindSymbol(op.getName(),
                 host.readArgument(INGOT_WORD(Arguments, symbols), symbols++, e.i64()));
  }

  void emit(InputOp op) {
    addresses[op] = host.readArgument(INGOT_WORD(Arguments, inputs), inputs++, e.pointerType());
    for (auto [axis, extent] : llvm::enumerate(tensorOf(op).getShape()))
      if (std::optional<StringRef> symbol = extent.asSymbol())
        sources.try_emplace(*symbol,
                            ("axis " + Twine(axis) + " of input '" + op.getName() + "'").str());
  }

  void emit(OutputOp op) {
    auto shape = llvm::map_to_vector(tensorOf(op).getShape(),
                                     [&](const Dim &d) { return checkedSize(op, d); });
    addresses[op] = host.callForAddress(INGOT_WORD(Services, output),
                                        {e.value(op.getIndex()), host.asList(shape)});
  }

  void emit(WeightOp op) {
    HostData::Weights &stored = data.weights[deviceOf(op)];
    auto [known, isNew] = weightOffsets.try_emplace({deviceOf(op), op.getValue()}, stored.bytes);
    if (isNew) {
      stored.pieces.push_back({stored.bytes, op.getValue()});
      stored.bytes += roundUp(tensorOf(op).getByteSize(), abi::kAlignment).constant();
    }
    addresses[op] = offsetBy(weights.at(deviceOf(op)), known->second);
  }

  void emit(ArenaOp op) {
    addresses[op] = host.callForAddress(
        INGOT_WORD(Services, arena),
        {e.value(deviceOf(op)), e.value(arenas++), checkedSize(op, tensorOf(op).getByteSize())});
  }

  void emit(ViewOp op) {
    addresses[op] = offsetBy(addresses.at(op.getSource()), op.getOffset()[0]);
  }

  void copy(Value buffer, int64_t device, Value address) {
    host.call(INGOT_WORD(Services, transfer),
              {e.value(device), address, e.value(deviceOf(buffer)), addresses.at(buffer),
               e.value(tensorOf(buffer).getByteSize())});
  }

  void emit(TransferOp op) {
    copy(op.getSource(), deviceOf(op.getDestination()), addresses.at(op.getDestination()));
  }

  void emit(LaunchOp op) {
    auto [generated, number] = numbered.at(op.getKernel());
    KernelOp kernel = generated->op;
    Values words{e.value(data.messages.size())};
    for (Value buffer : op.getOperands())
      words.push_back(addresses.at(buffer));
    for (const std::string &symbol : getKernelSymbols(kernel))
      words.push_back(e.value(Dim::symbol(symbol)));

    auto origin = op.getOrigins().getAsRange<StringAttr>().begin();
    for (Operation &inner : *kernel.getBody())
      if (!kernel.getIsRegion() && graph::mayFault(&inner)) {
        auto [before, after] = codegen::describeFault(&inner);
        data.messages.push_back({prefixed((*origin++).str(), before), after});
        if (generated->device != abi::kHostDevice)
          mayHaveFaulted.insert(generated->device);
      }
    ++sites;
    for (const Entry &entry : generated->entries)
      launch(op, number++, entry.shape, words);
  }

  void launch(LaunchOp op, int64_t number, const LaunchShape &shape, ArrayRef<Value> words) {
    Value scratchBytes = checkedSize(op, shape.scratchBytes);
    std::pair<int64_t, Value> fields[] = {{INGOT_WORD(Launch, device), e.value(op.getDevice())},
                                          {INGOT_WORD(Launch, kernel), e.value(number)},
                                          {INGOT_WORD(Launch, tasks), e.value(shape.tasks)},
                                          {INGOT_WORD(Launch, grain), e.value(shape.grain)},
                                          {INGOT_WORD(Launch, scratchBytes), scratchBytes},
                                          {INGOT_WORD(Launch, wordCount), e.value(words.size())},
                                          {INGOT_WORD(Launch, words), host.asList(words)},
                                          {INGOT_WORD(Launch, series), e.value(shape.series)},
                                          {INGOT_WORD(Launch, site), e.value(sites)}};
    for (auto [field, value] : fields)
      e.storeWord(host.launchRecord(), field, value);
    host.call(INGOT_WORD(Services, launch), host.launchRecord());
  }

  //===--------------------------------------------------------------------===//
  // Data that the host reads: sizes and conditions
  //===--------------------------------------------------------------------===//

  Buffer readBack(Value buffer) {
    host.call(INGOT_WORD(Services, wait), e.value(deviceOf(buffer)));
    return {addresses.at(buffer), tensorOf(buffer).getElementType()};
  }

  void emit(BindOp op) {
    Buffer values = readBack(op.getValues());
    for (auto [i, symbol] : llvm::enumerate(op.getSymbols())) {
      Value value = e.load(values, i);
      require(e.compare(CmpIPredicate::sge, value, e.value(0)),
              {located(op, op.getWhat() + " cannot be negative, but is "), ""}, value);
      e.bindSymbol(*symbol.asSymbol(), value);
      sources.try_emplace(*symbol.asSymbol(), op.getWhat());
    }
  }

  void branchOn(Value condition, Block *ifTrue, Block *ifFalse) {
    e.create<LLVM::CondBrOp>(e.load(readBack(condition), 0), ifTrue, ifFalse);
  }

  void emit(IfOp op) {
    Block *starts[] = {host.newBlock(), host.newBlock()}, *next = host.newBlock();
    branchOn(op.getCondition(), starts[0], starts[1]);
    for (auto [start, region] : llvm::zip(starts, op->getRegions())) {
      e.builder.setInsertionPointToEnd(start);
      emitBlock(region.front());
      e.create<LLVM::BrOp>(ValueRange(), next);
    }
    e.builder.setInsertionPointToEnd(next);
  }

  void emit(WhileOp op) {
    Block *body = host.newBlock(), *next = host.newBlock();
    branchOn(op.getCondition(), body, next);
    e.builder.setInsertionPointToEnd(body);
    emitBlock(*op.getBody());
    branchOn(op.getBody()->getTerminator()->getOperand(0), body, next);
    e.builder.setInsertionPointToEnd(next);
  }

  //===--------------------------------------------------------------------===//
  // Variables
  //===--------------------------------------------------------------------===//

  Value shapeWords(int64_t variable, Value buffer) {
    return host.callForAddress(
        INGOT_WORD(Services, variable),
        valuesOf({abi::kHostDevice, 2 * variable, 8 * (1 + tensorOf(buffer).getRank())}));
  }

  Value elementsOf(Operation *op, int64_t variable, Value buffer) {
    return host.callForAddress(INGOT_WORD(Services, variable),
                               {e.value(deviceOf(buffer)), e.value(2 * variable + 1),
                                checkedSize(op, tensorOf(buffer).getByteSize())});
  }

  void emit(ReadOp op) {
    Value words = shapeWords(op.getVariable(), op);
    ArrayRef<Dim> shape = tensorOf(op).getShape();
    for (auto [axis, extent] : llvm::enumerate(shape))
      if (llvm::is_contained(op.getSymbols(), extent))
        e.bindSymbol(*extent.asSymbol(), e.loadWord(words, 1 + axis, e.i64()));
    if (op.getState())
      checkState(op, words);
    addresses[op] = elementsOf(op, op.getVariable(), op);
  }

  void checkState(ReadOp op, Value words) {
    stateVariables.insert(op.getVariable());
    std::string state = ("state '" + *op.getState() + "'").str();
    for (const Dim &symbol : op.getSymbols())
      sources.try_emplace(*symbol.asSymbol(), "the size of " + state);
    Value isFresh = e.compare(CmpIPredicate::eq, e.loadWord(words, 0, e.i64()), e.value(0));
    for (auto [axis, extent] : llvm::enumerate(tensorOf(op).getShape())) {
      Values sizes{e.loadWord(words, 1 + axis, e.i64()), e.value(extent)};
      require(e.binary<arith::OrIOp>(isFresh, e.compare(CmpIPredicate::eq, sizes[0], sizes[1])),
              {"the last call left " + state + " with a size of ",
               " where this one has " + extent.str() + " = ", "; reset the context to start again"},
              sizes);
    }
  }

  void emit(ExtendOp op) {
    addresses[op] = elementsOf(op, op.getVariable(), op);
    Dim kept = tensorOf(op).getByteSize() - tensorOf(op.getMore()).getByteSize();
    copy(op.getMore(), deviceOf(op), offsetBy(addresses[op], kept));
  }

  void emit(WriteOp op) {
    // A call that fails must leave the state as it was, so any fault has to be known by now.
    if (stateVariables.contains(op.getVariable()))
      for (int64_t device : std::exchange(mayHaveFaulted, {}))
        host.call(INGOT_WORD(Services, wait), e.value(device));
    Value value = op.getValue();
    if (variableOf(value) != int64_t(op.getVariable()))
      copy(value, deviceOf(value), elementsOf(op, op.getVariable(), value));
    Value words = shapeWords(op.getVariable(), value);
    e.storeWord(words, 0, e.value(1));
    for (auto [axis, extent] : llvm::enumerate(tensorOf(value).getShape()))
      e.storeWord(words, 1 + axis, e.value(extent));
  }

  Emitter e;
  HostFunction host;
  /// Each kernel, with the number of its first entry.
  llvm::StringMap<std::pair<const GeneratedKernel *, int64_t>> numbered;
  /// For each symbol, what gives it its value.
  llvm::StringMap<std::string> sources;
  DenseMap<Value, Value> addresses;
  DenseMap<std::pair<int64_t, Attribute>, int64_t> weightOffsets;
  /// Where each device's weights start.
  DenseMap<int64_t, Value> weights;
  std::set<int64_t> stateVariables, mayHaveFaulted;
  int64_t symbols = 0, inputs = 0, arenas = 0, sites = 0;
};
} // namespace

HostData emitHostProgram(ProgramOp program, ArrayRef<GeneratedKernel> kernels, OpBuilder &builder) {
  return ProgramEmitter(program, kernels, builder).data;
}

} // namespace ingot::cpu
