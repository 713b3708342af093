// Builds a model whose inputs are the weights, and runs it through the runtime like any other.

#include "lib/driver/NativeEvaluator.h"
#include "dialects/graph/Constants.h"
#include "ingot/runtime.h"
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
    builder.clone(*op, copies);
  }
  auto returned = func::ReturnOp::create(
      builder, location, llvm::map_to_vector(results, [&](Value v) { return copies.lookup(v); }));
  function.setType(builder.getFunctionType(body->getArgumentTypes(), returned.getOperandTypes()));
  return module;
}

static FailureOr<std::vector<std::byte>> compile(ModuleOp module) {
  llvm::Expected<cpu::Machine> machine = cpu::Machine::baseline();
  if (!machine)
    return emitError(module.getLoc(), llvm::toString(machine.takeError()));
  Backends backends({*machine, cpu::CpuTarget::Mode::Reference});
  artifact::Manifest model = describeModel(module);

  PassManager passes(module.getContext());
  passes.addNestedPass<func::FuncOp>(createExpandAttention(backends.host()));
  passes.addNestedPass<func::FuncOp>(createFuse());
  addPlanPasses(passes, backends.all());
  if (failed(passes.run(module)))
    return failure();
  FailureOr<Code> code = generateCode(module, backends, CodeStage::Binary, nullptr);
  if (failed(code))
    return failure();
  std::vector<std::byte> bytes;
  if (support::Failure error =
          artifact::writeModuleToMemory(Package(model, module, *code, backends).artifact, bytes))
    return emitError(module.getLoc(), *error);
  return bytes;
}

static FailureOr<SmallVector<ElementsAttr>> run(Location location, ArrayRef<std::byte> program,
                                                ArrayRef<ConstantOp> weights,
                                                ArrayRef<Value> results) {
  auto fails = [&](ingot_error *error) {
    if (error)
      emitError(location, "cannot compute the model's constants: ") << ingot_error_message(error);
    ingot_error_free(error);
    return error != nullptr;
  };
  ingot_module *module = nullptr;
  if (fails(ingot_module_load_memory(program.data(), program.size(), nullptr, &module)))
    return failure();
  ingot_context *created = nullptr;
  bool unusable = fails(ingot_context_create(module, nullptr, &created));
  ingot_module_free(module);
  std::unique_ptr<ingot_context, decltype(&ingot_context_free)> context(created,
                                                                        ingot_context_free);
  if (unusable)
    return failure();

  for (auto [i, entry] : llvm::enumerate(weights)) {
    auto weight = cast<DenseResourceElementsAttr>(ConstantOp(entry).getValue());
    ArrayRef<int64_t> shape = weight.getType().getShape();
    if (fails(ingot_bind_input_at(created, i, ingot_type(toArtifactType(weight.getElementType())),
                                  shape.data(), shape.size(), weight.getData().data(),
                                  weight.getData().size())))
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
    if (fails(ingot_bind_output_at(created, i, memory, size)))
      return failure();
  }
  if (fails(ingot_run(created)))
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
  FailureOr<std::vector<std::byte>> program = compile(*module);
  if (failed(program))
    return failure();
  return run(module->getLoc(), *program, weights, results);
}

} // namespace ingot::driver
