// Moves the layers that a device takes into as few regions as the graph allows.
//
// An op's stage counts how often the longest path to it has come back from the device. In
//
//   a = conv(x);  b = softmax(a);  c = conv(a);  d = add(b, c)
//
// `a` and `c` have stage 0, and `b` and `d` stage 1. The layers of one stage are one region, so no
// path leaves a region and enters it again, and no two regions could be one.
//
// The device is offered the layers that are pinned to it, and if it is preferred, those that have
// no pin. A region with no pin goes back to the host if launching it costs more than it saves. One
// that the device's compiler refuses is halved until the layers at fault are found, and the rest is
// grouped again.

#include "passes/place/Regions.h"
#include "dialects/graph/Devices.h"
#include "dialects/graph/Literal.h"
#include "passes/Rewriting.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/MapVector.h"

#include <map>

namespace ingot {
using namespace graph;

namespace {
/// Layers that one launch runs, in order, with the values that enter and leave.
struct Group {
  SmallVector<const DeviceLayer *> layers;
  llvm::SetVector<Value> inputs;
  SmallVector<Value> results;
};

/// Decides which layers of a stretch of pure ops form which regions.
class Partition {
public:
  Partition(Targets targets, ArrayRef<Operation *> ops, bool keepsSmall)
      : targets(targets), ops(ops) {
    for (Operation *op : ops)
      if (isa<TensorOp>(op) && !isa<ConstantOp>(op) && !Literal::of(op->getResult(0)))
        layers.insert({op, offer(op)});
    do
      group();
    while ((!keepsSmall && declineSmall()) || declineRefused());
  }

  bool hasFailed = false;
  SmallVector<Group> groups;
  /// By their last ops, whether the device takes them or not.
  llvm::MapVector<Operation *, DeviceLayer> layers;

private:
  bool isTaken(Operation *op) const { return taken.contains(op); }
  DeviceLayer offer(Operation *last) const;
  void chooseLayers();
  void group();
  Group makeGroup(ArrayRef<const DeviceLayer *> members) const;
  bool declineSmall();
  bool declineRefused();
  bool findCulprits(ArrayRef<const DeviceLayer *> members);

  Targets targets;
  const RegionTarget &target = *targets.regionTarget();
  ArrayRef<Operation *> ops;
  /// The last ops of the device's layers, and the ops whose results the host reads.
  DenseSet<Operation *> taken, readByHost;
  DenseMap<Value, SmallVector<const DeviceLayer *>> readers;
  DenseMap<Operation *, int64_t> stages, earliestStages;
};
} // namespace

static bool isPinned(const DeviceLayer *layer) {
  return pinOf(layer->principal) || pinOf(layer->last());
}

/// A layer that is not meant for the device is refused with no reason.
DeviceLayer Partition::offer(Operation *last) const {
  DeviceLayer layer = target.matchLayer(last);
  auto device = int64_t(targets.kernelDevices());
  if (pinOf(layer.principal).value_or(pinOf(last) == device ? device : targets.preferred()) !=
      device)
    layer.refusal = "";
  else if (int64_t other = pinOf(last).value_or(device); other != device && !layer.refusal)
    layer.refusal = "its layer ends in an op that is pinned to " + targets.nameOf(other);
  return layer;
}

/// What costs the host nothing stays there, unless it lies between two layers of the device.
void Partition::chooseLayers() {
  taken.clear();
  readers.clear();
  auto isInner = [&](Value value) { return isTaken(value.getDefiningOp()); };
  for (const auto &[op, layer] : layers)
    if (!layer.refusal && (layer.work > 0 || llvm::all_of(layer.inputs, isInner)))
      taken.insert(op);
  for (const auto &[op, layer] : llvm::reverse(layers)) {
    if (layer.work == 0 && !readers.contains(op->getResult(0)))
      taken.erase(op);
    if (isTaken(op))
      for (Value input : layer.inputs)
        readers[input].push_back(&layer);
  }

  readByHost.clear();
  auto isOnHost = [&](Operation *user) {
    return !layers.contains(user) ||
           (!isTaken(user) && (readByHost.contains(user) || readers.contains(user->getResult(0))));
  };
  for (Operation *op : llvm::reverse(ops))
    if (llvm::any_of(op->getUsers(), isOnHost))
      readByHost.insert(op);
}

void Partition::group() {
  chooseLayers();
  std::map<int64_t, SmallVector<const DeviceLayer *>> members;
  for (const auto &[op, layer] : layers) {
    int64_t stage = isTaken(op) ? earliestStages.lookup(op) : 0;
    for (Value input : isTaken(op) ? ValueRange(layer.inputs.getArrayRef()) : op->getOperands()) {
      Operation *source = input.getDefiningOp();
      stage = std::max(stage, stages.lookup(source) + (isTaken(source) && !isTaken(op)));
    }
    stages[op] = stage;
    if (isTaken(op))
      members[stage].push_back(&layer);
  }
  groups = llvm::map_to_vector(members, [&](const auto &stage) { return makeGroup(stage.second); });
}

Group Partition::makeGroup(ArrayRef<const DeviceLayer *> members) const {
  Group group{llvm::to_vector(members)};
  DenseSet<Operation *> inside(llvm::from_range,
                               llvm::map_range(members, std::mem_fn(&DeviceLayer::last)));
  auto isOutside = [&](const DeviceLayer *reader) { return !inside.contains(reader->last()); };
  for (const DeviceLayer *layer : members) {
    for (Value input : layer->inputs)
      if (!inside.contains(input.getDefiningOp()))
        group.inputs.insert(input);
    Value result = layer->last()->getResult(0);
    if (readByHost.contains(layer->last()) || llvm::any_of(readers.lookup(result), isOutside))
      group.results.push_back(result);
  }
  return group;
}

static double workOf(const Group &group) {
  return llvm::sum_of(llvm::map_range(group.layers, std::mem_fn(&DeviceLayer::work)));
}

/// The largest region always stays, because the device was asked for.
bool Partition::declineSmall() {
  const Group *largest = std::ranges::max_element(groups, {}, workOf);
  bool declined = false;
  for (const Group &group : groups) {
    int64_t bytes = 0;
    for (Value value : llvm::concat<const Value>(group.inputs, group.results))
      bytes += typeOf(value).getByteSize().constant();
    if (&group == largest || llvm::any_of(group.layers, isPinned) ||
        workOf(group) >= target.launchCost(bytes))
      continue;
    for (const DeviceLayer *layer : group.layers)
      layers[layer->last()].refusal = "its region is too small to repay a launch and its transfers";
    declined = true;
  }
  return declined;
}

/// Copies a group's ops into a kernel that stands nowhere yet.
static OwningOpRef<plan::KernelOp> outline(const Group &group, StringRef name) {
  Location location = group.layers.front()->principal->getLoc();
  OpBuilder builder(location.getContext());
  FunctionType type = builder.getFunctionType(ValueRange(group.inputs.getArrayRef()).getTypes(),
                                              ValueRange(group.results).getTypes());
  auto kernel =
      plan::KernelOp::create(builder, location, name, type, DictionaryAttr(), /*is_region=*/true);
  Block *body = builder.createBlock(&kernel.getBodyRegion());
  IRMapping inside;
  for (Value input : group.inputs)
    inside.map(input, body->addArgument(input.getType(), input.getLoc()));
  for (const DeviceLayer *layer : group.layers)
    for (Operation *op : layer->ops)
      if (!inside.contains(op->getResult(0)))
        builder.clone(*op, inside);
  YieldOp::create(builder, location,
                  llvm::map_to_vector(group.results, [&](Value v) { return inside.lookup(v); }));
  return kernel;
}

/// Gives whether the device's compiler refuses `members`. If so, it declines the layers at fault,
/// or, where only their combination is, keeps the halves apart.
bool Partition::findCulprits(ArrayRef<const DeviceLayer *> members) {
  if (hasFailed)
    return false;
  FailureOr<Refusal> reason = target.whyRefused(*outline(makeGroup(members), "trial"));
  hasFailed = failed(reason);
  if (hasFailed || !*reason)
    return false;
  if (members.size() == 1) {
    layers[members[0]->last()].refusal = *reason;
    return true;
  }
  ArrayRef<const DeviceLayer *> second = members.drop_front(members.size() / 2);
  bool isInFirst = findCulprits(members.drop_back(second.size()));
  if (!findCulprits(second) && !isInFirst)
    for (const DeviceLayer *layer : second)
      earliestStages[layer->last()] = stages.at(layer->last()) + 1;
  return true;
}

bool Partition::declineRefused() {
  return llvm::any_of(groups, [&](const Group &group) { return findCulprits(group.layers); });
}

//===----------------------------------------------------------------------===//
// Reports
//===----------------------------------------------------------------------===//

/// Whether `op` only changes how a tensor is stored: its layout, its grid or its sign.
static bool isConversion(Operation *op) {
  if (isa<CastOp>(op) || (isa<XorOp>(op) && readUniform(op->getOperand(1))))
    return elementOf(op->getOperand(0)).isInteger(8) && elementOf(op->getResult(0)).isInteger(8);
  // A quantize may have handed its scale to a product.
  if (isa<MulOp>(op))
    return readUniform(op->getOperand(1)) &&
           llvm::all_of(op->getUsers(), llvm::IsaPred<QuantizeOp>);
  return isa<QuantizeOp, DequantizeOp, ReshapeOp, TransposeOp>(op);
}

/// Finds the conversions that hand a tensor from the host's side to the device's, or back. Those
/// are no fallbacks; one that leads from the device to the device is.
static DenseSet<Operation *> findHandovers(func::FuncOp function) {
  DenseSet<Operation *> fromHost, toHost;
  auto isOnSide = [](const DenseSet<Operation *> &side, Operation *op) {
    return !op || side.contains(op) || (!isa<OffloadOp>(op) && !isConversion(op));
  };
  function.walk([&](TensorOp op) {
    if (isConversion(op) && isOnSide(fromHost, op->getOperand(0).getDefiningOp()))
      fromHost.insert(op);
  });
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](TensorOp op) {
    if (isConversion(op) &&
        llvm::all_of(op->getUsers(), [&](Operation *user) { return isOnSide(toHost, user); }))
      toHost.insert(op);
  });
  fromHost.insert_range(toHost);
  return fromHost;
}

//===----------------------------------------------------------------------===//
// Outlining
//===----------------------------------------------------------------------===//

/// Ops that bind symbols, hold regions or touch state keep their places, so no region spans one.
static SmallVector<SmallVector<Operation *>> findStretches(func::FuncOp function) {
  SmallVector<SmallVector<Operation *>> stretches;
  function.walk([&](Block *block) {
    SmallVector<Operation *> stretch;
    for (Operation &op : *block)
      if (isa<TensorOp, CheckOp>(op))
        stretch.push_back(&op);
      else if (!stretch.empty())
        stretches.push_back(std::exchange(stretch, {}));
  });
  return stretches;
}

/// Replaces the layers of each of `partition`'s groups with one op.
static void offload(func::FuncOp function, ArrayRef<Operation *> stretch,
                    const Partition &partition, Targets targets, int64_t &count) {
  SmallVector<Operation *> ordered(stretch);
  OpBuilder builder(stretch.back()->getNextNode());
  SmallVector<std::tuple<Value, Value>> replacements;
  for (const Group &group : partition.groups) {
    std::string name = (targets.regionTarget()->name() + "_" + Twine(count++)).str();
    plan::KernelOp kernel = outline(group, name).release();
    OpBuilder(function).insert(kernel);
    auto op = OffloadOp::create(builder, kernel.getLoc(), kernel.getFunctionType().getResults(),
                                name, group.inputs.getArrayRef());
    placeOn(op, int64_t(targets.kernelDevices()));
    ordered.push_back(op);
    llvm::append_range(replacements, llvm::zip_equal(group.results, op.getResults()));
  }
  for (auto [from, to] : replacements)
    from.replaceAllUsesWith(to);
  if (ordered.size() > stretch.size())
    sortTopologically(builder.getBlock(),
                      {ordered.front()->getIterator(), std::next(ordered.back()->getIterator())});
}

/// `layers` are by their last ops. Those that moved to a region have been erased.
static void reportRefusals(func::FuncOp function, const DenseMap<Operation *, DeviceLayer> &layers,
                           int64_t device, Fallbacks &fallbacks) {
  SmallVector<const DeviceLayer *> refused;
  DenseSet<Operation *> settled = findHandovers(function);
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](TensorOp op) {
    auto entry = layers.find(op);
    if (entry == layers.end() || !entry->second.refusal || settled.contains(op))
      return;
    refused.push_back(&entry->second);
    settled.insert_range(entry->second.ops);
  });
  for (const DeviceLayer *layer : llvm::reverse(refused)) {
    bool onlyEndIsPinned = !pinOf(layer->principal) && pinOf(layer->last()) == device;
    if (!layer->refusal->empty())
      fallbacks.addRefusal(onlyEndIsPinned ? layer->last() : layer->principal, device,
                           *layer->refusal);
  }
}

LogicalResult formRegions(func::FuncOp function, Targets targets, int64_t &count,
                          Fallbacks &fallbacks) {
  DenseMap<Operation *, DeviceLayer> layers;
  for (const SmallVector<Operation *> &stretch : findStretches(function)) {
    Partition partition(targets, stretch, fallbacks.strict);
    if (partition.hasFailed)
      return failure();
    offload(function, stretch, partition, targets, count);
    for (auto &[op, layer] : partition.layers)
      layers.try_emplace(op, std::move(layer));
  }
  eraseDeadOps(function);
  reportRefusals(function, layers, int64_t(targets.kernelDevices()), fallbacks);
  return success();
}

} // namespace ingot
