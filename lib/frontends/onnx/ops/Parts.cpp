// Views along one axis, and checks of operands.

#include "lib/frontends/onnx/ops/Parts.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;

static Value sliceAlong(Builder &b, Value x, int64_t axis, const Dim &start, const Dim &count,
                        int64_t step) {
  Shape starts(rankOf(x), 0), counts(shapeOf(x));
  Integers steps(rankOf(x), 1);
  starts[axis] = start;
  counts[axis] = count;
  steps[axis] = step;
  return b.slice(x, starts, counts, steps);
}

Value partOf(Builder &b, Value x, int64_t axis, const Dim &start, const Dim &count) {
  if (!x || (start == 0 && count == shapeOf(x)[axis]))
    return x;
  return sliceAlong(b, x, axis, start, count, 1);
}

Value entryOf(Builder &b, Value x, int64_t axis, const Dim &place) {
  if (!x)
    return {};
  Shape shape(shapeOf(x));
  shape.erase(shape.begin() + axis);
  return b.reshape(partOf(b, x, axis, place, 1), shape);
}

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
  return x ? sliceAlong(b, x, axis, shapeOf(x)[axis] - 1, shapeOf(x)[axis], -1) : nullptr;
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
  if (value && !isInteger(elementOf(value)))
    return node.fail("'{0}' must hold integers, but is {1}", role, typeOf(value).str());
  return b.cast(value, si64Type(b.getContext()));
}

void forbid(Node &node, Builder &b, Value faults, const Twine &need) {
  Value ones = b.expandToRank(b.cast(faults, si64Type(b.getContext())), 1);
  if (!ones)
    return;
  FailureOr<Shape> count = b.bind(b.create<ReduceSumOp>(ones, axesFrom(0, ones)), "faults", need);
  if (succeeded(count) && !node.checks().equal(count->front(), 0, need))
    node.fail("{0}", need.str());
}

} // namespace ingot::frontends::onnx
