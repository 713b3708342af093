// Operators that sort, select or count elements.

#include "dialects/graph/Constants.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

static Value importNonZero(Node &node, Builder &b) {
  return coordinatesOfNonZero(node, b, node.input(0));
}

static Value importCompress(Node &node, Builder &b) {
  Value x = node.has("axis") ? node.input(0) : asVector(b, node.input(0));
  Value condition = node.input(1);
  if (rankOf(condition) != 1 || !isBool(elementOf(condition)))
    return node.fail("'condition' must be a vector of bools, but is {0}", typeOf(condition).str());
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(x));
  return axis ? b.create<GatherOp>(x, placesOfTrue(node, b, condition), *axis) : nullptr;
}

static Value importTopK(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<int64_t> axis = node.axis(node.integer("axis", -1), rankOf(x));
  std::optional<Shape> k;
  if (node.opset() < 10 && node.require("k"))
    k = Shape{node.integer("k", 0)};
  else if (node.opset() >= 10)
    k = node.symbolic(node.single(node.input(1), "K"), "K", Sign::NonNegative);
  if (!axis || !k)
    return node.fail("needs 'K', as an input");
  const Dim &count = k->front(), &extent = shapeOf(x)[*axis];
  if (isLess(count, 0) == 1 || !node.checks().atMost(count, extent, "'K' cannot exceed its axis"))
    return node.fail("cannot take {0} of the {1} elements on axis {2}", count, extent, *axis);
  // Any order is right for sorted = 0, and so this one is.
  if (node.opset() >= 11)
    node.flag("sorted", true);
  bool largest = node.opset() < 11 || node.flag("largest", true);
  Value indices = partOfAxis(b, b.argsort(x, *axis, largest), *axis, 0, count);
  node.setOutput(1, indices);
  return takeAlong(b, x, indices, *axis);
}

/// The stable order that sorts the rows of a matrix lexicographically.
static Value sortRows(Builder &b, Value rows) {
  const Dim &width = shapeOf(rows)[1];
  if (width == 1)
    return b.argsort(asVector(b, rows), 0, /*descending=*/false);
  // A stable sort by each column in turn, from the last.
  Value zero = asTensor(b, 0), columns = asTensor(b, width);
  FailureOr<SmallVector<Value>> sorted =
      b.loop(b.create<LtOp>(zero, columns), {columns, b.iota(shapeOf(rows)[0])},
             [&](ValueRange carried) -> SmallVector<Value> {
               Value column = b.sub(carried[0], asTensor(b, 1)), order = carried[1];
               Value keys = take(b, b.create<GatherOp>(rows, column, 1), order);
               return {b.create<LtOp>(zero, column), column,
                       take(b, order, b.argsort(keys, 0, /*descending=*/false))};
             });
  return succeeded(sorted) ? sorted->back() : nullptr;
}

/// Whether each row of a sorted matrix differs from the one before. As in NumPy, NaNs are equal.
static Value startsGroup(Builder &b, Value rows) {
  if (!rows)
    return {};
  Value place = b.iota(shapeOf(rows)[0]), zero = asTensor(b, 0);
  Value previous = take(b, rows, b.create<MaxOp>(b.sub(place, asTensor(b, 1)), zero));
  Value differs = b.create<NotOp>(b.create<EqOp>(rows, previous));
  if (isFloat(elementOf(rows)))
    differs = b.create<AndOp>(
        differs, b.create<OrOp>(b.create<EqOp>(rows, rows), b.create<EqOp>(previous, previous)));
  return b.create<OrOp>(b.create<EqOp>(place, zero), asVector(b, anyAlong(b, differs, {1})));
}

static Value importUnique(Node &node, Builder &b) {
  Value x = node.has("axis") ? node.input(0) : asVector(b, node.input(0));
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(x));
  if (!axis)
    return {};
  Integers axes = axesFrom(0, x);
  std::rotate(axes.begin(), axes.begin() + *axis, axes.begin() + *axis + 1);
  Value rows = b.transpose(asNumbers(b, x), axes);
  const Dim &length = shapeOf(x)[*axis];
  rows = b.reshape(rows, {length, product(shapeOf(rows).drop_front())});

  Value order = sortRows(b, rows), starts = startsGroup(b, take(b, rows, order));
  // The sort is stable, so each group starts with its first occurrence.
  Value firsts = take(b, order, placesOfTrue(node, b, starts));
  if (!firsts)
    return {};
  Value zero = asTensor(b, 0), one = asTensor(b, 1);
  Value group = b.sub(b.create<CumulateOp>(asSi64(b, starts), 0, /*product=*/false), one);
  if (!node.flag("sorted", true)) {
    Value byOccurrence = b.argsort(firsts, 0, /*descending=*/false);
    group = take(b, b.argsort(byOccurrence, 0, /*descending=*/false), group);
    firsts = take(b, firsts, byOccurrence);
  }
  if (node.hasOutput(1))
    node.setOutput(1, firsts);
  if (node.hasOutput(2))
    node.setOutput(
        2, b.create<ScatterOp>(b.broadcast(zero, {length}), group, order, StringRef("replace")));
  if (node.hasOutput(3))
    node.setOutput(3, b.create<ScatterOp>(b.broadcast(zero, shapeOf(firsts)),
                                          b.broadcast(one, {length}), group, StringRef("add")));
  return b.create<GatherOp>(x, firsts, *axis);
}

static constexpr Operator kOperators[] = {
    {"Compress", 9, 2, Anything, importCompress},
    {"NonZero", 9, 1, Anything, importNonZero},
    {"TopK", 1, {1, 2}, Numbers, importTopK, 2},
    {"Unique", 11, 1, Anything, importUnique, {1, 4}},
};

ArrayRef<Operator> selectionOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
