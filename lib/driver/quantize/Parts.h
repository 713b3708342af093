// The tensors by which a quantized model is judged.
//
// These are its outputs, with two refinements. An output that is a concat is cut into its parts,
// because a detector's boxes, in pixels, would drown any error in its scores, which lie in 0..1.
// And an output that cannot be compared element by element, such as a class or a list of
// detections, is replaced by the last floats before it that can.

#ifndef INGOT_LIB_DRIVER_QUANTIZE_PARTS_H
#define INGOT_LIB_DRIVER_QUANTIZE_PARTS_H

#include "passes/quantize/Layers.h"

namespace ingot::driver {

struct Part {
  /// Such as "boxes[:, 0:4]".
  std::string name;
  /// In the float model.
  Value whole;
  /// Builds the part from a variant's own `whole`.
  std::function<Value(graph::Builder &, Value)> cut;
};

/// Leaves out what depends on none of `layers`.
std::vector<Part> findParts(func::FuncOp function, ArrayRef<quantize::Layer> layers);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_QUANTIZE_PARTS_H
