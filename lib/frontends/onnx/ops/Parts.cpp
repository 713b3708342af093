// Views along one axis, and checks of operands.

#include "lib/frontends/onnx/ops/Parts.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;

Value withUnitAxis(Builder &b, Value x, int64_t axis) {
  if (!x)
    return {};
  Shape shape(shapeOf(x));
  shape.insert(shape.begin() + axis, 1);
  return b.reshape(x, shape);
}

Value withAxisMoved(Builder &b, Value x, int64_t from, int64_t to) {
  if (!x)
    return {};
  Integers order = axesFrom(0, x);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return b.transpose(x, order);
}

Value backwards(Builder &b, Value x, int64_t axis) {
  if (!x)
    return {};
  Shape starts(rankOf(x), 0);
  Integers steps(rankOf(x), 1);
  starts[axis] = shapeOf(x)[axis] - 1;
  steps[axis] = -1;
  return b.slice(x, starts, shapeOf(x), steps);
}

Value zerosOf(Builder &b, ArrayRef<Dim> shape, Type element) {
  return b.broadcast(b.constant(0, element), shape);
}

Value ofRank(Node &node, Value value, int64_t rank, StringRef role) {
  if (value && rankOf(value) != rank)
    return node.fail("'{0}' must have {1} axes, but is {2}", role, rank, typeOf(value).str());
  return value;
}

Value ofShape(Node &node, Builder &b, Value value, ArrayRef<Dim> shape, StringRef role) {
  if (!value)
    return {};
  auto matches = [&](const Dim &actual, const Dim &needed) {
    return node.checks().equal(actual, needed, "'" + role + "' must fit the other inputs");
  };
  if (!llvm::equal(shapeOf(value), shape, matches))
    return node.fail("'{0}' must have the shape {1}, but is {2}", role, toString(shape),
                     typeOf(value).str());
  return b.reshape(value, shape);
}

Value ofIntegers(Node &node, Builder &b, Value value, StringRef role) {
  return requireIntegers(node, value, role) ? asSi64(b, value) : nullptr;
}

} // namespace ingot::frontends::onnx
