// Small steps that the importers of many operators have in common. Each takes a null Value
// silently.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_PARTS_H
#define INGOT_LIB_FRONTENDS_COMPOSE_PARTS_H

#include "dialects/graph/Constants.h"
#include "lib/frontends/compose/Site.h"

namespace ingot::frontends {

/// Casts f16 and bf16 to f32, for compositions whose steps would each lose too much in them.
inline Value widen(graph::Builder &b, Value x) {
  bool isHalf = x && (graph::elementOf(x).isF16() || graph::elementOf(x).isBF16());
  return isHalf ? b.cast(x, Float32Type::get(b.getContext())) : x;
}

/// Shapes a vector so that it broadcasts along `axis` of a tensor of `rank`.
inline Value alongAxis(graph::Builder &b, Value vector, int64_t axis, int64_t rank) {
  if (!vector)
    return {};
  Shape shape(graph::shapeOf(vector));
  shape.append(std::max<int64_t>(rank - axis - 1, 0), 1);
  return b.reshape(vector, shape);
}

/// The axes from `first` to the last of `x`.
inline Integers axesFrom(int64_t first, Value x) {
  return llvm::to_vector(llvm::seq<int64_t>(first, graph::rankOf(x)));
}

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

Value partOfAxis(graph::Builder &b, Value x, int64_t axis, const Dim &first, const Dim &count,
                 int64_t step = 1);
/// `x` at one place of `axis`, without that axis.
Value atPlace(graph::Builder &b, Value x, int64_t axis, const Dim &place);
Value withUnitAxis(graph::Builder &b, Value x, int64_t axis);
Value withAxisMoved(graph::Builder &b, Value x, int64_t from, int64_t to);
Value backwards(graph::Builder &b, Value x, int64_t axis);
/// Makes one axis of those from `first` to `last`.
Value joinAxes(graph::Builder &b, Value x, int64_t first, int64_t last);
Value zerosOf(graph::Builder &b, ArrayRef<Dim> shape, Type element);
/// Lays `x` end to end along each axis, as often as `repeats` says. The shorter of its shape and
/// that list gets leading ones.
Value tile(Site &site, graph::Builder &b, Value x, ArrayRef<Dim> repeats);
/// Broadcasts each of `vectors` over all their lengths, along its own axis. With `swaps`, the first
/// two trade axes. Empty after an error.
SmallVector<Value> meshGrid(Site &site, graph::Builder &b, ArrayRef<Value> vectors, bool swaps);

struct Running {
  bool isProduct, isExclusive, isReversed;
};
Value runningTotal(graph::Builder &b, Value x, int64_t axis, Running how);

/// Reports a value that is not of integers.
bool requireIntegers(Site &site, Value value, StringRef role);
/// `value`, which must have a rank of exactly `rank`.
Value ofRank(Site &site, Value value, int64_t rank, StringRef role);
/// `value`, which must have `shape`.
Value ofShape(Site &site, graph::Builder &b, Value value, ArrayRef<Dim> shape, StringRef role);
/// `value`, which must hold integers, as si64.
Value ofIntegers(Site &site, graph::Builder &b, Value value, StringRef role);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_PARTS_H
