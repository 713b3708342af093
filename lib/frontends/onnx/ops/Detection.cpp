// Non-maximum suppression.

#include "lib/frontends/compose/Detection.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// `table` is [boxes, 4]: two opposite corners, or a centre and a size.
static Boxes readBoxes(Builder &b, Value table, bool isCentred) {
  Boxes boxes;
  for (int axis : {0, 1}) {
    Value first = atPlace(b, table, 1, axis), second = atPlace(b, table, 1, axis + 2);
    Value half = isCentred ? b.mul(second, b.weakFloat(0.5)) : nullptr;
    boxes.low[axis] = isCentred ? b.sub(first, half) : b.create<MinOp>(first, second);
    boxes.high[axis] = isCentred ? b.add(first, half) : b.create<MaxOp>(first, second);
  }
  return boxes;
}

static Value importNonMaxSuppression(Node &node, Builder &b) {
  Value boxes = widen(b, node.input(0)), scores = node.input(1);
  ArrayRef<Dim> table = shapeOf(boxes), scored = shapeOf(scores);
  Checks &checks = node.checks();
  if (table.size() != 3 || scored.size() != 3 || !isFloat(elementOf(scores)) ||
      !checks.equal(table[2], 4, "a box must have 4 coordinates") ||
      !checks.equal(table[0], scored[0], "the boxes and the scores must have one batch size") ||
      !checks.equal(table[1], scored[2], "each class must have a score for each box"))
    return node.fail("needs floats of [batch, boxes, 4] and [batch, classes, boxes], but has {0} "
                     "and {1}",
                     typeOf(node.input(0)).str(), typeOf(scores).str());

  auto optional = [&](size_t index, StringRef role, Type element) {
    return node.input(index) ? b.cast(node.single(node.input(index), role), element)
                             : b.constant(0, element);
  };
  Value mostKept = optional(2, "max_output_boxes_per_class", si64Type(b.getContext()));
  Value overlapLimit = optional(3, "iou_threshold", elementOf(boxes));
  Value scoreLimit = node.input(4) ? optional(4, "score_threshold", elementOf(scores)) : nullptr;
  Value isFraction = b.create<AndOp>(b.create<LeOp>(b.constant(0, elementOf(boxes)), overlapLimit),
                                     b.create<LeOp>(overlapLimit, b.constant(1, elementOf(boxes))));
  if (!requireTrue(node, b, isFraction, "'iou_threshold' must be between 0 and 1"))
    return {};
  Boxes all =
      readBoxes(b, b.reshape(boxes, {scored[0] * scored[2], 4}), node.flag("center_point_box"));
  return suppressOverlaps(node, b, all, scores, overlapLimit, scoreLimit, mostKept);
}

static constexpr Operator kOperators[] = {
    {"NonMaxSuppression", 10, {2, 5}, Floats, importNonMaxSuppression},
};

ArrayRef<Operator> detectionOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
