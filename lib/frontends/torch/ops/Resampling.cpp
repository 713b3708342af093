// Operators that read an image at computed positions.

#include "lib/frontends/compose/Interpolation.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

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
    bool isWhole =
        !node.has("output_size") && scale == std::floor(scale) && std::abs(scale) <= INT32_MAX;
    stretches.push_back({int64_t(axis) + 2, from, isWhole ? from * int64_t(scale) : to, scale});
  }
  // The last axis is the dearest to resample, so it goes first, before the others have grown.
  std::ranges::reverse(stretches);
  return stretches;
}

template <bool isExact>
static Value importNearest(Node &node, Builder &b) {
  Formula x(b, node.tensor(node.has("input") ? "input" : "self"));
  for (const Stretch &s : readStretches(node, x))
    x = resizeNearest(x, s, isExact ? 0.5 : 0);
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
