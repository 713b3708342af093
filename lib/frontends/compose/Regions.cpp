// Samples regions of interest, and the windows of deformable convolutions.

#include "lib/frontends/compose/Detection.h"
#include "lib/frontends/compose/Interpolation.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

//===----------------------------------------------------------------------===//
// Regions of interest. The axes are [samples down, samples across, regions, rows, columns].
//===----------------------------------------------------------------------===//

/// The regions as `[columns, regions, 1, 1]`, so that each coordinate broadcasts over the bins.
static Formula readRegions(Site &site, Builder &b, const Regions &given, int64_t columns) {
  Value x = given.images, regions = given.boxes;
  ArrayRef<int64_t> bins = given.bins;
  if (rankOf(x) != 4)
    return {b, site.fail("the input must have a rank of 4, but is {0}", typeOf(x).str())};
  if (bins.size() != 2 || llvm::any_of(bins, [](int64_t n) { return n < 1 || n > INT32_MAX; }))
    return {b, site.fail("the pooled shape is {0}, but must be two positive sizes that fit 32 bits",
                         toString(Shape(bins)))};
  if (!site.requireRank(regions, 2, "'rois'"))
    return {b, nullptr};
  Formula table = floatsOfShape(site, b, regions, {shapeOf(regions)[0], columns}, "rois");
  return table.to(mixingType(x)).transpose({1, 0}).trail(2);
}

/// An extent that is the greatest of `counts`, and at least 1.
static std::optional<Dim> bindGreatest(Formula counts) {
  FailureOr<Shape> bound = counts.builder().bind(counts.toSi64().reduceAll<ReduceMaxOp>().max(0),
                                                 "samples", "the number of samples in a bin");
  return succeeded(bound) ? std::optional(maxOf(bound->front(), 1)) : std::nullopt;
}

static Value finishRegions(Formula pooled, const Regions &given) {
  Value x = given.images;
  Shape shape{shapeOf(given.boxes)[0], given.bins[0], given.bins[1], shapeOf(x)[1]};
  return pooled.to(elementOf(x)).reshape(shape).moveAxis(3, 1);
}

Value alignRegions(Site &site, Builder &b, const Regions &given, Value owners, int64_t ratio,
                   bool isCentred, bool takesMaxima) {
  Formula x(b, given.images), regions = readRegions(site, b, given, 4);
  if (!regions)
    return {};
  if (ratio < 0 || ratio > INT16_MAX)
    return site.fail("'sampling_ratio' is {0}, but must be from 0 to {1}", ratio, INT16_MAX);
  Value images = site.vector(owners, shapeOf(regions)[1], "batch_indices", "regions");
  Sampler sampler(x, Formula(b, b.index(images, shapeOf(x)[0])).trail(2));
  regions = regions * given.scale - (isCentred ? 0.5 : 0);

  // Without a ratio, every region has as many samples as the largest, and ignores the spare ones.
  Formula total = regions.like(1), isUsed = total.equals(1);
  for (int64_t axis : {0, 1}) {
    Formula start = regions.at(0, 1 - axis), length = regions.at(0, 3 - axis) - start;
    Formula binLength = (isCentred ? length : length.max(1)) / double(given.bins[axis]);
    Formula count = ratio ? start.like(double(ratio)) : binLength.ceil().max(0);
    std::optional<Dim> samples = ratio ? Dim(ratio) : bindGreatest(count);
    if (!samples)
      return {};
    Formula bin = Formula::count(b, given.bins[axis], 1 - axis).to(mixingType(x));
    Formula sample = Formula::count(b, *samples, 4 - axis).to(mixingType(x));
    Formula position = start + bin * binLength + (sample + 0.5) * binLength / count;

    Dim extent = sampler.nextExtent();
    Formula counts = (sample < count) & (position >= -1) & (position <= extent);
    position = position.clamp(0, extent - 1);
    Formula cells = cellsAround(position, 1, 6 - axis);
    sampler.addAxis(cells, linearWeight(cells - position).where(counts, 0));
    total = total * count;
    isUsed = isUsed & (sample < count);
  }
  total = total.trail(1);
  if (!takesMaxima)
    return finishRegions(sampler.weighted().sum(firstAxes(4)) / total.max(1), given);
  // ONNX takes the greatest weighted corner, and not the greatest interpolated value.
  Formula corners = sampler.weighted().where(isUsed.trail(1), -INFINITY);
  return finishRegions(corners.reduce<ReduceMaxOp>(firstAxes(4)).where(total > 0, 0), given);
}

Value poolRegions(Site &site, Builder &b, const Regions &given) {
  Formula x(b, given.images), regions = readRegions(site, b, given, 5);
  if (!regions)
    return {};
  Sampler sampler(x, Formula(b, b.index(regions.at(0, 0).toSi64(), shapeOf(x)[0])));
  // Ties round away from zero.
  Formula scaled = regions * given.scale;
  Formula corners = (scaled + 0.5).floor().where(scaled >= 0, (scaled - 0.5).ceil());

  Formula hasCells = Formula::of(b, 0).equals(0);
  for (int64_t axis : {0, 1}) {
    Formula start = corners.at(0, 2 - axis);
    Formula binLength = (corners.at(0, 4 - axis) - start + 1).max(1) / double(given.bins[axis]);
    Formula bin = Formula::count(b, given.bins[axis], 1 - axis).to(mixingType(x));
    Formula first = ((bin * binLength).floor() + start).toSi64().clamp(0, sampler.nextExtent());
    Formula end = (((bin + 1) * binLength).ceil() + start).toSi64().clamp(0, sampler.nextExtent());
    std::optional<Dim> samples = bindGreatest(end - first);
    if (!samples)
      return {};
    // A bin that is smaller than the largest reads its last cell again.
    sampler.addAxis((first + Formula::count(b, *samples, 4 - axis)).min(end - 1));
    hasCells = hasCells & (first < end);
  }
  Formula pooled = sampler.values().reduce<ReduceMaxOp>(firstAxes(2));
  return finishRegions(pooled.where(hasCells.trail(1), 0), given);
}

//===----------------------------------------------------------------------===//
// Deformable convolution
//===----------------------------------------------------------------------===//

/// Samples every cell of every window, and multiplies the filter with those columns.
Value convolveDeformed(Site &site, Formula x, Formula filter, const Sliding &sliding,
                       int64_t groups, const Deformation &deformation) {
  Builder &b = x.builder();
  std::optional<Shape> counts = sliding.countWindows(site);
  if (!counts)
    return {};
  Dim batch = shapeOf(x)[0], channels = shapeOf(x)[1], filters = shapeOf(filter)[0];
  int64_t sets = deformation.groups;
  if (!requireGroups(site, channels, groups, "channels") ||
      !requireGroups(site, channels, sets, "channels") ||
      !requireGroups(site, filters, groups, "filters"))
    return {};
  if (!site.checks().equal(shapeOf(filter)[1] * groups, channels, "the filter must fit the input"))
    return site.fail("the input has {0} channels, but the filter is {1} in {2} groups", channels,
                     typeOf(filter).str(), groups);

  int64_t rank = rankOf(x) - 2;
  Type wide = mixingType(x);
  Dim cells = product(sliding.window), places = product(*counts), shared = floorDiv(channels, sets);
  Shape points{batch * sets, cells, places};
  if (!site.requireTractable(joinShapes({Shape(rank, 2), points, shared}), wide))
    return {};
  auto perCell = [&](Value value, int64_t count, StringRef role) {
    return floatsOfShape(site, b, value, joinShapes({{batch, cells * sets * count}, *counts}), role)
        .to(wide)
        .reshape({batch * sets, cells, count, places});
  };
  Formula offsets = perCell(deformation.offsets, rank, "offset");
  Formula images = x.reshape(joinShapes({{batch * sets, shared}, sliding.space}));
  if (!images)
    return {};
  Sampler sampler(images, Formula::count(b, batch * sets, 2));
  for (int64_t axis = 0; axis < rank; ++axis) {
    Formula position = sliding.coordinates(b, *counts, axis).to(wide) + offsets.at(2, axis);
    Formula around = cellsAround(position, 1, rank - axis + 2);
    Formula inside = isWithin(around, sampler.nextExtent());
    sampler.addAxis(around, linearWeight(around - position).where(inside, 0));
  }
  Formula columns = sampler.weighted().sum(firstAxes(rank)).reshape(joinShapes({points, shared}));
  if (Value mask = deformation.mask)
    columns = columns * perCell(mask, 1, "mask").at(2, 0).trail(1);

  Dim depth = shapeOf(filter)[1] * cells;
  columns = columns.to(elementOf(x)).moveAxis(3, 1).reshape({batch, groups, depth, places});
  Formula result =
      filter.reshape({groups, floorDiv(filters, groups), depth}).apply<MatMulOp>(columns);
  return result.reshape(joinShapes({{batch, filters}, *counts}));
}

} // namespace ingot::frontends
