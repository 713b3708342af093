// Measures a quantized model's error, by compiling it and running it beside the float one.

#ifndef INGOT_LIB_DRIVER_QUANTIZE_JUDGE_H
#define INGOT_LIB_DRIVER_QUANTIZE_JUDGE_H

#include "lib/driver/quantize/Parts.h"
#include "lib/driver/quantize/Workbench.h"
#include "lib/quantize/Budget.h"
#include "passes/quantize/Recipe.h"

namespace ingot::driver {

class Judge {
public:
  /// `parts` must not be empty.
  Judge(const Workbench &bench, ArrayRef<Part> parts) : bench(bench), parts(parts) {}

  /// On all the samples.
  FailureOr<quantize::Noise> measure(const quantize::Recipe &recipe);
  /// With each of `layers` alone quantized, on so many `samples`. The recipe is a switched one, and
  /// has `switches` layers in all.
  FailureOr<std::vector<quantize::Noise>> measureEach(const quantize::Recipe &recipe,
                                                      ArrayRef<size_t> layers, size_t switches,
                                                      size_t samples);

private:
  /// A model whose outputs are the parts; the float one for a null recipe.
  FailureOr<LoadedModel> build(const quantize::Recipe *recipe);
  LogicalResult runReference(const Sample &sample);

  const Workbench &bench;
  ArrayRef<Part> parts;
  std::optional<LoadedModel> reference;
};

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_QUANTIZE_JUDGE_H
