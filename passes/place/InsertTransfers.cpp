// Makes every movement between devices an op.
//
// A value is transferred once to each other device that needs it, just before its first reader
// there. That is inside a branch if only that branch needs it, and before any loop that would
// repeat it. Inputs and weights start where they are read, and a weight is stored for each device.

#include "dialects/graph/Devices.h"
#include "passes/Passes.h"

#include <map>

namespace ingot {
#define GEN_PASS_DEF_INSERTTRANSFERS
#include "passes/Passes.h.inc"

using namespace graph;
using Uses = SmallVector<OpOperand *>;

/// By the device that they need the value on.
static std::map<int64_t, Uses> groupUses(Value value) {
  std::map<int64_t, Uses> groups;
  for (OpOperand &use : value.getUses())
    if (std::optional<int64_t> device = demandOf(use))
      groups[*device].push_back(&use);
  return groups;
}

/// The host if anything there reads it, because that is where callers usually have their inputs.
static int64_t chooseHome(Value value) {
  std::map<int64_t, Uses> groups = groupUses(value);
  return groups.empty() ? kHost : groups.begin()->first;
}

/// The op before which one transfer serves all `uses`.
static Operation *findPlace(Value value, const Uses &uses) {
  Block *block = uses.front()->getOwner()->getBlock();
  auto standIn = [&](OpOperand *use) { return block->findAncestorOpInBlock(*use->getOwner()); };
  while (!llvm::all_of(uses, standIn))
    block = block->getParentOp()->getBlock();
  for (Block *around = block; around != value.getParentBlock();) {
    Operation *owner = around->getParentOp();
    around = owner->getBlock();
    if (isa<WhileOp>(owner))
      block = around;
  }
  return std::ranges::min(llvm::map_to_vector(uses, standIn),
                          std::mem_fn(&Operation::isBeforeInBlock));
}

static Value copyTo(int64_t device, Value value, const Uses &uses) {
  OpBuilder builder(findPlace(value, uses));
  if (!value.getDefiningOp<ConstantOp>())
    return TransferOp::create(builder, value.getLoc(), value.getType(), value, device);
  Operation *weight = builder.clone(*value.getDefiningOp());
  placeOn(weight, device);
  return weight->getResult(0);
}

static void placeSources(func::FuncOp function) {
  llvm::StringMap<int64_t> states;
  for (ReadStateOp read : function.getOps<ReadStateOp>())
    states[read.getName()] = placeOf(read);
  for (WriteStateOp write : function.getOps<WriteStateOp>())
    placeOn(write, states.try_emplace(write.getName(), homeOf(write.getValue())).first->second);
  for (BlockArgument input : function.getArguments())
    if (int64_t device = chooseHome(input); device != kHost)
      function.setArgAttr(input.getArgNumber(), kDeviceAttr,
                          mlir::Builder(function).getI64IntegerAttr(device));
}

void insertTransfers(func::FuncOp function) {
  if (function->hasAttr(kPlacedAttr))
    return;
  placeSources(function);
  SmallVector<Value> values;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    llvm::append_range(values, op->getResults());
    if (isa<FusionOp>(op))
      return WalkResult::skip();
    for (Region &region : op->getRegions())
      llvm::append_range(values, region.getArguments());
    return WalkResult::advance();
  });
  for (Value value : values) {
    if (auto weight = value.getDefiningOp<ConstantOp>())
      placeOn(weight, chooseHome(value));
    for (const auto &[device, uses] : groupUses(value)) {
      Value copy = device == homeOf(value) ? value : copyTo(device, value, uses);
      for (OpOperand *use : uses)
        use->set(copy);
    }
  }
  function->setAttr(kPlacedAttr, UnitAttr::get(function.getContext()));
}

namespace {
struct InsertTransfers : impl::InsertTransfersBase<InsertTransfers> {
  void runOnOperation() override { insertTransfers(getOperation()); }
};
} // namespace

} // namespace ingot
