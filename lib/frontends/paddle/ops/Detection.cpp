// The operators of object detectors.

#include "lib/frontends/compose/Detection.h"
#include "lib/frontends/paddle/Operators.h"

namespace ingot::frontends::paddle {
using namespace graph;
using graph::Builder;

/// The boxes are in the order of their scores.
static Value importSuppression(Node &node, Builder &b) {
  Value table = widen(b, ofRank(node, node.tensor("x"), 2, "x"));
  if (!table)
    return {};
  Dim count = shapeOf(table)[0];
  Value scores = (-Formula::count(b, count)).to(elementOf(table)).reshape({1, 1, count});
  auto column = [&](int64_t index) { return atPlace(b, table, 1, index); };
  Boxes boxes{{column(0), column(1)}, {column(2), column(3)}};
  Value limit = node.scalar("threshold", elementOf(table), 1);
  if (node.failed())
    return {};
  return atPlace(b, suppressOverlaps(node, b, boxes, scores, limit, nullptr, asTensor(b, count)), 1,
                 2);
}

/// `boxes_num` says how many of the boxes each image has.
static Value importAlignRegions(Node &node, Builder &b) {
  Regions regions{ofRank(node, node.tensor("x"), 4, "x"),
                  ofRank(node, node.tensor("boxes"), 2, "boxes"),
                  {node.integer("pooled_height", 1), node.integer("pooled_width", 1)},
                  node.real("spatial_scale", 1)};
  if (node.failed())
    return {};
  Formula counts(
      b, node.vector(node.numbers("boxes_num"), shapeOf(regions.images)[0], "boxes_num", "images"));
  Value owners =
      countUpTo(b, counts.apply<CumulateOp>(0, /*product=*/false), shapeOf(regions.boxes)[0]);
  int64_t ratio = std::max<int64_t>(node.integer("sampling_ratio", -1), 0);
  return owners ? alignRegions(node, b, regions, owners, ratio, node.flag("aligned"),
                               /*takesMaxima=*/false)
                : nullptr;
}

/// Decodes the predictions of YOLOv3's head, `[images, anchors * (5 + classes), rows, columns]`, to
/// the corners of boxes in pixels and their scores. Both are 0 where the confidence is too low.
static Value importYoloBox(Node &node, Builder &b) {
  node.dismiss({"iou_aware_factor"});
  Formula x(b, ofRank(node, node.tensor("x"), 4, "x"));
  int64_t classes = node.integer("class_num", 0), count = std::ssize(node.integers("anchors")) / 2;
  if (node.flag("iou_aware"))
    return node.fail("iou_aware=True is not supported");
  if (!x || !isFloat(elementOf(x)) || classes < 1 || classes > INT32_MAX || count == 0)
    return node.fail("needs floats, anchors and at least one class");
  Dim images = shapeOf(x)[0], rows = shapeOf(x)[2], columns = shapeOf(x)[3];
  Formula fields = x.reshape({images, count, 5 + classes, rows, columns});
  Formula anchors = x.like(node.numbers("anchors", elementOf(x))).reshape({count, 2});
  Formula sizes =
      x.like(ofShape(node, b, node.tensor("img_size"), {images, 2}, "img_size")).to(elementOf(x));
  double spread = node.real("scale_x_y", 1), stride = node.real("downsample_ratio", 32);
  bool clips = node.flag("clip_bbox", true);
  Formula confidence = fields.at(2, 4).apply<SigmoidOp>(),
          isWeak = confidence < node.real("conf_thresh", 0);

  // Boxes and anchors give the horizontal first, and `img_size` the height.
  SmallVector<Value> corners(4);
  for (int64_t axis : {0, 1}) {
    const Dim &cells = axis == 0 ? columns : rows;
    Formula pixels = sizes.at(1, 1 - axis).trail(3),
            cell = Formula::count(b, cells, axis).to(elementOf(x));
    Formula offset = fields.at(2, axis).apply<SigmoidOp>() * spread - (spread - 1) / 2;
    Formula centre = (cell + offset) * pixels / cells;
    Formula half = fields.at(2, 2 + axis).apply<ExpOp>() * anchors.at(1, axis).trail(2) * pixels /
                   cells / (2 * stride);
    Formula low = centre - half, high = centre + half;
    corners[axis] = (clips ? low.max(0) : low).unless(isWeak, 0).trail(1);
    corners[axis + 2] = (clips ? high.min(pixels - 1) : high).unless(isWeak, 0).trail(1);
  }
  Formula scores =
      fields.slice(2, 5, classes).moveAxis(2, 4).apply<SigmoidOp>() * confidence.trail(1);
  Dim boxes = rows * columns * count;
  node.setResult(1, Value(scores.unless(isWeak.trail(1), 0).reshape({images, boxes, classes})));
  return b.reshape(b.concat(corners, 4), {images, boxes, 4});
}

static constexpr Operator kOperators[] = {
    {"nms", "x", importSuppression},
    {"roi_align", "x boxes boxes_num", importAlignRegions},
    {"yolo_box", "x img_size", importYoloBox},
};

ArrayRef<Operator> detectionOperators() { return kOperators; }

} // namespace ingot::frontends::paddle
