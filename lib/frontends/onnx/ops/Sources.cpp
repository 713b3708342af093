// Operators that make tensors from attributes and shapes.

#include "dialects/graph/Constants.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Ranges.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

static Value readValue(Node &node, Builder &b) {
  ElementsAttr value = node.tensor("value");
  if (!value)
    return {};
  return markPacked(b.constant(value), packedBitsOf(node.attribute("value")->t->dataType));
}

static Value importConstant(Node &node, Builder &b) {
  Type f32 = Float32Type::get(b.getContext());
  if (node.has("value"))
    return readValue(node, b);
  if (node.has("value_int"))
    return b.extents({node.integer("value_int", 0)}, {});
  if (node.has("value_float"))
    return b.constant(node.real("value_float", 0), f32);
  if (std::optional<Integers> values = node.integers("value_ints"))
    return listOf<int64_t>(b, *values);
  if (std::optional<ArrayRef<float>> values = node.reals("value_floats"))
    return listOf(b, *values);
  return node.fail("needs a dense, numeric value; strings and sparse tensors are not supported");
}

static Value importConstantOfShape(Node &node, Builder &b) {
  std::optional<Shape> shape = node.symbolicInput(0, "shape", Sign::NonNegative);
  Value given =
      node.has("value") ? readValue(node, b) : b.constant(0, Float32Type::get(b.getContext()));
  Value fill = node.single(given, "value");
  if (!shape || !fill || !node.requireTractable(*shape, elementOf(fill)))
    return {};
  return markPacked(b.broadcast(fill, *shape), packedBitsOf(given));
}

static Value importShape(Node &node, Builder &b) {
  ArrayRef<Dim> shape = shapeOf(node.input(0));
  if (node.opset() >= 15) {
    int64_t rank = shape.size();
    auto bound = [&](int64_t axis) {
      return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    int64_t start = bound(node.integer("start", 0)), end = bound(node.integer("end", rank));
    shape = shape.slice(start, std::max<int64_t>(end - start, 0));
  }
  return b.extents(shape, {Dim(shape.size())});
}

static Value importSize(Node &node, Builder &b) {
  return b.extents({typeOf(node.input(0)).getNumElements()}, {});
}

static Value importRange(Node &node, Builder &b) {
  return countRange(node, b, node.input(0), node.input(1), node.input(2));
}

static Value importEyeLike(Node &node, Builder &b) {
  Value x = node.input(0);
  if (rankOf(x) != 2)
    return node.fail("the input must have rank 2, but is {0}", typeOf(x).str());
  int64_t dataType = node.integer("dtype", 0);
  Type element = node.has("dtype") ? convertDataType(b.getContext(), dataType) : elementOf(x);
  if (!element)
    return node.fail("the element type {0} is not supported", dataTypeName(dataType));
  Value diagonal = diagonalNumbers(b, shapeOf(x)[0], shapeOf(x)[1]);
  return b.cast(b.create<EqOp>(diagonal, asTensor(b, node.integer("k", 0))), element);
}

static constexpr Operator kOperators[] = {
    {"Constant", 1, 0, Anything, importConstant},
    {"ConstantOfShape", 9, 1, Anything, importConstantOfShape},
    {"EyeLike", 9, 1, Anything, importEyeLike},
    {"Range", 11, 3, Numbers, importRange},
    {"Shape", 1, 1, Anything, importShape},
    {"Size", 1, 1, Anything, importSize},
};

ArrayRef<Operator> sourceOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
