// The tensors that a scheme quantizes. They follow from the graph and the scheme's coverage alone,
// so one calibration serves every choice of layers.
//
// With the coverage `products`, a residual block has three:
//
//   x* -> conv -> relu -> y* -> conv -> add(x) -> relu -> z*
//
// The sum reads the quantized `x`, so that no float image is stored, and the second convolution's
// result stays in registers. With `all`, that result is a site too.

#ifndef INGOT_PASSES_QUANTIZE_SITES_H
#define INGOT_PASSES_QUANTIZE_SITES_H

#include "passes/quantize/Layers.h"

namespace ingot::quantize {

struct Site {
  Value value;
  std::string name;
  /// The layers that take it as their input.
  SmallVector<size_t, 2> layers;
  /// The other uses that read its quantized form, for as long as the layer `owner` is quantized.
  SmallVector<OpOperand *, 2> readers;
  size_t owner = 0;
  /// The earlier sites that it is computed from with no layer between.
  SmallVector<size_t, 2> sources;
  /// Whether it only moves or pools the elements of `sources`, so that it can share their grid.
  bool moves = false;
  /// False if it has exactly the elements of its source.
  bool isObserved = true;
  /// Whether its layers read it in float, so that it is observed only to correct their biases.
  bool staysFloat = false;
  /// False for what follows the last layer.
  bool leadsToLayer = true;
  /// The axis along which all its layers see their channels, if there is one.
  std::optional<int64_t> channelAxis;
  /// Whether its channels can be scaled without harm to another site, or to shared weights.
  bool canSmooth = false;
};

/// In the order of the graph. Where activations are not static, these are the layers' inputs.
SmallVector<Site, 0> findSites(func::FuncOp function, ArrayRef<Layer> layers, const Scheme &scheme);

/// Whether `op` is a maximum or a minimum with a constant, and which operand it clamps if so.
Value matchClamp(Operation *op);

} // namespace ingot::quantize

#endif // INGOT_PASSES_QUANTIZE_SITES_H
