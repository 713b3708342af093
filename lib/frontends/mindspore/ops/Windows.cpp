// Convolutions and pools.

#include "lib/frontends/compose/Windows.h"
#include "lib/frontends/compose/Adaptive.h"
#include "lib/frontends/mindspore/Operators.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;

namespace {
/// An operand as `[batch, channels, space...]`. Some operators also take one without the batch.
struct Images {
  Formula x;
  bool isBatched;

  ArrayRef<Dim> space() const { return shapeOf(x).drop_front(2); }
  Value restore(Formula result) const {
    return !result || isBatched ? result : result.reshape(shapeOf(result).drop_front());
  }
};
} // namespace

static std::optional<Images> readImages(Node &node, Builder &b, int64_t axes, bool hasFormat) {
  Value x = node.tensor();
  if (hasFormat)
    node.choice("format", {"NCHW", "", "NCDHW"});
  bool isBatched = hasFormat || rankOf(x) != axes + 1;
  if (axes < 1 || (isBatched && !ofRank(node, x, axes + 2, "x")))
    return std::nullopt;
  return Images{{b, b.expandToRank(x, axes + 2)}, isBatched};
}

static int64_t spatialAxes(Node &node) {
  return node.name().contains("1D") ? 1 : node.name().contains("3D") ? 3 : 2;
}

/// `count` numbers of at least `least`. The file may give one for all, or two ones first, for the
/// batch and the channels.
static Integers readPerAxis(Node &node, StringRef name, size_t count, int64_t least) {
  Integers values = node.integers(name);
  if (values.size() == count + 2 && values[0] == 1 && values[1] == 1)
    values.erase(values.begin(), values.begin() + 2);
  else if (values.size() == 1)
    values.resize(count, int64_t(values[0]));
  auto fits = [&](int64_t value) { return value >= least && value <= INT32_MAX; };
  if (values.size() == count && llvm::all_of(values, fits))
    return values;
  node.fail("'{0}' is {1}, but must be {2} numbers of at least {3} that fit 32 bits", name,
            toString(Shape(ArrayRef(values))), count, least);
  return Integers(count, least);
}

static Shape asShape(ArrayRef<int64_t> values) { return Shape(values); }

/// Without padding.
static Sliding readSliding(Node &node, const Images &images, ArrayRef<Dim> window, bool dilates) {
  size_t axes = window.size();
  bool stepsByWindow = !node.has("stride") || node.integers("stride").empty();
  return {.space = Shape(images.space()),
          .window = Shape(window),
          .strides = readPerAxis(node, stepsByWindow ? "kernel_size" : "stride", axes, 1),
          .dilations = dilates ? readPerAxis(node, "dilation", axes, 1) : Integers(axes, 1),
          .before = Shape(axes, 0),
          .after = Shape(axes, 0)};
}

/// `name` holds what goes before and after the first axis, then the same for the second.
static void padByList(Node &node, Sliding &sliding, StringRef name) {
  Integers amounts = readPerAxis(node, name, 2 * sliding.space.size(), 0);
  for (size_t axis = 0; axis < sliding.space.size(); ++axis) {
    sliding.before[axis] = amounts[2 * axis];
    sliding.after[axis] = amounts[2 * axis + 1];
  }
}

static void padBothSides(Node &node, Sliding &sliding) {
  sliding.before = sliding.after = asShape(readPerAxis(node, "padding", sliding.space.size(), 0));
}

/// The exporter's own `pad_list` is not used for "same": it holds -1 beside dynamic extents.
static void padByMode(Node &node, Sliding &sliding) {
  StringRef mode = node.choice("pad_mode", {"pad", "same", "valid", "calculated"});
  if (mode == "same")
    sliding.padToSame(/*upper=*/true);
  else if (mode != "valid")
    padByList(node, sliding, "pad");
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

static Item importConvolution(Node &node, Builder &b) {
  int64_t axes = spatialAxes(node);
  std::optional<Images> images = readImages(node, b, axes, /*hasFormat=*/true);
  Formula filter(b, ofRank(node, node.tensor("weight"), axes + 2, "weight"));
  node.expect("mode", 1);
  if (node.isGiven("offset_x"))
    node.expect("offset_x", 0);
  if (!images || !filter)
    return {};
  Sliding sliding = readSliding(node, *images, shapeOf(filter).drop_front(2), /*dilates=*/true);
  padByMode(node, sliding);
  return images->restore(convolve(images->x, filter, sliding, node.integer("group")));
}

/// The gradient of the convolution that has these attributes, and whose input has `shape`.
static Item importTransposed(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b, 2, /*hasFormat=*/true);
  Formula filter(b, ofRank(node, node.tensor("weight"), 4, "weight"));
  Shape shape = node.dims("shape", Sign::NonNegative);
  node.expect("mode", 1);
  if (!images || !filter || shape.size() != 4)
    return {};
  Sliding sliding = readSliding(node, *images, shapeOf(filter).drop_front(2), /*dilates=*/true);
  sliding.space = Shape(ArrayRef(shape).drop_front(2));
  padByMode(node, sliding);
  Shape extra;
  for (auto [axis, extent] : llvm::enumerate(images->space()))
    extra.push_back(sliding.space[axis] + sliding.before[axis] + sliding.after[axis] -
                    (extent - 1) * sliding.strides[axis] - sliding.span(axis));
  sliding.space = Shape(images->space());
  return convolveTransposed(node, images->x, filter, sliding, node.integer("group"), extra);
}

/// mint's, which are PyTorch's.
static Item importMintConvolution(Node &node, Builder &b) {
  Formula filter = node.formula("weight");
  std::optional<Images> images = readImages(node, b, rankOf(filter) - 2, /*hasFormat=*/false);
  if (!images)
    return {};
  Sliding sliding = readSliding(node, *images, shapeOf(filter).drop_front(2), /*dilates=*/true);
  if (!node.name().ends_with("Padding"))
    padBothSides(node, sliding);
  else if (node.choice("padding", {"", "same", "valid"}) == "same")
    sliding.padToSame(/*upper=*/true);
  int64_t groups = node.integer("groups");
  Formula result = images->x;
  if (node.name() == "Convolution" ? node.flag("transposed") : node.name() == "ConvTranspose2D")
    result =
        convolveTransposed(node, result, filter, sliding, groups,
                           asShape(readPerAxis(node, "output_padding", sliding.space.size(), 0)));
  else
    result = convolve(result, filter, sliding, groups);
  return images->restore(addChannelBias(node, result, node.optionalTensor("bias")));
}

//===----------------------------------------------------------------------===//
// Pools
//===----------------------------------------------------------------------===//

/// MindSpore's layers pad an image's pool by making it a volume of depth 1. This undoes that, so
/// that it reaches the kernels for images.
static Formula pool(Formula x, Sliding sliding,
                    function_ref<Formula(Formula, const Sliding &)> apply) {
  if (sliding.space.size() != 3 || sliding.space[0] != 1 || sliding.window[0] != 1 ||
      sliding.before[0] != 0 || sliding.after[0] != 0)
    return apply(x, sliding);
  for (Shape *list : {&sliding.space, &sliding.window, &sliding.before, &sliding.after})
    list->erase(list->begin());
  for (Integers *list : {&sliding.strides, &sliding.dilations})
    list->erase(list->begin());
  Formula result = apply(x.reshape(joinShapes({shapeOf(x).take_front(2), sliding.space})), sliding);
  return {x.builder(), withUnitAxis(x.builder(), result, 2)};
}

static Sliding readPoolSliding(Node &node, const Images &images, bool dilates = false) {
  return readSliding(node, images,
                     asShape(readPerAxis(node, "kernel_size", images.space().size(), 1)), dilates);
}

static Item importMaxPool(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b, spatialAxes(node), /*hasFormat=*/true);
  if (!images)
    return {};
  Sliding sliding = readPoolSliding(node, *images);
  padByMode(node, sliding);
  sliding.ceilMode = node.name() == "MaxPool3D" && node.flag("ceil_mode");
  return images->restore(pool(images->x, sliding, maximizeWindows));
}

/// The second result of MaxPoolWithMask is in a form for Ascend's gradient.
static Item importMaxPoolWithPlaces(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b, spatialAxes(node), node.name().contains("3D"));
  if (!images)
    return {};
  Sliding sliding = readPoolSliding(node, *images, /*dilates=*/true);
  padBothSides(node, sliding);
  sliding.ceilMode = node.flag("ceil_mode");
  Formula maxima = pool(images->x, sliding, maximizeWindows);
  if (!maxima || node.name() == "MaxPoolWithMask")
    return Item::tuple({images->restore(maxima), Item::Kind::Missing});
  Formula places =
      placesOfMaxima(images->x, maxima, sliding.positions(b, shapeOf(maxima).drop_front(2)),
                     /*takesLastNaN=*/false);
  return Item::tensors(
      {images->restore(maxima),
       images->restore(places.reshape(shapeOf(maxima)).to(node.resultElement(1)))});
}

static Item importAveragePool(Node &node, Builder &b) {
  bool isClassic = node.name() == "AvgPool" || node.name() == "AvgPool3D";
  std::optional<Images> images = readImages(node, b, spatialAxes(node), isClassic);
  if (!images)
    return {};
  if (!isFloat(elementOf(images->x)))
    return node.fail("works on floats, but its input is {0}", typeOf(images->x).str());
  Sliding sliding = readPoolSliding(node, *images);
  if (isClassic)
    padByMode(node, sliding);
  else
    padBothSides(node, sliding);
  bool countsPadding = false;
  int64_t divisor = 0;
  if (node.name() != "AvgPool") {
    sliding.ceilMode = node.flag("ceil_mode");
    countsPadding = node.flag("count_include_pad");
    if (node.name() != "AvgPool1D" && node.has("divisor_override"))
      divisor = node.integer("divisor_override");
  }
  return images->restore(pool(images->x, sliding, [&](Formula x, const Sliding &windows) {
    if (divisor == 0)
      return averageWindows(x, windows, countsPadding);
    return (sumWindows(node, {b, widen(b, x)}, windows) / double(divisor)).to(elementOf(x));
  }));
}

/// An `output_size` of -1 keeps its axis.
template <Formula (*apply)(Formula, ArrayRef<Dim>)>
static Item importAdaptivePool(Node &node, Builder &b) {
  std::optional<Images> images = readImages(node, b, spatialAxes(node), /*hasFormat=*/false);
  Shape counts = node.dims("output_size");
  if (!images)
    return {};
  if (counts.size() == 1)
    counts.resize(images->space().size(), Dim(counts[0]));
  for (auto [count, extent] : llvm::zip(counts, images->space()))
    count = count == -1 ? extent : count;
  if (counts.size() != images->space().size() ||
      llvm::any_of(counts, [](const Dim &count) { return isLess(count, 1) == 1; }))
    return node.fail("'output_size' is {0}, but the input is {1}", toString(counts),
                     typeOf(images->x).str());
  if (!node.requireTractable(counts, elementOf(images->x)))
    return {};
  Formula result = apply(images->x, counts);
  if (!result || !node.name().contains("Max"))
    return images->restore(result);
  Formula places = placesOfMaxima(images->x, result, adaptivePositions(b, images->space(), counts),
                                  /*takesLastNaN=*/true);
  return Item::tensors({images->restore(result), images->restore(places.reshape(shapeOf(result)))});
}

static constexpr Operator kOperators[] = {
    {"AdaptiveAvgPool1D AdaptiveAvgPool2D AdaptiveAvgPool2DExt AdaptiveAvgPool3D "
     "AdaptiveAvgPool3DExt",
     "x output_size", importAdaptivePool<averageAdaptively>},
    {"AdaptiveMaxPool2D", "x output_size", importAdaptivePool<maximizeAdaptively>},
    {"AvgPool", "x kernel_size stride|strides pad_mode format|data_format", importAveragePool},
    {"AvgPool1D AvgPool2D AvgPool3DExt",
     "x kernel_size stride padding ceil_mode count_include_pad divisor_override",
     importAveragePool},
    {"AvgPool3D", "x stride|strides ~pad ~pad_list", importAveragePool},
    {"Conv1DExt Conv1DPadding Conv2DExt Conv2DPadding Conv3DExt Conv3DPadding",
     "x weight bias stride padding dilation groups", importMintConvolution},
    {"Conv2D Conv3D",
     "x weight stride|strides dilation|dilations group|groups format|data_format ~pad ~pad_list "
     "~kernel_size ~out_channel",
     importConvolution},
    {"Conv2DBackpropInput Conv2DTranspose",
     "x weight shape group|groups format|data_format ~pad ~pad_list ~kernel_size ~out_channel",
     importTransposed},
    {"Convolution", "x weight bias stride padding dilation transposed ~output_padding groups",
     importMintConvolution},
    {"ConvTranspose2D", "x weight bias stride padding output_padding groups dilation",
     importMintConvolution},
    {"MaxPool MaxPool3D", "x stride|strides ~pad|pad_list", importMaxPool},
    {"MaxPool3DWithArgmax MaxPoolWithArgmaxV2 MaxPoolWithIndices MaxPoolWithMask",
     "x kernel_size|ksize stride|strides padding|pads dilation ceil_mode ~argmax_type",
     importMaxPoolWithPlaces},
};

ArrayRef<Operator> windowOperators() { return kOperators; }

} // namespace ingot::frontends::mindspore
