// Slices, gathers and scatters.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Slices.h"
#include "lib/frontends/mindspore/Operators.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;

static Value extentList(Builder &b, ArrayRef<Dim> values) {
  return b.extents(values, {Dim(values.size())});
}

/// Bit `i` of each mask speaks of entry `i` of the lists, as in TensorFlow.
static Item importStridedSlice(Node &node, Builder &b) {
  Value x = node.tensor(), begins = node.list("begin"), ends = node.list("end");
  Integers strides = node.integers("strides");
  int64_t count = std::ssize(strides);
  if (shapeOf(begins)[0] != count || shapeOf(ends)[0] != count || count > 62)
    return node.fail("'begin', 'end' and 'strides' must have one length");
  auto mask = [&](StringRef name) { return node.integer(name) & ((int64_t(1) << count) - 1); };
  int64_t openBegin = mask("begin_mask"), openEnd = mask("end_mask"),
          ellipsis = mask("ellipsis_mask");
  int64_t adds = mask("new_axis_mask") & ~ellipsis, shrinks = mask("shrink_axis_mask");
  int64_t skipped = rankOf(x) - (count - std::popcount(uint64_t(ellipsis | adds)));
  if (skipped < 0 || std::popcount(uint64_t(ellipsis)) > 1)
    return node.fail("has more indices than {0} has axes", typeOf(x).str());

  for (int64_t entry = 0, axis = 0; x && entry < count; ++entry) {
    auto isSet = [&](int64_t bits) { return (bits >> entry & 1) != 0; };
    Value begin = partOfAxis(b, begins, 0, entry, 1), end = partOfAxis(b, ends, 0, entry, 1);
    if (isSet(ellipsis)) {
      axis += skipped;
    } else if (isSet(adds)) {
      x = withUnitAxis(b, x, axis++);
    } else if (isSet(shrinks)) {
      std::optional<Shape> known = node.known(begin);
      Dim extent = shapeOf(x)[axis];
      if (std::optional<int64_t> place = known ? known->front().asConstant() : std::nullopt;
          place && fitsExtent(*place))
        x = atPlace(b, x, axis, *place < 0 ? extent + *place : Dim(*place));
      else
        x = b.create<GatherOp>(x, b.reshape(begin, {}), axis);
    } else if (int64_t step = strides[entry]; step == 1 && isSet(openBegin & openEnd)) {
      ++axis;
    } else {
      if (isSet(openBegin))
        begin = extentList(b, {step < 0 ? -1 : 0});
      if (isSet(openEnd))
        end = extentList(b, {step < 0 ? INT64_MIN : INT64_MAX});
      x = sliceAlong(node, b, x, axis++, begin, end, extentList(b, {step}));
    }
  }
  return x;
}

/// A size of -1 takes the rest of its axis.
static Item importSlice(Node &node, Builder &b) {
  Value x = node.tensor();
  Shape begins = node.dims("begin", Sign::NonNegative), sizes = node.dims("size");
  if (std::ssize(begins) != rankOf(x) || std::ssize(sizes) != rankOf(x))
    return node.fail("needs a begin and a size for each axis of {0}", typeOf(x).str());
  for (auto [size, begin, extent] : llvm::zip_equal(sizes, begins, shapeOf(x)))
    size = size + isEqual(size, -1) * (extent - begin + 1);
  return b.slice(x, begins, sizes, Integers(rankOf(x), 1));
}

static Item importSliceOfAxis(Node &node, Builder &b) {
  Value x = node.tensor(), start = node.list("start"), end = node.list("end");
  return sliceAlong(node, b, x, node.integer("axis"), start, end, node.list("step"));
}

static Item importNarrow(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = node.axis("axis", x);
  Dim start = node.dim("start");
  if (!axis)
    return {};
  start = start + isLess(start, 0) * shapeOf(x)[*axis];
  return node.name().starts_with("Select")
             ? atPlace(b, x, *axis, start)
             : partOfAxis(b, x, *axis, start, node.dim("length", Sign::NonNegative));
}

//===----------------------------------------------------------------------===//
// Gathers
//===----------------------------------------------------------------------===//

static Item importGather(Node &node, Builder &b) {
  Formula x = node.formula(), indices = node.formula("indices");
  std::optional<int64_t> axis = node.axis("axis", x);
  int64_t shared = node.name() == "Gather" ? node.integer("batch_dims") : 0;
  shared += shared < 0 ? rankOf(indices) : 0;
  if (!axis || !requireIntegers(node, indices, "indices"))
    return {};
  if (shared == 0)
    return x.gather(indices, *axis);
  if (shared < 0 || shared > *axis || shared > rankOf(indices))
    return node.fail("'batch_dims' is {0}, which does not fit the axis and the indices", shared);
  // The gathered axis moves next to the shared ones, and what replaces it moves back.
  int64_t own = rankOf(indices) - shared, between = *axis - shared;
  Value picked = gatherTuples(node, b, x.moveAxis(*axis, shared), indices.trail(1), shared);
  for (int64_t moved = 0; moved < between; ++moved)
    picked = withAxisMoved(b, picked, shared + own + moved, shared + moved);
  return picked;
}

static Item importEmbedding(Node &node, Builder &b) {
  if (node.has("max_norm"))
    return node.fail("'max_norm' writes to the table, which is not supported");
  Formula table = node.formula("weight");
  return node.requireRank(table, 2, "the table") ? table.gather(fromFront(b, node.tensor()), 0)
                                                 : Item();
}

static Item importGatherElements(Node &node, Builder &b) {
  Value x = node.tensor(), indices = node.tensor("indices");
  std::optional<int64_t> axis = node.axis("axis", x);
  return axis ? take(b, asVector(b, x), elementPositions(node, b, x, indices, *axis)) : nullptr;
}

static Item importGatherTuples(Node &node, Builder &b) {
  Value x = node.tensor();
  return gatherTuples(node, b, x, node.tensor("indices"));
}

static Item importMaskedSelect(Node &node, Builder &b) {
  Value x = node.tensor();
  Value mask = b.broadcast(node.broadcastable(node.tensor("mask"), shapeOf(x), "mask"), shapeOf(x));
  if (mask && !isBool(elementOf(mask)))
    return node.fail("'mask' must be bools, but is {0}", typeOf(mask).str());
  return take(b, asVector(b, x), placesOfTrue(node, b, mask));
}

static Item importNonZero(Node &node, Builder &b) {
  Value x = node.tensor();
  Value coordinates = node.requireRank(x, 1) ? coordinatesOfNonZero(node, b, x) : nullptr;
  if (!coordinates || node.name() == "NonZero")
    return b.transposeMatrix(coordinates);
  return Item::tensors(llvm::map_to_vector(
      llvm::seq(rankOf(x)), [&](int64_t axis) { return atPlace(b, coordinates, 0, axis); }));
}

//===----------------------------------------------------------------------===//
// Scatters
//===----------------------------------------------------------------------===//

static Item scatterTuples(Node &node, Builder &b, Value x, Value updates, StringRef combine) {
  Value indices = node.tensor("indices"), positions = tuplePositions(node, b, x, indices);
  if (!positions)
    return {};
  return scatterSlices(node, b, x, shapeOf(indices).back().constant(), positions, updates, combine);
}

static Item importScatterTuples(Node &node, Builder &b) {
  std::string combine = node.name().drop_front(strlen("TensorScatter")).lower();
  Value x = node.tensor(), updates = node.tensor("updates");
  if (combine == "sub")
    return scatterTuples(node, b, x, b.create<NegOp>(updates), "add");
  return scatterTuples(node, b, x, updates, combine == "update" ? "replace" : combine);
}

static Item importScatterIntoZeros(Node &node, Builder &b) {
  Shape shape = node.dims("shape", Sign::NonNegative);
  Value updates = node.tensor("updates");
  if (!node.requireTractable(shape, elementOf(updates)))
    return {};
  return scatterTuples(node, b, zerosOf(b, shape, elementOf(updates)), updates, "add");
}

/// mint's updates may be one number, or larger than the indices.
static Item importScatterElements(Node &node, Builder &b) {
  Value x = node.tensor(), indices = node.tensor("indices");
  Value updates = node.formula("updates", elementOf(x));
  std::optional<int64_t> axis = node.axis("axis", x);
  bool adds = node.name() == "ScatterAddExt" || node.choice("reduce", {"none", "add"}) == "add";
  Value positions = axis ? elementPositions(node, b, x, indices, *axis) : nullptr;
  if (!positions)
    return {};
  updates = rankOf(updates) == rankOf(x)
                ? b.slice(updates, Shape(rankOf(x), 0), shapeOf(indices), Integers(rankOf(x), 1))
                : b.broadcast(updates, shapeOf(indices));
  return scatterSlices(node, b, x, rankOf(x), positions, updates, adds ? "add" : "replace");
}

static constexpr Operator kOperators[] = {
    {"Embedding", "x weight ~padding_idx max_norm ~norm_type ~scale_grad_by_freq", importEmbedding},
    {"Gather", "x indices axis batch_dims", importGather},
    {"GatherD", "x axis|dim indices", importGatherElements},
    {"GatherNd", "x indices", importGatherTuples},
    {"IndexSelect", "x axis indices", importGather},
    {"MaskedSelect", "x mask", importMaskedSelect},
    {"Narrow NarrowView SelectExt SelectExtView", "x axis start length", importNarrow},
    {"NonZero NonZeroExt", "x", importNonZero},
    {"Scatter ScatterAddExt ScatterValue", "x axis indices updates reduce", importScatterElements},
    {"ScatterNd", "indices updates shape", importScatterIntoZeros},
    {"Slice", "x begin size", importSlice},
    {"SliceExt SliceExtView", "x axis start end step", importSliceOfAxis},
    {"StridedSlice",
     "x begin end strides begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask",
     importStridedSlice},
    {"TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterMul", "x indices updates",
     importScatterTuples},
    {"TensorScatterSub TensorScatterUpdate", "x indices updates", importScatterTuples},
    {"TensorScatterElements", "x indices updates axis reduce|reduction", importScatterElements},
};

ArrayRef<Operator> indexingOperators() { return kOperators; }

} // namespace ingot::frontends::mindspore
