// Scales between channels, which change what is rounded and leave the model's function as it is.

#ifndef INGOT_LIB_QUANTIZE_SMOOTHING_H
#define INGOT_LIB_QUANTIZE_SMOOTHING_H

#include "lib/quantize/Observers.h"
#include "lib/quantize/Weights.h"

namespace ingot::quantize {

/// SmoothQuant: factors of at most 1 that divide a tensor's channels, and multiply the weights that
/// read them, so that a few large channels do not take the whole range. A channel's factor is
/// `activations^a / weights^(1-a)` of its largest values, with the `a` that a model of the rounding
/// noise finds best for `readers`. Empty where none is clearly better than no smoothing.
/// `isAlsoRead` says that other ops read the quantized tensor too.
std::vector<float> chooseSmoothing(const ChannelStatistics &tensor, std::span<const Matrix> readers,
                                   bool isAlsoRead, const Scheme &scheme);

/// Cross-layer equalisation of layers that each feed the next: for each but the last, factors that
/// divide its rows and multiply the next one's inputs, after which both have the same ranges.
/// `biases` has a list for each layer, which may be empty.
std::vector<std::vector<float>> equalizeChain(std::span<const Matrix> layers,
                                              std::span<const std::vector<float>> biases);

} // namespace ingot::quantize

#endif // INGOT_LIB_QUANTIZE_SMOOTHING_H
