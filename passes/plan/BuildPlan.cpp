// Turns a function of fusions into kernels and the host program that launches them.

#include "dialects/graph/Locations.h"
#include "dialects/graph/Signature.h"
#include "passes/Passes.h"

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
      : function(function), builder(function),
        program(ProgramOp::create(builder, function.getLoc())) {
    builder.createBlock(&program.getBodyRegion());
  }

  LogicalResult build() {
    graph::Signature signature(function);
    for (const graph::Signature::Symbol &symbol : signature.symbols)
      SymbolOp::create(builder, function.getLoc(), symbol.name, symbol.min, symbol.max);
    for (auto [input, argument] : llvm::zip(signature.inputs, function.getArguments()))
      buffers.map(argument, InputOp::create(builder, argument.getLoc(), BufferType::get(input.type),
                                            input.name));
    // Sizes mean nothing until the checks have passed, so those come before any memory.
    for (graph::CheckOp check : function.getOps<graph::CheckOp>())
      CheckOp::create(builder, check.getLoc(), check.getSides(), check.getAtMost(),
                      check.getWhat());
    for (const graph::Signature::Port &output : signature.outputs)
      outputs.push_back(
          OutputOp::create(builder, function.getLoc(), BufferType::get(output.type), output.name));

    // A fusion writes straight into the first output that returns its value.
    OperandRange returned = function.front().getTerminator()->getOperands();
    for (auto [value, output] : llvm::zip(returned, outputs))
      if (value.getDefiningOp<FusionOp>() && !buffers.contains(value))
        buffers.map(value, output);
    for (Operation &op : function.front().without_terminator())
      if (failed(convert(&op)))
        return failure();
    for (auto [value, output] : llvm::zip(returned, outputs))
      if (buffers.lookup(value) != output)
        TransferOp::create(builder, value.getLoc(), buffers.lookup(value), output);
    return success();
  }

private:
  LogicalResult convert(Operation *op) {
    if (auto constant = dyn_cast<graph::ConstantOp>(op))
      buffers.map(Value(constant),
                  WeightOp::create(builder, op->getLoc(), BufferType::get(constant.getType()),
                                   constant.getValue()));
    else if (auto fusion = dyn_cast<FusionOp>(op))
      launch(fusion);
    else if (!isa<graph::CheckOp>(op))
      return op->emitOpError("is outside any fusion, so it cannot be planned");
    return success();
  }

  void launch(FusionOp fusion) {
    Value result = fusion;
    if (!buffers.contains(result))
      buffers.map(result,
                  BufferOp::create(builder, fusion.getLoc(), BufferType::get(fusion.getType())));
    if (fusion.getType().getNumElements() == 0)
      return;
    SmallVector<Attribute> origins;
    for (Operation &op : *fusion.getBody())
      if (graph::mayFault(&op))
        origins.push_back(builder.getStringAttr(graph::Origin::of(op.getLoc()).str()));
    auto inputs =
        llvm::map_to_vector(fusion.getInputs(), [&](Value v) { return buffers.lookup(v); });
    LaunchOp::create(builder, fusion.getLoc(), kernelFor(fusion).getSymName(), inputs,
                     buffers.lookup(result), builder.getArrayAttr(origins));
  }

  KernelOp kernelFor(FusionOp fusion) {
    SmallVector<KernelOp, 1> &candidates = kernels[hashBody(fusion)];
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
  OpBuilder builder;
  ProgramOp program;
  IRMapping buffers;
  SmallVector<Value> outputs;
  DenseMap<llvm::hash_code, SmallVector<KernelOp, 1>> kernels;
  int64_t kernelCount = 0;
};

struct BuildPlan : impl::BuildPlanBase<BuildPlan> {
  void runOnOperation() override {
    auto functions = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    if (functions.size() != 1 || !functions[0].getBody().hasOneBlock()) {
      getOperation().emitError("a plan is built from exactly one function with one block");
      return signalPassFailure();
    }
    if (failed(PlanBuilder(functions[0]).build()))
      return signalPassFailure();
    functions[0].erase();
  }
};
} // namespace

} // namespace ingot
