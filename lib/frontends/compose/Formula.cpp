// The operands and the views of formulas.

#include "lib/frontends/compose/Formula.h"

namespace ingot::frontends {
using namespace graph;

Shape joinShapes(std::initializer_list<ArrayRef<Dim>> parts) {
  Shape shape;
  for (ArrayRef<Dim> part : parts)
    llvm::append_range(shape, part);
  return shape;
}

Formula Formula::count(graph::Builder &b, const Dim &length, int64_t trailing) {
  return Formula(b, b.iota(length)).trail(trailing);
}

Formula Formula::like(const Operand &operand) const {
  if (value && operand.number)
    return {*b, b->constant(*operand.number, elementOf(value))};
  if (value && operand.extent)
    return of(*b, *operand.extent).to(elementOf(value));
  return {*b, operand.value};
}

Formula Formula::moveAxis(int64_t from, int64_t to) const {
  if (!value)
    return *this;
  auto order = llvm::to_vector(llvm::seq(rankOf(value)));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(order);
}

Formula Formula::trail(int64_t count) const {
  return value ? reshape(joinShapes({shapeOf(value), Shape(count, 1)})) : *this;
}

Formula Formula::slice(int64_t axis, const Dim &start, const Dim &count, int64_t step) const {
  if (!value)
    return *this;
  Shape counts(shapeOf(value)), starts(counts.size(), 0);
  SmallVector<int64_t> steps(counts.size(), 1);
  starts[axis] = start;
  counts[axis] = count;
  steps[axis] = step;
  return {*b, b->slice(value, starts, counts, steps)};
}

Formula Formula::at(int64_t axis, int64_t index) const {
  if (!value)
    return *this;
  Shape shape(shapeOf(value));
  shape.erase(shape.begin() + axis);
  return slice(axis, index, 1).reshape(shape);
}

Formula Formula::fit(int64_t axis, const Dim &extent) const {
  if (!value || shapeOf(value)[axis] == extent)
    return *this;
  if (provablyAtMost(extent, shapeOf(value)[axis]))
    return slice(axis, 0, extent);
  Shape before(rankOf(value), 0), after = before;
  after[axis] = extent - shapeOf(value)[axis];
  return {*b, b->pad(value, like(0), before, after)};
}

Formula Formula::repeat(int64_t axis, const Dim &times) const {
  if (!value || times == 1)
    return *this;
  Shape result(shapeOf(value)), single = result;
  single.insert(single.begin() + axis + 1, 1);
  Shape repeated = single;
  repeated[axis + 1] = times;
  result[axis] = result[axis] * times;
  return reshape(single).broadcast(repeated).reshape(result);
}

} // namespace ingot::frontends
