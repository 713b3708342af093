// Builds a model whose inputs are the weights, and runs it through the runtime like any other.

#include "lib/driver/NativeEvaluator.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Devices.h"
#include "lib/driver/LoadedModel.h"
#include "lib/driver/Package.h"
#include "lib/driver/Pipeline.h"

#include "mlir/IR/IRMapping.h"

namespace ingot::driver {
using namespace graph;

/// Copies `ops` into a function. The resources that they read become its arguments, and are listed
/// in `weights`, so that their bytes are read where they lie.
static OwningOpRef<ModuleOp> outline(ArrayRef<Operation *> ops, ArrayRef<Value> results,
                                     SmallVectorImpl<ConstantOp> &weights) {
  Location location = ops.front()->getParentOfType<func::FuncOp>().getLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(location);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  auto function = func::FuncOp::create(builder, location, "fold", builder.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  builder.setInsertionPointToEnd(body);
  IRMapping copies;
  for (Operation *op : ops) {
    for (Value operand : op->getOperands()) {
      if (copies.contains(operand))
        continue;
      auto constant = operand.getDefiningOp<ConstantOp>();
      if (isa<DenseResourceElementsAttr>(constant.getValue())) {
        weights.push_back(constant);
        copies.map(operand, body->addArgument(operand.getType(), location));
      } else {
        builder.clone(*constant, copies);
      }
    }
    placeOn(builder.clone(*op, copies), kHost);
  }
  auto returned = func::ReturnOp::create(
      builder, location, llvm::map_to_vector(results, [&](Value v) { return copies.lookup(v); }));
  function.setType(builder.getFunctionType(body->getArgumentTypes(), returned.getOperandTypes()));
  return module;
}

static FailureOr<LoadedModel> compile(ModuleOp module) {
  llvm::Expected<cpu::Machine> machine = cpu::Machine::baseline();
  if (!machine)
    return emitError(module.getLoc(), llvm::toString(machine.takeError()));
  Backends backends({*machine, cpu::CpuTarget::Mode::Reference});

  PassManager passes(module.getContext());
  passes.addNestedPass<func::FuncOp>(createExpandAttention(backends.all()));
  passes.addNestedPass<func::FuncOp>(createFuse());
  if (failed(passes.run(module)))
    return failure();
  return LoadedModel::build(module, backends);
}

static FailureOr<SmallVector<ElementsAttr>>
run(Location location, LoadedModel &model, ArrayRef<ConstantOp> weights, ArrayRef<Value> results) {
  auto fails = [&](const support::Failure &problem) {
    if (problem)
      emitError(location, "cannot compute the model's constants: ") << *problem;
    return problem.has_value();
  };
  for (auto [i, entry] : llvm::enumerate(weights)) {
    auto weight = cast<DenseResourceElementsAttr>(ConstantOp(entry).getValue());
    if (fails(model.bindInput(i, toArtifactType(weight.getElementType()),
                              weight.getType().getShape(),
                              std::as_bytes(std::span(weight.getData())))))
      return failure();
  }
  std::vector<AsmResourceBlob> blobs;
  for (auto [i, result] : llvm::enumerate(results)) {
    size_t size = typeOf(result).getByteSize().constant();
    auto *memory = static_cast<char *>(std::malloc(std::max<size_t>(size, 1)));
    if (!memory)
      return emitError(result.getLoc(), "not enough memory for a constant of type ")
             << typeOf(result).str();
    blobs.push_back(UnmanagedAsmResourceBlob::allocateWithAlign(
        {memory, size}, alignof(std::max_align_t),
        [](void *data, size_t, size_t) { std::free(data); }));
    if (fails(model.bindOutput(i, memory, size)))
      return failure();
  }
  if (fails(model.run()))
    return failure();

  SmallVector<ElementsAttr> values;
  for (auto [result, blob] : llvm::zip_equal(results, blobs))
    values.push_back(makeElements(typeOf(result), std::move(blob), "folded"));
  return values;
}

FailureOr<SmallVector<ElementsAttr>> NativeEvaluator::evaluate(ArrayRef<Operation *> ops,
                                                               ArrayRef<Value> results) const {
  SmallVector<ConstantOp> weights;
  OwningOpRef<ModuleOp> module = outline(ops, results, weights);
  FailureOr<LoadedModel> model = compile(*module);
  if (failed(model))
    return failure();
  return run(module->getLoc(), *model, weights, results);
}

} // namespace ingot::driver
