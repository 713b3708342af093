// Operators that read an image at computed positions.

#include "lib/frontends/Limits.h"
#include "lib/frontends/onnx/ops/Interpolation.h"
#include "lib/frontends/onnx/ops/Sliding.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

namespace {
/// Reads cells of `[images, channels, space...]`, with the channels as a new last axis. It is told
/// the cells of each spatial axis in turn, and those broadcast against each other.
class Sampler {
public:
  Sampler(Formula image, Formula which)
      : image(image), index(which), weight(which.like(1).to(mixingType(image))) {}

  const Dim &nextExtent() const { return shapeOf(image)[axis]; }
  void addAxis(Formula cells) {
    index = index * nextExtent() + nearestIndex(cells, nextExtent());
    ++axis;
  }
  void addAxis(Formula cells, Formula weights) {
    addAxis(cells);
    weight = weight * weights.to(mixingType(image));
  }

  Formula values() const {
    ArrayRef<Dim> shape = shapeOf(image);
    Formula table = image.moveAxis(1, rankOf(image) - 1);
    return table.reshape({shape[0] * product(shape.drop_front(2)), shape[1]}).gather(index, 0);
  }
  Formula weighted() const { return weigh(values().to(mixingType(image)), weight.trail(1)); }

private:
  Formula image, index, weight;
  int64_t axis = 2;
};
} // namespace

static Integers firstAxes(int64_t count) { return llvm::to_vector(llvm::seq(count)); }

/// `value`, which must be floats of `shape`.
static Formula floatsOfShape(Node &node, Builder &b, Value value, ArrayRef<Dim> shape,
                             StringRef role) {
  auto agree = [&](const Dim &actual, const Dim &needed) {
    return node.checks().equal(actual, needed, "'" + role + "' must be " + toString(shape));
  };
  if (!isFloat(elementOf(value)) || !std::ranges::equal(shapeOf(value), shape, agree))
    return {b, node.fail("'{0}' is {1}, but must be floats of the shape {2}", role,
                         typeOf(value).str(), toString(shape))};
  return Formula(b, value).reshape(shape);
}

//===----------------------------------------------------------------------===//
// Grids
//===----------------------------------------------------------------------===//

/// Mirrors cells into an axis: about its end cells if `aligned`, else about its outer edges.
static Formula reflect(Formula cells, const Dim &extent, bool aligned) {
  Dim period = maxOf((extent - aligned) * 2, 1);
  Formula phase = cells - (cells / period).floor() * period;
  return phase.min(-phase + (period - !aligned));
}

static Value importGridSample(Node &node, Builder &b) {
  Formula x(b, node.input(0));
  if (!node.requireRank(x, 3))
    return {};
  int64_t rank = rankOf(x) - 2;
  if (rankOf(node.input(1)) != rankOf(x))
    return node.fail("the input is {0} and the grid {1}, but their ranks must be equal",
                     typeOf(x).str(), typeOf(node.input(1)).str());
  StringRef mode = node.opset() < 20 ? node.choice("mode", {"bilinear", "nearest", "bicubic"})
                                     : node.choice("mode", {"linear", "nearest", "cubic"});
  StringRef padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  bool aligned = node.flag("align_corners"), mixes = mode != "nearest";
  int64_t reach = mode.ends_with("cubic") ? 2 : 1;
  if (mixes && isBool(elementOf(x)))
    return node.fail("mode '{0}' cannot mix bools", mode);

  Dim batch = shapeOf(x)[0], channels = shapeOf(x)[1];
  ArrayRef<Dim> space = shapeOf(node.input(1)).drop_front().drop_back();
  Dim points = product(space);
  Formula grid =
      floatsOfShape(node, b, node.input(1), joinShapes({batch, space, Dim(rank)}), "grid");
  Shape taps(mixes ? rank : 0, 2 * reach);
  if (!grid || !node.requireTractable(joinShapes({taps, {batch, points, channels}}), elementOf(x)))
    return {};
  grid = grid.to(mixingType(grid)).reshape({batch, points, rank});

  Sampler sampler(x, Formula::count(b, batch, 1));
  Formula inside = Formula::of(b, 0).equals(0);
  for (int64_t axis = 0; axis < rank; ++axis) {
    Dim extent = sampler.nextExtent();
    // A grid lists its coordinates from the last axis to the first.
    Formula unit = grid.at(2, rank - 1 - axis) + 1;
    Formula position = aligned ? unit / 2 * (extent - 1) : (unit * extent - 1) / 2;
    // Nothing changes further out, and an infinite position has no cells around it.
    if (padding != "reflection")
      position = position.clamp(-3, extent + 2);
    Formula cells = mixes ? cellsAround(position, reach, rank - axis + 1) : position.round();
    Formula read = padding == "reflection" ? reflect(cells, extent, aligned) : cells;
    if (!mixes) {
      inside = inside & isWithin(cells, extent);
      sampler.addAxis(read);
      continue;
    }
    Formula offset = cells - position;
    Formula weights = reach == 2 ? cubicWeight(offset, -0.75) : linearWeight(offset);
    sampler.addAxis(read, padding == "zeros" ? weights.where(isWithin(cells, extent), 0) : weights);
  }
  Formula result = mixes ? sampler.weighted().sum(firstAxes(rank)) : sampler.values();
  if (!mixes && padding == "zeros")
    result = result.where(inside.trail(1), 0);
  return result.to(elementOf(x))
      .reshape(joinShapes({batch, space, channels}))
      .moveAxis(rank + 1, 1);
}

static Value importAffineGrid(Node &node, Builder &b) {
  std::optional<Shape> size = node.symbolicInput(1, "size", Sign::NonNegative);
  if (!size)
    return {};
  if ((size->size() != 4 && size->size() != 5) || !llvm::all_of(*size, fitsExtent))
    return node.fail("'size' is {0}, but must be the shape of 2-D or 3-D images", toString(*size));
  ArrayRef<Dim> space = ArrayRef(*size).drop_front(2);
  auto rank = int64_t(space.size());
  Formula theta = floatsOfShape(node, b, node.input(0), {size->front(), rank, rank + 1}, "theta");
  if (!theta)
    return {};
  bool aligned = node.flag("align_corners");
  Type wide = mixingType(theta);
  auto column = [&](int64_t index) {
    return theta.to(wide).at(2, index).reshape(
        joinShapes({size->front(), Shape(rank, 1), Dim(rank)}));
  };
  Formula grid = column(rank);
  for (auto [axis, extent] : llvm::enumerate(space)) {
    int64_t trailing = rank - int64_t(axis);
    Formula centred = Formula::count(b, extent, trailing) * 2 - (extent - 1);
    grid = grid + column(trailing - 1) * (centred.to(wide) / maxOf(extent - aligned, 1));
  }
  return grid.to(elementOf(theta));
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
    {"Resize", 10, {1, 4}, Anything, importResize},
    {"RoiAlign", 10, 3, Floats, importRoiAlign},
    {"Upsample", 1, {1, 2}, Anything, importUpsample},
};

ArrayRef<Operator> resamplingOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
