// Runs a region in the simulator and by its ops' definitions, and compares the two.

#include "lib/driver/AuditedNpu.h"
#include "dialects/graph/Builder.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Devices.h"
#include "lib/driver/LoadedModel.h"
#include "lib/driver/NativeEvaluator.h"

#include "mlir/IR/IRMapping.h"

#include <random>

namespace ingot::driver {
using namespace graph;
using Bytes = std::vector<char>;

static std::vector<Bytes> makeInputs(plan::KernelOp region) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a model must compile the same every time.
  std::mt19937 random;
  std::vector<Bytes> inputs;
  for (Value input : region.getBody()->getArguments())
    std::ranges::generate(inputs.emplace_back(typeOf(input).getByteSize().constant()),
                          [&] { return char(random()); });
  return inputs;
}

static FailureOr<SmallVector<ElementsAttr>> evaluate(plan::KernelOp region,
                                                     ArrayRef<Bytes> inputs) {
  OpBuilder builder(region.getContext());
  OwningOpRef<func::FuncOp> function =
      func::FuncOp::create(region.getLoc(), "expected", builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(function->addEntryBlock());
  IRMapping copies;
  for (auto [argument, bytes] : llvm::zip_equal(region.getBody()->getArguments(), inputs))
    copies.map(
        argument,
        graph::Builder(builder, region.getLoc()).constant(copyElements(typeOf(argument), bytes)));
  SmallVector<Operation *> ops;
  for (Operation &op : region.getBody()->without_terminator())
    if (Operation *copy = builder.clone(op, copies); !isa<ConstantOp>(copy))
      ops.push_back(copy);
  return NativeEvaluator().evaluate(
      ops, llvm::map_to_vector(region.getBody()->getTerminator()->getOperands(),
                               [&](Value result) { return copies.lookup(result); }));
}

/// A model that is nothing but one launch of `region`.
static FailureOr<LoadedModel> load(plan::KernelOp region, const npu::NpuTarget &npu) {
  Location location = region.getLoc();
  llvm::Expected<cpu::Machine> machine = cpu::Machine::baseline();
  if (!machine)
    return emitError(location, llvm::toString(machine.takeError()));
  Backends backends({*machine, cpu::CpuTarget::Mode::Reference}, &npu);

  OwningOpRef<ModuleOp> module = ModuleOp::create(location);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  builder.clone(*region);
  auto function = func::FuncOp::create(builder, location, "actual", region.getFunctionType());
  builder.setInsertionPointToEnd(function.addEntryBlock());
  auto launch = OffloadOp::create(builder, location, function.getResultTypes(), region.getSymName(),
                                  function.getArguments());
  placeOn(launch, backends.devicesOf(&npu).front());
  func::ReturnOp::create(builder, location, launch.getResults());
  return LoadedModel::build(*module, backends);
}

FailureOr<Refusal> AuditedNpu::audit(plan::KernelOp region) const {
  std::vector<Bytes> inputs = makeInputs(region);
  FailureOr<SmallVector<ElementsAttr>> expected = evaluate(region, inputs);
  FailureOr<LoadedModel> model = load(region, *this);
  if (failed(expected) || failed(model))
    return failure();

  support::Failure problem;
  for (auto [i, input] : llvm::enumerate(region.getBody()->getArguments())) {
    auto shape = llvm::map_to_vector(shapeOf(input), std::mem_fn(&Dim::constant));
    if (!problem)
      problem = model->bindInput(i, artifact::ElementType::I8, shape,
                                 std::as_bytes(std::span(inputs[i])));
  }
  problem = problem ? problem : model->run();
  if (problem)
    return Refusal("Vela's command stream for it fails: " + *problem);
  for (auto [i, wanted] : llvm::enumerate(*expected)) {
    SmallVector<char> storage;
    const ingot_tensor &actual = model->result(i);
    if (getBytes(wanted, storage) != ArrayRef(static_cast<const char *>(actual.data), actual.bytes))
      return Refusal("Vela's command stream for it gives wrong values in the simulator");
  }
  return Refusal();
}

FailureOr<Refusal> AuditedNpu::whyRefused(plan::KernelOp region) const {
  llvm::Expected<const npu::Program *> program = compile(region);
  if (!program)
    return Refusal(llvm::toString(program.takeError()));
  if (passed.contains(*program))
    return Refusal();
  FailureOr<Refusal> refusal = audit(region);
  if (succeeded(refusal) && !*refusal)
    passed.insert(*program);
  return refusal;
}

} // namespace ingot::driver
