// Arithmetic on positions in tensors, which the operators that index, scatter and select share.
//
// As in graph::Builder, a function that is given a null Value gives null silently.

#ifndef INGOT_LIB_FRONTENDS_ONNX_POSITIONS_H
#define INGOT_LIB_FRONTENDS_ONNX_POSITIONS_H

#include "dialects/graph/Constants.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {

/// An extent as a rank-0 si64 tensor.
inline Value asTensor(graph::Builder &b, const Dim &extent) { return b.extents({extent}, {}); }
inline Value asSi64(graph::Builder &b, Value x) {
  return b.cast(x, graph::si64Type(b.getContext()));
}
/// A constant vector of si64 or f32.
template <typename T>
  requires std::is_same_v<T, int64_t> || std::is_same_v<T, float>
Value listOf(graph::Builder &b, ArrayRef<T> values) {
  Type element = std::is_same_v<T, float> ? Type(Float32Type::get(b.getContext()))
                                          : graph::si64Type(b.getContext());
  return b.constant(graph::copyElements(
      graph::TensorType::get({Dim(values.size())}, element),
      {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T)}));
}
/// For the ops that do no arithmetic on bools, gives those as ui8.
Value asNumbers(graph::Builder &b, Value x);
Value asVector(graph::Builder &b, Value x);
/// `most` wins where it is below `least`.
inline Value clampTo(graph::Builder &b, Value x, Value least, Value most) {
  return b.create<graph::MinOp>(b.create<graph::MaxOp>(x, least), most);
}

Value partOfAxis(graph::Builder &b, Value x, int64_t axis, const Dim &first, const Dim &count);
/// `x` at one place of `axis`, without that axis.
Value atPlace(graph::Builder &b, Value x, int64_t axis, const Dim &place);
inline Value take(graph::Builder &b, Value x, Value indices) {
  return b.create<graph::GatherOp>(x, indices, 0);
}
/// Extends a row-major position by one more axis.
Value extendPosition(graph::Builder &b, Value position, Value index, const Dim &extent);
/// For each of `indices`, the row-major position in `shape` of its own place, with the index in
/// place of `axis`. The indices must be in range.
Value positionsAlong(graph::Builder &b, ArrayRef<Dim> shape, Value indices, int64_t axis);
/// The elements of `x` at those positions.
Value takeAlong(graph::Builder &b, Value x, Value indices, int64_t axis);
/// The checked positions of GatherElements and ScatterElements in `x`.
Value elementPositions(Node &node, graph::Builder &b, Value x, Value indices);

/// Whether any of the bools along `axes` is true. The axes stay, as in a reduction.
Value anyAlong(graph::Builder &b, Value bools, ArrayRef<int64_t> axes);
/// The ascending row-major positions where `mask` is true. Their number is a new symbol.
Value placesOfTrue(Node &node, graph::Builder &b, Value mask);
/// Requires that all of `holds` are true: now if they are constants, and otherwise in each run.
bool requireTrue(Node &node, graph::Builder &b, Value holds, StringRef what);
/// Reports a value that is not of integers.
bool requireIntegers(Node &node, Value value, StringRef role);

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_POSITIONS_H
