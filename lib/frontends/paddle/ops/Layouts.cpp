// Operators that rearrange, repeat, join, split or pad.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Positions.h"
#include "lib/frontends/compose/Reshapes.h"
#include "lib/frontends/compose/Slices.h"
#include "lib/frontends/compose/Windows.h"
#include "lib/frontends/paddle/BodyImporter.h"

#include <numeric>

namespace ingot::frontends::paddle {
using namespace graph;
using graph::Builder;

static Value importReshape(Node &node, Builder &b) {
  Value x = node.tensor("x");
  return node.has("shape") ? reshapeAs(node, b, x, node.numbers("shape"), /*zeroCopies=*/true)
                           : b.reshape(x, {});
}

static Value importFlatten(Node &node, Builder &b) {
  Value x = b.expandToRank(node.tensor("x"), 1);
  int64_t first = node.axisOf(x, "start_axis", 1), last = node.axisOf(x, "stop_axis", 1);
  if (last < first)
    return node.fail("cannot join the axes from {0} to {1}", first, last);
  return joinAxes(b, x, first, last);
}

/// An axis whose extent is not 1 stays. A dynamic one that is named must be 1.
static Value importSqueeze(Node &node, Builder &b) {
  Value x = node.tensor("x");
  Integers axes = node.integers("axis"), removed;
  if (axes.empty() && !typeOf(x).isStatic())
    return node.fail("without 'axis', the result's rank depends on the dynamic extents of {0}; fix "
                     "them with {1}",
                     typeOf(x).str(), node.optionToFix(shapeOf(x)));
  if (axes.empty()) {
    axes = axesFrom(0, x);
    // The file assumes that no extent which it leaves dynamic is 1.
    if (llvm::is_contained(recordedType(node.importer.program, node.op.inputs[0].values[0])
                               .dims.value_or(std::vector<int64_t>()),
                           -1))
      node.importer.trustsRanks = false;
  }
  for (int64_t stated : rankOf(x) ? axes : Integers()) {
    int64_t axis = node.axis(stated, rankOf(x)).value_or(0);
    if (shapeOf(x)[axis].asConstant().value_or(1) == 1 && !llvm::is_contained(removed, axis))
      removed.push_back(axis);
  }
  return squeeze(node, b, x, removed);
}

/// Each axis counts in the result of the one before.
static Value importUnsqueeze(Node &node, Builder &b) {
  Value x = node.tensor("x");
  for (int64_t axis : node.integers("axis"))
    x = x && node.requireTractable(shapeOf(x), elementOf(x)) ? unsqueeze(node, b, x, axis)
                                                             : nullptr;
  return x;
}

static Value importTranspose(Node &node, Builder &b) {
  Value x = node.tensor("x");
  std::optional<Integers> order = node.axes(node.integers("perm"), rankOf(x));
  if (order && std::ssize(*order) != rankOf(x))
    return node.fail("'perm' has {0} axes, but the input is {1}", order->size(), typeOf(x).str());
  return order ? b.transpose(x, *order) : nullptr;
}

/// -1 keeps an extent.
static Value importExpand(Node &node, Builder &b) {
  Shape shape = node.dims("shape", Sign::NonNegative);
  llvm::replace(shape, Dim(-1), Dim(1));
  return node.failed() ? nullptr : expand(node, b, node.tensor("x"), shape);
}

static Value importExpandAs(Node &node, Builder &b) {
  Shape shape = node.dims("target_shape");
  Value model = node.tensor("y");
  return expand(node, b, node.tensor("x"), model ? Shape(shapeOf(model)) : shape);
}

static Value importBroadcastAll(Node &node, Builder &b) {
  // An elementwise op over all of them has their common shape.
  Value all = asTensor(b, 0);
  for (Value x : node.tensors("x"))
    all = b.add(all, asSi64(b, x));
  if (!all)
    return {};
  return node.setResult(0, llvm::map_to_vector(node.tensors("x"), [&](Value x) {
                          return b.broadcast(x, shapeOf(all));
                        }));
}

static Value importTile(Node &node, Builder &b) {
  Shape repeats = node.dims("repeat_times", Sign::NonNegative);
  if (node.failed() || !node.requireTractable(repeats, elementOf(node.tensor("x"))))
    return {};
  return tile(node, b, node.tensor("x"), repeats);
}

static Value importRepeatEach(Node &node, Builder &b) {
  node.dismiss({"output_size"});
  Formula x(b, b.expandToRank(node.tensor("x"), 1));
  int64_t axis = node.axisOf(x, "axis", 0);
  Shape repeats = node.dims("repeats", Sign::NonNegative);
  if (repeats.size() != 1)
    return node.fail("supports only one number of repeats, but has {0}", repeats.size());
  return node.requireTractable(joinShapes({shapeOf(x), repeats}), elementOf(x))
             ? Value(x.repeat(axis, repeats[0]))
             : nullptr;
}

static Value importFlip(Node &node, Builder &b) {
  Value x = node.tensor("x");
  for (int64_t axis : node.axes(node.integers("axis"), rankOf(x)).value_or(Integers()))
    x = backwards(b, x, axis);
  return x;
}

/// Without axes, it rolls all elements as one row.
static Value importRoll(Node &node, Builder &b) {
  Formula x(b, node.tensor("x"));
  Shape shifts = node.dims("shifts");
  Integers axes = node.integers("axis");
  if (!axes.empty())
    return roll(node, b, x, axes, shifts);
  return b.reshape(roll(node, b, x.like(asVector(b, x)), 0, shifts), shapeOf(x));
}

//===----------------------------------------------------------------------===//
// Joining and splitting
//===----------------------------------------------------------------------===//

static Value importConcat(Node &node, Builder &b) {
  ArrayRef<Value> parts = node.tensors("x");
  return b.concat(parts, node.axisOf(parts[0], "axis", 0));
}

static Value importStack(Node &node, Builder &b) {
  int64_t stated = node.integer("axis", 0);
  auto parts = llvm::map_to_vector(node.tensors("x"),
                                   [&](Value x) { return unsqueeze(node, b, x, stated); });
  return parts[0] ? b.concat(parts, node.axisOf(parts[0], "axis", 0)) : nullptr;
}

/// How many tensors the file says that the first result has. It bounds what a number can ask for.
static size_t countParts(Node &node) {
  if (node.op.outputs.empty() || node.op.outputs[0].values.size() != 1)
    return node.op.outputs.empty() ? 0 : node.op.outputs[0].values.size();
  auto found = node.importer.program.types.find(node.op.outputs[0].values[0]);
  return found == node.importer.program.types.end() ? 1 : found->second.size();
}

/// One of the sections may be -1, and takes the rest.
static Value importSplit(Node &node, Builder &b) {
  Value x = node.tensor("x");
  int64_t axis = node.axisOf(x, "axis", 0), count = node.integer("num", 0);
  Shape sizes = node.dims("sections", Sign::NonNegative);
  if (!node.requireRank(x, 1))
    return {};
  const Dim &extent = shapeOf(x)[axis];
  if (count > 0 && size_t(count) == countParts(node))
    sizes.assign(count, floorDiv(extent, count));
  if (Dim *rest = llvm::find(sizes, -1); rest != sizes.end() && llvm::all_of(sizes, fitsExtent))
    *rest = extent - 1 - std::accumulate(sizes.begin(), sizes.end(), Dim(0));
  return node.setResult(0, splitInto(node, b, x, axis, sizes, countParts(node)));
}

static Value importUnbind(Node &node, Builder &b) {
  node.dismiss({"num"});
  Value x = node.tensor("x");
  int64_t axis = node.axisOf(x, "axis", 0);
  if (!node.requireRank(x, 1))
    return {};
  SmallVector<Value> parts =
      splitInto(node, b, x, axis, Shape(countParts(node), 1), countParts(node));
  for (Value &part : parts)
    part = squeeze(node, b, part, axis);
  return node.setResult(0, parts);
}

static Value importMeshgrid(Node &node, Builder &b) {
  SmallVector<Value> grids = meshGrid(node, b, node.tensors("x"), /*swaps=*/false);
  return grids.empty() ? nullptr : node.setResult(0, grids);
}

//===----------------------------------------------------------------------===//
// Images and matrices
//===----------------------------------------------------------------------===//

static Value importPixelShuffle(Node &node, Builder &b) {
  Images images(node, b);
  return images.restore(
      depthToSpace(node, b, images.x, node.integer("upscale_factor", 1), /*blocksFirst=*/false));
}

static Value importPixelUnshuffle(Node &node, Builder &b) {
  Images images(node, b);
  return images.restore(
      spaceToDepth(node, b, images.x, node.integer("downscale_factor", 1), /*blocksFirst=*/false));
}

static Value importChannelShuffle(Node &node, Builder &b) {
  Images images(node, b);
  int64_t groups = node.integer("groups", 1);
  if (!images.x || !requireGroups(node, shapeOf(images.x)[1], groups, "channels"))
    return {};
  ArrayRef<Dim> shape = shapeOf(images.x);
  Formula grouped = images.x.reshape(
      joinShapes({{shape[0], groups, floorDiv(shape[1], groups)}, images.space()}));
  return images.restore(grouped.moveAxis(1, 2).reshape(shape));
}

static Value importTriangle(Node &node, Builder &b) {
  Value x = node.tensor("x");
  bool isLower = node.flag("lower", node.op.type == "tril");
  return node.requireRank(x, 2)
             ? keepTriangle(b, x, asTensor(b, node.integer("diagonal", 0)), !isLower)
             : nullptr;
}

/// The amounts before and after each of `count` axes, which are listed in turn.
static std::array<Shape, 2> readPaddings(Node &node, size_t count) {
  Shape listed = node.dims("paddings");
  if (listed.size() != 2 * count || !llvm::all_of(listed, fitsExtent)) {
    node.fail("'paddings' is {0}, but must be {1} amounts", toString(listed), 2 * count);
    listed.assign(2 * count, 0);
  }
  std::array<Shape, 2> sides;
  for (auto [index, amount] : llvm::enumerate(listed))
    sides[index % 2].push_back(amount);
  return sides;
}

static Value importPad(Node &node, Builder &b) {
  Value x = node.tensor("x");
  auto [before, after] = readPaddings(node, rankOf(x));
  return b.pad(x, node.scalar("pad_value", elementOf(x), 0), before, after);
}

/// The amounts start with the last spatial axis.
static Value importPadVolume(Node &node, Builder &b) {
  Value x = ofRank(node, node.tensor("x"), 5, "x");
  bool hasChannelsLast = node.choice("data_format", {"NCDHW", "NDHWC"}) == "NDHWC";
  StringRef mode = node.choice("mode", {"constant", "reflect", "replicate", "circular"});
  std::array<Shape, 2> sides = readPaddings(node, 3);
  for (Shape &side : sides)
    side = hasChannelsLast ? Shape{0, side[2], side[1], side[0], 0}
                           : Shape{0, 0, side[2], side[1], side[0]};
  Value fill = x ? node.scalar("pad_value", elementOf(x), 0) : nullptr;
  if (mode == "constant")
    return b.pad(x, fill, sides[0], sides[1]);
  return padWithOwn(node, b, x, sides[0], sides[1],
                    mode == "replicate"  ? "edge"
                    : mode == "circular" ? "wrap"
                                         : mode);
}

static constexpr Operator kOperators[] = {
    {"broadcast_tensors", "x*", importBroadcastAll},
    {"channel_shuffle", "x", importChannelShuffle},
    {"concat", "x* axis?", importConcat},
    {"expand", "x shape?", importExpand},
    {"expand_as", "x y?", importExpandAs},
    {"flatten", "x", importFlatten},
    {"flip", "x", importFlip},
    {"meshgrid", "x*", importMeshgrid},
    {"pad", "x pad_value?", importPad},
    {"pad3d", "x paddings?", importPadVolume},
    {"pixel_shuffle", "x", importPixelShuffle},
    {"pixel_unshuffle", "x", importPixelUnshuffle},
    {"repeat_interleave", "x", importRepeatEach},
    {"reshape", "x shape?", importReshape},
    {"roll", "x shifts?", importRoll},
    {"split", "x sections? axis?", importSplit},
    {"split_with_num", "x axis?", importSplit},
    {"squeeze", "x axis?", importSqueeze},
    {"stack", "x*", importStack},
    {"tile", "x repeat_times?", importTile},
    {"transpose", "x", importTranspose},
    {"tril triu", "x", importTriangle},
    {"unbind unstack", "x", importUnbind},
    {"unsqueeze", "x axis?", importUnsqueeze},
};

ArrayRef<Operator> layoutOperators() { return kOperators; }

} // namespace ingot::frontends::paddle
