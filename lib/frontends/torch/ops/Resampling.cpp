// Operators that read an image at computed positions.

#include "lib/frontends/compose/Interpolation.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

namespace {
/// How one axis is resized.
struct Stretch {
  int64_t axis;
  Dim from, to;
  /// The scale factor, if the model gave one, and else 0. It decides the positions even where
  /// rounding has made the size another multiple.
  double scale;

  /// The distance between the results in cells of the input, computed in `element` as torch does.
  Formula step(Builder &b, Type element, bool aligned) const {
    Formula extent = Formula::of(b, from).to(element);
    if (aligned)
      return ((extent - 1) / (to - 1)).where(Formula::of(b, to) > 1, 0);
    return scale > 0 ? extent.like(1 / scale) : extent / to;
  }
};
} // namespace

static SmallVector<Stretch, 3> readStretches(Node &node, Value x) {
  if (!node.requireRank(x, 3, 5))
    return {};
  ArrayRef<Dim> space = shapeOf(x).drop_front(2);
  SmallVector<double> scales = node.reals("scale_factors");
  StringRef names[] = {"scales_d", "scales_h", "scales_w"};
  if (scales.empty())
    for (StringRef name : ArrayRef(names).take_back(space.size()))
      scales.push_back(node.real(space.size() == 1 ? "scales" : name, 0));
  Shape sizes = node.has("output_size") ? node.dims("output_size") : node.resultShape();
  if (scales.size() != space.size() || sizes.size() < space.size())
    node.fail("needs a size or a scale for each of {0} axes", space.size());
  if (node.failed() || !node.requireTractable(sizes, elementOf(x)))
    return {};
  SmallVector<Stretch, 3> stretches;
  for (auto [axis, from, to, scale] :
       llvm::enumerate(space, ArrayRef(sizes).take_back(space.size()), scales)) {
    bool isWhole = !node.has("output_size") && scale == std::floor(scale) && scale <= INT32_MAX;
    stretches.push_back({int64_t(axis) + 2, from, isWhole ? from * int64_t(scale) : to, scale});
  }
  // The last axis is the dearest to resample, so it goes first, before the others have grown.
  std::ranges::reverse(stretches);
  return stretches;
}

/// How often each cell is repeated, if that is all that happens, and else 0. torch multiplies by
/// the reciprocal in f32, and where that is rounded down, a result can fall into the cell before.
static int64_t countRepeats(const Stretch &s) {
  int64_t times = s.to.estimate() / std::max<int64_t>(s.from.estimate(), 1);
  bool repeats = times > 0 && s.to == s.from * times && (s.scale <= 0 || s.scale == double(times));
  return repeats && double(float(1.0 / double(times))) * double(times) >= 1 ? times : 0;
}

template <bool isExact>
static Value importNearest(Node &node, Builder &b) {
  Formula x(b, node.tensor(node.has("input") ? "input" : "self"));
  for (const Stretch &s : readStretches(node, x)) {
    if (int64_t times = countRepeats(s)) {
      x = x.repeat(s.axis, times);
      continue;
    }
    Formula place = Formula::count(b, s.to).toF32();
    Formula step = s.step(b, Float32Type::get(b.getContext()), /*aligned=*/false);
    x = x.gather(nearestIndex(((isExact ? place + 0.5 : place) * step).floor(), s.from), s.axis);
  }
  return x;
}

static Value importInterpolation(Node &node, Builder &b) {
  Formula x(b, node.tensor(node.has("input") ? "input" : "self"));
  if (!isFloat(elementOf(x)))
    return node.fail("works on floats, but its input is {0}; convert it first", typeOf(x).str());
  bool aligned = node.flag("align_corners"), antialiases = node.name().ends_with("_aa");
  bool isCubic = node.name().contains("cubic");
  Type wide = mixingType(x);
  x = x.to(wide);
  for (const Stretch &s : readStretches(node, x)) {
    // Only the plain cubic mode applies a scale to an axis that keeps its size.
    bool copiesSameSize = !isCubic || antialiases;
    if (s.from == s.to && (copiesSameSize || s.scale <= 0 || s.scale == 1))
      continue;
    Formula place = Formula::count(b, s.to).to(wide), step = s.step(b, wide, aligned);
    if (copiesSameSize && s.scale > 1 && s.scale < 2)
      step = step.unless(Formula::of(b, s.from).equals(s.to), 1);
    Mixing mixing{.excludesOutside = antialiases};
    if (isCubic)
      mixing.cubicSlope = antialiases ? -0.5 : -0.75;
    if (antialiases) {
      mixing.scale = step.like(1) / step;
      Dim longestStep = s.scale > 0 && !aligned
                            ? Dim(int64_t(std::min(std::ceil(1 / s.scale), 0x1p31)))
                            : ceilDiv(s.from, maxOf(s.to - aligned, 1));
      mixing.reach = longestStep * (isCubic ? 2 : 1);
    }
    Formula position = aligned && !antialiases ? place * step : (place + 0.5) * step - 0.5;
    x = interpolate(x, s.axis, position, mixing);
  }
  return x.to(node.resultElement());
}

static Value importGridSample(Node &node, Builder &b) {
  StringRef modes[] = {"linear", "nearest", "cubic"},
            paddings[] = {"zeros", "border", "reflection"};
  int64_t mode = node.integer("interpolation_mode"), padding = node.integer("padding_mode");
  if (mode < 0 || mode >= std::ssize(modes) || padding < 0 || padding >= std::ssize(paddings))
    return node.fail("mode {0} with padding {1} is not supported", mode, padding);
  Value images = node.tensor("input");
  Formula grid(b, widen(b, node.tensor("grid")));
  // torch reflects a position before it rounds it, which decides the ties.
  if (modes[mode] == "nearest" && paddings[padding] == "reflection") {
    Formula phase = (grid + 1).abs() % 4;
    grid = grid.where(grid.abs() <= 1, phase.min(-phase + 4) - 1);
  }
  if (!grid)
    return {};
  return sampleGrid(node, b, images, grid, modes[mode], paddings[padding],
                    node.flag("align_corners"));
}

static Value importAffineGrid(Node &node, Builder &b) {
  Value matrices = node.tensor("theta");
  return affineGrid(node, b, matrices, node.dims("size"), node.flag("align_corners"));
}

static constexpr Operator kOperators[] = {
    {"affine_grid_generator", importAffineGrid},
    {"grid_sampler grid_sampler_2d grid_sampler_3d", importGridSample},
    {"upsample_bicubic2d _upsample_bicubic2d_aa _upsample_bilinear2d_aa", importInterpolation},
    {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", importInterpolation},
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", importNearest<false>},
    {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
     importNearest<true>},
};

ArrayRef<Operator> resamplingOperators() { return kOperators; }

} // namespace ingot::frontends::torch
