// Follows each of a region's operands back to an input, and each output back to one of its results.

#include "lib/driver/Handovers.h"
#include "dialects/graph/Devices.h"
#include "dialects/graph/Functions.h"
#include "dialects/graph/Literal.h"
#include "lib/driver/Package.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot::driver {
using namespace graph;
using artifact::Handover;
using Loops = std::vector<Handover::Axis>;

static InFlightDiagnostic refuse(Location location) {
  return emitError(location, "--emit static needs the whole model on the NPU, but ");
}

static InFlightDiagnostic refuse(Operation *op) {
  return refuse(op->getLoc()) << "this " << op->getName().stripDialect() << " would run on the CPU";
}

/// Looks through the edges of fusions.
static Value resolve(Value value) {
  if (auto fusion = value.getDefiningOp<FusionOp>())
    return resolve(fusion.getBody()->getTerminator()->getOperand(0));
  if (auto argument = dyn_cast<BlockArgument>(value))
    if (auto fusion = dyn_cast<FusionOp>(argument.getOwner()->getParentOp()))
      return resolve(fusion.getOperand(argument.getArgNumber()));
  return value;
}

static std::vector<int64_t> sizesOf(Value value) {
  std::vector<int64_t> sizes;
  for (const Dim &extent : shapeOf(value))
    sizes.push_back(extent.constant());
  return sizes;
}

/// The loops over a transpose's result, given those over its input. Each axis of that must be some
/// of those loops, after splitting them; an earlier reshape may have cut across them.
static std::optional<Loops> permute(Loops loops, TransposeOp op) {
  SmallVector<Loops> axes;
  auto next = loops.begin();
  for (int64_t left : sizesOf(op.getInput()))
    for (Loops &axis = axes.emplace_back(); left > 1; left /= axis.back().extent) {
      int64_t taken = std::min(left, next->extent);
      if (std::max(left, next->extent) % taken != 0)
        return std::nullopt;
      next->extent /= taken;
      axis.push_back({taken, next->stride * next->extent});
      next += next->extent == 1;
    }
  Loops merged;
  for (int64_t axis : op.getOrder())
    for (Handover::Axis loop : axes[axis])
      if (!merged.empty() && merged.back().stride == loop.stride * loop.extent)
        merged.back() = {merged.back().extent * loop.extent, loop.stride};
      else
        merged.push_back(loop);
  return merged.empty() ? loops : merged;
}

namespace {
/// The ops from a source to a destination, one of which is the NPU's.
struct Chain {
  Chain(Value end, bool isInput);
  FailureOr<Handover> describe() const;

  bool isInput;
  Value source, destination;
  SmallVector<Operation *> ops;

private:
  bool follow(Operation *op, Handover &handover) const;
};
} // namespace

Chain::Chain(Value end, bool isInput) : isInput(isInput), source(resolve(end)), destination(end) {
  while (isa_and_nonnull<ReshapeOp, TransposeOp, QuantizeOp, DequantizeOp, CastOp, XorOp>(
      source.getDefiningOp())) {
    ops.insert(ops.begin(), source.getDefiningOp());
    source = resolve(ops.front()->getOperand(0));
  }
}

bool Chain::follow(Operation *op, Handover &handover) const {
  auto operand = [&](unsigned index) { return readUniform(resolve(op->getOperand(index))); };
  if (!typeOf(op->getOperand(0)).getByteSize().isConstant())
    return false;
  if (isa<ReshapeOp>(op))
    return true;
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    std::optional<Loops> loops = permute(handover.loops, transpose);
    handover.loops = loops.value_or(Loops());
    return loops.has_value();
  }
  if (shapeOf(op->getOperand(0)) != shapeOf(op->getResult(0)))
    return false;
  if (isa<CastOp, XorOp>(op)) {
    std::optional<double> bits = isa<XorOp>(op) ? operand(1) : 0;
    handover.flippedBits ^= uint8_t(int64_t(bits.value_or(0)));
    return bits && elementOf(op->getOperand(0)).isInteger(8) &&
           elementOf(op->getResult(0)).isInteger(8);
  }
  std::optional<double> scale = operand(1), zero = operand(2);
  auto quantize = dyn_cast<QuantizeOp>(op);
  if (isInput != bool(quantize) || handover.quantization || !scale || !std::isfinite(*scale) ||
      !zero)
    return false;
  // The NPU's bytes may be of the other sign, which moves them all by the same amount.
  IntegerRange own = IntegerRange::of(elementOf(op->getOperand(2)));
  IntegerRange range = quantize ? quantize.getRange() : own;
  int64_t offset = IntegerRange::of(elementOf(isInput ? destination : source)).least - own.least;
  handover.quantization = {float(*scale), int64_t(*zero) + offset, range.least + offset,
                           range.most + offset};
  handover.flippedBits ^= uint8_t(offset);
  return true;
}

FailureOr<Handover> Chain::describe() const {
  Value stored = isInput ? destination : source;
  Handover handover{.type = toArtifactType(elementOf(stored)), .shape = sizesOf(stored)};
  handover.loops = {{llvm::product_of(handover.shape, int64_t{1}), 1}};
  for (Operation *op : ops)
    if (!follow(op, handover))
      return refuse(op);
  if (handover.quantization && handover.flippedBits != 0)
    return refuse(ops.back());
  return handover;
}

/// Blames the op that feeds a chain, if there is one, since the chain itself is only conversions.
static LogicalResult refuseSource(const Chain &chain, Location location) {
  Operation *op = chain.source.getDefiningOp();
  if (op && !isa<ConstantOp>(op))
    return refuse(op);
  return refuse(location) << "a tensor that is " << (op ? "a constant" : "an input")
                          << " would be copied by the CPU";
}

LogicalResult findHandovers(ModuleOp module, artifact::Handovers &handovers) {
  func::FuncOp function = functionOf(module);
  if (function->hasAttr(kFallbacksAttr))
    return refuse(function.getLoc()) << "part of it falls back to the CPU, as the warnings explain";
  for (Operation &op : function.front())
    if (!isa<FusionOp, TensorOp, OffloadOp, func::ReturnOp>(op))
      return refuse(&op);
  auto regions = llvm::to_vector(function.getOps<OffloadOp>());
  if (regions.empty())
    return refuse(function.getLoc()) << "no part of it runs there";

  handovers = {std::vector<Handover>(function.getNumArguments())};
  OffloadOp region = regions.back();
  for (auto [port, operand] : llvm::enumerate(region.getInputs())) {
    Chain chain(operand, /*isInput=*/true);
    auto input = dyn_cast<BlockArgument>(chain.source);
    if (chain.source.getDefiningOp<OffloadOp>())
      return refuse(region.getLoc())
             << "it needs the CPU between its " << regions.size() << " regions";
    if (!input)
      return refuseSource(chain, region.getLoc());
    Handover &handover = handovers.inputs[input.getArgNumber()];
    if (handover.port)
      return refuse(region.getLoc())
             << "the CPU would convert input " << input.getArgNumber() << " in two ways";
    FailureOr<Handover> found = chain.describe();
    if (failed(found))
      return failure();
    handover = *found;
    handover.port = port;
  }
  for (Value output : function.front().getTerminator()->getOperands()) {
    Chain chain(output, /*isInput=*/false);
    if (auto other = chain.source.getDefiningOp<OffloadOp>(); other && other != region)
      return refuse(region.getLoc())
             << "it needs the CPU between its " << regions.size() << " regions";
    if (chain.source.getDefiningOp() != region)
      return refuseSource(chain, function.getLoc());
    FailureOr<Handover> found = chain.describe();
    if (failed(found))
      return failure();
    handovers.outputs.push_back(*found);
    handovers.outputs.back().port = cast<OpResult>(chain.source).getResultNumber();
  }
  return success();
}

} // namespace ingot::driver
