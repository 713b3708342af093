// Composes adaptive pools: as plain ones where the windows are alike, and else from gathers.

#include "lib/frontends/compose/Adaptive.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

namespace {
/// The windows of one axis. All have as many cells as the longest, and repeat their last one.
struct Adaptive {
  Adaptive(Builder &b, const Dim &extent, const Dim &count)
      : longest(minOf(ceilDiv(extent, maxOf(count, 1)) + 1, extent)),
        steps(Formula::count(b, longest, 1)),
        starts(Formula::count(b, count) * extent / maxOf(count, 1)),
        lengths(((Formula::count(b, count) + 1) * extent + (count - 1)) / maxOf(count, 1) -
                starts) {}

  /// `[cells of a window, windows]`
  Formula cells() const { return starts + steps.min(lengths - 1); }

  Dim longest;
  Formula steps, starts, lengths;
};
} // namespace

/// The same windows as those of a plain pool, where they all have one size and one stride.
static std::optional<Sliding> asSliding(ArrayRef<Dim> space, ArrayRef<Dim> counts) {
  size_t rank = space.size();
  Sliding sliding{Shape(space), {}, {}, Integers(rank, 1), Shape(rank, 0), Shape(rank, 0)};
  for (auto [extent, count] : llvm::zip_equal(space, counts)) {
    Dim size = extent == count ? 1 : floorDiv(extent, maxOf(count, 1));
    if (!size.isConstant() || size == 0 || size * count != extent)
      return std::nullopt;
    sliding.window.push_back(size);
    sliding.strides.push_back(size.constant());
  }
  return sliding;
}

/// Reduces one axis after the other. `reduce` gets `[..., cells, windows, ...]` and their axis.
static Formula poolAdaptively(Formula x, ArrayRef<Dim> counts,
                              function_ref<Formula(Formula, const Adaptive &, int64_t)> reduce) {
  for (int64_t axis = 2; x && axis < rankOf(x); ++axis) {
    Shape shape(shapeOf(x));
    if (shape[axis] == counts[axis - 2])
      continue;
    Adaptive windows(x.builder(), shape[axis], counts[axis - 2]);
    shape[axis] = counts[axis - 2];
    x = reduce(x.gather(windows.cells(), axis), windows, axis).reshape(shape);
  }
  return x;
}

Formula averageAdaptively(Formula x, ArrayRef<Dim> counts) {
  ArrayRef<Dim> space = shapeOf(x).drop_front(2);
  if (product(counts) == 1)
    return x.reduce<ReduceMeanOp>(axesFrom(2, x));
  if (counts == space)
    return x;
  if (std::optional<Sliding> sliding = asSliding(space, counts))
    return averageWindows(x, *sliding, /*countsPadding=*/false);
  Formula wide = x.like(widen(x.builder(), x));
  auto average = [&](Formula cells, const Adaptive &windows, int64_t axis) {
    int64_t trailing = rankOf(x) - axis - 1;
    return cells.where((windows.steps < windows.lengths).trail(trailing), 0).sum(axis) /
           windows.lengths.to(elementOf(wide)).trail(trailing);
  };
  return poolAdaptively(wide, counts, average).to(elementOf(x));
}

Formula maximizeAdaptively(Formula x, ArrayRef<Dim> counts) {
  if (product(counts) == 1)
    return x.reduce<ReduceMaxOp>(axesFrom(2, x));
  if (std::optional<Sliding> sliding = asSliding(shapeOf(x).drop_front(2), counts))
    return maximizeWindows(x, *sliding);
  return poolAdaptively(x, counts, [](Formula cells, const Adaptive &, int64_t axis) {
    return cells.reduce<ReduceMaxOp>(axis);
  });
}

Formula adaptivePositions(Builder &b, ArrayRef<Dim> space, ArrayRef<Dim> counts) {
  if (std::optional<Sliding> sliding = asSliding(space, counts))
    return sliding->positions(b, counts);
  Formula positions = Formula::of(b, 0);
  Dim cells = 1, windows = 1;
  for (auto [extent, count] : llvm::zip_equal(space, counts)) {
    Adaptive own(b, extent, count);
    positions = positions.reshape({cells, 1, windows, 1}) * extent +
                own.cells().reshape({own.longest, 1, count});
    cells = cells * own.longest;
    windows = windows * count;
  }
  return positions.reshape({cells, windows});
}

} // namespace ingot::frontends
