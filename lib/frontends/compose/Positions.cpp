// Composes arithmetic on positions from graph ops.

#include "lib/frontends/compose/Positions.h"
#include "lib/frontends/Limits.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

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

Value elementPositions(Site &site, Builder &b, Value x, Value indices, int64_t picked) {
  if (!x || !indices)
    return {};
  bool fits = rankOf(indices) == rankOf(x);
  for (int64_t axis = 0; fits && axis < rankOf(x); ++axis)
    fits = axis == picked || site.checks().atMost(shapeOf(indices)[axis], shapeOf(x)[axis],
                                                  "the indices must fit the input");
  if (!fits)
    return site.fail("the indices are {0}, which does not fit the input, {1}",
                     typeOf(indices).str(), typeOf(x).str());
  // Once it is part of a position, an index out of range would reach a neighbouring row.
  return positionsAlong(b, shapeOf(x), b.index(indices, shapeOf(x)[picked]), picked);
}

Value anyAlong(Builder &b, Value bools, ArrayRef<int64_t> axes) {
  if (!bools || axes.empty())
    return bools;
  return b.cast(b.create<ReduceMaxOp>(asNumbers(b, bools), axes), elementOf(bools));
}

/// How many of `bools` are true: a constant where they are, and otherwise a symbol.
static std::optional<Shape> countTrue(Site &site, Builder &b, Value bools, StringRef hint,
                                      StringRef what) {
  Value count = b.create<ReduceSumOp>(asSi64(b, asVector(b, bools)), ArrayRef<int64_t>{0});
  // Any other expression would have a term for each element.
  if (std::optional<Shape> known = site.known(count); known && known->front().isConstant())
    return known;
  return b.bind(count, hint, what);
}

Value placesOfTrue(Site &site, Builder &b, Value mask) {
  mask = asVector(b, mask);
  if (!mask)
    return {};
  const Dim &length = shapeOf(mask)[0];
  if (std::optional<double> all = getUniformValue(mask))
    return b.iota(*all != 0 ? length : 0);
  std::optional<Shape> count = countTrue(site, b, mask, "count", "the number of selected elements");
  if (!count)
    return {};
  // A true element goes to the slot of its rank, from 1, and all the others to slot 0.
  Value rank = b.create<CumulateOp>(asSi64(b, mask), 0, /*product=*/false);
  Value slots =
      b.create<ScatterOp>(b.broadcast(asTensor(b, 0), {count->front() + 1}), b.iota(length),
                          b.create<SelectOp>(mask, rank, asTensor(b, 0)), StringRef("replace"));
  return partOfAxis(b, slots, 0, 1, count->front());
}

bool requireTrue(Site &site, Builder &b, Value holds, StringRef what) {
  std::optional<Shape> breaches =
      countTrue(site, b, b.create<NotOp>(holds), "faults", "the number of values that break this");
  if (!breaches)
    return false;
  if (site.checks().atMost(breaches->front(), 0, what))
    return true;
  site.fail("{0}", what);
  return false;
}

Value coordinatesOfNonZero(Site &site, Builder &b, Value x) {
  Type boolean = IntegerType::get(b.getContext(), 1);
  // Old exporters write a range as the NonZero of ones, whose length should stay known.
  std::optional<double> all = getUniformValue(x);
  Value mask = all ? b.broadcast(b.constant(*all != 0, boolean), shapeOf(x)) : b.cast(x, boolean);
  Value places = placesOfTrue(site, b, mask);
  if (!places)
    return {};
  if (rankOf(x) == 1)
    return b.expandToRank(places, 2);
  Shape extents, strides, column{rankOf(x), 1};
  for (auto [axis, extent] : llvm::enumerate(shapeOf(x))) {
    extents.push_back(maxOf(extent, 1));
    strides.push_back(maxOf(product(shapeOf(x).drop_front(axis + 1)), 1));
  }
  return b.create<RemOp>(b.div(places, b.extents(strides, column)), b.extents(extents, column));
}

Value scatterSlices(Site &site, Builder &b, Value x, size_t depth, Value positions, Value updates,
                    StringRef combine) {
  if (!x || !positions || !updates)
    return {};
  ArrayRef<Dim> slice = shapeOf(x).drop_front(depth);
  Shape needed(shapeOf(positions));
  llvm::append_range(needed, slice);
  auto isEqual = [&](const Dim &given, const Dim &extent) {
    return site.checks().equal(given, extent, "the updates must match the indices and the input");
  };
  if (!std::ranges::equal(shapeOf(updates), needed, isEqual))
    return site.fail("the updates are {0}, but the indices and the input need the shape {1}",
                     typeOf(updates).str(), toString(needed));

  Value rows = b.reshape(x, {product(shapeOf(x).take_front(depth)), product(slice)});
  updates = b.reshape(updates, {product(shapeOf(positions)), product(slice)});
  if (isBool(elementOf(x)) && combine != "replace") {
    // The sum of bools is their disjunction.
    combine = combine == "add" ? "max" : combine;
    rows = asNumbers(b, rows);
    updates = asNumbers(b, updates);
  }
  rows = b.create<ScatterOp>(rows, updates, asVector(b, positions), combine);
  return b.cast(b.reshape(rows, shapeOf(x)), elementOf(x));
}

static Value repeatEdges(Site &site, Builder &b, Value x, int64_t axis, const Dim &before,
                         const Dim &after, StringRef mode) {
  Dim extent = shapeOf(x)[axis], padded = before + extent + after;
  Dim cropped = maxOf(before * -1, 0), kept = extent - cropped - maxOf(after * -1, 0);
  if (!site.checks().atMost(minOf(padded, 1), kept, "an empty axis has no elements to pad with"))
    return site.fail("mode '{0}' needs elements to pad with, but axis {1} of {2} keeps none", mode,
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

Value padWithOwn(Site &site, Builder &b, Value x, ArrayRef<Dim> before, ArrayRef<Dim> after,
                 StringRef mode) {
  if (!x)
    return {};
  // The last axis goes first: its gather moves single elements, and the tensor is still smallest.
  for (int64_t axis = rankOf(x) - 1; x && axis >= 0; --axis)
    if (before[axis] != 0 || after[axis] != 0)
      x = repeatEdges(site, b, x, axis, before[axis], after[axis], mode);
  return x;
}

Value diagonalNumbers(Builder &b, const Dim &rows, const Dim &columns) {
  Value across = b.iota(columns);
  return b.sub(across, alongAxis(b, b.iota(rows), 0, 2));
}

Value keepTriangle(Builder &b, Value x, Value k, bool upper) {
  if (!x)
    return {};
  Value diagonal = diagonalNumbers(b, shapeOf(x).end()[-2], shapeOf(x).back());
  Value kept = upper ? b.create<LeOp>(k, diagonal) : b.create<LeOp>(diagonal, k);
  return b.create<SelectOp>(kept, x, b.constant(0, elementOf(x)));
}

Value countUpTo(Builder &b, Value marks, const Dim &length) {
  if (!marks)
    return {};
  Value none = b.broadcast(asTensor(b, 0), {length + 1});
  Value counts = b.create<ScatterOp>(none, b.broadcast(asTensor(b, 1), shapeOf(marks)), marks,
                                     StringRef("add"));
  return b.create<CumulateOp>(partOfAxis(b, counts, 0, 0, length), 0, /*product=*/false);
}

Value fromFront(Builder &b, Value indices) {
  if (!indices || !isInteger(elementOf(indices)))
    return indices;
  return b.cast(indices, IntegerType::get(b.getContext(), 64, IntegerType::Unsigned));
}

Value roll(Site &site, Builder &b, Formula x, ArrayRef<int64_t> axes, ArrayRef<Dim> shifts) {
  if (axes.size() != shifts.size() || !llvm::all_of(shifts, fitsExtent))
    return site.fail("'shifts' is {0}, but must be {1} distances", toString(shifts), axes.size());
  for (auto [stated, shift] : llvm::zip_equal(axes, shifts)) {
    std::optional<int64_t> axis = x ? site.axis(stated, rankOf(x)) : std::nullopt;
    if (!axis)
      return {};
    Dim extent = shapeOf(x)[*axis], wrapped = mod(shift, maxOf(extent, 1));
    if (wrapped != 0)
      x = x.like(b.concat(SmallVector<Value>{x.slice(*axis, extent - wrapped, wrapped),
                                             x.slice(*axis, 0, extent - wrapped)},
                          *axis));
  }
  return x;
}

} // namespace ingot::frontends
