// Runs a model whose outputs are the sites, and hands each to its observers.

#include "lib/driver/quantize/Calibration.h"
#include "lib/quantize/Smoothing.h"

#include "mlir/IR/Threading.h"

namespace ingot::driver {
using namespace graph;
using namespace quantize;

/// A channel of an image responds to a pattern that the samples may lack, while those of a
/// transformer are large or small on any text.
constexpr float kImageHeadroom = 3, kRowHeadroom = 1.5F;

namespace {
struct Observation {
  Observation(const Site &site, bool isImage)
      : site(&site),
        statistics(site.channelAxis ? shapeOf(site.value)[*site.channelAxis].constant() : 1,
                   isImage ? kImageHeadroom : kRowHeadroom) {}

  const Site *site;
  ChannelStatistics statistics;
  bool isFinite = true;
  std::vector<float> smoothing;
  std::optional<Histogram> histogram;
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

LogicalResult calibrate(const Workbench &bench, const Mapping &mapping, Ranges &ranges) {
  std::vector<Observation> all;
  SmallVector<Value> tensors;
  SmallVector<int64_t> axes;
  for (const Site &site : mapping.sites)
    if (site.isObserved) {
      all.emplace_back(site, llvm::any_of(site.layers, [&](size_t layer) {
                         return isa<ConvOp>(mapping.layers[layer].op);
                       }));
      tensors.push_back(site.value);
      // Where the order does not matter, an image is left as the kernels lay it out.
      int64_t rank = rankOf(site.value);
      axes.push_back(site.channelAxis.value_or(rank > 3 ? 1 : rank - 1));
    }
  if (all.empty())
    return success();
  bench.progress.stage("preparing to calibrate");
  FailureOr<LoadedModel> model = bench.buildObserver(tensors, axes);
  if (failed(model))
    return failure();
  auto forEachTensor = [&](function_ref<void(Observation &, size_t)> visit) {
    parallelFor(bench.function->getContext(), 0, all.size(), [&](size_t i) { visit(all[i], i); });
  };

  auto takeStatistics = [&](const Sample &sample) -> LogicalResult {
    if (failed(bench.run(*model, sample)))
      return failure();
    forEachTensor([&](Observation &seen, size_t i) {
      seen.isFinite = seen.statistics.observe(model->floats(i));
    });
    auto isQuantized = [&](size_t layer) { return mapping.isQuantized(mapping.layers[layer]); };
    for (const Observation &seen : all)
      if (!seen.isFinite && llvm::any_of(seen.site->layers, isQuantized))
        return emitError(seen.site->value.getLoc())
               << "on " << sample.name << ", '" << seen.site->name
               << "' holds an infinity or a NaN; remove that sample, or use --keep-float '"
               << mapping.layers[*llvm::find_if(seen.site->layers, isQuantized)].name << "'";
    return success();
  };
  if (failed(bench.forEachSample("calibrating", takeStatistics)))
    return failure();

  const Scheme &scheme = mapping.recipe.scheme;
  bool needsHistograms = scheme.isStatic() && scheme.observer != Observer::MinMax;
  forEachTensor([&](Observation &seen, size_t) {
    if (seen.isFinite)
      seen.smoothing = findSmoothing(mapping, seen);
    if (seen.isFinite && needsHistograms)
      seen.histogram.emplace(seen.statistics.range(seen.smoothing), seen.smoothing);
  });
  auto fillHistograms = [&](const Sample &sample) {
    if (failed(bench.run(*model, sample)))
      return failure();
    forEachTensor([&](Observation &seen, size_t i) {
      if (seen.histogram)
        seen.histogram->observe(model->floats(i));
    });
    return success();
  };
  if (needsHistograms && failed(bench.forEachSample("choosing ranges", fillHistograms)))
    return failure();

  // A tensor with no range stays in float.
  std::vector<TensorRange> results(all.size());
  forEachTensor([&](Observation &seen, size_t i) { results[i] = conclude(seen, scheme); });
  for (auto [seen, result] : llvm::zip_equal(all, results))
    if (seen.isFinite)
      ranges.tensors[seen.site->name] = std::move(result);
  return success();
}

} // namespace ingot::driver
