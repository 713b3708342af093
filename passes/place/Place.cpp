// Gives each op a device.
//
// A device that takes whole regions chooses first (Regions.h). For the other ops, for state and for
// the values that cross branches and rounds, this states what is allowed and what it costs, and
// Assignment.h finds the cheapest choice.
//
// The user has named a preferred device, and that shapes the prices in three ways:
// - No other device gets credit for being faster. An op leaves only to save transfers.
// - Inputs and outputs are taken to lie on a device of the preferred kind.
// - A product goes nowhere else but to the host, unless it is pinned. Its weights take memory, and
//   dividing that among the devices is what pins are for.

#include "dialects/graph/Devices.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/place/Assignment.h"
#include "passes/place/Costs.h"
#include "passes/place/Regions.h"
#include "passes/place/Steering.h"

#include "llvm/ADT/MapVector.h"

#include <cmath>
#include <set>

namespace ingot {
#define GEN_PASS_DEF_PLACE
#include "passes/Passes.h.inc"

using namespace graph;
using Prices = Assignment::Prices;

/// In nanoseconds, for all the rounds that `block` is guessed to run.
static int64_t toPrice(double seconds, Block *block) {
  constexpr double kRounds = 16, kMostSeconds = 100;
  for (Operation *op = block->getParentOp(); op; op = op->getParentOp())
    seconds *= isa<WhileOp>(op) ? kRounds : 1;
  return std::llround(std::min(seconds, kMostSeconds) * 1e9);
}

/// The result or the state whose memory holds `value`, or else `value`.
static Value storageOf(Value value) {
  if (auto append = value.getDefiningOp<AppendOp>())
    value = append.getBase();
  auto argument = dyn_cast<BlockArgument>(value);
  auto loop = argument ? dyn_cast<WhileOp>(argument.getOwner()->getParentOp()) : nullptr;
  return loop ? loop.getResult(argument.getArgNumber()) : value;
}

namespace {
class Placement {
public:
  Placement(func::FuncOp function, Targets targets, const PlaceOptions &options,
            Fallbacks &fallbacks)
      : function(function), targets(targets), strict(options.strict), fallbacks(fallbacks),
        steering(findSteering(function)) {
    if (options.folds)
      folding = findFoldableOps(function);
    problem.tasks.push_back(only(kHost));
    function.walk([&](Operation *op) { addTasks(op); });
    function.walk([&](Block *block) {
      llvm::for_each(block->getArguments(), [&](Value value) { addTensor(value); });
      for (Operation &op : *block)
        llvm::for_each(op.getResults(), [&](Value value) { addTensor(value); });
    });
  }

  void apply();

private:
  /// The task that stands for all that only the host does.
  static constexpr size_t kHostTask = 0;

  Prices only(int64_t device) const {
    Prices prices(targets.kernelDevices(), Assignment::kForbidden);
    prices[device] = 0;
    return prices;
  }
  bool isOfPreferredKind(int64_t device) const { return &targets[device] == &targets[preferred]; }
  /// Under --strict, only a pin puts a tensor on the host.
  bool mayFollow(int64_t device) const { return device != kHost || preferred == kHost || !strict; }

  void addTask(Value value, Prices prices) {
    taskOf[value] = problem.tasks.size();
    problem.tasks.push_back(std::move(prices));
  }
  void addTasks(Operation *op);
  Prices priceOp(Operation *op);
  Prices priceVariable(Value value) const;
  std::optional<size_t> findReader(OpOperand &use) const;
  void addTensor(Value value);

  func::FuncOp function;
  Targets targets;
  int64_t preferred = targets.preferredForKernels();
  bool strict;
  Fallbacks &fallbacks;
  DenseSet<Operation *> steering;
  llvm::SetVector<Operation *> folding;
  llvm::StringMap<Value> states;
  llvm::MapVector<Value, size_t> taskOf;
  Assignment problem;
};
} // namespace

Prices Placement::priceOp(Operation *op) {
  // What is still pinned to a device of regions only hands tensors over to it.
  if (std::optional<int64_t> pin = pinOf(op); pin && size_t(*pin) < targets.kernelDevices()) {
    if (std::optional<std::string> reason = targets[*pin].whyUnsupported(op))
      fallbacks.addRefusal(op, *pin, *reason);
    return only(*pin);
  }
  if (steering.contains(op))
    return only(kHost);
  if (std::optional<std::string> reason = targets[preferred].whyUnsupported(op)) {
    if (preferred != kHost)
      fallbacks.addRefusal(op, preferred, *reason);
    return only(kHost);
  }
  Prices prices = only(preferred);
  double usual = timeOp(op, targets[preferred]);
  for (auto [device, price] : llvm::enumerate(prices))
    if (price != 0 && mayFollow(int64_t(device)) && (device == kHost || !isProduct(op)) &&
        !targets[device].whyUnsupported(op))
      price = 1 + toPrice(std::max(timeOp(op, targets[device]) - usual, 0.0), op->getBlock());
  return prices;
}

Prices Placement::priceVariable(Value value) const {
  if (isCounter(value))
    return only(kHost);
  Prices prices(targets.kernelDevices(), 1);
  prices[preferred] = 0;
  return prices;
}

void Placement::addTasks(Operation *op) {
  if (isa<TensorOp>(op) && !isa<ConstantOp>(op) && !folding.contains(op))
    addTask(op->getResult(0), priceOp(op));
  else if (isa<IfOp, WhileOp, ReadStateOp>(op))
    for (Value result : op->getResults())
      addTask(result, priceVariable(result));
  if (auto read = dyn_cast<ReadStateOp>(op))
    states[read.getName()] = read;
}

/// Nothing if the value can lie anywhere for this use.
std::optional<size_t> Placement::findReader(OpOperand &use) const {
  Operation *op = use.getOwner();
  Value storage = isa<TensorOp, AppendOp>(op) ? storageOf(op->getResult(0)) : receiverOf(use);
  if (auto write = dyn_cast<WriteStateOp>(op))
    storage = states.lookup(write.getName());
  if (storage)
    return taskOf.lookup(storage);
  return isa<WriteStateOp, func::ReturnOp>(op) ? std::nullopt : std::optional(kHostTask);
}

void Placement::addTensor(Value value) {
  Operation *source = value.getDefiningOp();
  // A weight is stored wherever it is read.
  if (isa_and_nonnull<ConstantOp>(source) || folding.contains(source))
    return;
  bool isInput = !source && value.getParentBlock() == &function.front();
  Assignment::Tensor tensor;
  if (!isInput)
    tensor.tasks.push_back(taskOf.lookup(storageOf(value)));
  for (OpOperand &use : value.getUses())
    if (std::optional<size_t> reader = findReader(use))
      tensor.tasks.push_back(*reader);

  // The tensor's first device pays the same price as each further one, which changes no choice.
  const Target &far = targets[targets.kernelDevices() - 1];
  Block *block = value.getParentBlock();
  tensor.prices.assign(
      targets.kernelDevices(),
      toPrice(timeTransfer(value, far) + timeLostFusion(value, targets[kHost]), block));
  // The caller needs no transfer for a device of its own kind.
  if (isInput || llvm::any_of(value.getUsers(), llvm::IsaPred<func::ReturnOp>)) {
    Assignment::Tensor port = tensor;
    for (auto [device, price] : llvm::enumerate(port.prices))
      price = isOfPreferredKind(int64_t(device)) ? 0 : price;
    if (!isInput)
      port.tasks.truncate(1);
    problem.tensors.push_back(std::move(port));
  }
  if (!isInput)
    problem.tensors.push_back(std::move(tensor));
}

void Placement::apply() {
  // Packing would keep a product of constants from folding.
  for (Operation *op : folding)
    if (!targets[preferred].whyUnsupported(op))
      placeOn(op, preferred);
  std::vector<int64_t> devices = problem.solve(preferred);
  for (auto [value, task] : taskOf) {
    Operation *op = value.getDefiningOp();
    if (!isa<IfOp, WhileOp>(op))
      placeOn(op, devices[task]);
    else if (value == op->getResult(0))
      op->setAttr(kDevicesAttr,
                  DenseI64ArrayAttr::get(op->getContext(),
                                         ArrayRef(devices).slice(task, op->getNumResults())));
    if (isProduct(op) && devices[task] != preferred && problem.tasks[task][preferred] == 0)
      fallbacks.addSaving(op, preferred);
  }
}

/// A device that is named by a pin is needed at load, whether it has work or not.
static void warnOfIdlePins(func::FuncOp function, Targets targets) {
  auto pinned = dyn_cast_or_null<DenseI64ArrayAttr>(function->removeAttr(kPinnedAttr));
  if (!pinned)
    return;
  std::set<int64_t> idle(pinned.asArrayRef().begin(), pinned.asArrayRef().end());
  idle.erase(kHost);
  function.walk([&](Operation *op) { idle.erase(placeOf(op)); });
  for (int64_t device : idle)
    emitWarning(UnknownLoc::get(function.getContext()), "nothing is left to run on ")
        << targets.nameOf(device)
        << ": the ops that are pinned to it are constant or unused, or only move data";
}

static void recordDevices(ModuleOp module, Targets targets) {
  SmallVector<double> products(targets.size());
  module.walk([&](TensorOp op) {
    auto device = size_t(isa<plan::KernelOp>(op->getParentOp()) ? targets.size() - 1 : placeOf(op));
    if (device < targets.size())
      products[device] += countMultiplyAdds(op);
  });
  auto names = llvm::map_to_vector(
      llvm::seq(targets.size()), [&](size_t device) { return StringRef(targets.nameOf(device)); });
  mlir::Builder builder(module);
  module->setAttr(kDeviceNamesAttr, builder.getStrArrayAttr(names));
  module->setAttr(kProductsAttr, builder.getDenseF64ArrayAttr(products));
}

namespace {
struct Place : impl::PlaceBase<Place> {
  Place(Targets targets, PlaceOptions options) : PlaceBase(options), targets(targets) {}

  void getDependentDialects(DialectRegistry &registry) const override {
    PlaceBase::getDependentDialects(registry);
    if (const RegionTarget *target = targets.regionTarget())
      target->getDependentDialects(registry);
  }

  LogicalResult place(func::FuncOp function, int64_t &regionCount) {
    Fallbacks fallbacks(targets, strict);
    if (targets.regionTarget() && failed(formRegions(function, targets, regionCount, fallbacks)))
      return failure();
    if (targets.kernelDevices() > 1)
      Placement(function, targets, {.strict = strict, .folds = folds}, fallbacks).apply();
    if (failed(fallbacks.report(function)))
      return failure();
    warnOfIdlePins(function, targets);
    return success();
  }

  void runOnOperation() override {
    int64_t regionCount = 0;
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      if (failed(place(function, regionCount)))
        signalPassFailure();
    if (targets.size() > 1)
      recordDevices(getOperation(), targets);
  }

  Targets targets;
};
} // namespace

std::unique_ptr<Pass> createPlace(Targets targets, const PlaceOptions &options) {
  return std::make_unique<Place>(targets, options);
}

} // namespace ingot
