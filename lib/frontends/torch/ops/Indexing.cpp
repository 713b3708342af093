// Operators that read or write elements at given indices.

#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

//===----------------------------------------------------------------------===//
// Advanced indexing, as in x[:, rows, mask]
//===----------------------------------------------------------------------===//

namespace {
/// A tensor with the axes that are indexed joined into one, and the positions along that.
struct Indexed {
  Formula x;
  int64_t axis;
  Value positions;
  /// The order into which the axes were brought before they were joined, and their shape then.
  Integers order;
  Shape shape;
};
} // namespace

static bool isMask(Value index) {
  return isBool(elementOf(index)) || elementOf(index).isUnsignedInteger(8);
}

/// As in NumPy, the shape of the indices replaces their axes where those are neighbours, and
/// otherwise comes first.
static std::optional<Indexed> readIndexed(Node &node, Builder &b, Formula x,
                                          ArrayRef<Value> indices) {
  ArrayRef<Dim> shape = shapeOf(x);
  Integers picked;
  Value positions;
  int64_t axis = 0, first = -1;
  for (Value index : indices) {
    int64_t count = index && isMask(index) ? rankOf(index) : 1;
    if (!node.requireRank(x, axis + count, kAnyRank, "the indexed tensor"))
      return std::nullopt;
    if (index) {
      ArrayRef<Dim> covered = shape.slice(axis, count);
      // Once it is part of a position, an index out of range would reach a neighbouring row.
      if (isMask(index))
        index =
            placesOfTrue(node, b, b.cast(ofShape(node, b, index, covered, "mask"), boolType(b)));
      else if (llvm::count_if(indices, [](Value given) { return bool(given); }) > 1)
        index = b.index(index, covered[0]);
      positions = first < 0 ? index : extendPosition(b, positions, index, product(covered));
      first = first < 0 ? axis : first;
      llvm::append_range(picked, llvm::seq(axis, axis + count));
    }
    axis += count;
  }
  if (!positions) {
    node.fail("needs at least one index");
    return std::nullopt;
  }

  Integers order = axesFrom(0, x);
  if (!picked.empty() && picked.back() - picked.front() >= std::ssize(picked)) {
    llvm::erase_if(order, [&](int64_t own) { return llvm::is_contained(picked, own); });
    order.insert(order.begin(), picked.begin(), picked.end());
    first = 0;
  }
  x = x.transpose(order);
  shape = shapeOf(x);
  Shape joined = joinShapes({shape.take_front(first), product(shape.slice(first, picked.size())),
                             shape.drop_front(first + picked.size())});
  return Indexed{x.reshape(joined), first, positions, order, Shape(shape)};
}

static Value importIndex(Node &node, Builder &b) {
  Formula x(b, node.tensor());
  std::optional<Indexed> indexed = readIndexed(node, b, x, node.tensors("indices"));
  return indexed ? indexed->x.gather(indexed->positions, indexed->axis) : Value();
}

/// Writes `updates`, which broadcast to what a gather of `positions` along `axis` would give.
static Formula scatterAlong(Node &node, Formula x, int64_t axis, Value positions, Value updates,
                            StringRef combine) {
  Builder &b = x.builder();
  if (!x || !positions)
    return {b, nullptr};
  ArrayRef<Dim> outer = shapeOf(x).take_front(axis), inner = shapeOf(x).drop_front(axis + 1);
  Shape gathered = joinShapes({outer, shapeOf(positions), inner});
  Formula slices = Formula(b, node.broadcastable(updates, gathered, "values"))
                       .broadcast(gathered)
                       .reshape(joinShapes({outer, product(shapeOf(positions)), inner}))
                       .moveAxis(axis, 0);
  if (!slices)
    return slices;
  Value rows =
      scatterSlices(node, b, x.moveAxis(axis, 0), 1, asVector(b, positions), slices, combine);
  return Formula(b, rows).moveAxis(0, axis);
}

static Value importIndexPut(Node &node, Builder &b) {
  Formula x(b, node.tensor()), values = readAs(node, b, "values", elementOf(x));
  SmallVector<Value> indices = node.tensors("indices");
  bool accumulates = node.flag("accumulate");
  if (!values)
    return {};
  // Leading axes of extent 1 do not count against the rank of what is written.
  values =
      values.reshape(shapeOf(values).drop_while([](const Dim &extent) { return extent == 1; }));

  // x[mask] = number needs no count of the true elements.
  auto given = llvm::filter_to_vector(indices, [](Value index) { return bool(index); });
  if (given.size() == 1 && isMask(given[0]) && rankOf(values) == 0 && !accumulates) {
    int64_t later =
        rankOf(x) - rankOf(given[0]) - (llvm::find(indices, given[0]) - indices.begin());
    if (later >= 0)
      return x.unless(Formula(b, given[0]).to(boolType(b)).trail(later), values);
  }

  std::optional<Indexed> indexed = readIndexed(node, b, x, indices);
  if (!indexed)
    return {};
  Integers back(indexed->order.size());
  for (auto [place, axis] : llvm::enumerate(indexed->order))
    back[axis] = int64_t(place);
  return scatterAlong(node, indexed->x, indexed->axis, indexed->positions, values,
                      accumulates ? "add" : "replace")
      .reshape(indexed->shape)
      .transpose(back);
}

//===----------------------------------------------------------------------===//
// Reading along one axis
//===----------------------------------------------------------------------===//

static Value importIndexSelect(Node &node, Builder &b) {
  std::optional<Along> along = readAlong(node, b, node.tensor());
  Value indices = fromFront(b, asVector(b, node.tensor("index")));
  return along ? along->restore(along->x.gather(indices, along->axis)) : nullptr;
}

static Value importEmbedding(Node &node, Builder &b) {
  node.dismiss({"padding_idx", "scale_grad_by_freq", "sparse"});
  Value table = node.tensor("weight");
  return take(b, table, fromFront(b, node.tensor("indices")));
}

static Value importTake(Node &node, Builder &b) {
  Value elements = asVector(b, node.tensor());
  return take(b, elements, node.tensor("index"));
}

/// The positions in `along` of the argument `index`, in its shape.
static Value readPositions(Node &node, Builder &b, const Along &along) {
  Value index = node.tensor("index");
  // An index without elements may have any shape.
  if (typeOf(index).getNumElements() == 0)
    return asSi64(b, index);
  Value indices = fromFront(b, b.expandToRank(index, 1));
  return b.reshape(elementPositions(node, b, along.x, indices, along.axis), shapeOf(index));
}

static Value importGather(Node &node, Builder &b) {
  node.dismiss({"sparse_grad"});
  std::optional<Along> along = readAlong(node, b, node.tensor());
  return along ? take(b, asVector(b, along->x), readPositions(node, b, *along)) : nullptr;
}

/// A gather whose operands broadcast against each other along the other axes.
static Value importTakeAlong(Node &node, Builder &b) {
  std::optional<Along> along = readAlongOrFlat(node, b, node.tensor());
  Value indices = node.has("dim") ? node.tensor("indices") : asVector(b, node.tensor("indices"));
  if (!along || !node.requireRank(indices, rankOf(along->x), rankOf(along->x), "'indices'"))
    return {};
  Shape from(shapeOf(along->x)), to(shapeOf(indices));
  for (int64_t axis = 0; axis < rankOf(indices); ++axis)
    if (axis != along->axis)
      from[axis] = to[axis] = from[axis] == 1 ? to[axis] : from[axis];
  Value checked = b.broadcast(b.index(indices, along->extent()), to);
  return takeAlong(b, along->x.broadcast(from), checked, along->axis);
}

static Value importOneHot(Node &node, Builder &b) {
  Dim classes = node.dim("num_classes", -1);
  if (isLess(classes, 0) == 1)
    return node.fail("needs 'num_classes', as the number of classes cannot depend on the data");
  Value x = node.tensor(), labels = b.index(fromFront(b, x), classes);
  Value on = asTensor(b, 1), off = asTensor(b, 0);
  return b.create<OneHotOp>(labels, on, off, rankOf(x), Shape{classes}, /*wrap_negative=*/false);
}

//===----------------------------------------------------------------------===//
// Writing along one axis
//===----------------------------------------------------------------------===//

/// Writes `updates` into `target`, combining them as graph.scatter does.
using Scatter = function_ref<Formula(Formula target, Formula updates, StringRef combine)>;

/// Applies the arguments `reduce` and `include_self`.
static Formula scatterAndReduce(Node &node, Formula x, Formula updates, Scatter scatter) {
  StringRef reduce =
      node.choice("reduce", {"sum", "add", "prod", "multiply", "mean", "amax", "amin"});
  StringRef combine = reduce == "prod" || reduce == "multiply" ? "mul"
                      : reduce == "amax"                       ? "max"
                      : reduce == "amin"                       ? "min"
                                                               : "add";
  Builder &b = x.builder();
  Type element = elementOf(x);
  bool includesSelf = node.flag("include_self", true);
  if (!updates)
    return updates;
  auto everyUpdate = [&](Value value) { return x.like(value).broadcast(shapeOf(updates)); };
  if (!includesSelf) {
    Value neutral = combine == "max" || combine == "min" ? extremeOf(b, element, combine == "min")
                                                         : b.constant(combine == "mul", element);
    x = scatter(x, everyUpdate(neutral), "replace");
  }
  Formula result = scatter(x, updates, combine);
  if (reduce != "mean" || !result)
    return result;
  Formula before = Formula::of(b, includesSelf).broadcast(shapeOf(result));
  Formula counts = scatter(before, everyUpdate(asTensor(b, 1)), "add").max(1).to(element);
  // The mean of integers rounds down.
  return isFloat(element) ? result / counts : result / counts - (result % counts < 0).to(element);
}

static Value importScatter(Node &node, Builder &b) {
  std::optional<Along> along = readAlong(node, b, node.tensor());
  Value positions = along ? b.expandToRank(readPositions(node, b, *along), 1) : nullptr;
  if (!positions)
    return {};
  ArrayRef<Dim> shape = shapeOf(positions);
  Formula updates = readAs(node, b, node.has("src") ? "src" : "value", node.resultElement());
  if (updates && rankOf(updates) == std::ssize(shape))
    updates = {b, b.slice(updates, Shape(shape.size(), 0), shape, Integers(shape.size(), 1))};
  updates = (product(shape) == 0 ? updates.like(0) : updates).broadcast(shape);
  auto scatter = [&](Formula target, Formula values, StringRef combine) {
    if (!target || !values)
      return Formula(b, nullptr);
    return target.like(scatterSlices(node, b, target, rankOf(target), positions, values, combine));
  };
  return along->restore(node.name() == "scatter" && !node.has("reduce")
                            ? scatter(along->x, updates, "replace")
                            : scatterAndReduce(node, along->x, updates, scatter));
}

/// index_add, index_copy, index_fill and index_reduce. Only a fill takes negative indices.
static Value importIndexUpdate(Node &node, Builder &b) {
  std::optional<Along> along = readAlong(node, b, node.tensor());
  if (!along)
    return {};
  bool fills = node.name() == "index_fill";
  Value indices = asVector(b, fills ? node.tensor("index") : fromFront(b, node.tensor("index")));
  Formula updates = readAs(node, b, fills ? "value" : "source", node.resultElement());
  updates = scaledBy(node, updates.like(asNumbers(b, updates)), "alpha").to(node.resultElement());
  auto scatter = [&](Formula target, Formula values, StringRef combine) {
    return scatterAlong(node, target, along->axis, indices, values, combine);
  };
  return along->restore(fills || node.name() == "index_copy"
                            ? scatter(along->x, updates, "replace")
                            : scatterAndReduce(node, along->x, updates, scatter));
}

/// Each true element takes the next of `source`. The others read a zero that is put before those.
static Value importMaskedScatter(Node &node, Builder &b) {
  Formula x(b, node.tensor()), mask = readAs(node, b, "mask", boolType(b));
  Formula both = x.where(mask, x);
  if (!both)
    return {};
  Formula flat(b, asVector(b, mask.broadcast(shapeOf(both))));
  Formula turns = flat.toSi64().apply<CumulateOp>(0, /*product=*/false).where(flat, 0);
  Value source = b.pad(asVector(b, node.tensor("source")), x.like(0), {1}, {0});
  return x.unless(mask, b.reshape(take(b, source, turns), shapeOf(both)));
}

//===----------------------------------------------------------------------===//
// Bags of embeddings
//===----------------------------------------------------------------------===//

/// The other results serve only the backward pass. Rows that belong to no bag go to a spare one.
static Value importEmbeddingBag(Node &node, Builder &b) {
  Value table = node.tensor("weight"), offsets = asSi64(b, node.tensor("offsets"));
  Formula indices(b, asVector(b, node.tensor("indices")));
  enum Mode : uint8_t { Sum, Mean, Max };
  int64_t mode = node.integer("mode", Sum), padding = node.integer("padding_idx", -1);
  node.dismiss({"scale_grad_by_freq", "sparse"});
  if (mode < Sum || mode > Max)
    return node.fail("mode {0} is not supported", mode);
  if (!node.requireRank(table, 2, 2, "'weight'") || !node.requireRank(offsets, 1, 1, "'offsets'"))
    return {};
  Dim bags = shapeOf(offsets)[0] - node.flag("include_last_offset"), count = shapeOf(indices)[0];
  Formula bag = Formula(b, countUpTo(b, offsets, count)) - 1;
  // Only the plain form counts a negative padding index from the end; to the other, it is none.
  if (node.has("padding_idx") && (padding >= 0 || node.name() == "embedding_bag"))
    bag = bag.unless(indices.equals(padding < 0 ? shapeOf(table)[0] + padding : padding), bags);

  Formula rows(b, widen(b, take(b, table, fromFront(b, indices))));
  if (node.has("per_sample_weights"))
    rows = rows * rows.like(asVector(b, node.tensor("per_sample_weights"))).trail(1);
  auto gather = [&](Formula values, double neutral, StringRef combine) {
    if (!values)
      return values;
    return values.like(neutral)
        .broadcast({bags + 1, shapeOf(values)[1]})
        .apply<ScatterOp>(values, bag, combine)
        .slice(0, 0, bags);
  };
  Formula result = mode == Max ? gather(rows, -HUGE_VAL, "max") : gather(rows, 0, "add");
  if (mode != Sum) {
    Formula sizes = gather(rows.like(1).broadcast({count, 1}), 0, "add");
    result = (mode == Mean ? result / sizes : result).where(sizes > 0, 0);
  }
  return result.to(node.resultElement());
}

static constexpr Operator kOperators[] = {
    {"embedding", importEmbedding},
    {"embedding_bag _embedding_bag _embedding_bag_forward_only", importEmbeddingBag},
    {"gather", importGather},
    {"index _unsafe_index", importIndex},
    {"index_add index_copy index_fill index_reduce", importIndexUpdate},
    {"index_put _unsafe_index_put", importIndexPut},
    {"index_select", importIndexSelect},
    {"masked_scatter", importMaskedScatter},
    {"one_hot", importOneHot},
    {"scatter scatter_add scatter_reduce", importScatter},
    {"take", importTake},
    {"take_along_dim", importTakeAlong},
};

ArrayRef<Operator> indexingOperators() { return kOperators; }

} // namespace ingot::frontends::torch
