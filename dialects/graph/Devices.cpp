// Reads the marks of placement, and verifies that every operand lies on its op's device.

#include "dialects/graph/Devices.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot {
using namespace graph;

static int64_t deviceIn(Attribute mark) {
  auto device = dyn_cast_or_null<IntegerAttr>(mark);
  return device ? device.getValue().getSExtValue() : kHost;
}

int64_t placeOf(Operation *op) { return deviceIn(op->getDiscardableAttr(kDeviceAttr)); }

void placeOn(Operation *op, int64_t device) {
  if (device == kHost)
    op->removeDiscardableAttr(kDeviceAttr);
  else
    op->setDiscardableAttr(kDeviceAttr, mlir::Builder(op).getI64IntegerAttr(device));
}

int64_t placeOfResult(Operation *op, size_t result) {
  auto devices = op->getAttrOfType<DenseI64ArrayAttr>(kDevicesAttr);
  return devices && result < size_t(devices.size()) ? devices[result] : placeOf(op);
}

int64_t homeOf(Value value) {
  if (auto append = value.getDefiningOp<AppendOp>())
    value = append.getBase();
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Operation *owner = argument.getOwner()->getParentOp();
    auto function = dyn_cast<func::FuncOp>(owner);
    return function ? deviceIn(function.getArgAttr(argument.getArgNumber(), kDeviceAttr))
                    : placeOfResult(owner, argument.getArgNumber());
  }
  Operation *op = value.getDefiningOp();
  if (auto transfer = dyn_cast<TransferOp>(op))
    return transfer.getToAttr().getInt();
  // A region's device reads and writes the host's memory.
  return isa<OffloadOp>(op) ? kHost : placeOfResult(op, cast<OpResult>(value).getResultNumber());
}

Value receiverOf(OpOperand &use) {
  Operation *op = use.getOwner(), *owner = isa<YieldOp>(op) ? op->getParentOp() : op;
  if (owner == op && !isa<WhileOp>(op))
    return {};
  // A loop's condition comes first.
  int64_t number = int64_t(use.getOperandNumber()) - isa<WhileOp>(owner);
  return number >= 0 && number < owner->getNumResults() ? owner->getResult(number) : Value();
}

std::optional<int64_t> demandOf(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isa<TransferOp, func::ReturnOp>(op))
    return std::nullopt;
  if (Value receiver = isa<AppendOp>(op) ? op->getResult(0) : receiverOf(use))
    return homeOf(receiver);
  return isa<OffloadOp, BindOp, IfOp, WhileOp, YieldOp>(op) ? kHost : placeOf(op);
}

std::string nameDevice(Operation *op, int64_t device) {
  auto module = op->getParentOfType<ModuleOp>();
  auto names = module ? module->getAttrOfType<ArrayAttr>(kDeviceNamesAttr) : nullptr;
  if (names && size_t(device) < names.size())
    if (auto name = dyn_cast<StringAttr>(names[device]))
      return name.str();
  return device == kHost ? "cpu" : "device " + std::to_string(device);
}

Location withPin(Location location, int64_t device) {
  mlir::Builder builder(location.getContext());
  return builder.getFusedLoc(location, builder.getI64IntegerAttr(device));
}

std::optional<int64_t> pinOf(Operation *op) {
  auto pinned = dyn_cast<FusedLocWith<IntegerAttr>>(op->getLoc());
  return pinned ? std::optional(deviceIn(pinned.getMetadata())) : std::nullopt;
}

void forgetDevices(Operation *root) {
  root->walk([](Operation *op) {
    if (auto function = dyn_cast<func::FuncOp>(op))
      for (unsigned index = 0; index < function.getNumArguments(); ++index)
        function.removeArgAttr(index, kDeviceAttr);
    for (StringRef mark :
         {kDeviceAttr, kDevicesAttr, kDeviceNamesAttr, kPlacedAttr, kPinnedAttr, kFallbacksAttr})
      op->removeDiscardableAttr(mark);
    while (pinOf(op))
      op->setLoc(FusedLoc::get(op->getContext(), cast<FusedLoc>(op->getLoc()).getLocations()));
  });
}

//===----------------------------------------------------------------------===//
// The verifier
//===----------------------------------------------------------------------===//

static StringRef describe(Value value) {
  if (isa<BlockArgument>(value))
    return isa<func::FuncOp>(value.getParentRegion()->getParentOp()) ? "an input"
                                                                     : "a carried value";
  if (value.getDefiningOp<ConstantOp>())
    return "a weight";
  return isa<ReadStateOp, AppendOp>(value.getDefiningOp()) ? "a state" : "a value";
}

static LogicalResult verifyOperands(Operation *op) {
  for (OpOperand &use : op->getOpOperands()) {
    int64_t home = homeOf(use.get()), wanted = demandOf(use).value_or(home);
    if (home == wanted)
      continue;
    InFlightDiagnostic error = op->emitOpError("needs operand ")
                               << use.getOperandNumber() << " on " << nameDevice(op, wanted)
                               << ", but it is " << describe(use.get()) << " on "
                               << nameDevice(op, home);
    error.attachNote(use.get().getLoc()) << "a transfer of this is missing";
    return error;
  }
  return success();
}

static LogicalResult verifyPlaced(Operation *function) {
  llvm::StringMap<int64_t> states;
  auto verifyState = [&](Operation *op, StringRef name) -> LogicalResult {
    int64_t first = states.try_emplace(name, placeOf(op)).first->second;
    if (first == placeOf(op))
      return success();
    return op->emitOpError("has state '") << name << "' on " << nameDevice(op, placeOf(op))
                                          << ", but it lies on " << nameDevice(op, first);
  };
  // An attribute is verified before the ops below it, so each of those is verified here first.
  WalkResult result = function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op == function)
      return WalkResult::advance();
    if (failed(op->getName().verifyInvariants(op)) || failed(verifyOperands(op)))
      return WalkResult::interrupt();
    if (isa<ReadStateOp, WriteStateOp>(op) &&
        failed(verifyState(op, op->getAttrOfType<StringAttr>("name"))))
      return WalkResult::interrupt();
    return isa<FusionOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

LogicalResult GraphDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  return attribute.getName() == kPlacedAttr ? verifyPlaced(op) : success();
}

} // namespace ingot
