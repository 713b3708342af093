// Finds the length of a range: as a number, as an expression, or else in the run.

#include "lib/frontends/compose/Ranges.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Positions.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

/// A range of float constants, which need not be whole numbers.
static Value floatRange(Site &site, Builder &b, double start, double limit, double delta,
                        Type element) {
  double count = std::ceil((limit - start) / delta);
  if (!std::isfinite(count) || count > double(kMaxExtent))
    return site.fail("cannot count from {0} to {1} in steps of {2}", start, limit, delta);
  Value steps = b.cast(b.iota(int64_t(std::max(count, 0.0))), element);
  return b.add(b.mul(steps, b.weakFloat(delta)), b.weakFloat(start));
}

/// The number of steps from `start` to before `limit`, computed in the run.
static Value countSteps(Site &site, Builder &b, Value start, Value limit, Value delta) {
  Value zero = b.constant(0, elementOf(start));
  if (!requireTrue(site, b, b.create<NotOp>(b.create<EqOp>(delta, zero)), "'delta' cannot be zero"))
    return {};
  if (isFloat(elementOf(start))) {
    auto wide = [&](Value x) { return b.cast(x, Float64Type::get(b.getContext())); };
    Value count = b.create<CeilOp>(b.div(b.sub(wide(limit), wide(start)), wide(delta)));
    if (!requireTrue(site, b, b.create<EqOp>(count, count), "a range cannot hold NaN"))
      return {};
    return b.create<MaxOp>(asSi64(b, count), asTensor(b, 0));
  }
  // The distance between two integers fits only an unsigned one.
  Type ui64 = IntegerType::get(b.getContext(), 64, IntegerType::Unsigned);
  Value rises = b.create<LtOp>(zero, delta), one = b.constant(1, ui64);
  Value low = b.create<SelectOp>(rises, start, limit),
        high = b.create<SelectOp>(rises, limit, start);
  Value distance = b.sub(b.cast(high, ui64), b.cast(low, ui64));
  Value pace = b.cast(b.create<AbsOp>(asSi64(b, delta)), ui64);
  return b.create<SelectOp>(b.create<LtOp>(low, high),
                            asSi64(b, b.add(b.div(b.sub(distance, one), pace), one)),
                            asTensor(b, 0));
}

static Value rangeAtRunTime(Site &site, Builder &b, ArrayRef<Value> given) {
  auto scalar = [&](size_t index) { return b.reshape(given[index], {}); };
  Value start = scalar(0), delta = scalar(2), steps = countSteps(site, b, start, scalar(1), delta);
  // The count is unknown by construction, so there is nothing for the evaluator to find.
  FailureOr<Shape> count = b.bind(steps, "count", "the length of a range");
  if (failed(count))
    return {};
  return b.add(b.mul(b.cast(b.iota(count->front()), elementOf(start)), delta), start);
}

Value countRange(Site &site, Builder &b, Value first, Value end, Value step) {
  if (!first || !end || !step)
    return {};
  std::array given{first, end, step};
  Type element = elementOf(first);
  for (auto [value, role] : llvm::zip_equal(given, std::array{"start", "limit", "delta"})) {
    if (elementOf(value) != element)
      return site.fail("'{0}' is {1}, but 'start' is {2}", role, elementName(elementOf(value)),
                       elementName(element));
    if (!site.single(value, role))
      return {};
  }
  auto numbers = llvm::map_to_vector(given, getUniformValue);
  if (isFloat(element) && !llvm::is_contained(numbers, std::nullopt))
    return floatRange(site, b, *numbers[0], *numbers[1], *numbers[2], element);

  std::optional<Shape> starts = site.known(first), limits = site.known(end);
  std::optional<Shape> deltas = site.known(step);
  if (!starts || !limits || !deltas || !deltas->front().isConstant())
    return rangeAtRunTime(site, b, given);
  const Dim &start = starts->front(), &limit = limits->front();
  int64_t delta = deltas->front().constant();
  if (delta == 0)
    return site.fail("cannot count from {0} to {1} in steps of {2}", start, limit, delta);
  if (!fitsExtent(start) || !fitsExtent(limit) || !fitsExtent(delta))
    return rangeAtRunTime(site, b, given);
  Dim distance = site.checks().max(delta > 0 ? limit - start : start - limit, 0);
  Value range = b.iota(ceilDiv(distance, std::abs(delta)));
  if (delta != 1)
    range = b.mul(range, b.weakInt(delta));
  if (start != 0)
    range = b.add(range, b.extents({start}, {}));
  return b.cast(range, element);
}

/// Each half counts from its own end.
Formula spaceEvenly(Formula first, Formula last, const Dim &count) {
  Formula index = Formula::count(first.builder(), count).toF64();
  Formula step = (last - first) / maxOf(count - 1, 1);
  return (first + step * index)
      .where(index < maxOf(floorDiv(count, 2), 1), last + step * (index - (count - 1)));
}

} // namespace ingot::frontends
