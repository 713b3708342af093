// Views of a part of a tensor, and the scatters that replace such a part.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Parts.h"
#include "lib/frontends/torch/GraphImporter.h"
#include "lib/frontends/torch/Operators.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

static std::optional<int64_t> axisOf(Node &node, Value x, StringRef name = "dim",
                                     int64_t fallback = 0) {
  return node.axis(node.integer(name, fallback), rankOf(x));
}

/// Brings an open end near enough for arithmetic, and still beyond any extent.
static Dim bounded(const Dim &value) {
  return value.isConstant() ? std::clamp(value.constant(), -kMaxExtent, kMaxExtent) : value;
}

/// Counts a negative index from the end.
static Dim wrap(const Dim &index, const Dim &extent) {
  return bounded(index) + isLess(bounded(index), 0) * extent;
}

/// Where Python puts one end of a slice.
static Dim placeOfEnd(Node &node, const Dim &index, const Dim &extent) {
  if (!fitsExtent(index))
    return index.constant() < 0 ? 0 : extent;
  Dim isNegative = isLess(index, 0);
  if (isNegative == 0)
    return node.checks().min(index, extent);
  if (isNegative == 1)
    return node.checks().max(index + extent, 0);
  return minOf(maxOf(wrap(index, extent), 0), extent);
}

static Value between(Node &node, Builder &b, Value x, int64_t axis, const Dim &from, const Dim &to,
                     int64_t step = 1, size_t result = 0) {
  Dim extent = shapeOf(x)[axis];
  Dim start = placeOfEnd(node, from, extent), end = placeOfEnd(node, to, extent);
  Dim count = ceilDiv(start == 0 ? end : node.checks().max(end - start, 0), step);
  // Torch has simplified with what it knows of the ranges: seq, and not min(seq, 512).
  std::optional<Dim> recorded =
      node.name().ends_with("scatter") ? std::nullopt : node.recordedExtent(result, axis);
  if (recorded && !count.isConstant() &&
      node.checks().equal(count, *recorded,
                          "the slice must have the size that the model was exported for"))
    count = *recorded;
  if (start == 0 && count == extent)
    return x;
  return Formula(b, x).slice(axis, start, count, step);
}

static Value importSlice(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = axisOf(node, x);
  int64_t step = std::min(node.integer("step", 1), kMaxExtent);
  if (!axis || step < 1)
    return node.fail("'step' must be positive");
  return between(node, b, x, *axis, node.dim("start", 0), node.dim("end", INT64_MAX), step);
}

static Value importSelect(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = axisOf(node, x);
  return axis ? atPlace(b, x, *axis, wrap(node.dim("index"), shapeOf(x)[*axis])) : Value();
}

static Value importNarrow(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = axisOf(node, x);
  if (!axis)
    return {};
  return partOfAxis(b, x, *axis, wrap(node.dim("start"), shapeOf(x)[*axis]),
                    bounded(node.dim("length")));
}

//===----------------------------------------------------------------------===//
// Splits. The number of parts is the one that was traced.
//===----------------------------------------------------------------------===//

static Value splitInto(Node &node, Builder &b, Value x, int64_t axis, ArrayRef<Dim> sizes) {
  SmallVector<Value> parts;
  Dim start = 0;
  for (const Dim &size : sizes) {
    if (!node.requireTractable({start, size}, elementOf(x)))
      return {};
    parts.push_back(partOfAxis(b, x, axis, start, size));
    start = start + size;
  }
  if (!node.checks().equal(start, shapeOf(x)[axis], "the parts must add up to the whole"))
    return node.fail("the parts add up to {0}, but axis {1} has {2}", start.str(), axis,
                     shapeOf(x)[axis].str());
  return node.setResults(parts);
}

static Value splitEvenly(Node &node, Builder &b, Value x, int64_t axis, const Dim &size) {
  if (node.resultCount() == 0)
    return node.fail("needs a result");
  Shape sizes(node.resultCount() - 1, size);
  Dim last = shapeOf(x)[axis] - size * sizes.size();
  StringRef what = "the axis must split into as many parts as in the export";
  if (!node.checks().atMost(last, size, what) ||
      (!sizes.empty() && !node.checks().atMost(minOf(size, 1), last, what)))
    return node.fail("{0}, which was {1}", what, node.resultCount());
  sizes.push_back(last);
  return splitInto(node, b, x, axis, sizes);
}

static Value importSplit(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = axisOf(node, x);
  if (!axis)
    return {};
  if (node.isWhole("split_size"))
    return splitEvenly(node, b, x, *axis, bounded(node.dim("split_size")));
  return splitInto(node, b, x, *axis,
                   node.dims(node.has("split_size") ? "split_size" : "split_sizes"));
}

static Value importChunk(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = axisOf(node, x);
  int64_t chunks = std::min(node.integer("chunks"), kMaxExtent);
  if (!axis || chunks < 1)
    return node.fail("'chunks' must be positive");
  return splitEvenly(node, b, x, *axis, ceilDiv(shapeOf(x)[*axis], chunks));
}

static Value importTensorSplit(Node &node, Builder &b) {
  Value x = node.tensor();
  int64_t implied = node.name() == "dsplit" ? 2 : node.name() == "hsplit" && rankOf(x) > 1;
  std::optional<int64_t> axis = axisOf(node, x, "dim", implied);
  if (!axis)
    return {};
  if (node.has("sections")) {
    int64_t count = node.integer("sections");
    if (count < 1 || size_t(count) != node.resultCount())
      return node.fail("'sections' must be the number of results");
    // The first parts take what is left over.
    Shape sizes;
    for (int64_t part = 1; part < count; ++part)
      sizes.push_back(floorDiv(shapeOf(x)[*axis] + (count - part), count));
    sizes.push_back(floorDiv(shapeOf(x)[*axis], count));
    return splitInto(node, b, x, *axis, sizes);
  }
  Shape ends = joinShapes({Dim(0), node.dims("indices"), Dim(INT64_MAX)});
  SmallVector<Value> parts;
  for (size_t part = 0; part + 1 < ends.size(); ++part)
    parts.push_back(between(node, b, x, *axis, ends[part], ends[part + 1], 1, part));
  return node.setResults(parts);
}

static Value importUnbind(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = axisOf(node, x);
  StringRef what = "the axis must be as long as in the export";
  if (!axis || !node.checks().equal(shapeOf(x)[*axis], node.resultCount(), what))
    return node.fail("{0}, which was {1}", what, node.resultCount());
  return node.setResults(llvm::map_to_vector(
      llvm::seq(node.resultCount()), [&](size_t place) { return atPlace(b, x, *axis, place); }));
}

//===----------------------------------------------------------------------===//
// Views with strides of their own
//===----------------------------------------------------------------------===//

static Value importDiagonal(Node &node, Builder &b) {
  Value x = node.tensor(node.has("A") ? "A" : "self");
  bool isOfLast = node.name() == "linalg_diagonal";
  int64_t offset = bounded(node.integer("offset", 0)).constant();
  std::optional<Integers> pair =
      node.axes({node.integer("dim1", isOfLast ? -2 : 0), node.integer("dim2", isOfLast ? -1 : 1)},
                rankOf(x));
  if (!pair)
    return {};
  Integers order = axesFrom(0, x);
  llvm::erase_if(order, [&](int64_t axis) { return llvm::is_contained(*pair, axis); });
  llvm::append_range(order, *pair);
  Dim rows = shapeOf(x)[pair->front()], columns = shapeOf(x)[pair->back()];
  Dim row = std::max<int64_t>(-offset, 0), column = std::max<int64_t>(offset, 0);
  Dim count = maxOf(minOf(rows - row, columns - column), 0);
  Dim start = count == 0 ? 0 : row * columns + column;

  Formula moved = Formula(b, x).transpose(order);
  Formula flat = moved.reshape(joinShapes({shapeOf(moved).drop_back(2), rows * columns}));
  int64_t last = rankOf(x) - 2;
  if (columns.isConstant() && count.isConstant())
    return flat.slice(last, start, count, columns.constant() + 1);
  return flat.gather(Formula::count(b, count) * (columns + 1) + start, last);
}

static Value importUnfold(Node &node, Builder &b) {
  Value x = b.expandToRank(node.tensor(), 1);
  std::optional<int64_t> axis = axisOf(node, x, "dimension");
  Dim size = bounded(node.dim("size"));
  int64_t step = std::min(node.integer("step"), kMaxExtent);
  if (!axis || step < 1 ||
      !node.checks().atMost(size, shapeOf(x)[*axis], "the window must fit the axis"))
    return node.fail("'step' must be positive, and the window must fit the axis");
  if (rankOf(node.tensor()) == 0)
    return partOfAxis(b, x, 0, 0, size);
  Dim count = floorDiv(shapeOf(x)[*axis] - size, step) + 1;
  Formula input(b, x);
  Formula windows =
      size == step
          ? input.slice(*axis, 0, count * size)
                .reshape(joinShapes({shapeOf(x).take_front(*axis),
                                     {count, size},
                                     shapeOf(x).drop_front(*axis + 1)}))
          : input.gather(Formula::count(b, count, 1) * Dim(step) + Formula::count(b, size), *axis);
  return windows.moveAxis(*axis + 1, rankOf(x));
}

static Integers outermostFirst(ArrayRef<int64_t> strides) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(strides.size()));
  std::ranges::sort(order, std::greater(),
                    [&](int64_t axis) { return std::pair(strides[axis], -axis); });
  return order;
}

/// The elements of a storage as a vector, in the order in which torch had them in memory.
static Value inMemoryOrder(Node &node, Builder &b, const Storage &storage) {
  const Symbols &symbols = node.graphs().context().symbols;
  Integers sizes, strides;
  if (!storage.layout || int64_t(storage.layout->strides.size()) != rankOf(storage.contents))
    return node.fail("the tensor's layout is not known");
  for (int64_t axis : axesFrom(0, storage.contents)) {
    sizes.push_back(symbols.exampleOf(node, b, storage.layout->sizes[axis]));
    strides.push_back(symbols.exampleOf(node, b, storage.layout->strides[axis]));
  }
  Integers order = outermostFirst(strides);
  uint64_t count = 1;
  for (int64_t axis : llvm::reverse(order))
    if (sizes[axis] > 1 && uint64_t(strides[axis]) != std::exchange(count, count * sizes[axis]))
      return node.fail("reads the memory of a tensor that has gaps or overlaps, which is not "
                       "supported; make that contiguous first");
  return asVector(b, b.transpose(storage.contents, order));
}

static Value withStrides(Builder &b, Value vector, ArrayRef<Dim> sizes, ArrayRef<Dim> strides,
                         const Dim &offset) {
  Shape moving(sizes);
  for (auto [size, stride] : llvm::zip_equal(moving, strides))
    size = stride == 0 ? 1 : size;
  Integers order = outermostFirst(llvm::map_to_vector(strides, std::mem_fn(&Dim::estimate)));
  Dim count = 1;
  bool isDense = true;
  for (int64_t axis : llvm::reverse(order)) {
    isDense &= moving[axis] == 1 || strides[axis] == count;
    count = count * moving[axis];
  }

  Formula input(b, vector);
  if (!isDense) {
    Formula positions = Formula::of(b, offset);
    for (auto [axis, size, stride] : llvm::enumerate(moving, strides))
      positions = positions + Formula::count(b, size, sizes.size() - axis - 1) * stride;
    return input.gather(positions, 0).broadcast(sizes);
  }
  Shape stored;
  Integers back(order.size());
  for (int64_t axis : order) {
    back[axis] = stored.size();
    stored.push_back(moving[axis]);
  }
  return input.slice(0, offset, count).reshape(stored).transpose(back).broadcast(sizes);
}

static std::shared_ptr<Tensor> selfOf(Node &node) {
  node.tensor();
  return node.failed() ? nullptr : node.graphs().find(*node.argument("self"))->tensor;
}

/// This views the storage, and not the tensor that it is given.
static Value importAsStrided(Node &node, Builder &b) {
  std::shared_ptr<Tensor> self = selfOf(node);
  Shape sizes = node.dims("size"), strides = node.dims("stride");
  const TensorMeta *meta = self ? node.graphs().metaOf(*node.argument("self")) : nullptr;
  if (!meta || sizes.size() != strides.size())
    return node.fail("needs a tensor, and a stride for each size");
  Value vector = inMemoryOrder(node, b, self->storage());
  if (!vector || !node.requireTractable(sizes, elementOf(vector)))
    return {};

  const Symbols &symbols = node.graphs().context().symbols;
  std::optional<Dim> first = symbols.dimOf(node, b, self->storage().layout->offset);
  std::optional<Dim> offset = node.has("storage_offset") ? node.dim("storage_offset")
                                                         : symbols.dimOf(node, b, meta->offset);
  if (!first || !offset)
    return node.fail("the tensor's layout is not known");
  StringRef what = "the view must lie within its tensor";
  for (const Dim &amount : joinShapes({strides, bounded(*offset) - bounded(*first)}))
    if (!fitsExtent(amount) || !node.checks().atMost(0, amount, what))
      return node.fail("{0}", what);
  return withStrides(b, vector, sizes, strides, *offset - *first);
}

//===----------------------------------------------------------------------===//
// Scatters
//===----------------------------------------------------------------------===//

static Value replaceView(Node &node, Builder &b, Value base, Value view) {
  std::optional<Steps> steps = traceView(view, base);
  if (!steps || !view)
    return {};
  return writeThrough(b, base, *steps,
                      b.broadcast(node.operand("src", elementOf(view)), shapeOf(view)));
}

template <Value (*Import)(Node &, Builder &)>
static Value importScatter(Node &node, Builder &b) {
  return replaceView(node, b, node.tensor(), Import(node, b));
}

static Value importAsStridedScatter(Node &node, Builder &b) {
  Value view = importAsStrided(node, b);
  std::shared_ptr<Tensor> self = selfOf(node);
  if (!view || !self)
    return {};
  return repeatSteps(b, replaceView(node, b, self->storage().contents, view), self->getSteps());
}

ArrayRef<Operator> sliceOperators() {
  constexpr Aliasing kView = Aliasing::View;
  static constexpr Operator kOperators[] = {
      {"slice.Tensor", importSlice, kView},
      {"select.int", importSelect, kView},
      {"narrow", importNarrow, kView},
      {"split split_with_sizes unsafe_split unsafe_split_with_sizes", importSplit, kView},
      {"chunk unsafe_chunk", importChunk, kView},
      {"tensor_split hsplit vsplit dsplit", importTensorSplit, kView},
      {"unbind.int", importUnbind, kView},
      {"diagonal linalg_diagonal", importDiagonal, kView},
      {"unfold", importUnfold, kView},
      {"as_strided", importAsStrided, kView},

      {"slice_scatter", importScatter<importSlice>},
      {"select_scatter", importScatter<importSelect>},
      {"diagonal_scatter", importScatter<importDiagonal>},
      {"as_strided_scatter", importAsStridedScatter},
  };
  return kOperators;
}

} // namespace ingot::frontends::torch
