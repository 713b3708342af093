// Operators that extend or crop the edges of a tensor.

#include "lib/frontends/Limits.h"
#include "lib/frontends/onnx/Positions.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// Pads one axis with its own elements. A negative amount crops first, so what it removes is not
/// repeated at the other end.
static Value repeatEdges(Node &node, Builder &b, Value x, int64_t axis, const Dim &before,
                         const Dim &after, StringRef mode) {
  Dim extent = shapeOf(x)[axis], padded = before + extent + after;
  Dim cropped = maxOf(before * -1, 0), kept = extent - cropped - maxOf(after * -1, 0);
  if (!node.checks().atMost(minOf(padded, 1), kept, "an empty axis has no elements to pad with"))
    return node.fail("mode '{0}' needs elements to pad with, but axis {1} of {2} keeps none", mode,
                     axis, typeOf(x).str());
  Value place = b.sub(b.iota(padded), asTensor(b, maxOf(before, 0)));
  if (mode == "edge") {
    place = clampTo(b, place, asTensor(b, 0), asTensor(b, kept - 1));
  } else if (mode == "wrap") {
    Value period = asTensor(b, maxOf(kept, 1));
    place = b.create<RemOp>(b.add(b.create<RemOp>(place, period), period), period);
  } else {
    Value period = asTensor(b, maxOf(kept * 2 - 2, 1));
    place = b.create<RemOp>(b.create<AbsOp>(place), period);
    place = b.create<MinOp>(place, b.sub(period, place));
  }
  return b.create<GatherOp>(x, b.add(place, asTensor(b, cropped)), axis);
}

static Value importPad(Node &node, Builder &b) {
  Value x = node.input(0);
  StringRef modes[] = {"constant", "reflect", "edge", "wrap"};
  StringRef mode = node.choice("mode", ArrayRef(modes).drop_back(node.opset() < 19));
  std::optional<Shape> pads = node.symbolicList("pads", 11, 1);
  if (!pads)
    return node.fail("needs 'pads', as an {0}", node.opset() < 11 ? "attribute" : "input");
  std::optional<Integers> axes = axesFrom(0, x);
  if (node.opset() >= 18)
    axes = node.axes(node.constantInput(3, "axes").value_or(*axes), rankOf(x));
  if (!axes)
    return {};
  if (pads->size() != 2 * axes->size())
    return node.fail("'pads' is {0}, but {1} axes need {2} values", toString(*pads), axes->size(),
                     2 * axes->size());
  if (!llvm::all_of(*pads, fitsExtent))
    return node.fail("'pads' is {0}, which is too large", toString(*pads));

  Shape before(rankOf(x), 0), after = before;
  for (auto [index, axis] : llvm::enumerate(*axes)) {
    before[axis] = (*pads)[index];
    after[axis] = (*pads)[axes->size() + index];
  }
  Value fill = node.opset() < 11 ? b.weakFloat(node.real("value", 0)) : node.input(2);
  if (mode == "constant")
    return b.pad(x, fill ? node.single(fill, "constant_value") : b.constant(0, elementOf(x)),
                 before, after);
  // The last axis goes first: its gather moves single elements, and the tensor is still smallest.
  for (int64_t axis = rankOf(x) - 1; x && axis >= 0; --axis)
    if (before[axis] != 0 || after[axis] != 0)
      x = repeatEdges(node, b, x, axis, before[axis], after[axis], mode);
  return x;
}

/// An odd difference crops or pads one more element at the end than at the start.
static Value importCenterCropPad(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<Shape> shape = node.symbolicInput(1, "shape", Sign::NonNegative);
  std::optional<Integers> axes =
      node.axes(node.integers("axes").value_or(axesFrom(0, x)), rankOf(x));
  if (!shape || !axes || !node.requireTractable(*shape, elementOf(x)))
    return {};
  if (shape->size() != axes->size() || !llvm::all_of(*shape, fitsExtent))
    return node.fail("'shape' is {0}, but must be {1} extents", toString(*shape), axes->size());
  Shape before(rankOf(x), 0), after = before;
  for (auto [axis, extent] : llvm::zip_equal(*axes, *shape)) {
    Dim growth = extent - shapeOf(x)[axis];
    before[axis] = floorDiv(maxOf(growth, 0), 2) - floorDiv(maxOf(growth * -1, 0), 2);
    after[axis] = growth - before[axis];
  }
  return b.pad(x, b.constant(0, elementOf(x)), before, after);
}

static constexpr Operator kOperators[] = {
    {"CenterCropPad", 18, 2, Anything, importCenterCropPad},
    {"Pad", 1, {1, 4}, Anything, importPad},
};

ArrayRef<Operator> paddingOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
