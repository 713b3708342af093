// Operators that read an image at computed positions.

#include "lib/frontends/compose/Detection.h"
#include "lib/frontends/compose/Interpolation.h"
#include "lib/frontends/onnx/ops/Sliding.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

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

static Value importRoiAlign(Node &node, Builder &b) {
  Regions regions{node.input(0),
                  node.input(1),
                  {node.integer("output_height", 1), node.integer("output_width", 1)},
                  node.real("spatial_scale", 1)};
  bool isCentred =
      node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  return alignRegions(node, b, regions, node.input(2), node.integer("sampling_ratio", 0), isCentred,
                      node.choice("mode", {"avg", "max"}) == "max");
}

static Value importMaxRoiPool(Node &node, Builder &b) {
  if (!node.require("pooled_shape"))
    return {};
  return poolRegions(node, b,
                     {node.input(0), node.input(1),
                      node.integers("pooled_shape").value_or(Integers()),
                      node.real("spatial_scale", 1)});
}

static Value importDeformConv(Node &node, Builder &b) {
  Formula x(b, node.input(0)), filter(b, node.input(1));
  std::optional<Sliding> sliding = readFilterSliding(node, filter, {.hasAutoPad = false});
  if (!sliding)
    return {};
  Deformation deformation{node.input(2), node.input(4), node.integer("offset_group", 1)};
  Formula result(
      b, convolveDeformed(node, x, filter, *sliding, node.integer("group", 1), deformation));
  return addChannelBias(node, result, node.input(3));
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
