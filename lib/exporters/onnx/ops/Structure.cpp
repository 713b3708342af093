// Branches, loops, and the ops that bind symbols.

#include "lib/exporters/onnx/Rules.h"

namespace ingot::exporters::onnx {
using namespace ingot::graph;

static void defineResults(Emitter &e, Operation *op, StringRef type, ArrayRef<Wire> inputs,
                          Attributes attributes) {
  SmallVector<Type> elements = llvm::map_to_vector(op->getResults(), elementOf);
  SmallVector<Wire> wires = e.nodeWithResults(type, inputs, std::move(attributes), elements);
  for (auto [result, wire] : llvm::zip_equal(op->getResults(), wires)) {
    e.define(result, wire);
    e.bindSymbols(wire, shapeOf(result));
  }
}

static void emitIf(Emitter &e, IfOp op) {
  auto branch = [&](StringRef name, Region &region) {
    return e.subgraph(name, [&] {
      e.emitOps(region.front());
      for (Value result : region.front().back().getOperands())
        e.addOutput(e[result], typeOf(result));
    });
  };
  defineResults(e, op, "If", e[op.getCondition()],
                {{"then_branch", branch("then", op.getThenRegion())},
                 {"else_branch", branch("else", op.getElseRegion())}});
}

static void emitWhile(Emitter &e, WhileOp op) {
  Block &block = op.getBodyRegion().front();
  auto flag = graph::TensorType::get({}, e.boolType());
  std::shared_ptr<Graph> body = e.subgraph("body", [&] {
    // The number of the round and the condition come first.
    e.addInput(graph::TensorType::get({}, e.indexType()));
    e.addInput(flag);
    for (Value argument : block.getArguments())
      e.define(argument, e.addInput(typeOf(argument)));
    e.emitOps(block);
    OperandRange yielded = block.back().getOperands();
    e.addOutput(e.reshaped(yielded.front(), {}), flag);
    for (auto [next, argument] : llvm::zip_equal(yielded.drop_front(), block.getArguments()))
      e.addOutput(e[next], typeOf(argument));
  });
  SmallVector<Wire> inputs{Wire(), e.reshaped(op.getCondition(), {})};
  for (Value initial : op.getInitial())
    inputs.push_back(e[initial]);
  defineResults(e, op, "Loop", inputs, {{"body", body}});
}

static void emitBind(Emitter &e, BindOp op) {
  Wire values = e.reshaped(op.getValues(), Dim(op.getSymbols().size()));
  for (auto [index, symbol] : llvm::enumerate(op.getSymbols()))
    e.bindSymbol(symbol, op.getSymbols().size() == 1
                             ? values
                             : e.node("Gather", {values, e.extents(Dim(index))}));
}

bool emitStructure(Emitter &e, Operation *op) {
  if (auto branch = dyn_cast<IfOp>(op))
    emitIf(e, branch);
  else if (auto loop = dyn_cast<WhileOp>(op))
    emitWhile(e, loop);
  else if (auto bind = dyn_cast<BindOp>(op))
    emitBind(e, bind);
  // ONNX has no assertion.
  return isa<IfOp, WhileOp, BindOp, CheckOp>(op);
}

} // namespace ingot::exporters::onnx
