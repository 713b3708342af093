// Each rewrite works in place.

#include "tools/ingot/verify/Rewrites.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Devices.h"
#include "dialects/plan/PlanOps.h"
#include "passes/Rewriting.h"

#include "mlir/IR/IRMapping.h"

namespace ingot::cli::verify {
using namespace graph;

void widenFloats(ModuleOp module) {
  Type wide = Float64Type::get(module.getContext());
  // Each op's result is rounded to its old type, and an op that is widened reads what lies behind.
  DenseMap<Value, Value> unrounded;
  rewriteInOrder(module, [&](graph::Builder &b, Operation *op) -> Value {
    auto isFloatValue = [](Value value) { return isFloat(elementOf(value)); };
    if (isa<CastOp, BitcastOp, QuantizeOp, DequantizeOp>(op) || !isFloatValue(op->getResult(0)) ||
        llvm::none_of(op->getOperands(), isFloatValue))
      return {};
    Value result = b.recreate(op, llvm::map_to_vector(op->getOperands(), [&](Value value) {
                                auto cast = value.getDefiningOp<CastOp>();
                                if (cast && unrounded.lookup(value) == cast.getInput())
                                  return Value(cast.getInput());
                                return isFloatValue(value) ? b.cast(value, wide) : value;
                              }));
    Value rounded = b.cast(result, elementOf(op->getResult(0)));
    unrounded[rounded] = result;
    return rounded;
  });
}

size_t exposeQuantized(ModuleOp module) {
  SmallVector<Value> results(resultsOf(module));
  size_t before = results.size();
  for (QuantizeOp quantize : functionOf(module).getOps<QuantizeOp>())
    if (!foldsToConstant(quantize))
      results.push_back(quantize);
  setResults(functionOf(module), results);
  return results.size() - before;
}

void feedFromInputs(ModuleOp module, size_t count) {
  func::FuncOp function = functionOf(module);
  llvm::StringSet<> taken;
  forEachSymbol(function, [&](StringRef name) { taken.insert(name); });
  for (Value value : llvm::to_vector(resultsOf(module).take_back(count))) {
    OpBuilder insertion(value.getDefiningOp());
    graph::Builder b(insertion, value.getLoc());
    // An input's extents must be sizes, or symbols that no op binds.
    Shape shape(shapeOf(value));
    for (Dim &extent : shape)
      while (!extent.isConstant() && (!extent.asSymbol() || taken.contains(*extent.asSymbol())))
        extent = b.freshSymbol("fed");
    (void)function.insertArgument(function.getNumArguments(),
                                  graph::TensorType::get(shape, elementOf(value)), nullptr,
                                  value.getLoc());
    value.replaceAllUsesExcept(b.reshape(function.getArguments().back(), shapeOf(value)),
                               function.front().getTerminator());
  }
}

/// Replaces `op` with a copy of `body`, which takes its operands.
static void dissolve(Operation *op, Block &body) {
  OpBuilder builder(op);
  IRMapping copies;
  copies.map(body.getArguments(), op->getOperands());
  for (Operation &inner : body.without_terminator())
    builder.clone(inner, copies);
  op->replaceAllUsesWith(llvm::map_to_vector(body.getTerminator()->getOperands(),
                                             [&](Value value) { return copies.lookup(value); }));
  op->erase();
}

void bringToHost(ModuleOp module) {
  functionOf(module).walk([&](Operation *op) {
    if (auto transfer = dyn_cast<TransferOp>(op)) {
      transfer.replaceAllUsesWith(Value(transfer.getInput()));
      transfer.erase();
    } else if (auto region = dyn_cast<OffloadOp>(op)) {
      dissolve(op, *module.lookupSymbol<plan::KernelOp>(region.getKernel()).getBody());
    } else if (auto fusion = dyn_cast<FusionOp>(op);
               fusion && isa_and_nonnull<AttentionOp>(findAnchor(*fusion.getBody()))) {
      // Its definition takes several kernels.
      dissolve(op, *fusion.getBody());
    }
  });
  for (plan::KernelOp kernel : llvm::make_early_inc_range(module.getOps<plan::KernelOp>()))
    kernel.erase();
  forgetDevices(module);
}

} // namespace ingot::cli::verify
