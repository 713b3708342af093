// Operators that read an image at computed positions.

#include "lib/frontends/compose/Interpolation.h"
#include "lib/frontends/mindspore/Operators.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;

/// The last axis goes first: it is the dearest to resample, and the others have not yet grown.
static SmallVector<Stretch, 3> readStretches(Node &node, Value x) {
  if (node.isGiven("format"))
    node.choice("format", {"NCHW"});
  if (!node.requireRank(x, 3))
    return {};
  ArrayRef<Dim> space = shapeOf(x).drop_front(2);
  SmallVector<double> scales(space.size(), 0);
  Shape sizes;
  if (node.has("size"))
    sizes = node.dims("size", Sign::NonNegative);
  if (node.name().starts_with("Upsample") && node.has("scales"))
    scales = node.reals("scales");
  if (sizes.empty())
    for (auto [extent, scale] : llvm::zip(space, scales)) {
      if (!(scale > 0 && scale <= 0x1p12))
        node.fail("a scale of {0} is out of range", scale);
      else if (extent.isConstant())
        sizes.push_back(int64_t(double(extent.constant()) * scale));
      else if (scale * 256 == std::floor(scale * 256))
        sizes.push_back(floorDiv(extent * int64_t(scale * 256), 256));
      else
        node.fail("a dynamic extent can be scaled only by a multiple of 1/256; fix it with --dim");
    }
  if (sizes.size() != space.size() || scales.size() != space.size())
    node.fail("needs a size or a scale for each of {0} axes", space.size());
  if (node.failed() || !node.requireTractable(sizes, elementOf(x)))
    return {};
  SmallVector<Stretch, 3> stretches;
  for (auto [axis, from, to, scale] : llvm::enumerate(space, sizes, scales))
    stretches.push_back({int64_t(axis) + 2, from, to, scale});
  std::ranges::reverse(stretches);
  return stretches;
}

static Item importNearest(Node &node, Builder &b) {
  Formula x = node.formula();
  bool aligned = node.name().starts_with("Resize") && node.flag("align_corners");
  bool isCentred = node.isGiven("half_pixel_centers") && node.flag("half_pixel_centers");
  if (aligned && isCentred)
    return node.fail("cannot both align the corners and centre the cells");
  for (const Stretch &s : readStretches(node, x)) {
    if (!aligned) {
      x = resizeNearest(x, s, isCentred ? 0.5 : 0);
      continue;
    }
    Formula position =
        Formula::count(b, s.to).toF32() * s.step(b, Float32Type::get(b.getContext()), true);
    x = x.gather(nearestIndex((position + 0.5).floor(), s.from), s.axis);
  }
  return x;
}

static Item importInterpolation(Node &node, Builder &b) {
  Formula x = node.formula();
  Type element = elementOf(x), wide = mixingType(x);
  if (!isFloat(element))
    return node.fail("works on floats, but its input is {0}; convert it first", typeOf(x).str());
  bool aligned = false, isCentred = false;
  if (node.name() == "ResizeLinear1D") {
    StringRef mode = node.choice("coordinate_transformation_mode",
                                 {"asymmetric", "align_corners", "half_pixel"});
    aligned = mode == "align_corners";
    isCentred = mode == "half_pixel";
  } else {
    aligned = node.flag("align_corners");
    isCentred = node.name().starts_with("Resize") ? node.flag("half_pixel_centers") : !aligned;
  }
  if (aligned && isCentred)
    return node.fail("cannot both align the corners and centre the cells");
  Mixing mixing;
  if (node.name() == "UpsampleBicubic2D")
    mixing.cubicSlope = -0.75;
  // ResizeBicubic is TensorFlow's, which takes its weights from a table of 1024 positions.
  bool isTabulated = node.name() == "ResizeBicubic";
  if (isTabulated && isCentred && node.isAttribute("half_pixel_centers"))
    return node.fail("the release that wrote this file computes it differently from later ones; "
                     "export the model with a newer MindSpore");
  if (isTabulated)
    mixing = {.cubicSlope = isCentred ? -0.5 : -0.75, .excludesOutside = isCentred};
  x = x.to(wide);
  for (const Stretch &s : readStretches(node, x)) {
    Formula place = Formula::count(b, s.to).to(wide), step = s.step(b, wide, aligned);
    Formula position = isCentred ? (place + 0.5) * step - 0.5 : place * step;
    if (s.from != s.to)
      x = interpolate(x, s.axis, isTabulated ? (position * 1024).round() / 1024 : position, mixing);
  }
  return x.to(element);
}

static Item importGridSample(Node &node, Builder &b) {
  StringRef mode = node.choice("interpolation_mode", {"bilinear", "nearest"});
  StringRef padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  Value images = node.tensor(), grid = node.tensor("grid");
  return sampleGrid(node, b, images, grid, mode, padding, node.flag("align_corners"));
}

static constexpr Operator kOperators[] = {
    {"GridSampler2D GridSampler3D", "x grid interpolation_mode padding_mode align_corners",
     importGridSample},
    {"ResizeBicubic ResizeBilinear ResizeBilinearV2", "x size align_corners half_pixel_centers",
     importInterpolation},
    {"ResizeLinear1D", "x size coordinate_transformation_mode", importInterpolation},
    {"ResizeNearestNeighbor ResizeNearestNeighborV2", "x size align_corners half_pixel_centers",
     importNearest},
    {"UpsampleBicubic2D UpsampleBilinear2D UpsampleLinear1D UpsampleTrilinear3D",
     "x size|output_size scales align_corners", importInterpolation},
    {"UpsampleNearest1D UpsampleNearest2D UpsampleNearest3D", "x size|output_size scales",
     importNearest},
};

ArrayRef<Operator> resamplingOperators() { return kOperators; }

} // namespace ingot::frontends::mindspore
