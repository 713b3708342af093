// Non-maximum suppression.
//
// Each pair of an image and a class is one row, and all rows advance together. A row's candidates
// are sorted by score, and taken a block at a time:
//
//   1. Drop those of the block that overlap a box which the row has kept.
//   2. Settle the rest among themselves: keep[i] = no kept j < i overlaps i. Repeating this from
//      "keep all" fixes one more box each round at least, and ends at the greedy result.
//   3. Append the survivors to the row's kept boxes.
//
// That ends when every row is full or has no candidates left, so the work follows what is
// selected, and not the square of the number of boxes.

#include "lib/frontends/compose/Detection.h"
#include "lib/frontends/compose/Positions.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

constexpr int64_t kBlock = 64;

namespace {

class Suppression {
public:
  Suppression(Site &site, Builder &b, Value overlapLimit)
      : site(site), b(b), overlapLimit(overlapLimit) {}

  /// `scoreLimit` may be null.
  Value run(const Boxes &all, Value scores, Value scoreLimit, Value mostKept);

private:
  bool rankCandidates(Value scores, Value scoreLimit);
  SmallVector<Value> takeBlock(Value start, Value kept, Value keptCounts);
  Value settle(const Boxes &block, Value alive);
  Value overlaps(const Boxes &rowWise, const Boxes &columnWise);
  Value hasWork(Value start, Value keptCounts);
  Value describe(Value kept, Value keptCounts);

  Value number(const Dim &value) { return asTensor(b, value); }
  Value less(Value x, Value y) { return b.create<LtOp>(x, y); }
  Value both(Value x, Value y) { return b.create<AndOp>(x, y); }
  Value rowNumbers() { return alongAxis(b, b.iota(rows), 0, 2); }
  Value runningSum(Value x, int64_t axis) { return b.create<CumulateOp>(x, axis, false); }
  Value rowSums(Value x) { return b.create<ReduceSumOp>(x, ArrayRef<int64_t>{1}); }
  Boxes pick(Value ids) {
    return boxes.map([&](Value x) { return b.create<GatherOp>(x, ids, 0); });
  }
  /// `alive` without the boxes that one of `rivals`, [rows, others], `hits`.
  Value survivors(Value alive, Value rivals, Value hits);
  std::optional<Dim> greatest(Value counts, StringRef hint);

  Site &site;
  Builder &b;
  Value overlapLimit;
  /// Vectors over the boxes of all images. A box's id is its place in them.
  Boxes boxes;
  Dim classes, perImage, rows;
  /// The most boxes that a row can keep.
  Dim room;
  /// The ids of each row's candidates, best first, and as a column, how many of them are real.
  Value candidates, candidateCounts;
};

} // namespace

std::optional<Dim> Suppression::greatest(Value counts, StringRef hint) {
  Value most = b.create<MaxOp>(b.create<ReduceMaxOp>(counts, ArrayRef<int64_t>{0}), number(0));
  FailureOr<Shape> bound = b.bind(most, hint, "a number of boxes");
  return succeeded(bound) ? std::optional(bound->front()) : std::nullopt;
}

bool Suppression::rankCandidates(Value scores, Value scoreLimit) {
  Value places;
  if (scoreLimit) {
    // Few of a detector's scores pass, so they are packed to the left before they are sorted.
    Value passes = less(scoreLimit, scores), passing = placesOfTrue(site, b, passes);
    candidateCounts = rowSums(asSi64(b, passes));
    std::optional<Dim> width = greatest(candidateCounts, "candidates");
    if (!passing || !width)
      return false;
    Value column = b.iota(*width), first = b.sub(runningSum(candidateCounts, 0), candidateCounts);
    Value isReal = less(column, candidateCounts);
    places =
        b.create<GatherOp>(passing, b.create<SelectOp>(isReal, b.add(first, column), number(0)), 0);
    scores = b.create<SelectOp>(isReal, b.create<GatherOp>(asVector(b, scores), places, 0),
                                b.weakFloat(-INFINITY));
  } else {
    candidateCounts = b.broadcast(number(perImage), {rows, 1});
  }
  Value box = b.argsort(scores, 1, /*descending=*/true);
  if (places)
    box = b.create<RemOp>(takeAlong(b, places, box, 1), number(maxOf(perImage, 1)));
  candidates = extendPosition(b, b.div(rowNumbers(), number(maxOf(classes, 1))), box, perImage);
  return bool(candidates);
}

/// [rows, m] and [rows, n] give [rows, m, n]. A box without an area overlaps nothing.
Value Suppression::overlaps(const Boxes &rowWise, const Boxes &columnWise) {
  Boxes p = rowWise.map([&](Value x) { return alongAxis(b, x, 0, 2); });
  Boxes q = columnWise.map([&](Value x) { return x ? b.reshape(x, {rows, 1, shapeOf(x)[1]}) : x; });
  auto areaOf = [&](const Boxes &x) {
    return b.mul(b.sub(x.high[0], x.low[0]), b.sub(x.high[1], x.low[1]));
  };
  auto sharedSide = [&](int axis) {
    Value side = b.sub(b.create<MinOp>(p.high[axis], q.high[axis]),
                       b.create<MaxOp>(p.low[axis], q.low[axis]));
    return b.create<MaxOp>(side, b.weakFloat(0));
  };
  Value shared = b.mul(sharedSide(0), sharedSide(1));
  return less(overlapLimit, b.div(shared, b.sub(b.add(areaOf(p), areaOf(q)), shared)));
}

Value Suppression::survivors(Value alive, Value rivals, Value hits) {
  if (!rivals)
    return {};
  Value isHit = anyAlong(b, both(b.reshape(rivals, {rows, 1, shapeOf(rivals)[1]}), hits), {2});
  return both(alive, b.create<NotOp>(b.reshape(isHit, {rows, kBlock})));
}

Value Suppression::settle(const Boxes &block, Value alive) {
  Value isEarlier = less(b.iota(kBlock), alongAxis(b, b.iota(kBlock), 0, 2));
  Value hits = both(isEarlier, overlaps(block, block));
  FailureOr<SmallVector<Value>> settled =
      b.loop(anyAlong(b, alive, {0, 1}), alive, [&](ValueRange keep) -> SmallVector<Value> {
        Value next = survivors(alive, keep[0], hits);
        return {anyAlong(b, b.create<XorOp>(next, keep[0]), {0, 1}), next};
      });
  return succeeded(settled) ? settled->front() : nullptr;
}

Value Suppression::hasWork(Value start, Value keptCounts) {
  return anyAlong(b, both(less(start, candidateCounts), less(keptCounts, number(room))), {0, 1});
}

/// `kept` holds `room` ids for each row, and then a slot for whatever is not kept.
SmallVector<Value> Suppression::takeBlock(Value start, Value kept, Value keptCounts) {
  Value column = b.add(start, b.iota(kBlock));
  Value ids = b.create<GatherOp>(candidates,
                                 b.create<MinOp>(column, number(shapeOf(candidates)[1] - 1)), 1);
  Boxes block = pick(ids);

  std::optional<Dim> filled = greatest(keptCounts, "kept");
  if (!filled)
    return {nullptr};
  Value keptIds = b.reshape(partOfAxis(b, kept, 0, 0, rows * room), {rows, room});
  Value hits = overlaps(block, pick(partOfAxis(b, keptIds, 1, 0, *filled)));
  Value keep = settle(
      block, survivors(less(column, candidateCounts), less(b.iota(*filled), keptCounts), hits));

  Value slot = b.add(b.sub(keptCounts, number(1)), runningSum(asSi64(b, keep), 1));
  keep = both(keep, less(slot, number(room)));
  slot = b.create<SelectOp>(keep, extendPosition(b, rowNumbers(), slot, room), number(rows * room));
  kept = b.create<ScatterOp>(kept, asVector(b, ids), asVector(b, slot), StringRef("replace"));
  keptCounts = b.add(keptCounts, rowSums(asSi64(b, keep)));
  start = b.add(start, number(kBlock));
  return {hasWork(start, keptCounts), start, kept, keptCounts};
}

/// A row of image, class and box for each kept box.
Value Suppression::describe(Value kept, Value keptCounts) {
  Value slots = alongAxis(b, placesOfTrue(site, b, less(b.iota(room), keptCounts)), 0, 2);
  Value row = b.div(slots, number(maxOf(room, 1))), rowsPerImage = number(maxOf(classes, 1));
  Value box = b.create<RemOp>(b.create<GatherOp>(kept, slots, 0), number(maxOf(perImage, 1)));
  return b.concat({b.div(row, rowsPerImage), b.create<RemOp>(row, rowsPerImage), box}, 1);
}

Value Suppression::run(const Boxes &all, Value scores, Value scoreLimit, Value mostKept) {
  boxes = all;
  classes = shapeOf(scores)[1];
  perImage = shapeOf(scores)[2];
  rows = shapeOf(scores)[0] * classes;
  if (!rankCandidates(b.reshape(scores, {rows, perImage}), scoreLimit))
    return {};
  std::optional<Dim> most = greatest(b.create<MinOp>(candidateCounts, mostKept), "room");
  if (!most)
    return {};
  room = *most;

  Value zero = number(0), none = b.broadcast(zero, {rows, 1});
  FailureOr<SmallVector<Value>> last =
      b.loop(hasWork(zero, none), {zero, b.broadcast(zero, {rows * room + 1}), none},
             [&](ValueRange carried) { return takeBlock(carried[0], carried[1], carried[2]); });
  return succeeded(last) ? describe((*last)[1], (*last)[2]) : nullptr;
}

Value suppressOverlaps(Site &site, Builder &b, const Boxes &boxes, Value scores, Value overlapLimit,
                       Value scoreLimit, Value mostKept) {
  return Suppression(site, b, overlapLimit).run(boxes, scores, scoreLimit, mostKept);
}

} // namespace ingot::frontends
