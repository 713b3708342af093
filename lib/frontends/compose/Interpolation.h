// Reading between the cells of an image, as resizing and sampling do.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_INTERPOLATION_H
#define INGOT_LIB_FRONTENDS_COMPOSE_INTERPOLATION_H

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends {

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

/// How the cells around a position on one axis are mixed.
struct Mixing {
  /// That of the cubic kernel. Without one, the kernel is linear.
  std::optional<double> cubicSlope;
  /// Whether cells beyond the axis count for nothing, and not as its nearest end.
  bool excludesOutside = false;
  /// For antialiasing: the result's size over the input's, by which a kernel widens, and how many
  /// cells it can then reach on either side. Spare cells weigh 0.
  Value scale = {};
  Dim reach = 0;
};

/// Reads `axis` of `x` at each of the floats of the vector `position`.
Formula interpolate(Formula x, int64_t axis, Formula position, const Mixing &mixing);

/// How one axis is resized.
struct Stretch {
  int64_t axis;
  Dim from, to;
  /// The scale factor, if the model gave one, and else 0. It decides the positions even where
  /// rounding has made the size another multiple.
  double scale;

  /// The distance between the results in cells of the input, computed in `element`.
  Formula step(graph::Builder &b, Type element, bool aligned) const {
    Formula extent = Formula::of(b, from).to(element);
    if (aligned)
      return ((extent - 1) / (to - 1)).where(Formula::of(b, to) > 1, 0);
    return scale > 0 ? extent.like(1 / scale) : extent / to;
  }
};

/// Gives result `i` the cell floor((i + offset) * step), computed in f32.
Formula resizeNearest(Formula x, const Stretch &s, double offset = 0);

/// Reads cells of `[images, channels, space...]`, with the channels as a new last axis. It is told
/// the cells of each spatial axis in turn, and those broadcast against each other.
class Sampler {
public:
  Sampler(Formula image, Formula which)
      : image(image), index(which), weight(which.like(1).to(mixingType(image))) {}

  const Dim &nextExtent() const { return graph::shapeOf(image)[axis]; }
  void addAxis(Formula cells) {
    index = index * nextExtent() + nearestIndex(cells, nextExtent());
    ++axis;
  }
  void addAxis(Formula cells, Formula weights) {
    addAxis(cells);
    weight = weight * weights.to(mixingType(image));
  }

  Formula values() const {
    ArrayRef<Dim> shape = graph::shapeOf(image);
    Formula table = image.moveAxis(1, graph::rankOf(image) - 1);
    return table.reshape({shape[0] * product(shape.drop_front(2)), shape[1]}).gather(index, 0);
  }
  Formula weighted() const { return weigh(values().to(mixingType(image)), weight.trail(1)); }

private:
  Formula image, index, weight;
  int64_t axis = 2;
};

inline Integers firstAxes(int64_t count) { return llvm::to_vector(llvm::seq(count)); }
/// `value`, which must be floats of `shape`.
Formula floatsOfShape(Site &site, graph::Builder &b, Value value, ArrayRef<Dim> shape,
                      StringRef role);

/// Reads images at the points of `grid`, whose coordinates run from -1 to 1: over the end cells if
/// `aligned`, else over the outer edges. `mode` is "nearest", or ends in "linear" or "cubic";
/// `padding` is "zeros", "border" or "reflection".
Value sampleGrid(Site &site, graph::Builder &b, Value images, Value points, StringRef mode,
                 StringRef padding, bool aligned);
/// The grid for images of `size` that applies the affine maps `matrices`.
Value affineGrid(Site &site, graph::Builder &b, Value matrices, ArrayRef<Dim> size, bool aligned);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_INTERPOLATION_H
