// Reductions, distances and running totals.

#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

/// The ascending axes of `dim`. To most operators, an empty list means all axes too.
static std::optional<Integers> readReduced(Node &node, Value x, bool emptyMeansAll = true) {
  std::optional<Integers> axes = x ? node.axes("dim", x) : std::nullopt;
  if (axes && axes->empty() && (emptyMeansAll || !node.has("dim")))
    return axesFrom(0, x);
  if (axes)
    llvm::sort(*axes);
  return axes;
}

static Value finish(Node &node, Builder &b, Value reduced, Axes axes, size_t result = 0) {
  reduced = b.cast(reduced, node.resultElement(result));
  return node.flag("keepdim") ? reduced : dropAxes(b, reduced, axes);
}

using Reducer = Formula (*)(Node &node, Formula x, Axes axes);

/// As in torch, the input takes the type of the result before it is reduced.
template <Reducer compose>
static Value importReduction(Node &node, Builder &b) {
  Formula x(b, asNumbers(b, node.operand("self", node.resultElement())));
  std::optional<Integers> axes = readReduced(node, x);
  return axes ? finish(node, b, compose(node, x, *axes), *axes) : nullptr;
}

static Dim countOf(Value x, Axes axes) {
  return product(llvm::map_to_vector(axes, [&](int64_t axis) { return shapeOf(x)[axis]; }));
}

static Formula wide(Formula x) { return x.like(widen(x.builder(), x)); }

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

template <typename Op>
static Formula reduced(Node &, Formula x, Axes axes) {
  return x.reduce<Op>(axes);
}

/// A sum of bools is their disjunction, which a sum of bytes would wrap past.
static Formula sum(Node &node, Formula x, Axes axes) {
  return isBool(node.resultElement()) ? x.reduce<ReduceMaxOp>(axes) : x.sum(axes);
}

static Formula sumOfNumbers(Node &node, Formula x, Axes axes) {
  return sum(node, x.where(x.equals(x), 0), axes);
}

static Formula meanOfNumbers(Node &node, Formula x, Axes axes) {
  return sumOfNumbers(node, wide(x), axes) / x.equals(x).to(widened(elementOf(x))).sum(axes);
}

static Formula logOfSumOfExp(Node &, Formula x, Axes axes) {
  return x.like(logSumExp(x.builder(), wide(x), axes));
}

static Value importCountNonZero(Node &node, Builder &b) {
  Formula x = readAs(node, b, "self", boolType(b)).toSi64();
  std::optional<Integers> axes = readReduced(node, x);
  return axes ? finish(node, b, x.sum(*axes), *axes) : nullptr;
}

/// `any` and `all` give ui8 for ui8, but still only 0 and 1.
template <typename Op>
static Value importQuantifier(Node &node, Builder &b) {
  Value x = node.operand("self", boolType(b));
  std::optional<Integers> axes = readReduced(node, x, /*emptyMeansAll=*/false);
  return axes ? finish(node, b, reduceExtreme<Op>(b, x, *axes), *axes) : nullptr;
}

/// var and std, and their forms that also give the mean.
static Value importSpread(Node &node, Builder &b) {
  Formula x = wide({b, node.tensor()});
  std::optional<Integers> axes = readReduced(node, x);
  if (!axes)
    return {};
  double correction = node.real("correction", node.flag("unbiased", true));
  auto [mean, centred, variance] = measure(x, *axes);
  if (correction != 0) {
    Formula count = x.like(countOf(x, *axes));
    variance = variance * (count / (count - correction).max(0));
  }
  if (node.resultCount() > 1)
    node.setResult(1, finish(node, b, mean, *axes, 1));
  return finish(node, b, node.name().starts_with("std") ? variance.sqrt() : variance, *axes);
}

//===----------------------------------------------------------------------===//
// Extremes
//===----------------------------------------------------------------------===//

template <typename Op>
static Formula extreme(Node &node, Formula x, Axes axes) {
  if (!node.checks().atMost(1, countOf(x, axes), "an empty axis has no greatest or least element"))
    return {x.builder(), node.fail("{0} is empty along a reduced axis", typeOf(x).str())};
  return x.reduce<Op>(axes);
}

static Value importBothExtremes(Node &node, Builder &b) {
  node.setResult(1, importReduction<extreme<ReduceMaxOp>>(node, b));
  return importReduction<extreme<ReduceMinOp>>(node, b);
}

/// max.dim gives the values and then their places, and argmax only the places.
template <typename Op>
static Value importPlaceOfExtreme(Node &node, Builder &b) {
  Value input = asNumbers(b, node.tensor());
  std::optional<Along> along = readAlongOrFlat(node, b, input);
  Value values = along ? Value(extreme<Op>(node, along->x, along->axis)) : nullptr;
  if (!values)
    return {};
  auto shaped = [&](Value reduced, size_t result) {
    if (!node.has("dim"))
      return b.reshape(reduced, Shape(node.flag("keepdim") ? rankOf(input) : 0, 1));
    return along->restore(finish(node, b, reduced, along->axis, result));
  };
  size_t last = node.resultCount() - 1;
  Value places = shaped(placeOfExtreme(b, along->x, values, along->axis, /*last=*/false), last);
  return last == 0 ? places : node.setResults({shaped(values, 0), places});
}

//===----------------------------------------------------------------------===//
// Norms and distances
//===----------------------------------------------------------------------===//

static Formula norm(Node &node, Formula x, Axes axes) {
  return vectorNorm(x, axes, node.real(node.has("p") ? "p" : "ord", 2));
}

/// With an order and two axes this is a matrix norm, of which only Frobenius's is a vector's too.
static Formula vectorOrMatrixNorm(Node &node, Formula x, Axes axes) {
  if (node.overload() == "ord_str")
    node.choice("ord", {"fro"});
  else if (axes.size() < 2 || !node.has("ord"))
    return norm(node, x, axes);
  else
    node.fail("of the matrix norms, only 'fro' is supported");
  return vectorNorm(x, axes, 2);
}

/// The distances between the rows of two stacks of matrices.
static Formula distances(Builder &b, Value first, Value second, double order) {
  Formula rows(b, withUnitAxis(b, widen(b, first), rankOf(first) - 1));
  Formula offsets = rows - withUnitAxis(b, widen(b, second), rankOf(second) - 2);
  if (!offsets)
    return offsets;
  int64_t last = rankOf(offsets) - 1;
  return {b, dropAxes(b, vectorNorm(offsets, last, order), last)};
}

static Value importCrossDistances(Node &node, Builder &b) {
  Value first = node.tensor("x1"), second = node.tensor("x2");
  node.dismiss({"compute_mode"});
  if (!node.requireRank(first, 2, kAnyRank, "'x1'") ||
      !node.requireRank(second, 2, kAnyRank, "'x2'"))
    return {};
  return distances(b, first, second, node.real("p", 2)).to(node.resultElement());
}

/// The distances above the diagonal, row after row. The others go to a spare slot.
static Value importPairDistances(Node &node, Builder &b) {
  Value x = node.tensor();
  if (!node.requireRank(x, 2, 2))
    return {};
  Dim n = shapeOf(x)[0], pairs = floorDiv(n * (n - 1), 2);
  Formula all = distances(b, x, x, node.real("p", 2)).reshape({n * n});
  Formula row = Formula::count(b, n, 1), column = Formula::count(b, n);
  Formula slots = (row * n + column - (row + 1) * (row + 2) / 2).where(row < column, pairs);
  return all.like(0)
      .broadcast({pairs + 1})
      .apply<ScatterOp>(all, slots.reshape({n * n}), "replace")
      .slice(0, 0, pairs)
      .to(node.resultElement());
}

static Value importPairwiseDistance(Node &node, Builder &b) {
  Type element = widened(node.resultElement());
  Formula first = readAs(node, b, "x1", element);
  Formula offsets = first - node.operand("x2", element) + node.real("eps", 1e-6);
  std::optional<Along> along = readAlong(node, b, offsets, -1);
  if (!along)
    return {};
  Formula lengths = vectorNorm(along->x, along->axis, node.real("p", 2));
  return along->restore(finish(node, b, lengths, along->axis));
}

static Value importCosineSimilarity(Node &node, Builder &b) {
  Type element = widened(node.resultElement());
  Formula first = readAs(node, b, "x1", element), second = readAs(node, b, "x2", element);
  std::optional<Along> along = readAlong(node, b, first * second, 1);
  if (!along)
    return {};
  auto unit = [&](Formula x) {
    x = x.broadcast(shapeOf(along->x));
    return x / vectorNorm(x, along->axis, 2).max(node.real("eps", 1e-8));
  };
  first = unit(first);
  return finish(node, b, (first * unit(second)).sum(along->axis), along->axis);
}

//===----------------------------------------------------------------------===//
// Running totals and differences
//===----------------------------------------------------------------------===//

template <bool isProduct>
static Value importRunningTotal(Node &node, Builder &b) {
  std::optional<Along> along = readAlong(node, b, node.operand("self", node.resultElement()));
  return along ? along->restore(along->x.apply<CumulateOp>(along->axis, isProduct)) : nullptr;
}

static Value importDiff(Node &node, Builder &b) {
  int64_t order = node.integer("n", 1);
  Type element = node.resultElement();
  std::optional<Along> along = readAlong(node, b, node.operand("self", element), -1);
  if (!along)
    return {};
  if (order < 0 || order > 256)
    return node.fail("'n' is {0}, but must be from 0 to 256", order);
  SmallVector<Value> parts;
  for (StringRef name : {"prepend", "self", "append"})
    if (node.has(name))
      parts.push_back(node.operand(name, element));
  Formula x = order == 0 ? along->x : Formula(b, b.concat(parts, along->axis));
  for (; x && order > 0; --order) {
    Dim extent = shapeOf(x)[along->axis], count = node.checks().max(extent - 1, 0);
    Formula later = x.slice(along->axis, extent - count, count);
    Formula earlier = x.slice(along->axis, 0, count);
    x = isBool(element) ? later.apply<XorOp>(earlier) : later - earlier;
  }
  return x;
}

/// Joins what two neighbouring runs of an axis have come to.
using Join = function_ref<SmallVector<Value>(ValueRange earlier, ValueRange later)>;

/// A running total that no graph op has. Each round doubles the run that every place has seen.
static SmallVector<Value> scan(const Along &along, SmallVector<Value> totals, Join join) {
  Builder &b = along.x.builder();
  Formula place = Formula::count(b, along.extent()), first = Formula::of(b, 1);
  auto round = [&](ValueRange carried) {
    Formula reach(b, carried.front()), source = (place - reach).max(0);
    ValueRange own = carried.drop_front();
    auto earlier = llvm::map_to_vector(
        own, [&](Value x) { return b.create<GatherOp>(x, Value(source), along.axis); });
    Value hasEarlier = alongAxis(b, place >= reach, along.axis, rankOf(along.x));
    SmallVector<Value> next{reach * 2 < along.extent(), reach * 2};
    for (auto [joined, alone] : llvm::zip_equal(join(earlier, own), own))
      next.push_back(b.create<SelectOp>(hasEarlier, joined, alone));
    return next;
  };
  SmallVector<Value> initial{first};
  initial.append(totals);
  FailureOr<SmallVector<Value>> last = b.loop(first < along.extent(), initial, round);
  for (auto [index, total] : llvm::enumerate(totals))
    total = failed(last) ? Value() : along.restore((*last)[index + 1]);
  return totals;
}

/// Of equal extremes the last counts, and a NaN wins.
template <bool greatest>
static Value importRunningExtreme(Node &node, Builder &b) {
  std::optional<Along> along = readAlong(node, b, node.tensor());
  if (!along)
    return {};
  Value places = alongAxis(b, b.iota(along->extent()), along->axis, rankOf(along->x));
  auto join = [&](ValueRange earlier, ValueRange later) -> SmallVector<Value> {
    Formula x(b, later[0]), wins = (greatest ? x >= earlier[0] : x <= earlier[0]) | ~x.equals(x);
    return {x.where(wins, earlier[0]), x.like(later[1]).where(wins, earlier[1])};
  };
  return node.setResults(scan(*along, {along->x, b.broadcast(places, shapeOf(along->x))}, join));
}

static Value importRunningLogSumExp(Node &node, Builder &b) {
  std::optional<Along> along =
      readAlong(node, b, node.operand("self", widened(node.resultElement())));
  auto join = [&](ValueRange earlier, ValueRange later) {
    return SmallVector<Value>{logAddExp({b, earlier[0]}, {b, later[0]})};
  };
  return along ? b.cast(scan(*along, {along->x}, join).front(), node.resultElement()) : nullptr;
}

static constexpr Operator kOperators[] = {
    {"all", importQuantifier<ReduceMinOp>},
    {"amax max", importReduction<extreme<ReduceMaxOp>>},
    {"amin min", importReduction<extreme<ReduceMinOp>>},
    {"aminmax", importBothExtremes},
    {"any", importQuantifier<ReduceMaxOp>},
    {"argmax max.dim max.dim_max", importPlaceOfExtreme<ReduceMaxOp>},
    {"argmin min.dim min.dim_min", importPlaceOfExtreme<ReduceMinOp>},
    {"cdist _cdist_forward", importCrossDistances},
    {"cosine_similarity", importCosineSimilarity},
    {"count_nonzero", importCountNonZero},
    {"cummax", importRunningExtreme<true>},
    {"cummin", importRunningExtreme<false>},
    {"cumprod", importRunningTotal<true>},
    {"cumsum", importRunningTotal<false>},
    {"diff", importDiff},
    {"linalg_norm", importReduction<vectorOrMatrixNorm>},
    {"linalg_vector_norm norm frobenius_norm", importReduction<norm>},
    {"logcumsumexp _logcumsumexp", importRunningLogSumExp},
    {"logsumexp special_logsumexp", importReduction<logOfSumOfExp>},
    {"mean", importReduction<reduced<ReduceMeanOp>>},
    {"nanmean", importReduction<meanOfNumbers>},
    {"nansum", importReduction<sumOfNumbers>},
    {"pairwise_distance", importPairwiseDistance},
    {"pdist _pdist_forward", importPairDistances},
    {"prod", importReduction<reduced<ReduceProdOp>>},
    {"std std_mean var var_mean", importSpread},
    {"sum", importReduction<sum>},
};

ArrayRef<Operator> reductionOperators() { return kOperators; }

} // namespace ingot::frontends::torch
