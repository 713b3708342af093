// Resolves the bounds of slices, and composes splits and gathers.

#include "lib/frontends/compose/Slices.h"
#include "lib/frontends/Limits.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

/// Exporters write an open end of a slice as this, as INT32_MAX or as INT64_MAX.
constexpr int64_t kOpenEnd = 1'000'000'000;

/// Counts a negative `bound` from the end of `extent`, and clamps it to [least, most].
static Dim resolveBound(Checks &checks, const Dim &bound, const Dim &extent, const Dim &least,
                        const Dim &most) {
  if (bound.isConstant() && (bound.constant() >= kOpenEnd || bound.constant() <= -kOpenEnd)) {
    bool isPositive = bound.constant() > 0;
    int64_t reach = isPositive ? bound.constant() : -(bound.constant() + 1);
    if (checks.atMost(extent, reach, "an axis cannot outgrow the open end of its slice"))
      return isPositive ? most : checks.min(least, most);
  }
  Dim place = bound;
  if (isLess(bound, 0) == 1 || !checks.assumeAtMost(0, bound))
    place = bound + extent * (checks.assumeAtMost(bound, -1) ? 1 : isLess(bound, 0));
  // Nothing need be assumed of x[::-1], which starts at `most` even on an empty axis.
  return place == most ? most : checks.min(checks.max(place, least), most);
}

/// The start, the end and the step of a slice along one axis, as rank-0 si64 tensors.
using Stride = std::array<Value, 3>;

/// Slices one axis by numbers that only a run can tell. They may be as large as INT64_MAX, so they
/// are clamped before they become symbols.
static Value sliceAtRunTime(Site &site, Builder &b, Value x, int64_t axis, const Stride &stride,
                            BeforeAxis before) {
  auto [start, end, step] = stride;
  Value zero = asTensor(b, 0), extent = asTensor(b, shapeOf(x)[axis]);
  if (!requireTrue(site, b, b.create<NotOp>(b.create<EqOp>(step, zero)), "a step cannot be zero"))
    return {};
  step = clampTo(b, step, asTensor(b, -kMaxExtent), asTensor(b, kMaxExtent));
  Value goesBack = b.create<LtOp>(step, zero), least = b.create<NegOp>(asSi64(b, goesBack));
  auto resolve = [&](Value bound, Value floor) {
    Value place = b.create<SelectOp>(b.create<LtOp>(bound, zero), b.add(bound, extent), bound);
    return clampTo(b, place, floor, b.add(extent, least));
  };
  Value first = resolve(start, before == BeforeAxis::Nothing ? least : zero),
        span = b.sub(resolve(end, least), first);
  span = b.create<MaxOp>(b.create<SelectOp>(goesBack, b.create<NegOp>(span), span), zero);
  Value pace = b.create<AbsOp>(step);
  Value count = b.div(b.add(span, b.sub(pace, asTensor(b, 1))), pace);

  Value both = b.concat({asVector(b, b.create<MaxOp>(first, zero)), asVector(b, count)}, 0);
  std::optional<Shape> part = site.symbolic(both, "slice", Sign::NonNegative);
  std::optional<Shape> fixed = site.known(step);
  if (!part)
    return {};
  if (!fixed || !fixed->front().isConstant())
    return b.create<GatherOp>(x, b.add(first, b.mul(b.iota(part->back()), step)), axis);
  Shape firsts(rankOf(x), 0), counts(shapeOf(x));
  Integers steps(rankOf(x), 1);
  firsts[axis] = part->front();
  counts[axis] = part->back();
  steps[axis] = fixed->front().constant();
  return b.slice(x, firsts, counts, steps);
}

Value sliceAlong(Site &site, Builder &b, Value x, ArrayRef<int64_t> stated, Value starts,
                 Value ends, Value strides, BeforeAxis before) {
  if (!x || !starts || !ends)
    return {};
  const Dim &length = shapeOf(starts)[0];
  if (!strides)
    strides = b.broadcast(asTensor(b, 1), length);
  std::optional<Integers> axes = site.axes(stated, rankOf(x));
  if (!axes)
    return {};
  Checks &checks = site.checks();
  for (Value list : {starts, ends, strides})
    if (!checks.equal(shapeOf(list)[0], axes->size(), "a slice's lists must have one length"))
      return site.fail(
          "has {0} starts, {1} ends, {2} axes and {3} steps, but needs as many of each", length,
          shapeOf(ends)[0], axes->size(), shapeOf(strides)[0]);

  Shape firsts(rankOf(x), 0), counts(shapeOf(x));
  Integers steps(rankOf(x), 1);
  SmallVector<std::pair<int64_t, Stride>> deferred;
  auto evaluate = [&](Value list) {
    SmallVector<std::optional<Dim>> elements = site.evaluator().evaluate(list).elements;
    elements.resize(axes->size());
    return elements;
  };
  for (auto [index, axis, start, end, stride] :
       llvm::enumerate(*axes, evaluate(starts), evaluate(ends), evaluate(strides))) {
    if (!start || !end || !stride || !stride->isConstant()) {
      deferred.push_back({axis,
                          {atPlace(b, starts, 0, index), atPlace(b, ends, 0, index),
                           atPlace(b, strides, 0, index)}});
      continue;
    }
    if (*stride == 0)
      return site.fail("a step cannot be zero");
    const Dim &extent = shapeOf(x)[axis];
    int64_t step = std::clamp(stride->constant(), -kMaxExtent, kMaxExtent);
    Dim most = step > 0 ? extent : extent - 1;
    // A slice of one element is there to be broadcast, for which its extent must be the constant 1.
    bool isSingle = start->isConstant() && end->isConstant() && step == 1 &&
                    (*start == -1 ? end->constant() >= kOpenEnd : *end - *start == 1);
    Checks clamps = isSingle ? checks.assumingOfData() : checks;
    Dim least = step > 0 ? 0 : -1;
    Dim first =
        resolveBound(clamps, *start, extent, before == BeforeAxis::Nothing ? least : 0, most);
    Dim stop = resolveBound(clamps, *end, extent, least, most);
    firsts[axis] = first == -1 ? 0 : first;
    counts[axis] = ceilDiv(clamps.max(step > 0 ? stop - first : first - stop, 0), std::abs(step));
    steps[axis] = counts[axis] == 0 || counts[axis] == 1 ? 1 : step;
  }
  x = b.slice(x, firsts, counts, steps);
  for (const auto &[axis, stride] : deferred)
    x = x ? sliceAtRunTime(site, b, x, axis, stride, before) : x;
  return x;
}

SmallVector<Value> splitInto(Site &site, Builder &b, Value x, int64_t axis, ArrayRef<Dim> sizes,
                             size_t count) {
  if (!llvm::all_of(sizes, fitsExtent)) {
    site.fail("'split' is {0}, which is too large", toString(sizes));
    return {};
  }
  const Dim &extent = shapeOf(x)[axis];
  Shape firsts{0};
  for (const Dim &size : sizes)
    firsts.push_back(firsts.back() + size);
  if (sizes.size() != count ||
      llvm::any_of(sizes, [](const Dim &size) { return isLess(size, 0) == 1; }) ||
      !site.checks().equal(firsts.back(), extent, "the parts of a split must add up to its axis")) {
    site.fail("cannot split an extent of {0} into {1} outputs of sizes {2}", extent, count,
              toString(sizes));
    return {};
  }
  SmallVector<Value> parts;
  for (auto [first, size] : llvm::zip(firsts, sizes))
    parts.push_back(partOfAxis(b, x, axis, first, size));
  return parts;
}

Value tuplePositions(Site &site, Builder &b, Value x, Value indices, int64_t batchRank) {
  if (!x || !site.requireRank(indices, 1, "'indices'"))
    return {};
  int64_t depth = shapeOf(indices).back().asConstant().value_or(0);
  ArrayRef<Dim> input = shapeOf(x), tuples = shapeOf(indices).drop_back();
  auto mismatch = [&] {
    return site.fail("the indices are {0}, which does not fit the input, {1}, with {2} batch axes",
                     typeOf(indices).str(), typeOf(x).str(), batchRank);
  };
  if (batchRank < 0 || batchRank > std::ssize(tuples) || depth < 1 || batchRank + depth > rankOf(x))
    return mismatch();

  Value position;
  for (int64_t axis = 0; axis < batchRank + depth; ++axis) {
    Value index;
    if (axis >= batchRank) {
      index = b.index(atPlace(b, indices, tuples.size(), axis - batchRank), input[axis]);
    } else if (site.checks().equal(tuples[axis], input[axis], "the batch axes must be equal")) {
      index = alongAxis(b, b.iota(tuples[axis]), axis, tuples.size());
    } else {
      return mismatch();
    }
    position = axis == 0 ? index : extendPosition(b, position, index, input[axis]);
  }
  return position;
}

Value gatherTuples(Site &site, Builder &b, Value x, Value indices, int64_t batchRank) {
  Value position = tuplePositions(site, b, x, indices, batchRank);
  if (!position)
    return {};
  ArrayRef<Dim> input = shapeOf(x);
  int64_t depth = shapeOf(indices).back().constant();
  Shape rows{product(input.take_front(batchRank + depth))};
  llvm::append_range(rows, input.drop_front(batchRank + depth));
  return b.create<GatherOp>(b.reshape(x, rows), position, 0);
}

} // namespace ingot::frontends
