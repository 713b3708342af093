// The steps of quantizing, in order: ranges, weights, the error budget, and the pairs.

#include "lib/driver/quantize/Quantizer.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Functions.h"
#include "dialects/graph/Locations.h"
#include "lib/driver/Package.h"
#include "lib/driver/quantize/Calibration.h"
#include "lib/driver/quantize/Judge.h"
#include "lib/frontends/Hashes.h"
#include "lib/support/AtomicFile.h"
#include "lib/support/Printable.h"
#include "passes/NamePattern.h"

#include "mlir/IR/Threading.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot::driver {
using namespace graph;
using namespace quantize;

/// Ranking runs the model once for each layer and sample, so it gets only as many samples as these
/// multiply-adds pay for: seconds for a report, and about a minute where a budget depends on it.
constexpr double kReportWork = 3e11, kBudgetWork = 4e12;
constexpr double kMostRankingSamples = 32;

static double toDecibels(double noise) { return -10 * std::log10(noise); }

static std::string moduleOf(Operation *op) {
  return support::printable(Origin::of(op->getLoc()).modulePath);
}

namespace {
class Quantizer {
public:
  Quantizer(func::FuncOp function, const Scheme &scheme, const QuantizeOptions &options,
            support::Progress &progress)
      : function(function), options(options), progress(progress), recipe{.scheme = scheme},
        mapping(function, recipe), nowhere(UnknownLoc::get(function.getContext())) {
    report.scheme = scheme.name;
  }

  FailureOr<QuantizationReport> run(const PipelineOptions &pipeline);

private:
  bool isAlreadyQuantized();
  LogicalResult pinLayers();
  LogicalResult openSamples(const PipelineOptions &pipeline);
  void warnOfEmptyRanges() const;
  LogicalResult findRanges();
  LogicalResult roundWeights();
  LogicalResult judge();
  LogicalResult keepBudget(Judge &judge, ArrayRef<size_t> open, std::vector<Noise> alone,
                           Noise &reached);

  func::FuncOp function;
  const QuantizeOptions &options;
  support::Progress &progress;
  Recipe recipe;
  Mapping mapping;
  Location nowhere;
  std::optional<Backends> host;
  /// Only with samples.
  std::optional<Workbench> bench;
  QuantizationReport report;
};
} // namespace

bool Quantizer::isAlreadyQuantized() {
  return function
      .walk([](Operation *op) {
        bool isInteger = isa<DequantizeOp>(op) || (isa<MatMulOp, ConvOp>(op) && isByteProduct(op));
        return isInteger ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

LogicalResult Quantizer::pinLayers() {
  for (const Layer &layer : mapping.layers) {
    report.layers.push_back({.name = layer.name, .module = moduleOf(layer.op)});
    if (!mapping.isQuantized(layer))
      report.layers.back().whyFloat = "it lies in a branch or a loop, which is not calibrated";
  }
  Names names;
  function.walk([&](Operation *op) {
    if (StringRef why = explainSkip(op); !why.empty())
      report.layers.push_back(
          {.name = names.take(op->getResult(0)), .module = moduleOf(op), .whyFloat = why.str()});
  });
  bool valid = true;
  for (const std::string &text : options.keepFloat) {
    NamePattern pattern(text);
    bool found = false;
    for (QuantizationReport::Entry &layer : report.layers)
      if (pattern.matches(layer.name, layer.module)) {
        found = true;
        layer.whyFloat = "--keep-float";
        recipe.inFloat.insert(layer.name);
      }
    if (found)
      continue;
    auto distance = [&](const Layer &layer) { return StringRef(text).edit_distance(layer.name); };
    emitError(nowhere, "--keep-float '")
        << text << "' matches no layer; the nearest name is '"
        << std::ranges::min_element(mapping.layers, {}, distance)->name << "'";
    valid = false;
  }
  return success(valid);
}

LogicalResult Quantizer::openSamples(const PipelineOptions &pipeline) {
  if (!options.samples)
    return success();
  progress.stage("checking the samples");
  Samples::Findings findings =
      options.samples->open(describeModel(function->getParentOfType<ModuleOp>()).signature);
  for (const std::string &warning : findings.warnings)
    emitWarning(nowhere, warning);
  for (const std::string &error : findings.errors)
    emitError(nowhere, error);
  if (!findings.errors.empty())
    return failure();
  report.samples = options.samples->size();

  // Integer ops give the same bits on every target, so the build machine can speak for them all.
  llvm::Expected<Backends> native = Backends::choose({}, /*optimize=*/true);
  if (!native)
    return emitError(nowhere, llvm::toString(native.takeError()));
  bench.emplace(function, *options.samples, host.emplace(std::move(*native)), pipeline, progress);
  return success();
}

/// The report cannot show this error, because zeros are exact on any grid.
void Quantizer::warnOfEmptyRanges() const {
  for (const Layer &layer : mapping.layers) {
    const Site *input = mapping.isQuantized(layer) ? mapping.inputOf(layer) : nullptr;
    const TensorRange *known =
        input && mapping.gridOf(*input) ? recipe.ranges.find(input->name) : nullptr;
    if (known && known->range.hull({}).width() == 0 && layer.countMultiplyAdds() > 0)
      emitWarning(nowhere, "'")
          << input->name << "' was empty or all zeros on every sample, so its scale is a guess; "
          << "add samples that fill it, or use --keep-float '" << layer.name << "'";
  }
}

LogicalResult Quantizer::findRanges() {
  auto hash = function->getParentOp()->getAttrOfType<StringAttr>(frontends::kWeightsHashAttr);
  Ranges &ranges = recipe.ranges;
  if (!options.ranges.empty()) {
    if (llvm::Error error = Ranges::read(options.ranges).moveInto(ranges))
      return emitError(nowhere, llvm::toString(std::move(error)));
    if (ranges.equalized != recipe.scheme.equalizes)
      return emitError(nowhere, "'")
             << options.ranges
             << "' was calibrated with equalize=" << (ranges.equalized ? "yes" : "no")
             << ", which changes the ranges; use the same here";
    if (recipe.scheme.isStatic() && ranges.coverage && ranges.coverage != recipe.scheme.coverage)
      return emitError(nowhere, "'")
             << options.ranges << "' was calibrated with coverage=" << nameOf(*ranges.coverage)
             << ", which quantizes other tensors; use the same here, or calibrate again";
    if (!ranges.weightsHash.empty() && ranges.weightsHash != hash.getValue())
      emitWarning(nowhere, "'") << options.ranges << "' was calibrated with other weights";
  } else if (bench) {
    ranges = {.weightsHash = hash.str(),
              .equalized = recipe.scheme.equalizes,
              .coverage = recipe.scheme.coverage};
    if (failed(calibrate(*bench, mapping, ranges)))
      return failure();
  } else if (recipe.scheme.isStatic()) {
    return emitError(nowhere, recipe.scheme.name)
           << " needs the ranges of activations: give samples with --calibrate, or a file with "
              "--ranges; dynamic, w8 and w4 need neither";
  }
  if (failed(mapping.resolveRanges()))
    return failure();
  warnOfEmptyRanges();
  support::Failure problem;
  if (!options.saveRanges.empty())
    problem = support::writeFileAtomically(options.saveRanges, ranges.str());
  return problem ? emitError(nowhere, *problem) : success();
}

LogicalResult Quantizer::roundWeights() {
  constexpr int64_t kEnoughBits = 7;
  const Scheme &scheme = recipe.scheme;
  bool compensates =
      bench && (scheme.rounding == Rounding::Auto ? scheme.weights.bits < kEnoughBits
                                                  : scheme.rounding == Rounding::Gptq);
  SmallVector<const Layer *> nearest, compensated;
  for (const Layer &layer : mapping.layers)
    if (mapping.isQuantized(layer)) {
      (compensates && canCompensate(mapping, layer) ? compensated : nearest).push_back(&layer);
      recipe.rounded.try_emplace(layer.name);
    }

  progress.stage("rounding weights", nearest.size());
  parallelForEach(function.getContext(), nearest, [&](const Layer *layer) {
    recipe.rounded.find(layer->name)->second = mapping.round(*layer);
    progress.advance();
  });
  if (!compensated.empty()) {
    FailureOr<std::vector<RoundedLayer>> results = roundWithMoments(*bench, mapping, compensated);
    if (failed(results))
      return failure();
    for (auto [layer, result] : llvm::zip_equal(compensated, *results))
      recipe.rounded[layer->name] = std::move(result);
  }
  for (QuantizationReport::Entry &layer : report.layers)
    if (layer.whyFloat.empty())
      layer.decibels = -toDecibels(recipe.rounded[layer.name].signalToNoise);
  return success();
}

/// `alone` is the noise of each of the `open` layers, and `reached` that of them all.
LogicalResult Quantizer::keepBudget(Judge &judge, ArrayRef<size_t> open, std::vector<Noise> alone,
                                    Noise &reached) {
  double budget = std::pow(10, -*options.minSqnr / 10);
  if (std::ranges::max(reached) <= budget)
    return success();
  std::vector<Candidate> candidates;
  for (auto [i, noise] : llvm::zip_equal(open, alone))
    candidates.push_back({std::move(noise), mapping.layers[i].cost()});

  llvm::StringSet<> pinned = recipe.inFloat;
  std::map<Choice, Noise> measured;
  auto measure = [&](const Choice &choice) -> std::optional<Noise> {
    recipe.inFloat = pinned;
    for (auto [i, isFloat] : llvm::zip_equal(open, choice))
      if (isFloat)
        recipe.inFloat.insert(mapping.layers[i].name);
    if (!measured.contains(choice))
      if (FailureOr<Noise> noise = judge.measure(recipe); succeeded(noise))
        measured[choice] = *noise;
    return measured.contains(choice) ? std::optional(measured[choice]) : std::nullopt;
  };
  std::optional<Choice> choice = meetBudget(candidates, reached, budget, measure);
  if (!choice || !measure(*choice))
    return failure();
  reached = measured[*choice];
  if (double worst = std::ranges::max(reached); worst > budget)
    return emitError(nowhere,
                     llvm::formatv("--min-sqnr {0:f1} is out of reach: with every layer in float, "
                                   "the outputs have {1:f1} dB",
                                   *options.minSqnr, toDecibels(worst)));
  for (auto [i, isFloat] : llvm::zip_equal(open, *choice))
    if (QuantizationReport::Entry &layer = report.layers[i]; isFloat)
      layer.whyFloat = llvm::formatv("--min-sqnr; alone it gives {0:f1} dB", layer.decibels);
  return success();
}

LogicalResult Quantizer::judge() {
  std::vector<Part> parts = bench ? findParts(function, mapping.layers) : std::vector<Part>();
  if (parts.empty() && options.minSqnr)
    return emitError(nowhere, "--min-sqnr needs an output that can be compared element by element");
  if (parts.empty())
    return success();
  Judge judge(*bench, parts);
  FailureOr<Noise> reached = judge.measure(recipe);
  if (failed(reached))
    return failure();

  SmallVector<size_t> open;
  double work = 0;
  for (auto [i, layer] : llvm::enumerate(mapping.layers)) {
    work += layer.isTable() ? 0 : layer.cost();
    if (mapping.isQuantized(layer))
      open.push_back(i);
  }
  double affordable = (options.minSqnr ? kBudgetWork : kReportWork) / (work * double(open.size()));
  report.rankingSamples =
      std::min(report.samples, size_t(std::clamp(affordable, 1.0, kMostRankingSamples)));
  recipe.isSwitched = true;
  FailureOr<std::vector<Noise>> alone =
      judge.measureEach(recipe, open, mapping.layers.size(), report.rankingSamples);
  recipe.isSwitched = false;
  if (failed(alone))
    return failure();
  for (auto [i, noise] : llvm::zip_equal(open, *alone))
    report.layers[i].decibels = toDecibels(std::ranges::max(noise));

  if (options.minSqnr && failed(keepBudget(judge, open, std::move(*alone), *reached)))
    return failure();
  for (auto [part, noise] : llvm::zip_equal(parts, *reached))
    report.parts.push_back({part.name, toDecibels(noise)});
  return success();
}

FailureOr<QuantizationReport> Quantizer::run(const PipelineOptions &pipeline) {
  bool lacksRanges = recipe.scheme.isStatic() && !options.samples && options.ranges.empty();
  if ((mapping.layers.empty() || lacksRanges) && isAlreadyQuantized()) {
    if (options.minSqnr || !options.keepFloat.empty() || !options.ranges.empty() ||
        !options.saveRanges.empty())
      return emitError(
          nowhere,
          "the model is already quantized and keeps its scales, so --min-sqnr, --keep-float, "
          "--ranges and --save-ranges cannot apply; give the float model, or leave them out");
    return report;
  }
  if (mapping.layers.empty())
    return emitError(nowhere, "the model has nothing to quantize: no convolution, matrix product "
                              "or large table has constant, finite weights; in a product, they "
                              "must be one matrix, on the right");
  LogicalResult pinned = pinLayers();
  if (failed(openSamples(pipeline)) || failed(pinned) || failed(findRanges()) ||
      failed(roundWeights()) || failed(judge()))
    return failure();
  PassManager passes(function.getContext(), func::FuncOp::getOperationName());
  passes.addPass(createInsertQuantization(&recipe));
  if (failed(passes.run(function)))
    return failure();
  releaseDeadWeights(function);
  return report;
}

FailureOr<QuantizationReport> quantizeModel(ModuleOp module, const Scheme &scheme,
                                            const QuantizeOptions &options,
                                            const PipelineOptions &pipeline,
                                            support::Progress &progress) {
  NativeEvaluator evaluator;
  PassManager passes(module.getContext());
  addPreparationPasses(passes, evaluator, scheme.equalizes);
  if (failed(passes.run(module)))
    return failure();
  return Quantizer(functionOf(module), scheme, options, progress).run(pipeline);
}

} // namespace ingot::driver
