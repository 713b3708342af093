// The passes over the samples that learn about the float model's activations.

#ifndef INGOT_LIB_DRIVER_QUANTIZE_CALIBRATION_H
#define INGOT_LIB_DRIVER_QUANTIZE_CALIBRATION_H

#include "lib/driver/quantize/Workbench.h"
#include "passes/quantize/Recipe.h"

namespace ingot::driver {

/// Adds what is known of each site to `ranges`, which are those of the mapping's recipe.
LogicalResult calibrate(const Workbench &bench, quantize::Mapping &mapping,
                        quantize::Ranges &ranges);

/// Whether `roundWithMoments` serves the layer.
bool canCompensate(const quantize::Mapping &mapping, const quantize::Layer &layer);
/// Rounds the weights of `layers` so that the error of their results on the samples is least.
FailureOr<std::vector<quantize::RoundedLayer>>
roundWithMoments(const Workbench &bench, const quantize::Mapping &mapping,
                 ArrayRef<const quantize::Layer *> layers);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_QUANTIZE_CALIBRATION_H
