// Turns a function of fusions into kernels and the host program that launches them.

#include "dialects/graph/Devices.h"
#include "dialects/graph/Locations.h"
#include "dialects/graph/Signature.h"
#include "passes/Passes.h"
#include "passes/Provenance.h"
#include "passes/plan/Binders.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ingot {
#define GEN_PASS_DEF_BUILDPLAN
#include "passes/Passes.h.inc"

using namespace plan;
using graph::FusionOp;

static llvm::hash_code hashBody(FusionOp fusion) {
  llvm::hash_code hash = llvm::hash_value(fusion.getInputs().size());
  for (Operation &op : *fusion.getBody())
    hash = llvm::hash_combine(
        hash, llvm::hash_combine_range(op.getOperandTypes()),
        OperationEquivalence::computeHash(&op, OperationEquivalence::ignoreHashValue,
                                          OperationEquivalence::ignoreHashValue,
                                          OperationEquivalence::IgnoreLocations));
  return hash;
}

namespace {
class PlanBuilder {
public:
  explicit PlanBuilder(func::FuncOp function)
      : function(function), signature(function), builder(function),
        program(ProgramOp::create(builder, function.getLoc())) {
    builder.createBlock(&program.getBodyRegion());
  }

  LogicalResult build() {
    for (const graph::Signature::Symbol &symbol : signature.symbols)
      SymbolOp::create(builder, function.getLoc(), symbol.name, symbol.min, symbol.max);
    for (auto [input, argument] : llvm::zip(signature.inputs, function.getArguments()))
      buffers.map(argument,
                  InputOp::create(builder, argument.getLoc(),
                                  BufferType::get(input.type, homeOf(argument)), input.name));
    // A fusion writes straight into the first output that returns its value.
    OperandRange returned = function.front().getTerminator()->getOperands();
    for (auto [index, value] : llvm::enumerate(returned))
      if (isa_and_nonnull<FusionOp, graph::OffloadOp>(value.getDefiningOp()))
        directOutputs.try_emplace(value, index);
    convertBlock(function.front());
    if (hasFailed)
      return failure();
    for (auto [index, value] : llvm::enumerate(returned))
      if (directOutputs.lookup_or(value, -1) != int64_t(index)) {
        Value source = buffers.lookup(value);
        TransferOp::create(builder, value.getLoc(), source, output(index, deviceOf(source)));
      }

    // State changes last, so that a call that fails leaves it as it was.
    SmallVector<int64_t> variables;
    SmallVector<Value> values;
    for (graph::WriteStateOp write : function.getOps<graph::WriteStateOp>()) {
      variables.push_back(stateVariable(write.getName(), placeOf(write)));
      values.push_back(write.getValue());
    }
    assign(variables, values);

    // Only a launch with no elements reads these.
    program.walk([](WeightOp weight) {
      if (weight.use_empty())
        weight.erase();
    });
    return success();
  }

private:
  void convertBlock(Block &block) {
    // Sizes mean nothing until their checks have passed, so each check comes as early as it can.
    Binders binders(block);
    DenseMap<Operation *, SmallVector<graph::CheckOp>> checksAfter;
    for (graph::CheckOp check : block.getOps<graph::CheckOp>())
      checksAfter[binders.lastFor(check)].push_back(check);
    auto addChecks = [&](Operation *binder) {
      for (graph::CheckOp check : checksAfter.lookup(binder))
        CheckOp::create(builder, check.getLoc(), check.getSides(), check.getAtMost(),
                        check.getWhat());
    };
    addChecks(nullptr);
    for (Operation &op : block.without_terminator()) {
      TypeSwitch<Operation *>(&op)
          .Case<graph::ConstantOp, FusionOp, graph::OffloadOp, graph::TransferOp, graph::BindOp,
                graph::IfOp, graph::WhileOp, graph::ReadStateOp, graph::AppendOp>(
              [&](auto typed) { convert(typed); })
          .Case<graph::CheckOp, graph::WriteStateOp>([](Operation *) {})
          .Default([&](Operation *other) {
            other->emitOpError("is outside any fusion, so it cannot be planned");
            hasFailed = true;
          });
      if (hasFailed)
        return;
      addChecks(&op);
    }
  }

  SmallVector<Value> buffersOf(ValueRange values) const {
    return llvm::map_to_vector(values, [&](Value value) { return buffers.lookup(value); });
  }

  Value output(int64_t index, int64_t device) {
    const graph::Signature::Port &port = signature.outputs[index];
    return OutputOp::create(builder, function.getLoc(), BufferType::get(port.type, device), index,
                            port.name);
  }

  void convert(graph::ConstantOp op) {
    buffers.map(Value(op),
                WeightOp::create(builder, op.getLoc(), BufferType::get(op.getType(), placeOf(op)),
                                 op.getValue()));
  }

  void convert(graph::TransferOp op) {
    Value copy = allocate(op, homeOf(op));
    TransferOp::create(builder, op.getLoc(), buffers.lookup(op.getInput()), copy);
  }

  void convert(graph::BindOp op) {
    BindOp::create(builder, op.getLoc(), buffers.lookup(op.getValues()), op.getSymbols(),
                   op.getWhat());
  }

  //===--------------------------------------------------------------------===//
  // Control flow and state, whose values pass through variables
  //===--------------------------------------------------------------------===//

  int64_t newVariable(int64_t device) {
    variableDevices.push_back(device);
    return variableDevices.size() - 1;
  }

  SmallVector<int64_t> variablesFor(Operation *op) {
    return llvm::map_to_vector(llvm::seq(op->getNumResults()),
                               [&](unsigned i) { return newVariable(placeOfResult(op, i)); });
  }

  int64_t stateVariable(StringRef name, int64_t device) {
    auto [entry, isNew] = states.try_emplace(name);
    if (isNew)
      entry->second = newVariable(device);
    return entry->second;
  }

  /// The buffer of `value`, or a copy if writing one of `variables` but `except` would destroy it.
  Value outOfReach(Value value, ArrayRef<int64_t> variables, std::optional<int64_t> except) {
    Value buffer = buffers.lookup(value);
    std::optional<int64_t> home = variableOf(buffer);
    if (!home || home == except || !llvm::is_contained(variables, *home))
      return buffer;
    Value copy = BufferOp::create(builder, value.getLoc(), buffer.getType());
    TransferOp::create(builder, value.getLoc(), buffer, copy);
    return copy;
  }

  /// Writes all of `variables` as if at once, so that values can swap places.
  void assign(ArrayRef<int64_t> variables, ValueRange values) {
    SmallVector<Value> sources;
    for (auto [variable, value] : llvm::zip_equal(variables, values))
      sources.push_back(outOfReach(value, variables, variable));
    for (auto [variable, source] : llvm::zip_equal(variables, sources))
      WriteOp::create(builder, source.getLoc(), variable, source);
  }

  /// Gives `values` the contents of `variables`, which binds the symbols of `owner`.
  void read(Operation *owner, ArrayRef<int64_t> variables, ValueRange values,
            StringAttr state = {}) {
    for (auto [variable, value] : llvm::zip_equal(variables, values)) {
      auto symbols = llvm::filter_to_vector(graph::shapeOf(value), [&](const Dim &extent) {
        return llvm::is_contained(graph::getBoundSymbols(owner), extent);
      });
      auto type = BufferType::get(graph::typeOf(value), variableDevices[variable]);
      buffers.map(value, ReadOp::create(builder, owner->getLoc(), type, variable, symbols, state));
    }
  }

  void convert(graph::IfOp op) {
    SmallVector<int64_t> variables = variablesFor(op);
    auto branch = IfOp::create(builder, op.getLoc(), buffers.lookup(op.getCondition()));
    for (auto [from, to] : llvm::zip(op->getRegions(), branch->getRegions())) {
      builder.createBlock(&to);
      convertBlock(from.front());
      if (hasFailed)
        return;
      assign(variables, from.front().getTerminator()->getOperands());
    }
    builder.setInsertionPointAfter(branch);
    read(op, variables, op.getResults());
  }

  void convert(graph::WhileOp op) {
    SmallVector<int64_t> variables = variablesFor(op);
    assign(variables, op.getInitial());
    auto loop = WhileOp::create(builder, op.getLoc(), buffers.lookup(op.getCondition()));
    builder.createBlock(&loop.getBodyRegion());
    Block &body = op.getBodyRegion().front();
    read(op, variables, body.getArguments());
    convertBlock(body);
    if (hasFailed)
      return;
    OperandRange yielded = body.getTerminator()->getOperands();
    Value condition = outOfReach(yielded.front(), variables, std::nullopt);
    assign(variables, yielded.drop_front());
    ContinueOp::create(builder, op.getLoc(), condition);
    builder.setInsertionPointAfter(loop);
    read(op, variables, op.getResults());
  }

  void convert(graph::ReadStateOp op) {
    read(op, stateVariable(op.getName(), placeOf(op)), op.getResult(), op.getNameAttr());
  }

  void convert(graph::AppendOp op) {
    int64_t variable = *variableOf(buffers.lookup(op.getBase())),
            device = variableDevices[variable];
    buffers.map(Value(op),
                ExtendOp::create(builder, op.getLoc(), BufferType::get(op.getType(), device),
                                 variable, buffers.lookup(op.getMore())));
  }

  //===--------------------------------------------------------------------===//
  // Kernels
  //===--------------------------------------------------------------------===//

  Value allocate(Value result, int64_t device) {
    buffers.map(result, directOutputs.contains(result)
                            ? output(directOutputs.at(result), device)
                            : BufferOp::create(builder, result.getLoc(),
                                               BufferType::get(graph::typeOf(result), device)));
    return buffers.lookup(result);
  }

  /// A region's device reads and writes the host's memory.
  void convert(graph::OffloadOp op) {
    auto outputs =
        llvm::map_to_vector(op.getResults(), [&](Value v) { return allocate(v, kHost); });
    LaunchOp::create(builder, op.getLoc(), op.getKernel(), buffersOf(op.getInputs()), outputs,
                     builder.getArrayAttr({}), builder.getI64IntegerAttr(placeOf(op)));
  }

  void convert(FusionOp fusion) {
    Value result = allocate(fusion, placeOf(fusion));
    if (fusion.getType().getNumElements() == 0)
      return;
    SmallVector<Attribute> origins;
    for (Operation &op : *fusion.getBody())
      if (graph::mayFault(&op))
        origins.push_back(builder.getStringAttr(graph::Origin::of(op.getLoc()).str()));
    SmallVector<Value> inputs = buffersOf(fusion.getInputs());
    auto members = llvm::map_to_vector(fusion.getBody()->without_terminator(),
                                       std::mem_fn(&Operation::getLoc));
    LaunchOp::create(builder, withMembers(fusion.getLoc(), members), kernelFor(fusion).getSymName(),
                     inputs, result, builder.getArrayAttr(origins), IntegerAttr());
  }

  KernelOp kernelFor(FusionOp fusion) {
    SmallVector<KernelOp, 1> &candidates = kernels[{placeOf(fusion), hashBody(fusion)}];
    for (KernelOp kernel : candidates)
      if (kernel.getScheduleAttr() == fusion.getScheduleAttr() &&
          OperationEquivalence::isRegionEquivalentTo(&kernel.getBodyRegion(),
                                                     &fusion.getBodyRegion(),
                                                     OperationEquivalence::IgnoreLocations))
        return kernel;

    Operation *anchor = graph::findAnchor(*fusion.getBody());
    std::string name =
        ((anchor ? anchor->getName().stripDialect() : "map") + "_" + Twine(kernelCount++)).str();
    OpBuilder outside(program);
    auto kernel =
        KernelOp::create(outside, fusion.getLoc(), name,
                         outside.getFunctionType(fusion.getInputs().getTypes(), fusion.getType()),
                         fusion.getScheduleAttr());
    kernel.getBodyRegion().takeBody(fusion.getBodyRegion());
    return candidates.emplace_back(kernel);
  }

  func::FuncOp function;
  graph::Signature signature;
  OpBuilder builder;
  ProgramOp program;
  IRMapping buffers;
  DenseMap<Value, int64_t> directOutputs;
  llvm::StringMap<int64_t> states;
  DenseMap<std::pair<int64_t, llvm::hash_code>, SmallVector<KernelOp, 1>> kernels;
  SmallVector<int64_t> variableDevices;
  int64_t kernelCount = 0;
  bool hasFailed = false;
};

struct BuildPlan : impl::BuildPlanBase<BuildPlan> {
  void runOnOperation() override {
    auto functions = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    if (functions.size() != 1 || !functions[0].getBody().hasOneBlock()) {
      getOperation().emitError("a plan is built from exactly one function with one block");
      return signalPassFailure();
    }
    insertTransfers(functions[0]);
    if (failed(PlanBuilder(functions[0]).build()))
      return signalPassFailure();
    functions[0].erase();
  }
};
} // namespace

} // namespace ingot
