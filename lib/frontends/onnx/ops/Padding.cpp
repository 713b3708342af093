// Operators that extend or crop the edges of a tensor.

#include "lib/frontends/Limits.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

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
  return padWithOwn(node, b, x, before, after, mode);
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
