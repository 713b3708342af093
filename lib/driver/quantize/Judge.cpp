// Builds the models that are compared, and adds up their differences.

#include "lib/driver/quantize/Judge.h"

namespace ingot::driver {
using namespace quantize;

/// A masked logit is no signal, and must stay masked. Masks go from -1e9 to minus infinity.
static bool isMasked(float x) { return std::isnan(x) || x < -1e8F || x > 1e30F; }

namespace {
/// The energies of each part, and of its error, over the samples so far.
class Tally {
public:
  explicit Tally(size_t parts) : signals(parts), errors(parts) {}

  void add(const LoadedModel &reference, const LoadedModel &model) {
    for (size_t part = 0; part < signals.size(); ++part) {
      std::span expected = reference.floats(part), actual = model.floats(part);
      double signal = 0, error = expected.size() == actual.size() ? 0 : HUGE_VAL;
      for (auto [a, b] : llvm::zip(expected, actual)) {
        signal += isMasked(a) ? 0 : double(a) * a;
        error += isMasked(a) && isMasked(b) ? 0 : (double(a) - b) * (double(a) - b);
      }
      signals[part] += signal;
      errors[part] += std::isnan(error) ? HUGE_VAL : error;
    }
  }

  Noise noise() const {
    Noise result;
    for (auto [signal, error] : llvm::zip_equal(signals, errors))
      result.push_back(error == 0 ? 0 : error / signal);
    return result;
  }

private:
  std::vector<double> signals, errors;
};
} // namespace

FailureOr<LoadedModel> Judge::build(const Recipe *recipe) {
  Variant variant(bench.function);
  // The model's own results stay until it is quantized, because they keep every layer alive.
  SmallVector<Value> results(variant.terminator()->getOperands());
  for (const Part &part : parts)
    results.push_back(variant.copies.lookup(part.whole));
  variant.setResults(results);
  if (recipe) {
    PassManager passes(variant.module->getContext());
    passes.addNestedPass<func::FuncOp>(createInsertQuantization(recipe));
    if (failed(passes.run(*variant.module)))
      return failure();
  }

  graph::Builder &b = variant.builder();
  results.clear();
  for (auto [part, whole] :
       llvm::zip_equal(parts, variant.terminator()->getOperands().take_back(parts.size())))
    results.push_back(b.cast(part.cut(b, whole), Float32Type::get(b.getContext())));
  variant.setResults(results);
  // Switches would come between a fixed-point layer's ops, and a narrow type would add its own
  // error.
  return recipe && !recipe->isSwitched ? bench.buildAsShipped(variant)
                                       : bench.buildInFloat(variant);
}

LogicalResult Judge::runReference(const Sample &sample) {
  if (!reference)
    reference = build(nullptr);
  return reference ? bench.run(*reference, sample) : failure();
}

FailureOr<Noise> Judge::measure(const Recipe &recipe) {
  bench.progress.stage("preparing to measure");
  FailureOr<LoadedModel> model = build(&recipe);
  Tally tally(parts.size());
  auto compare = [&](const Sample &sample) {
    if (failed(runReference(sample)) || failed(bench.run(*model, sample)))
      return failure();
    tally.add(*reference, *model);
    return success();
  };
  if (failed(model) || failed(bench.forEachSample("measuring the error", compare)))
    return failure();
  return tally.noise();
}

FailureOr<std::vector<Noise>> Judge::measureEach(const Recipe &recipe, ArrayRef<size_t> layers,
                                                 size_t switches, size_t samples) {
  bench.progress.stage("preparing to rank layers");
  FailureOr<LoadedModel> model = build(&recipe);
  std::vector<Tally> tallies(layers.size(), Tally(parts.size()));
  std::vector<std::byte> isOn(switches);
  std::array shape{int64_t(switches)};
  // A model holds one state, so layers that each need their own take turns.
  size_t first = 0, atOnce = bench.carriesState() ? 1 : layers.size();
  auto compare = [&](Sample sample) {
    if (failed(runReference(sample)))
      return failure();
    sample.inputs.push_back({artifact::ElementType::Bool, shape, isOn});
    for (size_t i = first; i < first + atOnce; ++i) {
      std::ranges::fill(isOn, std::byte{0});
      isOn[layers[i]] = std::byte{1};
      if (failed(bench.run(*model, sample)))
        return failure();
      tallies[i].add(*reference, *model);
    }
    return success();
  };
  if (failed(model))
    return failure();
  for (; first < layers.size(); first += atOnce)
    if (failed(bench.forEachSample("ranking layers", compare, samples)))
      return failure();
  std::vector<Noise> results;
  llvm::append_range(results, llvm::map_range(tallies, std::mem_fn(&Tally::noise)));
  return results;
}

} // namespace ingot::driver
