// Convolutions, pools, and the other operators that slide a window.

#include "lib/frontends/compose/Windows.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

namespace {
/// An operand as `[batch, channels, space...]`. torch also takes one without the batch.
struct Images {
  Formula x;
  bool isBatched;

  ArrayRef<Dim> planes() const { return shapeOf(x).take_front(2); }
  ArrayRef<Dim> space() const { return shapeOf(x).drop_front(2); }
  Value restore(Value result) const {
    return isBatched || !result ? result
                                : x.builder().reshape(result, shapeOf(result).drop_front());
  }
};
} // namespace

static std::optional<Images> readImages(Node &node, Builder &b, StringRef name, int64_t rank) {
  Value x = node.tensor(name);
  if (!node.requireRank(x, rank + 1, rank + 2))
    return std::nullopt;
  return Images{{b, b.expandToRank(x, rank + 2)}, rankOf(x) == rank + 2};
}

/// `self`, with as many spatial axes as the operator's name says.
static std::optional<Images> readImages(Node &node, Builder &b) {
  StringRef name = node.name();
  return readImages(node, b, "self", name.contains("1d") ? 1 : name.contains("3d") ? 3 : 2);
}

/// `count` numbers of at least `least`, which is also their default unless there is a `fallback`.
static Integers readPerAxis(Node &node, StringRef name, size_t count, int64_t least,
                            ArrayRef<int64_t> fallback = {}) {
  Integers standIn(count, least);
  Integers values = node.repeated(name, count, fallback.empty() ? standIn : fallback);
  auto fits = [&](int64_t value) { return value >= least && value <= INT32_MAX; };
  if (values.size() == count && llvm::all_of(values, fits))
    return values;
  node.fail("'{0}' is {1}, but each must be at least {2} and fit 32 bits", name,
            toString(Shape(ArrayRef(values))), least);
  return standIn;
}

static Sliding readSliding(Node &node, ArrayRef<Dim> space, ArrayRef<Dim> window,
                           ArrayRef<int64_t> defaultStrides = {}) {
  size_t rank = space.size();
  Sliding sliding{.space = Shape(space),
                  .window = Shape(window),
                  .strides = readPerAxis(node, "stride", rank, 1, defaultStrides),
                  .dilations = readPerAxis(node, "dilation", rank, 1),
                  .ceilMode = node.flag("ceil_mode")};
  if (node.overload() != "padding") {
    sliding.before = sliding.after =
        Shape(ArrayRef<int64_t>(readPerAxis(node, "padding", rank, 0)));
    return sliding;
  }
  bool keepsSize = node.choice("padding", {"valid", "same"}) == "same";
  for (size_t axis = 0; axis < rank; ++axis) {
    Dim total = keepsSize ? sliding.span(axis) - 1 : 0;
    sliding.before.push_back(floorDiv(total, 2));
    sliding.after.push_back(ceilDiv(total, 2));
  }
  return sliding;
}

/// With the window of `kernel_size`, which is also the default stride of a pool.
static Sliding readKernelSliding(Node &node, ArrayRef<Dim> space) {
  Integers window = readPerAxis(node, "kernel_size", space.size(), 1);
  return readSliding(node, space, Shape(ArrayRef(window)), window);
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

static Formula convolveTransposed(Node &node, Formula x, Formula filter, const Sliding &sliding,
                                  int64_t groups) {
  Builder &b = x.builder();
  Integers extra = readPerAxis(node, "output_padding", sliding.space.size(), 0);
  if (!requireGroups(node, shapeOf(filter)[0], groups, "channels"))
    return {b, nullptr};
  Formula full = convolveByPhases(node, x, filter, sliding, groups);
  if (!full)
    return full;
  Shape before(2, 0), after(2, 0);
  for (auto [axis, extent] : llvm::enumerate(sliding.space)) {
    Dim natural = (extent - 1) * sliding.strides[axis] + sliding.span(axis) + extra[axis];
    before.push_back(sliding.before[axis] * -1);
    after.push_back(natural - sliding.after[axis] - shapeOf(full)[axis + 2]);
  }
  return {b, b.pad(full, x.like(0), before, after)};
}

static Value importConvolution(Node &node, Builder &b) {
  Formula filter(b, node.tensor("weight"));
  node.dismiss({"output_padding", "benchmark", "deterministic", "cudnn_enabled", "allow_tf32"});
  if (!node.requireRank(filter, 3, kAnyRank, "'weight'"))
    return {};
  std::optional<Images> images = readImages(node, b, "input", rankOf(filter) - 2);
  if (!images)
    return {};
  Sliding sliding = readSliding(node, images->space(), shapeOf(filter).drop_front(2));
  int64_t groups = node.integer("groups", 1);
  Formula result = node.flag("transposed") || node.name().starts_with("conv_transpose")
                       ? convolveTransposed(node, images->x, filter, sliding, groups)
                       : convolve(images->x, filter, sliding, groups);
  return images->restore(addChannelBias(node, result, node.optionalTensor("bias")));
}

/// Cells of padding read a zero that follows each plane.
static Value importImageToColumns(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b);
  if (!images)
    return {};
  Sliding sliding = readKernelSliding(node, images->space());
  std::optional<Shape> counts = sliding.countWindows(node);
  if (!counts)
    return {};
  Dim batch = images->planes()[0], channels = images->planes()[1], size = product(sliding.space);
  Formula planes = images->x.reshape({batch, channels, size}).fit(2, size + 1);
  return images->restore(
      planes.gather(sliding.positions(b, *counts), 2)
          .reshape({batch, channels * product(sliding.window), product(*counts)}));
}

static Value importColumnsToImage(Node &node, Builder &b) {
  std::optional<Images> columns = readImages(node, b, "self", 1);
  Shape space = node.dims("output_size");
  if (!columns || !node.requireTractable(space, node.resultElement()))
    return {};
  Formula x(b, asNumbers(b, columns->x));
  Value image = addWindows(node, x, readKernelSliding(node, space));
  return columns->restore(b.cast(image, node.resultElement()));
}

//===----------------------------------------------------------------------===//
// Pools
//===----------------------------------------------------------------------===//

/// Gives the maxima, and sets their places in each plane if those are needed. `positions` gives
/// the cells of the windows. As in torch, the first maximum counts, but the last NaN.
static Value withPlaces(Node &node, const Images &images, Formula maxima,
                        function_ref<Formula()> positions) {
  if (maxima && node.resultCount() > 1 && node.isUsed(1)) {
    Formula places = placesOfMaxima(images.x, maxima, positions(), /*takesLastNaN=*/true);
    node.setResult(1, images.restore(places.reshape(shapeOf(maxima))));
  }
  return images.restore(maxima);
}

static Value poolMaxima(Node &node, const Images &images, const Sliding &sliding) {
  Formula maxima = maximizeWindows(images.x, sliding);
  return withPlaces(node, images, maxima, [&] {
    return sliding.positions(maxima.builder(), shapeOf(maxima).drop_front(2));
  });
}

static Value importMaxPool(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b);
  return images ? poolMaxima(node, *images, readKernelSliding(node, images->space())) : nullptr;
}

static Value importAveragePool(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b);
  if (!images)
    return {};
  Sliding sliding = readKernelSliding(node, images->space());
  bool countsPadding = node.flag("count_include_pad", true);
  if (!isFloat(elementOf(images->x)))
    return node.fail("works on floats, but its input is {0}", typeOf(images->x).str());
  if (!node.has("divisor_override"))
    return images->restore(averageWindows(images->x, sliding, countsPadding));
  Formula sums = sumWindows(node, {b, widen(b, images->x)}, sliding);
  return images->restore((sums / node.real("divisor_override")).to(node.resultElement()));
}

static Value importMaxUnpool(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b);
  Shape space = node.dims("output_size");
  node.dismiss({"stride", "padding"});
  if (!images || !node.requireTractable(space, node.resultElement()))
    return {};
  Dim planes = product(images->planes()), size = product(space);
  Shape rows{planes, product(images->space())};
  Value places = fromFront(b, b.reshape(node.tensor("indices"), rows));
  Value empty = zerosOf(b, {planes, size}, node.resultElement());
  Value filled = scatterSlices(node, b, empty, 2, elementPositions(node, b, empty, places, 1),
                               images->x.reshape(rows), "replace");
  return images->restore(b.reshape(filled, joinShapes({images->planes(), space})));
}

//===----------------------------------------------------------------------===//
// Adaptive pools. Window `i` of `n` spans floor(i * extent / n) to ceil((i + 1) * extent / n).
//===----------------------------------------------------------------------===//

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

static std::optional<Shape> readCounts(Node &node, const Images &images) {
  Shape counts = node.dims("output_size");
  if (counts.size() == 1)
    counts.resize(images.space().size(), Dim(counts[0]));
  if (counts.size() != images.space().size())
    node.fail("'output_size' is {0}, but the input is {1}", toString(counts),
              typeOf(images.x).str());
  return !node.failed() && node.requireTractable(counts, node.resultElement())
             ? std::optional(counts)
             : std::nullopt;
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

static Value importAdaptiveAveragePool(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b);
  std::optional<Shape> counts = images ? readCounts(node, *images) : std::nullopt;
  if (!counts)
    return {};
  Formula x = images->x;
  if (product(*counts) == 1)
    return images->restore(x.reduce<ReduceMeanOp>(axesFrom(2, x)));
  if (*counts == images->space())
    return images->restore(x);
  if (std::optional<Sliding> sliding = asSliding(images->space(), *counts))
    return images->restore(averageWindows(x, *sliding, /*countsPadding=*/false));
  auto average = [&](Formula cells, const Adaptive &windows, int64_t axis) {
    int64_t trailing = rankOf(x) - axis - 1;
    return cells.where((windows.steps < windows.lengths).trail(trailing), 0).sum(axis) /
           windows.lengths.to(widened(elementOf(x))).trail(trailing);
  };
  return images->restore(poolAdaptively({b, widen(b, x)}, *counts, average).to(elementOf(x)));
}

static Value importAdaptiveMaxPool(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b);
  std::optional<Shape> counts = images ? readCounts(node, *images) : std::nullopt;
  if (!counts)
    return {};
  std::optional<Sliding> sliding = asSliding(images->space(), *counts);
  if (sliding && product(*counts) != 1)
    return poolMaxima(node, *images, *sliding);
  Formula maxima = product(*counts) == 1
                       ? images->x.reduce<ReduceMaxOp>(axesFrom(2, images->x))
                       : poolAdaptively(images->x, *counts, [](Formula x, auto &, int64_t axis) {
                           return x.reduce<ReduceMaxOp>(axis);
                         });
  return withPlaces(node, *images, maxima, [&] {
    Formula positions = Formula::of(b, 0);
    Dim cells = 1, windows = 1;
    for (auto [extent, count] : llvm::zip_equal(images->space(), *counts)) {
      Adaptive own(b, extent, count);
      positions = positions.reshape({cells, 1, windows, 1}) * extent +
                  own.cells().reshape({own.longest, 1, count});
      cells = cells * own.longest;
      windows = windows * count;
    }
    return positions.reshape({cells, windows});
  });
}

static constexpr Operator kOperators[] = {
    {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d", importAdaptiveAveragePool},
    {"_adaptive_avg_pool2d _adaptive_avg_pool3d", importAdaptiveAveragePool},
    {"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", importAdaptiveMaxPool},
    {"avg_pool1d avg_pool2d avg_pool3d", importAveragePool},
    {"col2im", importColumnsToImage},
    {"conv1d conv2d conv3d convolution _convolution", importConvolution},
    {"conv_transpose1d conv_transpose2d conv_transpose3d", importConvolution},
    {"im2col", importImageToColumns},
    {"max_pool1d max_pool2d max_pool3d", importMaxPool},
    {"max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices", importMaxPool},
    {"max_unpool2d max_unpool3d", importMaxUnpool},
};

ArrayRef<Operator> windowOperators() { return kOperators; }

} // namespace ingot::frontends::torch
