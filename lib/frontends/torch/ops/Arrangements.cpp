// Operators that join, repeat, reorder and pad the elements of tensors.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Windows.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

//===----------------------------------------------------------------------===//
// Joining
//===----------------------------------------------------------------------===//

/// `tensors` in the type of the result. Empty after an error.
static SmallVector<Value> readParts(Node &node, Builder &b) {
  SmallVector<Value> parts = node.tensors("tensors");
  for (Value &part : parts)
    part = b.cast(part, node.resultElement());
  if (parts.empty() || llvm::is_contained(parts, Value()))
    node.fail("needs a list of tensors");
  return node.failed() ? SmallVector<Value>() : parts;
}

static Value importConcat(Node &node, Builder &b) {
  SmallVector<Value> parts = readParts(node, b);
  // An empty vector joins tensors of any rank.
  auto filled = llvm::filter_to_vector(
      parts, [](Value part) { return rankOf(part) != 1 || shapeOf(part)[0] != 0; });
  node.dismiss({"dim"});
  if (filled.empty())
    return parts.empty() ? Value() : parts.front();
  std::optional<int64_t> axis = node.axis("dim", filled.front(), 0);
  return axis ? b.concat(filled, *axis) : nullptr;
}

static Value importStack(Node &node, Builder &b) {
  SmallVector<Value> parts = readParts(node, b);
  if (parts.empty())
    return {};
  int64_t rank = rankOf(parts.front());
  std::optional<int64_t> axis = node.axis(node.integer("dim", 0), rank + 1);
  for (Value &part : parts)
    part = axis && node.requireRank(part, rank, rank) ? withUnitAxis(b, part, *axis) : nullptr;
  return b.concat(parts, axis.value_or(0));
}

/// hstack, vstack, dstack and column_stack, which first add the axes that a part lacks.
static Value importOrientedStack(Node &node, Builder &b) {
  SmallVector<Value> parts = readParts(node, b);
  StringRef name = node.name();
  bool isDeep = name == "dstack", isVertical = name == "vstack" || name == "row_stack";
  for (Value &part : parts) {
    part = b.expandToRank(part, isDeep || isVertical ? 2 : 1);
    if (isDeep ? rankOf(part) == 2 : name == "column_stack" && rankOf(part) == 1)
      part = withUnitAxis(b, part, rankOf(part));
  }
  if (parts.empty())
    return {};
  return b.concat(parts, isDeep ? 2 : isVertical || rankOf(parts.front()) == 1 ? 0 : 1);
}

static Value importBlockDiagonal(Node &node, Builder &b) {
  SmallVector<Value> blocks = readParts(node, b);
  Dim width = 0, before = 0;
  for (Value &block : blocks) {
    block = b.expandToRank(block, 2);
    width = width + shapeOf(block)[1];
  }
  for (Value &block : blocks) {
    Dim start = std::exchange(before, before + shapeOf(block)[1]);
    block = b.pad(block, b.constant(0, elementOf(block)), {0, start}, {0, width - before});
  }
  return blocks.empty() ? Value() : b.concat(blocks, 0);
}

/// A row for each way to take one element from every vector.
static Value importCartesianProduct(Node &node, Builder &b) {
  SmallVector<Value> parts = readParts(node, b);
  if (parts.size() < 2)
    return parts.empty() ? Value() : parts.front();
  Shape grid = llvm::map_to_vector<4>(parts, [](Value part) { return product(shapeOf(part)); });
  if (!node.requireTractable(grid, node.resultElement()))
    return {};
  for (auto [axis, part] : llvm::enumerate(parts))
    part = b.reshape(b.broadcast(alongAxis(b, part, axis, grid.size()), grid), {product(grid), 1});
  return b.concat(parts, 1);
}

//===----------------------------------------------------------------------===//
// Repeating
//===----------------------------------------------------------------------===//

static Value importRepeat(Node &node, Builder &b) {
  Shape repeats = node.dims(node.name() == "tile" ? "dims" : "repeats");
  return tile(node, b, node.tensor(), repeats);
}

/// The index of each of the vector `repeats`, as many times as it says.
static Value repeatIndices(Node &node, Builder &b, Formula repeats) {
  if (!repeats || !requireTrue(node, b, repeats >= 0, "a number of repeats cannot be negative"))
    return {};
  FailureOr<Shape> total = b.bind(repeats.sum({0}), "count", "the number of repeated elements");
  if (failed(total))
    return {};
  Dim count = node.dim("output_size", total->front());
  if (!node.checks().equal(count, total->front(), "'output_size' must be the sum of the repeats"))
    return node.fail("'output_size' is {0}, but must be the sum of the repeats", count);
  return countUpTo(b, repeats.apply<CumulateOp>(0, /*product=*/false), count);
}

static Value importRepeatInterleave(Node &node, Builder &b) {
  if (!node.has("self"))
    return b.cast(repeatIndices(node, b, {b, asVector(b, asSi64(b, node.tensor("repeats")))}),
                  node.resultElement());
  std::optional<Along> along = readAlongOrFlat(node, b, node.tensor());
  if (!along)
    return {};
  if (node.isTensor("repeats")) {
    Formula repeats = Formula(b, node.tensor("repeats")).toSi64().broadcast({along->extent()});
    return along->x.gather(repeatIndices(node, b, repeats), along->axis);
  }
  node.dismiss({"output_size"});
  Dim times = node.dim("repeats");
  if (!node.requireTractable(joinShapes({shapeOf(along->x), times}), node.resultElement()))
    return {};
  return along->x.repeat(along->axis, times);
}

//===----------------------------------------------------------------------===//
// Reordering
//===----------------------------------------------------------------------===//

static Value importFlip(Node &node, Builder &b) {
  Value x = node.tensor();
  for (int64_t axis : node.axes("dims", x).value_or(Integers()))
    x = backwards(b, x, axis);
  return x;
}

template <int64_t axis>
static Value importFlipOfAxis(Node &node, Builder &b) {
  Value x = node.tensor();
  return node.requireRank(x, axis + 1, kAnyRank) ? backwards(b, x, axis) : nullptr;
}

static Value importRotation(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<Integers> plane = node.has("dims") ? node.axes("dims", x) : Integers{0, 1};
  if (!plane || plane->size() != 2 || !node.requireRank(x, 2, kAnyRank))
    return node.fail("needs two axes to turn");
  Integers order = axesFrom(0, x);
  std::swap(order[plane->front()], order[plane->back()]);
  for (int64_t turns = node.integer("k", 1) & 3; turns > 0; --turns)
    x = b.transpose(backwards(b, x, plane->back()), order);
  return x;
}

/// Without `dims`, all elements roll as one row.
static Value importRoll(Node &node, Builder &b) {
  Formula input(b, node.tensor());
  Shape shifts = node.dims("shifts");
  Integers axes = node.integers("dims", ArrayRef<int64_t>());
  Formula x = axes.empty() || rankOf(input) == 0 ? input.like(asVector(b, input)) : input;
  if (axes.empty())
    axes = {0};
  x = {b, roll(node, b, x, axes, shifts)};
  return x.reshape(shapeOf(input));
}

/// Moves blocks of channels into space, or back.
template <bool toSpace>
static Value importPixelShuffle(Node &node, Builder &b) {
  Formula x(b, node.tensor());
  StringRef name = toSpace ? "upscale_factor" : "downscale_factor";
  int64_t side = node.integer(name);
  if (side < 1 || side > INT16_MAX)
    return node.fail("'{0}' is {1}, but must be from 1 to {2}", name, side, INT16_MAX);
  if (!node.requireRank(x, 3, kAnyRank))
    return {};
  ArrayRef<Dim> batch = shapeOf(x).drop_back(3), image = shapeOf(x).take_back(3);
  if (toSpace) {
    Dim channels = floorDiv(image[0], side * side);
    return x.reshape({product(batch), channels, side, side, image[1], image[2]})
        .transpose({0, 1, 4, 2, 5, 3})
        .reshape(joinShapes({batch, {channels, image[1] * side, image[2] * side}}));
  }
  Dim rows = floorDiv(image[1], side), columns = floorDiv(image[2], side);
  return x.reshape({product(batch), image[0], rows, side, columns, side})
      .transpose({0, 1, 3, 5, 2, 4})
      .reshape(joinShapes({batch, {image[0] * side * side, rows, columns}}));
}

static Value importChannelShuffle(Node &node, Builder &b) {
  Formula x(b, node.tensor());
  int64_t groups = node.integer("groups");
  if (!node.requireRank(x, 2, kAnyRank) || !requireGroups(node, shapeOf(x)[1], groups, "channels"))
    return {};
  ArrayRef<Dim> shape = shapeOf(x);
  return x
      .reshape(joinShapes({{shape[0], groups, floorDiv(shape[1], groups)}, shape.drop_front(2)}))
      .moveAxis(1, 2)
      .reshape(shape);
}

//===----------------------------------------------------------------------===//
// Triangles and diagonals
//===----------------------------------------------------------------------===//

template <bool upper>
static Value importTriangle(Node &node, Builder &b) {
  Value x = node.tensor(), diagonal = asTensor(b, node.dim("diagonal", 0));
  return node.requireRank(x, 2, kAnyRank) ? keepTriangle(b, x, diagonal, upper) : nullptr;
}

static std::optional<int64_t> readOffset(Node &node) {
  int64_t offset = node.integer(node.has("diagonal") ? "diagonal" : "offset", 0);
  if (fitsExtent(offset))
    return offset;
  node.fail("the diagonal {0} is too far out", offset);
  return std::nullopt;
}

/// Square matrices with the last axis of `x` on one diagonal.
static Value embedDiagonal(Node &node, Builder &b, Value x) {
  std::optional<int64_t> offset = readOffset(node);
  if (!offset || !node.requireRank(x, 1, kAnyRank))
    return {};
  int64_t rank = rankOf(x) + 1;
  std::optional<Integers> axes =
      node.axes({node.integer("dim1", -2), node.integer("dim2", -1)}, rank);
  if (!axes)
    return {};
  Dim side = shapeOf(x).back() + std::abs(*offset);
  // Above the main diagonal an element lies in the row of its index, and below in that column.
  Formula filled = Formula(b, x).fit(rank - 2, side);
  Formula matrices = filled.like(withUnitAxis(b, filled, *offset < 0 ? rank - 2 : rank - 1))
                         .where(Formula(b, diagonalNumbers(b, side, side)).equals(Dim(*offset)), 0);
  Integers order;
  for (int64_t axis = 0, batch = 0; axis < rank; ++axis)
    order.push_back(axis == axes->front() ? rank - 2 : axis == axes->back() ? rank - 1 : batch++);
  return matrices.transpose(order);
}

static Formula takeDiagonal(Node &node, Builder &b, Value x) {
  std::optional<int64_t> offset = readOffset(node);
  if (!offset || !node.requireRank(x, 2, 2))
    return {b, nullptr};
  Dim row = std::max<int64_t>(-*offset, 0), column = std::max<int64_t>(*offset, 0);
  Dim width = shapeOf(x)[1], count = maxOf(minOf(shapeOf(x)[0] - row, width - column), 0);
  return {b,
          take(b, asVector(b, x), Formula::count(b, count) * (width + 1) + (row * width + column))};
}

static Value importDiagonalMatrix(Node &node, Builder &b) {
  Value x = node.name() == "diagflat" ? asVector(b, node.tensor()) : node.tensor();
  return node.name() == "diag" && rankOf(x) == 2 ? takeDiagonal(node, b, x)
                                                 : embedDiagonal(node, b, x);
}

static Value importTrace(Node &node, Builder &b) {
  return takeDiagonal(node, b, node.tensor()).to(node.resultElement()).reduceAll<ReduceSumOp>();
}

//===----------------------------------------------------------------------===//
// Padding
//===----------------------------------------------------------------------===//

/// The amounts come in pairs, from the last axis backwards. `mode` is that of padWithOwn, or empty.
static Value padInMode(Node &node, Builder &b, StringRef mode) {
  Value x = node.tensor();
  Shape amounts = node.dims(node.has("padding") ? "padding" : "pad");
  if (amounts.size() % 2 || std::ssize(amounts) > 2 * rankOf(x) ||
      !llvm::all_of(amounts, fitsExtent))
    return node.fail("cannot pad {0} by {1}", typeOf(x).str(), toString(amounts));
  Shape before(rankOf(x), 0), after = before;
  for (size_t pair = 0; pair < amounts.size() / 2; ++pair) {
    before.rbegin()[pair] = amounts[2 * pair];
    after.rbegin()[pair] = amounts[2 * pair + 1];
  }
  if (mode.empty())
    return b.pad(x, node.operand("value", elementOf(x), 0), before, after);
  node.dismiss({"value"});
  if (mode == "wrap")
    return padWithOwn(node, b, x, before, after, mode);
  // These two modes crop last, so they may repeat what a negative amount removes.
  auto clamped = [](ArrayRef<Dim> amounts, Dim (*bound)(const Dim &, const Dim &)) {
    return llvm::map_to_vector<4>(amounts, [&](const Dim &amount) { return bound(amount, 0); });
  };
  x = padWithOwn(node, b, x, clamped(before, maxOf), clamped(after, maxOf), mode);
  return b.pad(x, b.constant(0, node.resultElement()), clamped(before, minOf),
               clamped(after, minOf));
}

static Value importPad(Node &node, Builder &b) {
  StringRef mode = node.choice("mode", {"constant", "reflect", "replicate", "circular"});
  return padInMode(node, b,
                   mode == "constant"    ? ""
                   : mode == "replicate" ? "edge"
                   : mode == "circular"  ? "wrap"
                                         : mode);
}

static Value importReflection(Node &node, Builder &b) { return padInMode(node, b, "reflect"); }
static Value importReplication(Node &node, Builder &b) { return padInMode(node, b, "edge"); }

static constexpr Operator kOperators[] = {
    {"block_diag", importBlockDiagonal},
    {"cartesian_prod", importCartesianProduct},
    {"cat concat concatenate", importConcat},
    {"channel_shuffle native_channel_shuffle", importChannelShuffle},
    {"diag diag_embed diagflat", importDiagonalMatrix},
    {"flip", importFlip},
    {"fliplr", importFlipOfAxis<1>},
    {"flipud", importFlipOfAxis<0>},
    {"hstack vstack dstack row_stack column_stack", importOrientedStack},
    {"pad constant_pad_nd", importPad},
    {"pixel_shuffle", importPixelShuffle<true>},
    {"pixel_unshuffle", importPixelShuffle<false>},
    {"reflection_pad1d reflection_pad2d reflection_pad3d", importReflection},
    {"repeat tile", importRepeat},
    {"repeat_interleave", importRepeatInterleave},
    {"replication_pad1d replication_pad2d replication_pad3d", importReplication},
    {"roll", importRoll},
    {"rot90", importRotation},
    {"stack", importStack},
    {"trace", importTrace},
    {"tril", importTriangle<false>},
    {"triu", importTriangle<true>},
};

ArrayRef<Operator> arrangementOperators() { return kOperators; }

} // namespace ingot::frontends::torch
