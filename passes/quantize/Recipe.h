// All that decides a quantized model, and the grids and the weights that follow from it.

#ifndef INGOT_PASSES_QUANTIZE_RECIPE_H
#define INGOT_PASSES_QUANTIZE_RECIPE_H

#include "lib/quantize/Ranges.h"
#include "passes/quantize/Sites.h"

namespace ingot::quantize {

struct RoundedLayer {
  QuantizedMatrix weights;
  /// To add to each row's bias, or empty.
  std::vector<float> correction;
  double signalToNoise = 0;
};

struct Recipe {
  Scheme scheme;
  Ranges ranges;
  /// The names of the layers that stay in float.
  llvm::StringSet<> inFloat;
  /// By the layer's name. A layer that is not here is rounded to nearest.
  llvm::StringMap<RoundedLayer> rounded;
  /// Whether the function gets a last input, with a bool for each layer that says whether to
  /// quantize it. One compiled model can then tell what each layer's error does to the outputs.
  bool isSwitched = false;
};

/// A recipe laid over one function.
class Mapping {
public:
  Mapping(func::FuncOp function, const Recipe &recipe);

  /// Reports every range that is missing, unknown or of the wrong size. Call it, with success,
  /// before anything below that needs ranges, and again when they change.
  LogicalResult resolveRanges();

  /// Whether the recipe, and the layer's place in the graph, let it be quantized.
  bool isQuantized(const Layer &layer) const;
  /// The site of a layer's input, or null.
  const Site *inputOf(const Layer &layer) const;
  /// Nothing for a site that stays in float.
  std::optional<Grid> gridOf(const Site &site) const { return grids[&site - sites.data()]; }
  /// The factors that divide the site's channels, or none.
  ArrayRef<float> smoothingOf(const Site *site) const;

  /// `moments` is empty for nearest rounding, or else as `compensateErrors` takes it, over the
  /// smoothed input. Any thread may call it.
  RoundedLayer round(const Layer &layer, std::span<float> moments = {}) const;

  const Recipe &recipe;
  const SmallVector<Layer, 0> layers;
  const SmallVector<Site, 0> sites;

private:
  LogicalResult checkRanges() const;

  func::FuncOp function;
  DenseMap<Operation *, const Site *> inputs;
  std::vector<std::optional<Grid>> grids;
};

} // namespace ingot::quantize

#endif // INGOT_PASSES_QUANTIZE_RECIPE_H
