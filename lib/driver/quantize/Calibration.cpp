// Runs a model whose outputs are the sites, and hands each to its observers.

#include "lib/driver/quantize/Calibration.h"
#include "lib/quantize/Smoothing.h"

#include "mlir/IR/Threading.h"

namespace ingot::driver {
using namespace graph;
using namespace quantize;

/// How far beyond the samples a smoothed channel is allowed to reach. One of an image responds to a
/// pattern that the samples may lack, while those of a transformer are large or small on any text.
/// A depthwise layer does not average the errors of its channels, so there a tight fit gains more
/// than it risks.
static float findHeadroom(const Mapping &mapping, const Site &site) {
  auto mixesImages = [&](size_t i) {
    return isa<ConvOp>(mapping.layers[i].op) && mapping.layers[i].shape.channels > 1;
  };
  return llvm::any_of(site.layers, mixesImages) ? 3 : 1.5F;
}

namespace {
struct Observation {
  Observation(const Site &site, float headroom)
      : site(&site),
        statistics(site.channelAxis ? shapeOf(site.value)[*site.channelAxis].constant() : 1,
                   headroom) {}

  const Site *site;
  ChannelStatistics statistics;
  bool isFinite = true;
  std::vector<float> smoothing;
  std::optional<Histogram> histogram;
  std::optional<RoundingOffsets> offsets;
};
} // namespace

static std::vector<float> findSmoothing(const Mapping &mapping, const Observation &seen) {
  const Scheme &scheme = mapping.recipe.scheme;
  if (!scheme.smooths || scheme.activations.bits == 0 || !seen.site->canSmooth)
    return {};
  std::vector<Matrix> readers;
  for (size_t layer : seen.site->layers)
    readers.push_back(mapping.layers[layer].readWeights());
  return chooseSmoothing(seen.statistics, readers, !seen.site->readers.empty(), scheme);
}

static TensorRange conclude(const Observation &seen, const Scheme &scheme) {
  Range limits = seen.statistics.range(seen.smoothing);
  TensorRange result{seen.histogram ? seen.histogram->chooseRange(scheme) : limits, seen.smoothing};
  if (!seen.smoothing.empty()) {
    // Smoothing brings many channels near the ends, where any one of them could pass them.
    Range expected = seen.statistics.expectedRange(seen.smoothing);
    result.range.min += expected.min - limits.min;
    result.range.max += expected.max - limits.max;
  }
  for (int64_t c = 0; seen.site->channelAxis && c < seen.statistics.channels(); ++c)
    result.means.push_back(float(seen.statistics.mean(c)));
  return result;
}

namespace {
class Calibration {
public:
  Calibration(const Workbench &bench, const Mapping &mapping)
      : bench(bench), mapping(mapping), scheme(mapping.recipe.scheme) {}

  LogicalResult build();
  LogicalResult takeStatistics();
  LogicalResult chooseRanges(Ranges &ranges);
  LogicalResult takeOffsets(Ranges &ranges);

private:
  void forEachTensor(function_ref<void(Observation &)> visit) {
    parallelForEach(bench.function->getContext(), all, visit);
  }
  LogicalResult observe(const Sample &sample,
                        function_ref<void(Observation &, std::span<const float>)> visit) {
    if (failed(bench.run(*model, sample)))
      return failure();
    forEachTensor([&](Observation &seen) { visit(seen, model->floats(&seen - all.data())); });
    return success();
  }

  const Workbench &bench;
  const Mapping &mapping;
  const Scheme &scheme;
  std::vector<Observation> all;
  /// Has an output for each of them.
  std::optional<LoadedModel> model;
};
} // namespace

LogicalResult Calibration::build() {
  SmallVector<Value> tensors;
  SmallVector<int64_t> axes;
  for (const Site &site : mapping.sites)
    if (site.isObserved) {
      all.emplace_back(site, findHeadroom(mapping, site));
      tensors.push_back(site.value);
      // Where the order does not matter, an image is left as the kernels lay it out.
      int64_t rank = rankOf(site.value);
      axes.push_back(site.channelAxis.value_or(rank > 3 ? 1 : rank - 1));
    }
  bench.progress.stage("preparing to calibrate");
  model = bench.buildObserver(tensors, axes);
  return success(model.has_value());
}

LogicalResult Calibration::takeStatistics() {
  auto isQuantized = [&](size_t layer) { return mapping.isQuantized(mapping.layers[layer]); };
  auto add = [](Observation &seen, std::span<const float> tensor) {
    seen.isFinite = seen.statistics.observe(tensor);
  };
  return bench.forEachSample("calibrating", [&](const Sample &sample) -> LogicalResult {
    if (failed(observe(sample, add)))
      return failure();
    for (const Observation &seen : all)
      if (!seen.isFinite && llvm::any_of(seen.site->layers, isQuantized))
        return emitError(seen.site->value.getLoc())
               << "on " << sample.name << ", '" << seen.site->name
               << "' holds an infinity or a NaN; remove that sample, or use --keep-float '"
               << mapping.layers[*llvm::find_if(seen.site->layers, isQuantized)].name << "'";
    return success();
  });
}

LogicalResult Calibration::chooseRanges(Ranges &ranges) {
  bool needsHistograms = scheme.isStatic() && scheme.observer != Observer::MinMax;
  forEachTensor([&](Observation &seen) {
    if (seen.isFinite)
      seen.smoothing = findSmoothing(mapping, seen);
    if (seen.isFinite && needsHistograms)
      seen.histogram.emplace(seen.statistics.range(seen.smoothing), seen.smoothing);
  });
  auto fill = [&](const Sample &sample) {
    return observe(sample, [](Observation &seen, std::span<const float> tensor) {
      if (seen.histogram)
        seen.histogram->observe(tensor);
    });
  };
  if (needsHistograms && failed(bench.forEachSample("choosing ranges", fill)))
    return failure();

  // A tensor with no range stays in float.
  for (const Observation &seen : all)
    if (seen.isFinite)
      ranges.tensors[seen.site->name] = {};
  forEachTensor([&](Observation &seen) {
    if (seen.isFinite)
      ranges.tensors.find(seen.site->name)->second = conclude(seen, scheme);
  });
  return success();
}

LogicalResult Calibration::takeOffsets(Ranges &ranges) {
  constexpr size_t kEnoughSamples = 64;
  if (!scheme.isStatic() || !scheme.correctsBias)
    return success();
  for (Observation &seen : all)
    if (std::optional<Grid> grid = mapping.gridOf(*seen.site); grid && seen.site->channelAxis)
      seen.offsets.emplace(seen.statistics.channels(), seen.smoothing, *grid, scheme.activations);
  auto add = [&](const Sample &sample) {
    return observe(sample, [](Observation &seen, std::span<const float> tensor) {
      if (seen.offsets)
        seen.offsets->observe(tensor);
    });
  };
  if (failed(bench.forEachSample("correcting biases", add, kEnoughSamples)))
    return failure();
  for (const Observation &seen : all)
    if (seen.offsets) {
      TensorRange &known = ranges.tensors[seen.site->name];
      known.offsets = seen.offsets->means();
      known.step = mapping.gridOf(*seen.site)->scale;
    }
  return success();
}

LogicalResult calibrate(const Workbench &bench, Mapping &mapping, Ranges &ranges) {
  if (mapping.sites.empty())
    return success();
  Calibration calibration(bench, mapping);
  return success(succeeded(calibration.build()) && succeeded(calibration.takeStatistics()) &&
                 succeeded(calibration.chooseRanges(ranges)) &&
                 succeeded(mapping.resolveRanges()) && succeeded(calibration.takeOffsets(ranges)));
}

} // namespace ingot::driver
