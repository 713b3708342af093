// The operands and the views of formulas.

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Parts.h"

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
  return {*b, withAxisMoved(*b, value, from, to)};
}

Formula Formula::trail(int64_t count) const {
  return value ? reshape(joinShapes({shapeOf(value), Shape(count, 1)})) : *this;
}

Formula Formula::slice(int64_t axis, const Dim &start, const Dim &count, int64_t step) const {
  return {*b, partOfAxis(*b, value, axis, start, count, step)};
}

Formula Formula::at(int64_t axis, int64_t index) const {
  return {*b, atPlace(*b, value, axis, index)};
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
