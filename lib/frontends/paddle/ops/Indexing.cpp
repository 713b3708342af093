// Operators that read or replace parts of tensors.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Reshapes.h"
#include "lib/frontends/compose/Slices.h"
#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/paddle/Operators.h"

namespace ingot::frontends::paddle {
using namespace graph;
using graph::Builder;

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

/// `x` at one place of `axis`, which keeps an extent of 1.
static Value atIndex(Node &node, Builder &b, Value x, int64_t axis, Value index) {
  std::optional<Shape> known = node.known(index);
  if (!x || !known || !known->front().isConstant() || !fitsExtent(known->front()))
    return b.create<GatherOp>(x, index, axis);
  int64_t place = known->front().constant();
  const Dim &extent = shapeOf(x)[axis];
  if (!node.checks().atMost(place < 0 ? -place : place + 1, extent, "an index is out of range"))
    return node.fail("index {0} is out of range for an extent of {1}", place, extent);
  return partOfAxis(b, x, axis, place < 0 ? extent + place : place, 1);
}

/// In Paddle 2, a backward slice that ends at -1 includes the first place, and a `strided_slice`
/// that ends before the axis does not.
static Formula legacyEnd(Node &node, Formula end, Formula step, const Dim &extent) {
  auto isAtLeast = [&](Formula list, int64_t least) {
    std::optional<Shape> known = list ? node.known(list) : std::nullopt;
    return known && provablyAtMost(least, known->front());
  };
  if (isAtLeast(step, 1))
    return end;
  Formula within = node.op.type != "strided_slice" || isAtLeast(end, -1)
                       ? end
                       : end.unless((step < 0) & (end < extent * -1), 0);
  return within.unless(end.equals(-1) & (step < 0), INT32_MIN);
}

/// Slices as the node says. The `indexed` axes have one place each, which their start names.
static Value slice(Node &node, Builder &b, Value x, ArrayRef<int64_t> indexed,
                   StringRef stepsName) {
  node.dismiss({"infer_flags"});
  bool isLegacy = node.flag("minus_one_is_open");
  std::optional<Integers> axes = node.axes(node.integers("axes"), rankOf(x));
  if (!axes || axes->empty()) {
    node.dismiss({"starts", "ends", stepsName});
    return x;
  }
  auto read = [&](StringRef name) {
    if (!node.has(name))
      return Formula(b, name == stepsName ? b.broadcast(asTensor(b, 1), {std::ssize(*axes)})
                                          : node.fail("needs '{0}'", name));
    return Formula(b, node.vector(node.numbers(name), std::ssize(*axes), name, "axes"));
  };
  Formula starts = read("starts"), ends = read("ends"), steps = read(stepsName);
  for (auto [index, axis] : llvm::enumerate(*axes)) {
    auto own = [&, index = index](Formula list) { return list.slice(0, index, 1); };
    if (llvm::is_contained(indexed, axis))
      x = atIndex(node, b, x, axis, own(starts));
    else if (isLegacy && x)
      x = sliceAlong(node, b, x, axis, own(starts),
                     legacyEnd(node, own(ends), own(steps), shapeOf(x)[axis]), own(steps),
                     BeforeAxis::FirstElement);
    else
      x = sliceAlong(node, b, x, axis, own(starts), own(ends), own(steps));
  }
  return node.failed() ? nullptr : x;
}

static Value importSlice(Node &node, Builder &b) {
  Value x = node.tensor("x");
  Integers indexed = node.axes(node.integers("decrease_axis"), rankOf(x)).value_or(Integers());
  return squeeze(node, b, slice(node, b, x, indexed, "strides"), indexed);
}

/// `x[slice] = values`, as a scatter to the same slice of the positions of `x`.
static Value importSetValue(Node &node, Builder &b) {
  Value x = node.tensor("x"), values = node.tensor("values");
  Shape stated = node.dims("shape");
  if (!values && !node.has("values"))
    return node.fail("needs 'values'");
  if (!values && node.requireTractable(stated, elementOf(x)))
    values = b.reshape(node.numbers("values", elementOf(x)), stated);
  Integers indexed = node.axes(node.integers("decrease_axes"), rankOf(x)).value_or(Integers());
  Integers added = node.integers("none_axes");
  Value all = b.reshape(b.iota(typeOf(x).getNumElements()), shapeOf(x));
  Value positions = slice(node, b, all, indexed, "steps");
  if (!positions || !values)
    return {};

  // The shape that the Python index has: without the indexed axes, and with those of None.
  Shape shape;
  ArrayRef<int64_t> pending = added;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(positions))) {
    for (; !pending.empty() && pending.front() <= int64_t(axis); pending.consume_front())
      shape.push_back(1);
    if (!llvm::is_contained(indexed, int64_t(axis)))
      shape.push_back(extent);
  }
  shape.append(pending.size(), 1);
  values =
      b.reshape(values, shapeOf(values).drop_while([](const Dim &extent) { return extent == 1; }));
  values = b.broadcast(b.cast(node.broadcastable(values, shape, "values"), elementOf(x)), shape);
  return values
             ? scatterSlices(node, b, x, rankOf(x), b.reshape(positions, shape), values, "replace")
             : nullptr;
}

//===----------------------------------------------------------------------===//
// Gathers
//===----------------------------------------------------------------------===//

/// Indices of rows, which may be given as a column.
static Value readRows(Node &node, Builder &b) {
  Value index = node.tensor("index");
  return rankOf(index) == 2 ? squeeze(node, b, index, 1) : index;
}

static Value importGather(Node &node, Builder &b) {
  Value x = node.tensor("x");
  return b.create<GatherOp>(x, readRows(node, b), node.axisOf(x, "axis", 0));
}

static Value importGatherTuples(Node &node, Builder &b) {
  return gatherTuples(node, b, node.tensor("x"), node.tensor("index"));
}

/// `index_sample` is this along axis 1.
static Value importTakeAlong(Node &node, Builder &b) {
  Value x = node.tensor("x");
  int64_t axis = node.axisOf(x, "axis", 1);
  if (!node.requireRank(x, 1))
    return {};
  return take(b, asVector(b, x), elementPositions(node, b, x, node.tensor("index"), axis));
}

static Value importEmbedding(Node &node, Builder &b) {
  // These say how a parameter server trains it.
  node.dismiss({"sparse", "is_sparse", "is_distributed", "remote_prefetch", "trainer_id", "slot",
                "height_sections", "epmap", "table_names", "grad_inplace", "entry", "entry_config",
                "table_class"});
  Formula words(b, ofIntegers(node, b, node.tensor("x"), "x"));
  Formula table(b, ofRank(node, node.tensor("weight"), 2, "weight"));
  if (node.flag("drops_last_axis"))
    words = words.like(squeeze(node, b, words, -1));
  int64_t padding = node.integer("padding_idx", -1);
  Formula rows = table.gather(words, 0);
  return padding == -1 ? rows : rows.unless(words.equals(Dim(padding)).trail(1), 0);
}

static Value importOneHot(Node &node, Builder &b) {
  Formula x(b, ofIntegers(node, b, node.tensor("x"), "x"));
  Shape depth = node.dims("num_classes", Sign::NonNegative);
  Type element = node.element(Float32Type::get(b.getContext()));
  if (!x || depth.size() != 1 || !fitsExtent(depth[0]))
    return node.fail("needs one number of classes");
  if (!node.flag("allow_out_of_range") &&
      !requireTrue(node, b, (x >= 0) & (x < depth[0]), "each index must be one of the classes"))
    return {};
  return x.apply<OneHotOp>(b.constant(1, element), b.constant(0, element), rankOf(x), depth,
                           /*wrap_negative=*/false);
}

static Value importMaskedSelect(Node &node, Builder &b) {
  Value x = node.tensor("x"), mask = node.tensor("mask");
  // Both broadcast, as in a choice between two of `x`.
  Value both = b.create<SelectOp>(mask, x, x);
  if (!both)
    return {};
  return take(b, asVector(b, b.broadcast(x, shapeOf(both))),
              placesOfTrue(node, b, b.broadcast(mask, shapeOf(both))));
}

static Value importNonZero(Node &node, Builder &b) {
  return b.transposeMatrix(coordinatesOfNonZero(node, b, node.tensor("x")));
}

//===----------------------------------------------------------------------===//
// Scatters
//===----------------------------------------------------------------------===//

/// Without `overwrite`, a row that is named becomes the sum of its updates.
static Value importScatter(Node &node, Builder &b) {
  Value x = node.tensor("x"), updates = node.tensor("updates"), rows = readRows(node, b);
  if (!node.requireRank(x, 1))
    return {};
  if (node.flag("overwrite", true))
    return scatterSlices(node, b, x, 1, rows, updates, "replace");
  x = scatterSlices(node, b, x, 1, rows, zerosOf(b, shapeOf(updates), elementOf(x)), "replace");
  return x ? scatterSlices(node, b, x, 1, rows, updates, "add") : nullptr;
}

static Value importScatterTuples(Node &node, Builder &b) {
  Value x = node.tensor("x"), index = node.tensor("index"),
        positions = tuplePositions(node, b, x, index);
  if (!positions)
    return {};
  return scatterSlices(node, b, x, shapeOf(index).back().constant(), positions,
                       node.tensor("updates"), "add");
}

static Value importPutAlong(Node &node, Builder &b) {
  Value x = node.tensor("x"), index = node.tensor("index");
  int64_t axis = node.axisOf(x, "axis", 0);
  StringRef combine = node.choice("reduce", {"assign", "add", "mul", "multiply", "amin", "amax"});
  if (!node.flag("include_self", true) && combine != "assign")
    return node.fail("include_self=False is not supported");
  Value updates = b.broadcast(node.broadcastable(node.tensor("values"), shapeOf(index), "values"),
                              shapeOf(index));
  if (!updates || !node.requireRank(x, 1))
    return {};
  combine = combine == "assign" ? "replace" : combine == "multiply" ? "mul" : combine.take_back(3);
  return scatterSlices(node, b, x, rankOf(x), elementPositions(node, b, x, index, axis), updates,
                       combine);
}

static Value importIndexAdd(Node &node, Builder &b) {
  Formula x(b, node.tensor("x"));
  int64_t axis = node.axisOf(x, "axis", 0);
  Value updates = ofRank(node, node.tensor("addvalue"), rankOf(x), "add_value");
  if (!updates || !node.requireRank(x, 1))
    return {};
  Value sums = scatterSlices(node, b, x.moveAxis(axis, 0), 1, node.tensor("index"),
                             x.like(updates).moveAxis(axis, 0), "add");
  return x.like(sums).moveAxis(0, axis);
}

/// `x[indices] = value`, where a mask stands for the coordinates of its true elements.
static Value importIndexPut(Node &node, Builder &b) {
  Formula x(b, node.tensor("x")), value = x.like(node.tensor("value")).to(elementOf(x));
  ArrayRef<Value> given = node.tensors("indices");
  bool accumulates = node.flag("accumulate");
  Value position = asTensor(b, 0);
  int64_t depth = 0;
  for (Value index : given) {
    bool isMask = isBool(elementOf(index));
    int64_t count = isMask ? rankOf(index) : 1;
    if (depth + count > rankOf(x))
      return node.fail("has more indices than {0} has axes", typeOf(x).str());
    ArrayRef<Dim> extents = shapeOf(x).slice(depth, count);
    Formula own(b,
                isMask ? ofShape(node, b, index, extents, "indices") : b.index(index, extents[0]));
    if (isMask && given.size() == 1 && !accumulates && value && typeOf(value).getNumElements() == 1)
      return x.unless(own.trail(rankOf(x) - count), value.reshape({}));
    if (!own)
      return {};
    position =
        extendPosition(b, position, isMask ? placesOfTrue(node, b, own) : own, product(extents));
    depth += count;
  }
  if (!position)
    return {};
  Shape shape = joinShapes({shapeOf(position), shapeOf(x).drop_front(depth)});
  Value updates = b.broadcast(node.broadcastable(value, shape, "value"), shape);
  return updates
             ? scatterSlices(node, b, x, depth, position, updates, accumulates ? "add" : "replace")
             : nullptr;
}

static constexpr Operator kOperators[] = {
    {"embedding", "x weight", importEmbedding},
    {"gather index_select", "x index axis?", importGather},
    {"gather_nd", "x index", importGatherTuples},
    {"index_add", "x index addvalue", importIndexAdd},
    {"index_put", "x indices* value", importIndexPut},
    {"index_sample take_along_axis", "x index", importTakeAlong},
    {"masked_select", "x mask", importMaskedSelect},
    {"nonzero", "x", importNonZero},
    {"one_hot", "x num_classes?", importOneHot},
    {"put_along_axis", "x index values", importPutAlong},
    {"scatter", "x index updates", importScatter},
    {"scatter_nd_add", "x index updates", importScatterTuples},
    {"set_value", "x starts? ends? steps?", importSetValue},
    {"set_value_with_tensor", "x values starts? ends? steps?", importSetValue},
    {"slice strided_slice", "x starts? ends? strides?", importSlice},
};

ArrayRef<Operator> indexingOperators() { return kOperators; }

} // namespace ingot::frontends::paddle
