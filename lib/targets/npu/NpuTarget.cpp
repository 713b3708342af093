// Finds the layers that the NPU takes, and takes regions through TOSA and Vela.

#include "lib/targets/npu/NpuTarget.h"
#include "lib/targets/common/Geometry.h"
#include "lib/targets/npu/Lowering.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

namespace ingot::npu {
using namespace graph;
using llvm::createStringError;
using llvm::Expected;

//===----------------------------------------------------------------------===//
// Layers
//===----------------------------------------------------------------------===//

static bool isByte(Value value) { return elementOf(value).isSignedInteger(8); }

/// Whether `op` can stand inside a layer, between its bytes.
static bool isArithmetic(Operation *op) {
  return isa_and_nonnull<AddOp, SubOp, MulOp, MaxOp, MinOp, RescaleOp, CastOp, ConvOp, MatMulOp,
                         ReduceSumOp>(op) &&
         elementOf(op->getResult(0)).isSignedInteger(32);
}

static void collect(Operation *op, DeviceLayer &layer, int depth = 0) {
  constexpr int kMaxDepth = 32;
  for (Value operand : op->getOperands()) {
    Operation *source = operand.getDefiningOp();
    if (layer.ops.contains(source))
      continue;
    if (Literal::of(operand) || matchTable(op) || (isArithmetic(source) && depth < kMaxDepth))
      collect(source, layer, depth + 1);
    else
      layer.inputs.insert(operand);
  }
  layer.ops.insert(op);
}

/// The product or another anchor, or else the op that joins two tensors, or else the rescale.
static Operation *findPrincipal(const DeviceLayer &layer) {
  auto weigh = [](Operation *op) {
    if (isa<ConvOp, MatMulOp>(op))
      return 4;
    bool joins = llvm::count_if(op->getOperands(), [](Value v) { return !Literal::of(v); }) > 1;
    return op->hasTrait<Anchor>() ? 3 : joins ? 2 : int(isa<RescaleOp>(op));
  };
  return std::ranges::max(llvm::reverse(layer.ops.getArrayRef()), {}, weigh);
}

static std::string whyNotBytes(Operation *op, Type element) {
  bool hasByteForm = op->hasTrait<Elementwise>() || op->hasTrait<View>() ||
                     isa<ConvOp, MatMulOp, MaxPoolOp, AvgPoolOp, ReduceMeanOp, ReduceSumOp,
                         ReduceMaxOp, ConcatOp, PadOp, GatherOp>(op);
  if (!hasByteForm)
    return "the NPU has no such operator";
  if (isa<ConvOp, MatMulOp>(op))
    return "the NPU multiplies only by constant 8-bit weights, between 8-bit tensors that each "
           "have one constant scale";
  return "it works on " + elementName(element) +
         ", and the NPU only between 8-bit tensors that each have one constant scale";
}

static Refusal whyNot(const DeviceLayer &layer) {
  Value result = layer.last()->getResult(0);
  for (Value value : llvm::concat<const Value>(ArrayRef(result), layer.inputs))
    if (!isByte(value))
      return whyNotBytes(layer.principal, elementOf(value));
  for (Operation *op : layer.ops) {
    bool isStatic = true;
    forEachOwnSymbol(op, [&](StringRef) { isStatic = false; });
    if (!isStatic)
      return "the NPU needs static shapes; fix them with --shape or --dim";
    for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
      if (isFloat(elementOf(value)))
        return whyNotBytes(layer.principal, elementOf(value));
      if (typeOf(value).getNumElements() == 0)
        return "the NPU takes no empty tensor";
      if (int64_t bytes = typeOf(value).getByteSize().constant(); bytes > INT32_MAX)
        return llvm::formatv("it has a tensor of {0} bytes, and the limit is 2 GiB", bytes);
      if (rankOf(value) > kMaxRank && !isa<ReshapeOp, TransposeOp>(op))
        return llvm::formatv("it has {0} axes, and the limit is {1}", rankOf(value), kMaxRank);
    }
  }
  OwningOpRef<ModuleOp> trial = ModuleOp::create(result.getLoc());
  auto builder = OpBuilder::atBlockEnd(trial->getBody());
  return Lowering::emit(builder, result.getLoc(), "trial", layer.inputs.getArrayRef(),
                        layer.ops.getArrayRef(), result);
}

static double estimateWork(Operation *op) {
  if (isa<ReshapeOp, TransposeOp>(op) || Literal::of(op->getResult(0)))
    return 0;
  Dim work = typeOf(op->getResult(0)).getNumElements();
  if (isa<ConvOp, MatMulOp>(op))
    work = work * codegen::ContractionSizes(op).depth;
  else if (isa<MaxPoolOp>(op))
    work = work * product(Window(op).extents);
  return double(work.estimate());
}

void NpuTarget::getDependentDialects(DialectRegistry &registry) const {
  registerCodeGeneration(registry);
}

DeviceLayer NpuTarget::matchLayer(Operation *last) const {
  DeviceLayer layer;
  collect(last, layer);
  layer.principal = findPrincipal(layer);
  layer.refusal = whyNot(layer);
  if (!layer.refusal)
    layer.work = llvm::sum_of(llvm::map_range(layer.ops, estimateWork));
  return layer;
}

/// An estimate: a call of the driver, and a copy of each byte with the upkeep of the caches.
double NpuTarget::launchCost(int64_t bytes) const { return 20000 + 4 * double(bytes); }

//===----------------------------------------------------------------------===//
// Regions
//===----------------------------------------------------------------------===//

static Refusal lower(plan::KernelOp region, OpBuilder &builder) {
  Block &body = *region.getBody();
  auto ops = llvm::to_vector(llvm::make_pointer_range(body.without_terminator()));
  return Lowering::emit(builder, region.getLoc(), region.getSymName(), body.getArguments(), ops,
                        body.getTerminator()->getOperands());
}

FailureOr<Entries> NpuTarget::generate(plan::KernelOp region, OpBuilder &builder) const {
  if (Refusal refusal = lower(region, builder))
    return region.emitOpError("does not fit the NPU: ") << *refusal;
  return Entries{{region.getSymName().str(), {}}};
}

Expected<std::string> NpuTarget::serialize(plan::KernelOp region) const {
  OwningOpRef<ModuleOp> module = ModuleOp::create(region.getLoc());
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  if (Refusal refusal = lower(region, builder))
    return createStringError(*refusal);
  if (Refusal defect = findTosaDefect(*module))
    return createStringError("it is not valid TOSA: " + *defect);
  return serializeTosa(*module->getOps<func::FuncOp>().begin());
}

static bool holds(ArrayRef<artifact::NpuPort> ports, TypeRange tensors) {
  return llvm::equal(ports, tensors, [](const artifact::NpuPort &port, Type type) {
    return Dim(int64_t(port.size)) == cast<graph::TensorType>(type).getByteSize();
  });
}

Expected<const Program *> NpuTarget::compile(plan::KernelOp region) const {
  Expected<std::string> tosa = serialize(region);
  if (!tosa)
    return tosa.takeError();
  auto hash = llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(*tosa));
  if (auto known = programs.find(hash); known != programs.end())
    return &known->second;
  Expected<Program> program = vela->compile(*tosa, npu);
  if (!program)
    return createStringError("Vela refuses it: " + llvm::toString(program.takeError()));
  FunctionType type = region.getFunctionType();
  if (!holds(program->layout.inputs, type.getInputs()) ||
      !holds(program->layout.outputs, type.getResults()))
    return createStringError("Vela changes its inputs or its results");
  // Vela only tries to keep to the limit where feature maps have nowhere else to go.
  uint64_t sram =
      program->layout.fastScratchBytes + (npu.isScratchInSram ? program->layout.scratchBytes : 0);
  if (npu.sramBytes && sram > uint64_t(*npu.sramBytes))
    return createStringError("it needs " + Twine(sram) + " bytes of SRAM, and --npu-sram allows " +
                             Twine(*npu.sramBytes));
  return &programs.emplace(hash, std::move(*program)).first->second;
}

FailureOr<Refusal> NpuTarget::whyRefused(plan::KernelOp region) const {
  llvm::Error error = vela ? compile(region).takeError() : serialize(region).takeError();
  return error ? Refusal(llvm::toString(std::move(error))) : Refusal();
}

} // namespace ingot::npu
