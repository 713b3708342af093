// What the operators that read between the cells of an image share, and those operators.

#ifndef INGOT_LIB_FRONTENDS_ONNX_OPS_INTERPOLATION_H
#define INGOT_LIB_FRONTENDS_ONNX_OPS_INTERPOLATION_H

#include "lib/frontends/onnx/Operators.h"
#include "lib/frontends/onnx/ops/Formula.h"

namespace ingot::frontends::onnx {

/// The float type in which elements of `x` are mixed: f32 where that holds them, else f64.
inline Type mixingType(Value x) {
  Type element = graph::elementOf(x);
  if (element.isF32() || graph::byteWidth(element) < 4)
    return Float32Type::get(x.getContext());
  return Float64Type::get(x.getContext());
}

/// The `reach` cells on either side of each position, as whole floats, along a new axis that has
/// `trailing` axes after it.
inline Formula cellsAround(Formula position, const Dim &reach, int64_t trailing) {
  if (!position)
    return position;
  Formula steps = Formula::count(position.builder(), reach * 2, trailing) - (reach - 1);
  return position.floor() + steps.to(graph::elementOf(position));
}

/// The index nearest to each cell in an axis of `extent`.
inline Formula nearestIndex(Formula cells, const Dim &extent) {
  return cells.toSi64().clamp(0, extent - 1);
}

inline Formula isWithin(Formula cells, const Dim &extent) {
  return (cells >= 0) & (cells < extent);
}

inline Formula linearWeight(Formula offset) { return (-offset.abs() + 1).max(0); }

/// Keys' cubic kernel, whose slope at a distance of 1 is `a`. In this factored form it is exactly 0
/// at the other cells.
inline Formula cubicWeight(Formula offset, double a) {
  Formula d = offset.abs().min(2);
  Formula inner = (d * (a + 2) - 1) * d - 1, outer = (d - 2) * (d - 2) * a;
  return (d - 1) * inner.where(d <= 1, outer);
}

/// A cell of no weight has no effect, even if it is not finite.
inline Formula weigh(Formula values, Formula weights) {
  return (values * weights).unless(weights.equals(0), 0);
}

Value importResize(Node &node, graph::Builder &b);
Value importUpsample(Node &node, graph::Builder &b);

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_OPS_INTERPOLATION_H
