// Operators that sort, search, select and count elements. Equal elements keep their order.

#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

static Value orderOf(const Along &along, bool descending) {
  Builder &b = along.x.builder();
  return b.argsort(asNumbers(b, along.x), along.axis, descending);
}

/// Gives the elements at `indices`, and those as the second result if there is one.
static Value giveBoth(Node &node, const Along &along, Value indices, bool dropsAxis = false) {
  Builder &b = along.x.builder();
  auto shaped = [&](Value x) { return along.restore(dropsAxis ? dropAxes(b, x, along.axis) : x); };
  if (node.resultCount() > 1)
    node.setResult(1, shaped(indices));
  return shaped(takeAlong(b, along.x, indices, along.axis));
}

static Value importSort(Node &node, Builder &b) {
  node.dismiss({"stable"});
  std::optional<Along> along = readAlong(node, b, node.tensor(), node.name() == "msort" ? 0 : -1);
  if (!along)
    return {};
  Value order = orderOf(*along, node.flag("descending"));
  return node.name() == "argsort" ? along->restore(order) : giveBoth(node, *along, order);
}

static bool requireElements(Node &node, const Along &along, const Dim &count) {
  if (isLess(count, 0) != 1 &&
      node.checks().atMost(count, along.extent(), "the axis must have enough elements"))
    return true;
  node.fail("cannot take {0} of the {1} elements on axis {2}", count, along.extent(), along.axis);
  return false;
}

/// Any order is right for sorted=False, and so this one is.
static Value importTopK(Node &node, Builder &b) {
  node.dismiss({"sorted"});
  std::optional<Along> along = readAlong(node, b, node.tensor(), -1);
  Dim count = node.dim("k");
  if (!along || !requireElements(node, *along, count))
    return {};
  Value order = orderOf(*along, node.flag("largest", true));
  return giveBoth(node, *along, partOfAxis(b, order, along->axis, 0, count));
}

static Value importKthValue(Node &node, Builder &b) {
  std::optional<Along> along = readAlong(node, b, node.tensor(), -1);
  Dim rank = node.dim("k");
  if (!along || !requireElements(node, *along, rank))
    return {};
  Value place = partOfAxis(b, orderOf(*along, /*descending=*/false), along->axis, rank - 1, 1);
  return giveBoth(node, *along, place, !node.flag("keepdim"));
}

/// The lower of two middle elements. NaNs sort last: nanmedian leaves them out, and median gives
/// the first of them.
static Value importMedian(Node &node, Builder &b) {
  std::optional<Along> along = readAlongOrFlat(node, b, node.tensor());
  if (!along || !requireElements(node, *along, 1))
    return {};
  Formula numbers = along->x.equals(along->x).toSi64().sum(along->axis);
  Formula rank = (numbers - 1).max(0) / 2;
  if (node.name() == "median")
    rank = rank.where(numbers.equals(along->extent()), numbers);
  Value place = takeAlong(b, orderOf(*along, /*descending=*/false), rank, along->axis);
  return giveBoth(node, *along, place, !node.flag("keepdim"));
}

/// Counts the boundaries before each value, so it needs them in no order. NaN follows them all.
static Value importSearchSorted(Node &node, Builder &b) {
  StringRef name = node.has("boundaries") ? "boundaries" : "sorted_sequence";
  node.dismiss({"out_int32", "sorter"});
  Type common = commonType(node, {"self", name});
  Formula values = readAs(node, b, "self", common).trail(1);
  Value boundaries = node.operand(name, common);
  if (!values || !node.requireRank(boundaries, 1, kAnyRank, name))
    return {};
  if (rankOf(boundaries) > 1)
    boundaries = withUnitAxis(b, boundaries, rankOf(boundaries) - 1);
  bool isRight = node.flag("right");
  isRight |= node.choice("side", {"left", "right"}) == "right";
  Formula isPast = (isRight ? values >= boundaries : values > boundaries) | ~values.equals(values);
  int64_t last = rankOf(values) - 1;
  return dropAxes(b, isPast.to(node.resultElement()).sum(last), last);
}

static Value importNonZero(Node &node, Builder &b) {
  return b.transposeMatrix(coordinatesOfNonZero(node, b, node.tensor()));
}

/// One vector of indices for each axis.
static Value importNonZeroByAxis(Node &node, Builder &b) {
  Value x = b.expandToRank(node.tensor(node.has("condition") ? "condition" : "self"), 1);
  Value coordinates = coordinatesOfNonZero(node, b, x);
  return node.setResults(llvm::map_to_vector(
      axesFrom(0, x), [&](int64_t axis) { return atPlace(b, coordinates, 0, axis); }));
}

static Value importMaskedSelect(Node &node, Builder &b) {
  Formula x(b, node.tensor()), mask = readAs(node, b, "mask", boolType(b));
  Formula both = x.where(mask, x);
  if (!both)
    return {};
  Value elements = asVector(b, x.broadcast(shapeOf(both)));
  return take(b, elements, placesOfTrue(node, b, mask.broadcast(shapeOf(both))));
}

/// The distinct elements, where each went, and how many there are of each. All NaNs are distinct.
static Value importUnique(Node &node, Builder &b) {
  Value input = node.tensor();
  node.dismiss({"sorted"});
  Formula x(b, asVector(b, input)), place = Formula::count(b, shapeOf(x)[0]);
  Value order = node.name() == "unique_consecutive" ? place : orderOf({x, 0}, /*descending=*/false);
  Formula sorted = x.gather(order, 0);
  Formula starts = place.equals(0) | ~sorted.equals(sorted.gather((place - 1).max(0), 0));
  Formula distinct = sorted.gather(placesOfTrue(node, b, starts), 0);
  if (!distinct)
    return {};
  Formula group = starts.toSi64().apply<CumulateOp>(0, /*product=*/false) - 1;
  Formula none = place.like(0).broadcast({0});
  Formula inverse = place.apply<ScatterOp>(group, order, "replace").reshape(shapeOf(input));
  node.setResult(1, node.flag("return_inverse") ? inverse : none);
  if (node.resultCount() > 2) {
    Formula counts = place.like(0)
                         .broadcast(shapeOf(distinct))
                         .apply<ScatterOp>(place.like(1).broadcast(shapeOf(x)), group, "add");
    node.setResult(2, node.flag("return_counts") ? counts : none);
  }
  return distinct;
}

/// The sum of `weights` in each of `count` bins. What goes to bin `count` is left out.
static Formula addToBins(Formula bins, Formula weights, const Dim &count) {
  if (!bins)
    return bins;
  return weights.like(0)
      .broadcast({count + 1})
      .apply<ScatterOp>(weights.broadcast(shapeOf(bins)), fromFront(bins.builder(), bins), "add")
      .slice(0, 0, count);
}

static Value importBinCount(Node &node, Builder &b) {
  Formula x(b, asSi64(b, asVector(b, node.tensor())));
  Formula needed = (x.reduceAll<ReduceMaxOp>() + 1).max(node.dim("minlength", 0)).max(0);
  FailureOr<Shape> count = b.bind(needed, "count", "the number of bins");
  if (failed(count))
    return {};
  return addToBins(x, {b, node.operand("weights", node.resultElement(), 1)}, count->front());
}

/// Equal bounds stand for the extremes of the input. Values beyond the bounds count nowhere.
static Value importHistogram(Node &node, Builder &b) {
  Type element = node.resultElement();
  Formula x(b, asVector(b, node.tensor()));
  x = isFloat(element) ? x.to(widened(element)) : x.toF64();
  Dim count = node.dim("bins", 100);
  if (!node.requireTractable({count}, element))
    return {};
  Formula least = x.like(node.real("min", 0)), most = x.like(node.real("max", 0));
  if (node.real("min", 0) == node.real("max", 0)) {
    least = x.reduceAll<ReduceMinOp>();
    most = x.reduceAll<ReduceMaxOp>();
    Formula margin = least.equals(most).to(elementOf(x));
    least = least - margin;
    most = most + margin;
  }
  Formula bins = ((x - least) * count / (most - least)).toSi64().min(count - 1);
  return addToBins(bins.where((x >= least) & (x <= most), count), Formula::of(b, 1), count)
      .to(element);
}

static constexpr Operator kOperators[] = {
    {"bincount", importBinCount},
    {"bucketize searchsorted", importSearchSorted},
    {"histc", importHistogram},
    {"kthvalue", importKthValue},
    {"masked_select", importMaskedSelect},
    {"median nanmedian", importMedian},
    {"nonzero argwhere", importNonZero},
    {"nonzero_numpy where.default", importNonZeroByAxis},
    {"sort argsort msort", importSort},
    {"topk", importTopK},
    {"_unique _unique2 unique_consecutive", importUnique},
};

ArrayRef<Operator> selectionOperators() { return kOperators; }

} // namespace ingot::frontends::torch
