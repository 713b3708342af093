// Composes arithmetic on positions from graph ops.

#include "lib/frontends/onnx/Positions.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;

Value asNumbers(Builder &b, Value x) {
  if (!x || !isBool(elementOf(x)))
    return x;
  return b.cast(x, IntegerType::get(b.getContext(), 8, IntegerType::Unsigned));
}

Value asVector(Builder &b, Value x) { return x ? b.reshape(x, {typeOf(x).getNumElements()}) : x; }

Value partOfAxis(Builder &b, Value x, int64_t axis, const Dim &first, const Dim &count) {
  if (!x)
    return {};
  Shape firsts(rankOf(x), 0), counts(shapeOf(x));
  firsts[axis] = first;
  counts[axis] = count;
  return b.slice(x, firsts, counts, Integers(rankOf(x), 1));
}

Value atPlace(Builder &b, Value x, int64_t axis, const Dim &place) {
  if (!x)
    return {};
  Shape shape(shapeOf(x));
  shape.erase(shape.begin() + axis);
  return b.reshape(partOfAxis(b, x, axis, place, 1), shape);
}

Value extendPosition(Builder &b, Value position, Value index, const Dim &extent) {
  return b.add(b.mul(position, asTensor(b, extent)), index);
}

Value positionsAlong(Builder &b, ArrayRef<Dim> shape, Value indices, int64_t axis) {
  if (!indices)
    return {};
  Value position;
  for (auto [own, count] : llvm::enumerate(shapeOf(indices))) {
    Value index = int64_t(own) == axis ? indices : alongAxis(b, b.iota(count), own, shape.size());
    position = own == 0 ? index : extendPosition(b, position, index, shape[own]);
  }
  return position;
}

Value takeAlong(Builder &b, Value x, Value indices, int64_t axis) {
  return x ? b.create<GatherOp>(asVector(b, x), positionsAlong(b, shapeOf(x), indices, axis), 0)
           : x;
}

Value elementPositions(Node &node, Builder &b, Value x, Value indices) {
  std::optional<int64_t> picked = node.axis(node.integer("axis", 0), rankOf(x));
  if (!picked)
    return {};
  bool fits = rankOf(indices) == rankOf(x);
  for (int64_t axis = 0; fits && axis < rankOf(x); ++axis)
    fits = axis == picked || node.checks().atMost(shapeOf(indices)[axis], shapeOf(x)[axis],
                                                  "the indices must fit the input");
  if (!fits)
    return node.fail("the indices are {0}, which does not fit the input, {1}",
                     typeOf(indices).str(), typeOf(x).str());
  // Once it is part of a position, an index out of range would reach a neighbouring row.
  return positionsAlong(b, shapeOf(x), b.index(indices, shapeOf(x)[*picked]), *picked);
}

Value anyAlong(Builder &b, Value bools, ArrayRef<int64_t> axes) {
  if (!bools || axes.empty())
    return bools;
  return b.cast(b.create<ReduceMaxOp>(asNumbers(b, bools), axes), elementOf(bools));
}

/// How many of `bools` are true: a constant where they are, and otherwise a symbol.
static std::optional<Shape> countTrue(Node &node, Builder &b, Value bools, StringRef hint,
                                      StringRef what) {
  Value count = b.create<ReduceSumOp>(asSi64(b, asVector(b, bools)), ArrayRef<int64_t>{0});
  // Any other expression would have a term for each element.
  if (std::optional<Shape> known = node.known(count); known && known->front().isConstant())
    return known;
  return b.bind(count, hint, what);
}

Value placesOfTrue(Node &node, Builder &b, Value mask) {
  mask = asVector(b, mask);
  if (!mask)
    return {};
  const Dim &length = shapeOf(mask)[0];
  if (std::optional<double> all = getUniformValue(mask))
    return b.iota(*all != 0 ? length : 0);
  std::optional<Shape> count = countTrue(node, b, mask, "count", "the number of selected elements");
  if (!count)
    return {};
  // A true element goes to the slot of its rank, from 1, and all the others to slot 0.
  Value rank = b.create<CumulateOp>(asSi64(b, mask), 0, /*product=*/false);
  Value slots =
      b.create<ScatterOp>(b.broadcast(asTensor(b, 0), {count->front() + 1}), b.iota(length),
                          b.create<SelectOp>(mask, rank, asTensor(b, 0)), StringRef("replace"));
  return partOfAxis(b, slots, 0, 1, count->front());
}

bool requireTrue(Node &node, Builder &b, Value holds, StringRef what) {
  std::optional<Shape> breaches =
      countTrue(node, b, b.create<NotOp>(holds), "faults", "the number of values that break this");
  if (!breaches)
    return false;
  if (node.checks().atMost(breaches->front(), 0, what))
    return true;
  node.fail("{0}", what);
  return false;
}

bool requireIntegers(Node &node, Value value, StringRef role) {
  if (value && !isInteger(elementOf(value)))
    node.fail("'{0}' must be integers, but is {1}", role, typeOf(value).str());
  return value && isInteger(elementOf(value));
}

} // namespace ingot::frontends::onnx
