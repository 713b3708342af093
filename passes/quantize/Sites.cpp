// The two coverages, and what is then worked out for the sites of either.

#include "passes/quantize/Sites.h"
#include "dialects/graph/Constants.h"

namespace ingot::quantize {
using namespace graph;

static bool isConstant(Value value) {
  return value.getDefiningOp<ConstantOp>() || getUniformValue(value);
}

/// The f32 operands that vary from run to run.
static SmallVector<Value> activationsOf(Operation *op) {
  return llvm::filter_to_vector(op->getOperands(),
                                [](Value v) { return elementOf(v).isF32() && !isConstant(v); });
}

Value matchClamp(Operation *op) {
  SmallVector<Value> inputs = isa<MaxOp, MinOp>(op) ? activationsOf(op) : SmallVector<Value>();
  return inputs.size() == 1 && inputs[0].getType() == op->getResult(0).getType() ? inputs[0]
                                                                                 : Value();
}

/// Whether each element of `op`'s result is one of its activations, or 0.
static bool movesElements(Operation *op) {
  if (auto pad = dyn_cast_or_null<PadOp>(op))
    return getUniformValue(pad.getFill()) == 0.0 && !isConstant(pad.getInput());
  if (auto concat = dyn_cast_or_null<ConcatOp>(op))
    return llvm::none_of(concat.getInputs(), isConstant);
  return op && (op->hasTrait<View>() || isa<MaxPoolOp, GatherOp>(op)) &&
         !isConstant(op->getOperand(0));
}

/// Or a view of one.
static bool isModelInput(Value value) {
  Operation *op = value.getDefiningOp();
  return !op || (op->hasTrait<View>() && isModelInput(op->getOperand(0)));
}

static bool averages(Operation *op) { return isa<AvgPoolOp, ReduceMeanOp>(op); }

namespace {
class Finder {
public:
  Finder(func::FuncOp function, ArrayRef<Layer> layers) : body(function.front()), layers(layers) {
    for (auto [i, layer] : llvm::enumerate(layers))
      if (!layer.isTable() && !layer.isNested()) {
        products[layer.op] = i;
        found[layer.input().get()].layers.push_back(i);
      }
  }

  void spareVectors();
  void addFeatureMaps();
  void addAll();
  SmallVector<Site, 0> finish();

private:
  void addStored(Value value, size_t owner);
  llvm::DenseSet<Value> findValuesThatLeadTo(function_ref<bool(const Layer &)> isGoal,
                                             function_ref<bool(Operation *)> canPass) const;
  void traceOrigins();
  bool isQuantizable(Operation *op) const;
  void findRegion();
  bool isInterior(Value value) const;

  Block &body;
  ArrayRef<Layer> layers;
  DenseMap<Operation *, size_t> products;
  DenseMap<Value, Site> found;

  /// For `addAll`: what each value is an elementwise function of, if that is one other value.
  DenseMap<Value, Value> origins;
  /// Values that their one user takes from registers: a product's sums, and what a clamp follows.
  llvm::DenseSet<Value> fused;
  /// The ops that work on quantized tensors, each with the layer that it belongs to.
  DenseMap<Operation *, size_t> region;
  llvm::DenseSet<Value> leading;
};
} // namespace

llvm::DenseSet<Value> Finder::findValuesThatLeadTo(function_ref<bool(const Layer &)> isGoal,
                                                   function_ref<bool(Operation *)> canPass) const {
  llvm::DenseSet<Value> values;
  for (Operation &op : llvm::reverse(body)) {
    auto product = products.find(&op);
    if (product != products.end() && isGoal(layers[product->second]))
      values.insert(op.getOperand(0));
    else if (isa<TensorOp>(op) && values.contains(op.getResult(0)) && canPass(&op))
      values.insert_range(op.getOperands());
  }
  return values;
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

/// A layer that multiplies one vector for each sample waits for its weights, and gains nothing from
/// a quantized input. Yet no later sum averages that input's errors out: in ResNet-50, the
/// classifier's is the largest error of all.
void Finder::spareVectors() {
  constexpr double kSmallShare = 0.01;
  double total = 0;
  for (const Layer &layer : layers)
    total += layer.countMultiplyAdds();
  for (auto &[value, site] : found)
    site.staysFloat = llvm::all_of(site.layers, [&, shape = shapeOf(value)](size_t i) {
      return product(shape.drop_front()) == shape[layers[i].channelAxis(shape.size())] &&
             layers[i].countMultiplyAdds() < kSmallShare * total;
    });
}

void Finder::addStored(Value value, size_t owner) {
  Site &site = found[value];
  if (!site.readers.empty())
    return;
  site.owner = site.layers.empty() ? owner : site.layers.front();
  // What the caller gave is in memory anyway.
  if (!value.getDefiningOp())
    return;
  for (OpOperand &use : value.getUses())
    if (Operation *user = use.getOwner();
        user->getBlock() == &body && (isa<AddOp, MulOp>(user) || averages(user)))
      site.readers.push_back(&use);
}

/// Images are large, so those that go through memory between convolutions do so as integers.
void Finder::addFeatureMaps() {
  auto isConv = [](const Layer &layer) { return isa<ConvOp>(layer.op); };
  DenseMap<Value, size_t> stored;
  SmallVector<Operation *> movers;
  for (Operation &op : llvm::reverse(body)) {
    if (auto product = products.find(&op);
        product != products.end() && isa<ConvOp>(op) && !found[op.getOperand(0)].staysFloat)
      stored[op.getOperand(0)] = product->second;
    // A reshape or a transpose joins the kernel before it, so nothing is stored for it.
    if (!movesElements(&op) || isa<ReshapeOp, TransposeOp>(op) || !stored.contains(op.getResult(0)))
      continue;
    // The fold moves a pair to before a pool, which leaves its channels free to be smoothed.
    if (Value input = op.getOperand(0); isa<MaxPoolOp>(op) && input.hasOneUse() &&
                                        input.getDefiningOp() &&
                                        !movesElements(input.getDefiningOp()))
      continue;
    movers.push_back(&op);
    for (size_t owner = stored[op.getResult(0)]; Value input : activationsOf(&op))
      stored.try_emplace(input, owner);
  }

  // The convolution whose kernel can compute each value.
  DenseMap<Value, size_t> makers;
  llvm::DenseSet<Value> between = findValuesThatLeadTo(isConv, [](Operation *) { return true; });
  for (Operation &op : body) {
    if (auto product = products.find(&op); product != products.end() && isa<ConvOp>(op))
      makers[op.getResult(0)] = product->second;
    if (!op.hasTrait<Elementwise>() && !averages(&op))
      continue;
    auto made = llvm::filter_to_vector(op.getOperands(), [&](Value v) {
      return makers.contains(v) && !stored.contains(v) && elementOf(v).isF32() &&
             (averages(&op) || shapeOf(v) == shapeOf(op.getResult(0)));
    });
    if (made.empty())
      continue;
    llvm::sort(made, [&](Value a, Value b) { return makers[a] < makers[b]; });
    size_t first = makers[made.front()], last = makers[made.back()];
    // A kernel holds one convolution, so of two that are added the first is stored.
    if ((averages(&op) || (isa<AddOp>(op) && first != last)) && between.contains(made.front()))
      stored[made.front()] = first;
    if (!averages(&op))
      makers[op.getResult(0)] = last;
  }

  for (auto [value, owner] : stored)
    addStored(value, owner);
  for (Operation *mover : movers)
    for (OpOperand &use : mover->getOpOperands())
      if (stored.contains(use.get()))
        found[use.get()].readers.push_back(&use);
}

//===----------------------------------------------------------------------===//
// All
//===----------------------------------------------------------------------===//

/// An activation function, however it is spelled, is quantized around and not inside, so that it
/// can become one table. Those of unbounded range, such as `exp`, do not suit 8 bits.
void Finder::traceOrigins() {
  llvm::DenseSet<Value> clampable;
  for (Operation &op : body) {
    if (auto product = products.find(&op); product != products.end()) {
      const Layer &layer = layers[product->second];
      clampable.insert(layer.result());
      if (layer.biasAdd)
        fused.insert(op.getResult(0));
    }
    if (!isa<AddOp, SubOp, MulOp, DivOp, MaxOp, MinOp, NegOp, AbsOp, SigmoidOp, TanhOp, ErfOp,
             GeluOp, GeluTanhOp, SelectOp, LtOp, LeOp>(op) ||
        clampable.contains(op.getResult(0)))
      continue;
    Value result = op.getResult(0), clamped = matchClamp(&op);
    llvm::SetVector<Value> inputs;
    for (Value operand : op.getOperands())
      if (!getUniformValue(operand))
        inputs.insert(origins.lookup_or(operand, operand));
    if (clamped && clamped.hasOneUse() && clampable.contains(clamped))
      fused.insert(clamped);
    else if (inputs.size() == 1 && elementOf(inputs[0]).isF32() && !isConstant(inputs[0]) &&
             !(isa<DivOp>(op) && !isConstant(op.getOperand(1))))
      origins[result] = inputs[0];
    if (!origins.contains(result))
      clampable.insert(result);
  }
}

bool Finder::isQuantizable(Operation *op) const {
  if (!isa<TensorOp>(op))
    return false;
  return origins.contains(op->getResult(0)) ||
         (!activationsOf(op).empty() &&
          (isa<AddOp, SubOp, MulOp, MaxOp, MinOp>(op) || movesElements(op) || averages(op)));
}

/// Between layers, that is whatever can be quantized. After the last, it ends where a tensor of
/// constants comes in, as the anchors of a detector do: coordinates need more than 8 bits.
void Finder::findRegion() {
  leading = findValuesThatLeadTo([](const Layer &) { return true; },
                                 [&](Operation *op) { return isQuantizable(op); });
  size_t latest = 0;
  for (Operation &op : body) {
    if (auto product = products.find(&op); product != products.end()) {
      region[&op] = latest = product->second;
      continue;
    }
    if (!isQuantizable(&op))
      continue;
    std::optional<size_t> maker;
    bool follows = true;
    for (Value operand : op.getOperands()) {
      if (auto source = region.find(operand.getDefiningOp()); source != region.end())
        maker = std::max(maker.value_or(0), source->second);
      else if (elementOf(operand).isF32() && !isModelInput(operand))
        follows &= getUniformValue(operand) || found.contains(operand);
    }
    auto isFused = [&](Value v) { return fused.contains(v) && region.contains(v.getDefiningOp()); };
    if (leading.contains(op.getResult(0)) || (maker && follows) ||
        llvm::any_of(op.getOperands(), isFused))
      region[&op] = maker.value_or(latest);
  }
}

bool Finder::isInterior(Value value) const {
  if (!region.contains(value.getDefiningOp()))
    return false;
  Value origin = origins.lookup(value);
  return fused.contains(value) ||
         (origin && llvm::all_of(value.getUsers(), [&](Operation *user) {
            return region.contains(user) && origins.lookup(user->getResult(0)) == origin;
          }));
}

void Finder::addAll() {
  traceOrigins();
  findRegion();
  for (Operation &op : body) {
    if (!region.contains(&op))
      continue;
    for (OpOperand &use : op.getOpOperands()) {
      Value input = use.get();
      if (!elementOf(input).isF32() || isConstant(input) || region.contains(input.getDefiningOp()))
        continue;
      Site &site = found[input];
      if (site.readers.empty())
        site.owner = region[&op];
      site.readers.push_back(&use);
    }
    Value result = op.getResult(0);
    if (!elementOf(result).isF32() || isInterior(result))
      continue;
    Site &site = found[result];
    site.owner = region[&op];
    site.leadsToLayer = leading.contains(result);
    llvm::append_range(site.readers, llvm::make_pointer_range(result.getUses()));
  }
}

//===----------------------------------------------------------------------===//
// Both
//===----------------------------------------------------------------------===//

SmallVector<Site, 0> Finder::finish() {
  SmallVector<Value> values(body.getArguments());
  for (Operation &op : body)
    llvm::append_range(values, op.getResults());

  // Layers' inputs are named first, so that their names mean the same under every scheme.
  Names names;
  for (bool isInput : {true, false})
    for (Value value : values)
      if (auto entry = found.find(value);
          entry != found.end() && entry->second.layers.empty() != isInput)
        entry->second.name = names.take(value);

  SmallVector<Site, 0> sites;
  // The sites that each value is computed from, as far as its op reads quantized tensors.
  DenseMap<Operation *, llvm::SmallSetVector<size_t, 2>> sourcesOf;
  for (Value value : values) {
    Operation *op = value.getDefiningOp();
    auto sources = sourcesOf.lookup(op);
    if (products.contains(op))
      sources.clear();
    auto entry = found.find(value);
    if (entry == found.end()) {
      for (Operation *user : value.getUsers())
        if (region.contains(user))
          sourcesOf[user].insert_range(sources);
      continue;
    }
    Site &site = sites.emplace_back(std::move(entry->second));
    site.value = value;
    site.sources.assign(sources.begin(), sources.end());
    site.moves = !sources.empty() && (movesElements(op) || (isa<AvgPoolOp>(op) && !region.empty()));
    site.isObserved = !site.moves || !isa<ReshapeOp, TransposeOp>(op) || !site.layers.empty();
    for (OpOperand *use : site.readers)
      sourcesOf[use->getOwner()].insert(sites.size() - 1);

    auto axes = llvm::map_to_vector(site.layers,
                                    [&](size_t i) { return layers[i].channelAxis(rankOf(value)); });
    if (!axes.empty() && llvm::all_equal(axes) && shapeOf(value)[axes[0]].isConstant())
      site.channelAxis = axes[0];
    site.canSmooth =
        site.channelAxis && !site.moves && !site.staysFloat &&
        llvm::none_of(site.layers, [&](size_t i) { return layers[i].sharesWeights; }) &&
        llvm::none_of(site.readers, [](OpOperand *use) { return movesElements(use->getOwner()); });
  }
  return sites;
}

SmallVector<Site, 0> findSites(func::FuncOp function, ArrayRef<Layer> layers,
                               const Scheme &scheme) {
  Finder finder(function, layers);
  if (scheme.floatVectors)
    finder.spareVectors();
  if (scheme.coverage == Coverage::All)
    finder.addAll();
  else if (scheme.isStatic())
    finder.addFeatureMaps();
  return finder.finish();
}

} // namespace ingot::quantize
