// Operators that rearrange, join, cut or pad tensors.

#include "dialects/graph/ModelLimits.h"
#include "lib/frontends/compose/Reshapes.h"
#include "lib/frontends/compose/Slices.h"
#include "lib/frontends/mindspore/Operators.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;

static Item importReshape(Node &node, Builder &b) {
  Value x = node.tensor();
  return reshapeAs(node, b, x, node.list("shape"), /*zeroCopies=*/false);
}

static Item importFlatten(Node &node, Builder &b) {
  Value x = b.expandToRank(node.tensor(), 1);
  ArrayRef<Dim> shape = shapeOf(x);
  if (node.name() == "Flatten")
    return b.reshape(x, {shape[0], product(shape.drop_front())});
  std::optional<int64_t> first = node.axis("start_dim", x), last = node.axis("end_dim", x);
  if (!first || !last || *first > *last)
    return {};
  return joinAxes(b, x, *first, *last);
}

static Item importExpandDims(Node &node, Builder &b) {
  Value x = node.tensor();
  return unsqueeze(node, b, x, node.integer("axis"));
}

/// A stated axis whose extent is not 1 stays.
static Item importSqueeze(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<Integers> axes = node.axes(node.integers("axis"), rankOf(x));
  if (!axes)
    return {};
  if (axes->empty() && !typeOf(x).isStatic())
    return node.fail("without 'axis', the result's rank depends on the dynamic extents of {0}; fix "
                     "them with {1}",
                     typeOf(x).str(), node.optionToFix(shapeOf(x)));
  if (axes->empty())
    axes = axesFrom(0, x);
  llvm::erase_if(*axes,
                 [&](int64_t axis) { return shapeOf(x)[axis].asConstant().value_or(1) != 1; });
  return squeeze(node, b, x, *axes);
}

static Item importTranspose(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<Integers> order = node.axes(node.integers("perm"), rankOf(x));
  return order ? b.transpose(x, *order) : nullptr;
}

static Item importSwapAxes(Node &node, Builder &b) {
  Value x = node.tensor();
  if (node.name() == "TExt")
    return rankOf(x) < 2 ? x : b.transpose(x, {1, 0});
  std::optional<int64_t> first = node.axis("dim0", x), second = node.axis("dim1", x);
  if (!first || !second)
    return {};
  Integers order = axesFrom(0, x);
  std::swap(order[*first], order[*second]);
  return b.transpose(x, order);
}

/// -1 keeps an extent.
static Item importBroadcast(Node &node, Builder &b) {
  Value x = node.tensor();
  Shape shape = node.dims("shape");
  for (Dim &extent : shape)
    if (extent == -1)
      extent = 1;
    else if (extent.isConstant() && extent.constant() < 0)
      return node.fail("cannot broadcast to an extent of {0}", extent);
  return node.requireTractable(shape, elementOf(x)) ? expand(node, b, x, shape) : nullptr;
}

static Item importTile(Node &node, Builder &b) {
  Shape repeats = node.dims("multiples", Sign::NonNegative);
  return tile(node, b, node.tensor(), repeats);
}

static Item importRepeatEach(Node &node, Builder &b) {
  Formula x(b, node.has("axis") ? node.tensor() : asVector(b, node.tensor()));
  std::optional<int64_t> axis = node.has("axis") ? node.axis("axis", x) : 0;
  Dim times = node.dim("repeats", Sign::NonNegative);
  if (!axis || !node.requireTractable(joinShapes({shapeOf(x), times}), elementOf(x)))
    return {};
  return x.repeat(*axis, times);
}

static Item importReverse(Node &node, Builder &b) {
  Value x = node.tensor();
  for (int64_t axis : node.axes(node.integers("axis"), rankOf(x)).value_or(Integers()))
    x = backwards(b, x, axis);
  return x;
}

static Item importRoll(Node &node, Builder &b) {
  Formula x = node.formula();
  Shape shifts = node.dims("shift");
  Integers axes = node.has("axis") ? node.integers("axis") : Integers();
  if (axes.empty())
    return b.reshape(roll(node, b, x.like(asVector(b, x)), {0}, shifts), shapeOf(x));
  return roll(node, b, x, axes, shifts);
}

template <Value (*move)(Site &, Builder &, Value, int64_t, bool)>
static Item importBlocks(Node &node, Builder &b) {
  node.choice("format", {"NCHW"});
  Value x = node.tensor();
  return move(node, b, x, node.integer("block_size"), /*blocksFirst=*/true);
}

template <bool isUpper>
static Item importTriangle(Node &node, Builder &b) {
  Value x = node.tensor();
  return node.requireRank(x, 2) ? keepTriangle(b, x, asTensor(b, node.dim("diagonal")), isUpper)
                                : nullptr;
}

//===----------------------------------------------------------------------===//
// Joining and cutting
//===----------------------------------------------------------------------===//

static Item importConcat(Node &node, Builder &b) {
  SmallVector<Value> parts = node.tensors();
  bool stacks = node.name() != "Concat";
  std::optional<int64_t> axis = node.axis(node.integer("axis"), rankOf(parts[0]) + stacks);
  if (!axis)
    return {};
  for (Value &part : parts)
    if (stacks)
      part = node.requireRank(part, *axis, "each input") ? withUnitAxis(b, part, *axis) : nullptr;
  return b.concat(parts, *axis);
}

static Item importUnstack(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = node.axis("axis", x);
  if (!axis)
    return {};
  const Dim &extent = shapeOf(x)[*axis];
  if (!extent.isConstant() || extent.constant() > kMaxTensorsInList)
    return node.fail("cannot give {0} tensors: their number must be a constant of at most {1}",
                     extent, kMaxTensorsInList);
  return Item::tensors(llvm::map_to_vector(
      llvm::seq(extent.constant()), [&](int64_t place) { return atPlace(b, x, *axis, place); }));
}

/// Parts of `size`, and a shorter last one.
static Shape cutEvery(Node &node, const Dim &extent, const Dim &size) {
  Dim count = ceilDiv(extent, maxOf(size, 1));
  if (!count.isConstant() || count.constant() > kMaxTensorsInList) {
    node.fail("cannot give {0} tensors: their number must be a constant of at most {1}", count,
              kMaxTensorsInList);
    return {};
  }
  Shape sizes(std::max<int64_t>(count.constant(), 1), size);
  sizes.back() = extent - size * (sizes.size() - 1);
  return sizes;
}

static Item importSplit(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = node.axis("axis", x);
  if (!axis)
    return {};
  const Dim &extent = shapeOf(x)[*axis];
  Shape sizes;
  if (node.name().starts_with("SplitWithSize")) {
    sizes = node.dims("size", Sign::NonNegative);
  } else if (node.name().starts_with("SplitTensor")) {
    sizes = cutEvery(node, extent, node.dim("size", Sign::NonNegative));
  } else if (int64_t count = node.integer("count"); count < 1 || count > kMaxTensorsInList) {
    return node.fail("cannot give {0} tensors", count);
  } else {
    sizes = node.name() == "Split" ? Shape(count, floorDiv(extent, count))
                                   : cutEvery(node, extent, ceilDiv(extent, count));
  }
  return sizes.empty() ? Item() : Item::tensors(splitInto(node, b, x, *axis, sizes, sizes.size()));
}

static Item importMeshgrid(Node &node, Builder &b) {
  SmallVector<Value> vectors = node.tensors();
  vectors = meshGrid(node, b, vectors, node.choice("indexing", {"ij", "xy"}) == "xy");
  return vectors.empty() ? Item() : Item::tensors(vectors);
}

//===----------------------------------------------------------------------===//
// Padding
//===----------------------------------------------------------------------===//

namespace {
struct Margins {
  Shape before, after;
};
} // namespace

/// `paddings` holds a pair for each axis, or as in PyTorch for some, from the last one backwards.
static Margins readMargins(Node &node, Value x, bool fromLast) {
  Shape amounts = node.dims("paddings");
  int64_t rank = rankOf(x), pairs = std::ssize(amounts) / 2;
  Margins margins{Shape(rank, 0), Shape(rank, 0)};
  if (amounts.size() % 2 != 0 || pairs > rank || (!fromLast && pairs < rank)) {
    node.fail("'paddings' is {0}, which does not fit {1}", toString(amounts), typeOf(x).str());
    return margins;
  }
  for (int64_t pair = 0; pair < pairs; ++pair) {
    int64_t axis = fromLast ? rank - 1 - pair : pair;
    margins.before[axis] = amounts[2 * pair];
    margins.after[axis] = amounts[2 * pair + 1];
  }
  return margins;
}

static Item importPadWithValue(Node &node, Builder &b) {
  Formula x = node.formula();
  bool isClassic = node.name() == "Pad";
  auto [before, after] = readMargins(node, x, /*fromLast=*/!isClassic);
  Value fill = !isClassic && node.has("value") ? node.formula("value", elementOf(x)) : x.like(0);
  return b.pad(x, node.single(fill, "value"), before, after);
}

static Item padFromLast(Node &node, Builder &b, StringRef mode) {
  auto [before, after] = readMargins(node, node.tensor(), /*fromLast=*/true);
  return padWithOwn(node, b, node.tensor(), before, after, mode);
}

static Item importPadWithOwn(Node &node, Builder &b) {
  return padFromLast(node, b, node.name().starts_with("Reflection") ? "reflect" : "edge");
}

static Item importPadInMode(Node &node, Builder &b) {
  node.expect("paddings_contiguous", 1);
  StringRef mode = node.choice("mode", {"constant", "reflect", "edge", "circular"});
  if (mode == "constant")
    return importPadWithValue(node, b);
  if (node.isGiven("value") && node.has("value"))
    return node.fail("takes no value in the mode '{0}'", mode);
  return padFromLast(node, b, mode == "circular" ? "wrap" : mode);
}

static Item importMirror(Node &node, Builder &b) {
  Formula x = node.formula();
  auto [before, after] = readMargins(node, x, /*fromLast=*/false);
  if (node.choice("mode", {"REFLECT", "SYMMETRIC"}) == "REFLECT")
    return padWithOwn(node, b, x, before, after, "reflect");
  for (int64_t axis = 0; x && axis < rankOf(x); ++axis) {
    Dim extent = shapeOf(x)[axis];
    if (before[axis] != 0 || after[axis] != 0)
      x = {b, b.concat({backwards(b, x.slice(axis, 0, before[axis]), axis), x,
                        backwards(b, x.slice(axis, extent - after[axis], after[axis]), axis)},
                       axis)};
  }
  return x;
}

static constexpr Operator kOperators[] = {
    {"BroadcastTo BroadcastToView DynamicBroadcastTo", "x shape", importBroadcast},
    {"Chunk ChunkView", "x count axis", importSplit},
    {"Concat Stack StackExt", "x axis ~N|num|inputNums", importConcat},
    {"ConstantPadND", "x paddings value", importPadWithValue},
    {"DepthToSpace", "x block_size format|data_format", importBlocks<depthToSpace>},
    {"ExpandDims ExpandDimsView", "x axis", importExpandDims},
    {"Flatten FlattenExt", "x start_dim end_dim", importFlatten},
    {"Meshgrid", "x indexing", importMeshgrid},
    {"MirrorPad", "x paddings", importMirror},
    {"Pad", "x paddings", importPadWithValue},
    {"PadV3", "x paddings value ~padding_switched", importPadInMode},
    {"ReflectionPad1D ReflectionPad2D ReflectionPad3D", "x paddings", importPadWithOwn},
    {"RepeatInterleaveInt", "x repeats axis ~output_size", importRepeatEach},
    {"ReplicationPad1D ReplicationPad2D ReplicationPad3D", "x paddings", importPadWithOwn},
    {"Reshape View", "x shape", importReshape},
    {"ReverseV2", "x axis", importReverse},
    {"Roll", "x shift axis", importRoll},
    {"SpaceToDepth", "x block_size format|data_format", importBlocks<spaceToDepth>},
    {"Split", "x axis count|output_num ~num_split|size_splits", importSplit},
    {"SplitTensor SplitTensorView SplitWithSize SplitWithSizeView", "x size axis", importSplit},
    {"Squeeze", "x axis", importSqueeze},
    {"Tile Repeat", "x multiples", importTile},
    {"Transpose TransposeView", "x perm", importTranspose},
    {"TransposeExt TransposeExtView TExt", "x dim0 dim1", importSwapAxes},
    {"Tril TrilExt", "x diagonal", importTriangle<false>},
    {"Triu", "x diagonal", importTriangle<true>},
    {"Unstack UnstackExt UnstackExtView", "x axis ~num", importUnstack},
};

ArrayRef<Operator> shapeOperators() { return kOperators; }

} // namespace ingot::frontends::mindspore
