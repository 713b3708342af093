// Operators that read an image at computed positions.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Interpolation.h"
#include "lib/frontends/onnx/ops/Sliding.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

//===----------------------------------------------------------------------===//
// Grids
//===----------------------------------------------------------------------===//

static Value importGridSample(Node &node, Builder &b) {
  StringRef mode = node.opset() < 20 ? node.choice("mode", {"bilinear", "nearest", "bicubic"})
                                     : node.choice("mode", {"linear", "nearest", "cubic"});
  StringRef padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  return sampleGrid(node, b, node.input(0), node.input(1), mode, padding,
                    node.flag("align_corners"));
}

static Value importAffineGrid(Node &node, Builder &b) {
  std::optional<Shape> size = node.symbolicInput(1, "size", Sign::NonNegative);
  return size ? affineGrid(node, b, node.input(0), *size, node.flag("align_corners")) : nullptr;
}

//===----------------------------------------------------------------------===//
// Regions of interest. The axes are [samples down, samples across, regions, rows, columns].
//===----------------------------------------------------------------------===//

/// The regions as `[columns, regions, 1, 1]`, so that each coordinate broadcasts over the bins.
static Formula readRegions(Node &node, Builder &b, int64_t columns, ArrayRef<int64_t> bins) {
  Value x = node.input(0), regions = node.input(1);
  if (rankOf(x) != 4)
    return {b, node.fail("the input must have a rank of 4, but is {0}", typeOf(x).str())};
  if (bins.size() != 2 || llvm::any_of(bins, [](int64_t n) { return n < 1 || n > INT32_MAX; }))
    return {b, node.fail("the pooled shape is {0}, but must be two positive sizes that fit 32 bits",
                         toString(Shape(bins)))};
  if (!node.requireRank(regions, 2, "'rois'"))
    return {b, nullptr};
  Formula table = floatsOfShape(node, b, regions, {shapeOf(regions)[0], columns}, "rois");
  return table.to(mixingType(x)).transpose({1, 0}).trail(2);
}

/// An extent that is the greatest of `counts`, and at least 1.
static std::optional<Dim> bindGreatest(Formula counts) {
  FailureOr<Shape> bound = counts.builder().bind(counts.toSi64().reduceAll<ReduceMaxOp>().max(0),
                                                 "samples", "the number of samples in a bin");
  return succeeded(bound) ? std::optional(maxOf(bound->front(), 1)) : std::nullopt;
}

static Value finishRegions(Node &node, Formula pooled, ArrayRef<int64_t> bins) {
  Value x = node.input(0);
  Shape shape{shapeOf(node.input(1))[0], bins[0], bins[1], shapeOf(x)[1]};
  return pooled.to(elementOf(x)).reshape(shape).moveAxis(3, 1);
}

static Value importRoiAlign(Node &node, Builder &b) {
  Formula x(b, node.input(0));
  Integers bins{node.integer("output_height", 1), node.integer("output_width", 1)};
  Formula regions = readRegions(node, b, 4, bins);
  if (!regions)
    return {};
  int64_t ratio = node.integer("sampling_ratio", 0);
  if (ratio < 0 || ratio > INT16_MAX)
    return node.fail("'sampling_ratio' is {0}, but must be from 0 to {1}", ratio, INT16_MAX);
  bool isCentred =
      node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  Value images = node.vector(node.input(2), shapeOf(regions)[1], "batch_indices", "regions");
  Sampler sampler(x, Formula(b, b.index(images, shapeOf(x)[0])).trail(2));
  regions = regions * node.real("spatial_scale", 1) - (isCentred ? 0.5 : 0);

  // Without a ratio, every region has as many samples as the largest, and ignores the spare ones.
  Formula total = regions.like(1), isUsed = total.equals(1);
  for (int64_t axis : {0, 1}) {
    Formula start = regions.at(0, 1 - axis), length = regions.at(0, 3 - axis) - start;
    Formula binLength = (isCentred ? length : length.max(1)) / double(bins[axis]);
    Formula count = ratio ? start.like(double(ratio)) : binLength.ceil().max(0);
    std::optional<Dim> samples = ratio ? Dim(ratio) : bindGreatest(count);
    if (!samples)
      return {};
    Formula bin = Formula::count(b, bins[axis], 1 - axis).to(mixingType(x));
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
  if (node.choice("mode", {"avg", "max"}) == "avg")
    return finishRegions(node, sampler.weighted().sum(firstAxes(4)) / total.max(1), bins);
  // ONNX takes the greatest weighted corner, and not the greatest interpolated value.
  Formula corners = sampler.weighted().where(isUsed.trail(1), -INFINITY);
  return finishRegions(node, corners.reduce<ReduceMaxOp>(firstAxes(4)).where(total > 0, 0), bins);
}

static Value importMaxRoiPool(Node &node, Builder &b) {
  Formula x(b, node.input(0));
  if (!node.require("pooled_shape"))
    return {};
  Integers bins = node.integers("pooled_shape").value_or(Integers());
  Formula regions = readRegions(node, b, 5, bins);
  if (!regions)
    return {};
  Sampler sampler(x, Formula(b, b.index(regions.at(0, 0).toSi64(), shapeOf(x)[0])));
  // Ties round away from zero.
  Formula scaled = regions * node.real("spatial_scale", 1);
  Formula corners = (scaled + 0.5).floor().where(scaled >= 0, (scaled - 0.5).ceil());

  Formula hasCells = Formula::of(b, 0).equals(0);
  for (int64_t axis : {0, 1}) {
    Formula start = corners.at(0, 2 - axis);
    Formula binLength = (corners.at(0, 4 - axis) - start + 1).max(1) / double(bins[axis]);
    Formula bin = Formula::count(b, bins[axis], 1 - axis).to(mixingType(x));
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
  return finishRegions(node, pooled.where(hasCells.trail(1), 0), bins);
}

//===----------------------------------------------------------------------===//
// Deformable convolution
//===----------------------------------------------------------------------===//

/// Samples every cell of every window, and multiplies the filter with those columns.
static Value importDeformConv(Node &node, Builder &b) {
  Formula x(b, node.input(0)), filter(b, node.input(1));
  std::optional<Sliding> sliding = readFilterSliding(node, filter, {.hasAutoPad = false});
  std::optional<Shape> counts = sliding ? sliding->countWindows(node) : std::nullopt;
  if (!counts)
    return {};
  Dim batch = shapeOf(x)[0], channels = shapeOf(x)[1], filters = shapeOf(filter)[0];
  int64_t groups = node.integer("group", 1), sets = node.integer("offset_group", 1);
  if (!requireGroups(node, channels, groups, "channels") ||
      !requireGroups(node, channels, sets, "channels") ||
      !requireGroups(node, filters, groups, "filters"))
    return {};
  if (!node.checks().equal(shapeOf(filter)[1] * groups, channels, "the filter must fit the input"))
    return node.fail("the input has {0} channels, but the filter is {1} in {2} groups", channels,
                     typeOf(filter).str(), groups);

  int64_t rank = rankOf(x) - 2;
  Type wide = mixingType(x);
  Dim cells = product(sliding->window), places = product(*counts),
      shared = floorDiv(channels, sets);
  Shape points{batch * sets, cells, places};
  if (!node.requireTractable(joinShapes({Shape(rank, 2), points, shared}), wide))
    return {};
  auto perCell = [&](Value value, int64_t count, StringRef role) {
    return floatsOfShape(node, b, value, joinShapes({{batch, cells * sets * count}, *counts}), role)
        .to(wide)
        .reshape({batch * sets, cells, count, places});
  };
  Formula offsets = perCell(node.input(2), rank, "offset");
  Formula images = x.reshape(joinShapes({{batch * sets, shared}, sliding->space}));
  if (!images)
    return {};
  Sampler sampler(images, Formula::count(b, batch * sets, 2));
  for (int64_t axis = 0; axis < rank; ++axis) {
    Formula position = sliding->coordinates(b, *counts, axis).to(wide) + offsets.at(2, axis);
    Formula around = cellsAround(position, 1, rank - axis + 2);
    Formula inside = isWithin(around, sampler.nextExtent());
    sampler.addAxis(around, linearWeight(around - position).where(inside, 0));
  }
  Formula columns = sampler.weighted().sum(firstAxes(rank)).reshape(joinShapes({points, shared}));
  if (Value mask = node.input(4))
    columns = columns * perCell(mask, 1, "mask").at(2, 0).trail(1);

  Dim depth = shapeOf(filter)[1] * cells;
  columns = columns.to(elementOf(x)).moveAxis(3, 1).reshape({batch, groups, depth, places});
  Formula result =
      filter.reshape({groups, floorDiv(filters, groups), depth}).apply<MatMulOp>(columns);
  return addChannelBias(node, result.reshape(joinShapes({{batch, filters}, *counts})),
                        node.input(3));
}

static constexpr Operator kOperators[] = {
    {"AffineGrid", 20, 2, Floats, importAffineGrid},
    {"DeformConv", 19, {3, 5}, Floats, importDeformConv},
    {"GridSample", 16, 2, Anything, importGridSample},
    {"MaxRoiPool", 1, 2, Floats, importMaxRoiPool},
    {"RoiAlign", 10, 3, Floats, importRoiAlign},
};

ArrayRef<Operator> resamplingOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
