// The operators of torchvision.

#include "lib/frontends/compose/Detection.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

static Value importSuppression(Node &node, Builder &b) {
  Value table = widen(b, node.tensor("dets"));
  if (!node.requireRank(table, 2, 2, "'dets'"))
    return {};
  Dim count = shapeOf(table)[0];
  Value scores = b.expandToRank(node.vector(node.tensor("scores"), count, "scores", "boxes"), 3);
  auto column = [&](int64_t index) { return atPlace(b, table, 1, index); };
  Boxes boxes{{column(0), column(1)}, {column(2), column(3)}};
  Value limit = node.operand("iou_threshold", elementOf(table));
  if (node.failed())
    return {};
  return atPlace(b, suppressOverlaps(node, b, boxes, scores, limit, nullptr, asTensor(b, count)), 1,
                 2);
}

/// Each row of `rois` is an image and two corners.
static Value importRegions(Node &node, Builder &b) {
  Regions regions{node.tensor("input"),
                  node.tensor("rois"),
                  {node.integer("pooled_height"), node.integer("pooled_width")},
                  node.real("spatial_scale")};
  if (!node.requireRank(regions.boxes, 2, 2, "'rois'"))
    return {};
  if (node.name() == "roi_pool")
    return poolRegions(node, b, regions);
  Value owners = asSi64(b, atPlace(b, regions.boxes, 1, 0));
  regions.boxes = partOfAxis(b, regions.boxes, 1, 1, 4);
  int64_t ratio = std::max<int64_t>(node.integer("sampling_ratio"), 0);
  return alignRegions(node, b, regions, owners, ratio, node.flag("aligned"), /*takesMaxima=*/false);
}

static Value importDeformedConvolution(Node &node, Builder &b) {
  Formula x(b, node.tensor("input")), filter(b, node.tensor("weight"));
  if (!node.requireRank(x, 4, 4) || !node.requireRank(filter, 4, 4, "'weight'"))
    return {};
  auto pair = [&](const std::string &name, int64_t least) {
    Integers values{node.integer(name + "_h"), node.integer(name + "_w")};
    if (llvm::any_of(values, [&](int64_t value) { return value < least || value > INT32_MAX; }))
      node.fail("each {0} must be at least {1} and fit 32 bits", name, least);
    return values;
  };
  Shape pads(ArrayRef<int64_t>(pair("pad", 0)));
  Sliding sliding{Shape(shapeOf(x).drop_front(2)),
                  Shape(shapeOf(filter).drop_front(2)),
                  pair("stride", 1),
                  pair("dilation", 1),
                  pads,
                  pads};
  Value mask = node.tensor("mask");
  Deformation deformation{node.tensor("offset"), node.flag("use_mask") ? mask : Value(),
                          node.integer("offset_groups")};
  if (node.failed())
    return {};
  Formula result(b,
                 convolveDeformed(node, x, filter, sliding, node.integer("groups"), deformation));
  return addChannelBias(node, result, node.tensor("bias"));
}

static constexpr Operator kOperators[] = {
    {"torchvision::deform_conv2d", importDeformedConvolution},
    {"torchvision::nms", importSuppression},
    {"torchvision::roi_align torchvision::roi_pool", importRegions},
};

ArrayRef<Operator> detectionOperators() { return kOperators; }

} // namespace ingot::frontends::torch
