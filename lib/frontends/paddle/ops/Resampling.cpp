// Operators that read an image at computed positions.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Interpolation.h"
#include "lib/frontends/paddle/Operators.h"

namespace ingot::frontends::paddle {
using namespace graph;
using graph::Builder;

/// `from` times `scale` in f32, rounded down.
static Dim scaledExtent(Node &node, Builder &b, const Dim &from, double scale) {
  // The product of an empty axis and an infinite scale is NaN, which fmin passes over.
  if (from.isConstant())
    return int64_t(std::fmin(float(from.constant()) * float(scale), 2.0F * float(kMaxExtent)));
  if (scale == std::floor(scale) && scale <= INT32_MAX)
    return from * int64_t(scale);
  Formula size = (Formula::of(b, from).toF32() * scale).toSi64();
  return node.symbolic(size, "size", Sign::NonNegative).value_or(Shape{0}).front();
}

/// A list of sizes wins over `out_size`, that over a scale, and that over the attributes' sizes.
static SmallVector<Stretch, 3> readStretches(Node &node, Builder &b, const Images &images) {
  ArrayRef<Dim> space = images.space();
  bool isListed = node.has("size_tensor"), stepsFromSizes = node.flag("steps_from_sizes");
  Shape sizes = node.dims(isListed ? "size_tensor" : "out_size", Sign::NonNegative), stated;
  SmallVector<double> scales = node.reals(node.has("scale_tensor") ? "scale_tensor" : "scale");
  node.dismiss({"out_size", "scale"});
  for (StringRef name : {"out_d", "out_h", "out_w"})
    stated.push_back(node.integer(name, -1));
  if (isListed || !llvm::all_of(scales, [](double scale) { return scale > 0; }))
    scales.clear();
  if (scales.size() == 1)
    scales.assign(space.size(), double(scales[0]));

  if (sizes.empty() && scales.empty())
    sizes.assign(ArrayRef(stated).take_back(space.size()));
  else if (sizes.empty())
    for (auto [from, scale] : llvm::zip(space, scales))
      sizes.push_back(scaledExtent(node, b, from, scale));
  if (sizes.size() != space.size() || (!scales.empty() && scales.size() != space.size()) ||
      llvm::any_of(sizes, [](const Dim &size) { return isLess(size, 1) == 1; }))
    node.fail("needs a positive size or scale for each of {0} axes, but has {1}", space.size(),
              toString(sizes));
  if (node.failed() || !node.requireTractable(sizes, elementOf(images.x)))
    return {};

  // The last axis is the dearest to resample, so it goes first, before the others have grown.
  SmallVector<Stretch, 3> stretches;
  for (size_t axis : llvm::reverse(llvm::seq(space.size())))
    stretches.push_back({int64_t(axis) + 2, space[axis], sizes[axis],
                         scales.empty() || stepsFromSizes ? 0 : scales[axis]});
  return stretches;
}

static Value importResize(Node &node, Builder &b) {
  Images images(node, b);
  StringRef method = StringRef(node.op.type).split('_').first;
  if (StringRef stated = node.text("interp_method", method); stated != method)
    return node.fail("interp_method '{0}' is not supported", stated);
  bool aligned = node.flag("align_corners", true), isCubic = method == "bicubic";
  bool isCentred = (node.integer("align_mode", 1) == 0 || isCubic) && !aligned;
  // An axis of one result has a step of 0, except in the linear and trilinear modes of Paddle 3.
  bool singleReadsFirst = node.flag("single_reads_first") || method.starts_with("bi");
  if (!images.x)
    return {};
  if (method != "nearest" && !isFloat(elementOf(images.x)))
    return node.fail("works on floats, but its input is {0}", typeOf(images.x).str());

  SmallVector<Stretch, 3> stretches = readStretches(node, b, images);
  // A scale counts for nothing where no size changes.
  Formula keepsSizes = Formula::of(b, 0).equals(0);
  for (const Stretch &s : stretches)
    keepsSizes = keepsSizes & Formula::of(b, s.from).equals(s.to);
  if (node.known(keepsSizes) == Shape{1})
    return images.restore(images.x);

  Formula x = method == "nearest" ? images.x : images.x.to(mixingType(images.x));
  for (const Stretch &s : stretches) {
    if (s.from == s.to && (s.scale <= 0 || s.scale == 1))
      continue;
    bool mayKeep = s.scale > 1 && s.scale < 2;
    if (method == "nearest" && !aligned && !mayKeep) {
      x = resizeNearest(x, s);
      continue;
    }
    Type wide = method == "nearest" ? Float32Type::get(b.getContext()) : mixingType(images.x);
    Formula place = Formula::count(b, s.to).to(wide), step = s.step(b, wide, aligned);
    if (singleReadsFirst)
      step = step.where(Formula::of(b, s.to) > 1, 0);
    if (mayKeep)
      step = step.unless(keepsSizes, 1);
    if (method == "nearest")
      x = x.gather(nearestIndex(aligned ? place * step + 0.5 : place * step, s.from), s.axis);
    else
      x = interpolate(x, s.axis, isCentred ? (place + 0.5) * step - 0.5 : place * step,
                      {.cubicSlope = isCubic ? std::optional(-0.75) : std::nullopt});
  }
  return images.restore(x.to(elementOf(images.x)));
}

static Value importGridSample(Node &node, Builder &b) {
  StringRef mode = node.choice("mode", {"bilinear", "nearest"});
  StringRef padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  return sampleGrid(node, b, node.tensor("x"), node.tensor("grid"), mode, padding,
                    node.flag("align_corners", true));
}

static Value importAffineGrid(Node &node, Builder &b) {
  Shape size = node.dims("output_shape", Sign::NonNegative);
  return affineGrid(node, b, node.tensor("x"), size, node.flag("align_corners", true));
}

static constexpr Operator kOperators[] = {
    {"affine_grid", "x output_shape?", importAffineGrid},
    {"bicubic_interp bilinear_interp linear_interp nearest_interp trilinear_interp",
     "x out_size? size_tensor? scale_tensor?", importResize},
    {"grid_sample", "x grid", importGridSample},
};

ArrayRef<Operator> resamplingOperators() { return kOperators; }

} // namespace ingot::frontends::paddle
