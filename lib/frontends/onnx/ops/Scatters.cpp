// Operators that write updates into a tensor.

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// The node's `reduction`, as graph.scatter names it.
static StringRef readCombiner(Node &node) {
  if (node.opset() < 16)
    return "replace";
  StringRef names[] = {"none", "add", "mul", "max", "min"};
  StringRef name = node.choice("reduction", ArrayRef(names).drop_back(node.opset() < 18 ? 2 : 0));
  return name == "none" ? "replace" : name;
}

/// The checked positions of ScatterElements in `x`.
static Value elementPositions(Node &node, Builder &b, Value x, Value indices) {
  std::optional<int64_t> axis = node.axis(node.integer("axis", 0), rankOf(x));
  return axis ? elementPositions(node, b, x, indices, *axis) : nullptr;
}

static Value importScatterElements(Node &node, Builder &b) {
  Value x = node.input(0);
  return scatterSlices(node, b, x, rankOf(x), elementPositions(node, b, x, node.input(1)),
                       node.input(2), readCombiner(node));
}

static Value importScatter(Node &node, Builder &b) {
  Value x = node.input(0);
  return scatterSlices(node, b, x, rankOf(x), elementPositions(node, b, x, node.input(1)),
                       node.input(2), "replace");
}

static Value importScatterND(Node &node, Builder &b) {
  Value x = node.input(0), indices = node.input(1);
  if (!node.requireRank(indices, 1, "'indices'"))
    return {};
  std::optional<int64_t> depth = shapeOf(indices).back().asConstant();
  if (!depth || depth > rankOf(x))
    return node.fail("the indices are {0}, but their last extent must be a constant of at most {1}",
                     typeOf(indices).str(), rankOf(x));
  Value position = b.broadcast(asTensor(b, 0), shapeOf(indices).drop_back());
  for (auto [axis, extent] : llvm::enumerate(shapeOf(x).take_front(*depth))) {
    Value index = b.index(atPlace(b, indices, rankOf(indices) - 1, axis), extent);
    position = axis == 0 ? index : extendPosition(b, position, index, extent);
  }
  return scatterSlices(node, b, x, *depth, position, node.input(2), readCombiner(node));
}

static Value importTensorScatter(Node &node, Builder &b) {
  Value cache = node.input(0), update = node.input(1);
  std::optional<int64_t> axis = node.axis(node.integer("axis", -2), rankOf(cache));
  if (!axis)
    return {};
  if (axis == 0)
    return node.fail("'axis' cannot be the batch axis");
  Shape written(shapeOf(cache).take_front(*axis + 1));
  Dim room = written.back();
  if (rankOf(update) != rankOf(cache) ||
      !node.checks().atMost(shapeOf(update)[*axis], room, "the update must fit the cache"))
    return node.fail("the update is {0}, which does not fit the cache, {1}", typeOf(update).str(),
                     typeOf(cache).str());
  written.back() = shapeOf(update)[*axis];

  Value start = asTensor(b, 0);
  if (Value given = ofIntegers(node, b, node.input(2), "write_indices"))
    start = node.vector(given, written[0], "write_indices", "sequences");
  if (node.choice("mode", {"linear", "circular"}) == "linear") {
    Value fits = b.create<AndOp>(b.create<LeOp>(asTensor(b, 0), start),
                                 b.create<LeOp>(start, asTensor(b, room - written.back())));
    if (!requireTrue(node, b, fits, "each update must lie inside the cache"))
      return {};
  }
  Value period = asTensor(b, maxOf(room, 1));
  start = alongAxis(b, b.add(b.create<RemOp>(start, period), period), 0, written.size());
  Value place = b.create<RemOp>(b.add(start, b.iota(written.back())), period);
  Value positions =
      positionsAlong(b, shapeOf(cache).take_front(*axis + 1), b.broadcast(place, written), *axis);
  return scatterSlices(node, b, cache, written.size(), positions, update, "replace");
}

static constexpr Operator kOperators[] = {
    {"Scatter", 9, 3, Anything, importScatter},
    {"ScatterElements", 11, 3, Anything, importScatterElements},
    {"ScatterND", 11, 3, Anything, importScatterND},
    {"TensorScatter", 24, {2, 3}, Anything, importTensorScatter},
};

ArrayRef<Operator> scatterOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
