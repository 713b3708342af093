// Views along one axis, and checks of operands.

#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

Value asNumbers(Builder &b, Value x) {
  if (!x || !isBool(elementOf(x)))
    return x;
  return b.cast(x, IntegerType::get(b.getContext(), 8, IntegerType::Unsigned));
}

Value asVector(Builder &b, Value x) { return x ? b.reshape(x, {typeOf(x).getNumElements()}) : x; }

Value partOfAxis(Builder &b, Value x, int64_t axis, const Dim &first, const Dim &count,
                 int64_t step) {
  if (!x)
    return {};
  Shape firsts(rankOf(x), 0), counts(shapeOf(x));
  firsts[axis] = first;
  counts[axis] = count;
  Integers steps(rankOf(x), 1);
  steps[axis] = step;
  return b.slice(x, firsts, counts, steps);
}

Value atPlace(Builder &b, Value x, int64_t axis, const Dim &place) {
  if (!x)
    return {};
  Shape shape(shapeOf(x));
  shape.erase(shape.begin() + axis);
  return b.reshape(partOfAxis(b, x, axis, place, 1), shape);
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
  return x ? partOfAxis(b, x, axis, shapeOf(x)[axis] - 1, shapeOf(x)[axis], -1) : x;
}

Value joinAxes(Builder &b, Value x, int64_t first, int64_t last) {
  if (!x)
    return {};
  Shape shape(shapeOf(x).take_front(first));
  shape.push_back(product(shapeOf(x).slice(first, last - first + 1)));
  llvm::append_range(shape, shapeOf(x).drop_front(last + 1));
  return b.reshape(x, shape);
}

Value zerosOf(Builder &b, ArrayRef<Dim> shape, Type element) {
  return b.broadcast(b.constant(0, element), shape);
}

Value tile(Site &site, Builder &b, Value x, ArrayRef<Dim> repeats) {
  x = b.expandToRank(x, std::ssize(repeats));
  if (!x)
    return {};
  Shape counts(rankOf(x) - repeats.size(), 1);
  llvm::append_range(counts, repeats);
  // Each repeated axis gets a new one before it, to broadcast along.
  Shape spread, repeated, result;
  for (auto [count, extent] : llvm::zip_equal(counts, shapeOf(x))) {
    if (count != 1) {
      spread.push_back(1);
      repeated.push_back(count);
    }
    spread.push_back(extent);
    repeated.push_back(extent);
    result.push_back(count * extent);
  }
  if (!site.requireTractable(repeated, elementOf(x)))
    return {};
  return b.reshape(b.broadcast(b.reshape(x, spread), repeated), result);
}

SmallVector<Value> meshGrid(Site &site, Builder &b, ArrayRef<Value> vectors, bool swaps) {
  auto axes = llvm::to_vector(llvm::seq<int64_t>(std::ssize(vectors)));
  if (swaps && axes.size() > 1)
    std::swap(axes[0], axes[1]);
  Shape shape;
  for (int64_t axis : axes)
    shape.push_back(typeOf(vectors[axis]).getNumElements());
  if (vectors.empty() || !site.requireTractable(shape, elementOf(vectors[0])))
    return {};
  SmallVector<Value> grids;
  for (auto [x, axis] : llvm::zip_equal(vectors, axes))
    grids.push_back(b.broadcast(alongAxis(b, asVector(b, x), axis, std::ssize(shape)), shape));
  return grids;
}

Value runningTotal(Builder &b, Value x, int64_t axis, Running how) {
  Value terms = how.isReversed ? backwards(b, x, axis) : x;
  if (terms && how.isExclusive) {
    Shape before(rankOf(x), 0), after = before;
    before[axis] = 1;
    after[axis] = -1;
    terms = b.pad(terms, b.constant(how.isProduct, elementOf(x)), before, after);
  }
  Value totals = b.create<CumulateOp>(terms, axis, how.isProduct);
  return how.isReversed ? backwards(b, totals, axis) : totals;
}

bool requireIntegers(Site &site, Value value, StringRef role) {
  if (value && !isInteger(elementOf(value)))
    site.fail("'{0}' must be integers, but is {1}", role, typeOf(value).str());
  return value && isInteger(elementOf(value));
}

Value ofRank(Site &site, Value value, int64_t rank, StringRef role) {
  if (value && rankOf(value) != rank)
    return site.fail("'{0}' must have {1} axes, but is {2}", role, rank, typeOf(value).str());
  return value;
}

Value ofShape(Site &site, Builder &b, Value value, ArrayRef<Dim> shape, StringRef role) {
  if (!value)
    return {};
  auto matches = [&](const Dim &actual, const Dim &needed) {
    return site.checks().equal(actual, needed, "'" + role + "' must fit the other inputs");
  };
  if (!llvm::equal(shapeOf(value), shape, matches))
    return site.fail("'{0}' must have the shape {1}, but is {2}", role, toString(shape),
                     typeOf(value).str());
  return b.reshape(value, shape);
}

Value ofIntegers(Site &site, Builder &b, Value value, StringRef role) {
  return requireIntegers(site, value, role) ? asSi64(b, value) : nullptr;
}

} // namespace ingot::frontends
