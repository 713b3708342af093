// Turns ranges into grids, and weights into integers.

#include "passes/quantize/Recipe.h"

#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/StringExtras.h"

namespace ingot::quantize {
using namespace graph;

/// A part of a concat shares the whole's grid if that costs it at most one bit.
constexpr double kSimilar = 2;
/// After the last layer, a concat stays in float if one grid would cost a part over two bits.
constexpr double kTolerable = 4;

Mapping::Mapping(func::FuncOp function, const Recipe &recipe)
    : recipe(recipe), layers(findLayers(function)),
      sites(findSites(function, layers, recipe.scheme)), function(function), grids(sites.size()) {
  for (const Site &site : sites)
    for (size_t layer : site.layers)
      inputs[layers[layer].op] = &site;
}

bool Mapping::isQuantized(const Layer &layer) const {
  return !recipe.inFloat.contains(layer.name) &&
         (layer.isTable() || !layer.isNested() || !recipe.scheme.isStatic());
}

const Site *Mapping::inputOf(const Layer &layer) const { return inputs.lookup(layer.op); }

ArrayRef<float> Mapping::smoothingOf(const Site *site) const {
  const TensorRange *known = site ? recipe.ranges.find(site->name) : nullptr;
  const Scheme &scheme = recipe.scheme;
  return known && site->canSmooth && scheme.smooths && scheme.activations.bits != 0
             ? ArrayRef(known->smoothing)
             : ArrayRef<float>();
}

/// " and 3 more" follows the first few.
static std::string listNames(ArrayRef<StringRef> names) {
  constexpr size_t kListed = 5;
  std::string text = "'" + llvm::join(names.take_front(kListed), "', '") + "'";
  return names.size() > kListed ? text + " and " + std::to_string(names.size() - kListed) + " more"
                                : text;
}

LogicalResult Mapping::checkRanges() const {
  bool valid = true;
  auto complain = [&] {
    valid = false;
    return emitError(UnknownLoc::get(function->getContext()));
  };
  llvm::StringSet<> names;
  SmallVector<StringRef> missing, unknown;
  for (const Site &site : sites) {
    names.insert(site.name);
    const TensorRange *known = recipe.ranges.find(site.name);
    if (!known) {
      if (recipe.scheme.isStatic() && site.isObserved && !site.staysFloat &&
          llvm::any_of(site.layers, [&](size_t i) { return isQuantized(layers[i]); }))
        missing.push_back(site.name);
      continue;
    }
    size_t channels = site.channelAxis ? shapeOf(site.value)[*site.channelAxis].constant() : 0;
    for (size_t count : {known->smoothing.size(), known->means.size(), known->offsets.size()})
      if (count != 0 && count != channels)
        complain() << "the ranges hold " << count << " numbers for the " << channels
                   << " channels of '" << site.name << "'";
  }
  // A scheme that needs no ranges takes what it can use from those of one that does.
  for (const auto &[name, range] : recipe.ranges.tensors)
    if (!names.contains(name) && recipe.scheme.isStatic())
      unknown.push_back(name);
  if (!missing.empty())
    complain() << "there is no range for " << listNames(missing)
               << "; calibrate again, or keep the layers that read them in float";
  if (!unknown.empty())
    complain() << "the ranges name " << listNames(unknown) << ", which " << recipe.scheme.name
               << " does not quantize in this model; they may be for another model or coverage";
  return success(valid);
}

LogicalResult Mapping::resolveRanges() {
  if (failed(checkRanges()))
    return failure();
  if (!recipe.scheme.isStatic())
    return success();

  std::vector<std::optional<Range>> ranges(sites.size());
  llvm::EquivalenceClasses<size_t> sharing;
  for (auto [i, site] : llvm::enumerate(sites)) {
    sharing.insert(i);
    if (const TensorRange *known = recipe.ranges.find(site.name))
      ranges[i] = known->range.hull({});
    else if (!site.isObserved)
      ranges[i] = ranges[site.sources[0]];
    if (site.staysFloat)
      ranges[i].reset();
    if (!ranges[i])
      continue;
    bool joins = isa_and_nonnull<ConcatOp>(site.value.getDefiningOp());
    auto isWithin = [&, i = i](size_t source, double factor) {
      return ranges[source] && (!joins || ranges[source]->width() == 0 ||
                                ranges[i]->width() <= factor * ranges[source]->width());
    };
    if (!site.leadsToLayer &&
        !llvm::all_of(site.sources, [&](size_t source) { return isWithin(source, kTolerable); })) {
      ranges[i].reset();
      continue;
    }
    for (size_t source : site.sources)
      if (site.moves && isWithin(source, kSimilar))
        sharing.unionSets(source, i);
  }

  std::vector<Range> hulls(sites.size());
  for (auto [i, range] : llvm::enumerate(ranges))
    if (Range &hull = hulls[sharing.getLeaderValue(i)]; range)
      hull = hull.hull(*range);
  for (auto [i, range] : llvm::enumerate(ranges))
    grids[i] = range ? std::optional(Grid::covering(hulls[sharing.getLeaderValue(i)],
                                                    recipe.scheme.activations))
                     : std::nullopt;
  return success();
}

RoundedLayer Mapping::round(const Layer &layer, std::span<float> moments) const {
  Scheme scheme = recipe.scheme;
  // A table costs no multiplications, and no sum averages its errors out.
  if (layer.isTable()) {
    scheme.weights.bits = 8;
    scheme.group = 0;
  }
  const Site *input = inputOf(layer);
  ArrayRef<float> smoothing = smoothingOf(input);
  Matrix weights = layer.readWeights();
  if (!smoothing.empty())
    weights.scaleInputs(smoothing);

  // Devices keep the bias in 32 bits, in units of the two scales' product. Where that would not fit
  // with room to spare, the weights are too small to show beside it anyway.
  std::vector<double> leastScales;
  std::optional<Grid> grid = input ? gridOf(*input) : std::nullopt;
  if (grid && !layer.sharesWeights) {
    double units = std::exp2(std::clamp<int64_t>(16 + scheme.activations.bits, 24, 30));
    for (float bias : layer.readBias())
      leastScales.push_back(std::abs(bias) / grid->scale / units);
  }

  RoundedLayer result{roundToNearest(weights, scheme, leastScales)};
  result.signalToNoise = findSignalToNoise(weights, result.weights);
  if (!moments.empty())
    compensateErrors(weights, moments, result.weights);
  const TensorRange *known = input ? recipe.ranges.find(input->name) : nullptr;
  if (scheme.correctsBias && known && !known->means.empty()) {
    std::vector<float> means = known->means;
    for (auto [mean, factor] : llvm::zip(means, smoothing))
      mean /= factor;
    std::vector<float> offsets(means.size());
    if (grid && grid->scale == known->step && smoothing.size() == known->smoothing.size())
      llvm::copy(known->offsets, offsets.begin());
    result.correction =
        findMeanErrors(weights, result.weights, means, offsets, layer.findTapShares());
  }
  return result;
}

} // namespace ingot::quantize
