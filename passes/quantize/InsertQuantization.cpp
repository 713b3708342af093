// Puts a quantize and a dequantize at each site, and gives each layer integer weights.
//
// Every op stays a float op, so the result reads as an ONNX QDQ model does, and can be exported as
// one. The folds turn it into integer arithmetic.

#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/quantize/Recipe.h"

namespace ingot {
#define GEN_PASS_DEF_INSERTQUANTIZATION
#include "passes/Passes.h.inc"

using namespace graph;
using namespace quantize;

/// Takes its grid from the values of each run: one for each row of a matrix, or each image of a
/// batch, so that no sample's result depends on its neighbours.
static Value buildDynamicPair(graph::Builder &b, Value x, const Layer &layer, Format format) {
  bool isImage = isa<ConvOp>(layer.op);
  auto axes = llvm::to_vector(llvm::seq(isImage ? 1 : rankOf(x) - 1, rankOf(x)));
  auto number = [&](double value) { return b.constant(value, elementOf(x)); };
  auto atLeast = [&](Value v, double bound) { return b.create<MaxOp>(v, number(bound)); };
  constexpr double kLeastScale = 0x1p-60;
  Type element = storageOf(b.getContext(), format);
  IntegerRange range{format.least(), format.most()};

  Value scale, zero;
  // A convolution pads with its zero point, which must then be a constant.
  if (format.symmetric || isImage) {
    Value peak = b.create<ReduceMaxOp>(b.create<AbsOp>(x), axes);
    scale = atLeast(b.div(peak, number(format.most() - format.middle())), kLeastScale);
    zero = b.constant(format.middle(), element);
  } else {
    Value below = atLeast(b.create<NegOp>(b.create<ReduceMinOp>(x, axes)), 0);
    Value width = b.add(atLeast(b.create<ReduceMaxOp>(x, axes), 0), below);
    scale = atLeast(b.div(width, number(format.most() - format.least())), kLeastScale);
    zero = b.quantize(below, scale, b.constant(format.least(), element), range);
  }
  return b.dequantize(b.quantize(x, scale, zero, range), scale, zero);
}

namespace {
class Insertion {
public:
  Insertion(func::FuncOp function, const Mapping &mapping)
      : mapping(mapping), scheme(mapping.recipe.scheme), insertion(function.getContext()),
        b(insertion, function.getLoc()) {
    if (!mapping.recipe.isSwitched)
      return;
    auto type = graph::TensorType::get({int64_t(mapping.layers.size())}, insertion.getI1Type());
    (void)function.insertArgument(function.getNumArguments(), type, {}, function.getLoc());
    switches = function.getArguments().back();
  }

  void run() {
    for (const Site &site : mapping.sites)
      quantize(site);
    for (const Layer &layer : mapping.layers)
      if (mapping.isQuantized(layer))
        quantize(layer);
  }

private:
  /// `quantized`, or in a switched function, whichever of the two the layer's switch asks for.
  Value gate(const Layer &layer, Value quantized, Value plain) {
    if (!switches)
      return quantized;
    Value isOn = b.slice(switches, {&layer - mapping.layers.data()}, {1}, {1});
    return b.create<SelectOp>(b.reshape(isOn, {}), quantized, plain);
  }

  /// `x` times, or over, one factor for each channel.
  Value smooth(const Site &site, Value x, bool undo) {
    std::vector<float> factors = mapping.smoothingOf(&site);
    if (factors.empty())
      return x;
    for (float &factor : factors)
      factor = undo ? factor : 1 / factor;
    return b.mul(x, buildAlongAxis(b, factors, 0, rankOf(x) - *site.channelAxis));
  }

  void quantize(const Site &site) {
    auto isOn = [&](size_t i) { return mapping.isQuantized(mapping.layers[i]); };
    std::optional<Grid> grid = mapping.gridOf(site);
    bool isShared = !site.readers.empty() && isOn(site.owner);
    if (!grid || (!isShared && llvm::none_of(site.layers, isOn)))
      return;

    insertion.setInsertionPointAfterValue(site.value);
    b.setLocation(site.value.getLoc());
    Value smoothed = smooth(site, site.value, /*undo=*/false);
    Value scale = b.constant(grid->scale, elementOf(smoothed));
    Value zero = b.constant(grid->zero, storageOf(b.getContext(), scheme.activations));
    IntegerRange range{scheme.activations.least(), scheme.activations.most()};
    Value pair = pairs[&site] = b.dequantize(b.quantize(smoothed, scale, zero, range), scale, zero);
    if (!isShared)
      return;
    Value restored =
        gate(mapping.layers[site.owner], smooth(site, pair, /*undo=*/true), site.value);
    for (OpOperand *use : site.readers)
      use->set(restored);
  }

  Value buildInput(const Layer &layer) {
    Value x = layer.input().get();
    const Site *site = mapping.inputOf(layer);
    if (layer.isTable() || scheme.activations.bits == 0 || (site && site->staysFloat))
      return x;
    if (!scheme.dynamic)
      return pairs.lookup(site);
    return buildDynamicPair(b, site ? smooth(*site, x, /*undo=*/false) : x, layer,
                            scheme.activations);
  }

  /// Layers that share their weights, and read them alike, share the integers too.
  Value buildWeights(const Layer &layer, const QuantizedMatrix &rounded) {
    Value &known = sharedWeights[{layer.weights, layer.op->getName()}];
    OpBuilder::InsertionGuard guard(insertion);
    if (layer.sharesWeights)
      insertion.setInsertionPointAfterValue(layer.weights);
    return known ? known : known = layer.buildWeights(b, rounded);
  }

  void quantize(const Layer &layer) {
    auto given = mapping.recipe.rounded.find(layer.name);
    std::optional<RoundedLayer> nearest;
    const RoundedLayer &rounded = given != mapping.recipe.rounded.end()
                                      ? given->second
                                      : nearest.emplace(mapping.round(layer));
    Value plain = layer.result();
    auto uses = llvm::to_vector(llvm::make_pointer_range(plain.getUses()));
    insertion.setInsertionPointAfterValue(plain);
    b.setLocation(layer.op->getLoc());
    SmallVector<Value, 2> operands{buildInput(layer), buildWeights(layer, rounded.weights)};
    if (layer.isTable())
      std::swap(operands[0], operands[1]);
    Value result = b.recreate(layer.op, operands);

    std::vector<float> bias = layer.readBias();
    bias.resize(std::max(bias.size(), rounded.correction.size()));
    for (auto [sum, correction] : llvm::zip(bias, rounded.correction))
      sum += correction;
    b.setLocation(plain.getLoc());
    if (!bias.empty())
      result = b.add(result, layer.alongResult(b, bias));
    result = gate(layer, b.reshape(result, shapeOf(plain)), plain);
    for (OpOperand *use : uses)
      use->set(result);
  }

  const Mapping &mapping;
  const Scheme &scheme;
  OpBuilder insertion;
  graph::Builder b;
  Value switches;
  DenseMap<const Site *, Value> pairs;
  DenseMap<std::pair<Value, OperationName>, Value> sharedWeights;
};

struct InsertQuantization : impl::InsertQuantizationBase<InsertQuantization> {
  explicit InsertQuantization(const Recipe *given) : given(given) {}

  llvm::Expected<Recipe> readOptions() const {
    llvm::Expected<Scheme> parsed = Scheme::parse(scheme, {});
    if (!parsed)
      return parsed.takeError();
    Recipe recipe{.scheme = *parsed, .isSwitched = switched};
    recipe.inFloat.insert_range(inFloat);
    if (llvm::Error error =
            ranges.empty() ? llvm::Error::success() : Ranges::read(ranges).moveInto(recipe.ranges))
      return std::move(error);
    return recipe;
  }

  void runOnOperation() override {
    llvm::Expected<Recipe> own = readOptions();
    if (!own) {
      emitError(getOperation().getLoc(), llvm::toString(own.takeError()));
      return signalPassFailure();
    }
    Mapping mapping(getOperation(), given ? *given : *own);
    if (failed(mapping.resolveRanges()))
      return signalPassFailure();
    Insertion(getOperation(), mapping).run();
    // The float layers and their weights.
    eraseDeadOps(getOperation());
  }

  const Recipe *given;
};
} // namespace

std::unique_ptr<Pass> createInsertQuantization(const Recipe *recipe) {
  return std::make_unique<InsertQuantization>(recipe);
}

} // namespace ingot
