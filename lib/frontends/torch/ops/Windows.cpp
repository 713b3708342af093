// Convolutions, pools, and the other operators that slide a window.

#include "lib/frontends/compose/Windows.h"
#include "lib/frontends/compose/Adaptive.h"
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
                       ? convolveTransposed(node, images->x, filter, sliding, groups,
                                            Shape(ArrayRef<int64_t>(readPerAxis(
                                                node, "output_padding", sliding.space.size(), 0))))
                       : convolve(images->x, filter, sliding, groups);
  return images->restore(addChannelBias(node, result, node.optionalTensor("bias")));
}

static Value importImageToColumns(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b);
  if (!images)
    return {};
  return images->restore(listWindows(node, images->x, readKernelSliding(node, images->space())));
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

static Value importMaxPool(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b);
  if (!images)
    return {};
  Sliding sliding = readKernelSliding(node, images->space());
  Formula maxima = maximizeWindows(images->x, sliding);
  return withPlaces(node, *images, maxima,
                    [&] { return sliding.positions(b, shapeOf(maxima).drop_front(2)); });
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
// Adaptive pools
//===----------------------------------------------------------------------===//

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

static Value importAdaptiveAveragePool(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b);
  std::optional<Shape> counts = images ? readCounts(node, *images) : std::nullopt;
  return counts ? images->restore(averageAdaptively(images->x, *counts)) : nullptr;
}

static Value importAdaptiveMaxPool(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b);
  std::optional<Shape> counts = images ? readCounts(node, *images) : std::nullopt;
  if (!counts)
    return {};
  return withPlaces(node, *images, maximizeAdaptively(images->x, *counts),
                    [&] { return adaptivePositions(b, images->space(), *counts); });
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
