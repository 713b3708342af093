// Reductions, running sums and sorts.

#include "lib/frontends/compose/Positions.h"
#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/mindspore/Operators.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;

/// In ascending order. None and an empty list mean all axes, unless `skip_mode` says none.
static std::optional<Integers> readAxes(Node &node, Value x) {
  bool skips = node.isGiven("skip_mode") && node.flag("skip_mode");
  Integers stated = node.name() != "Max" && node.name() != "Min" && node.has("axis")
                        ? node.integers("axis")
                        : Integers();
  if (stated.empty() || rankOf(x) == 0)
    return skips ? Integers() : axesFrom(0, x);
  std::optional<Integers> axes = node.axes(stated, rankOf(x));
  if (axes)
    llvm::sort(*axes);
  return axes;
}

static Value keepOrDrop(Node &node, Builder &b, Value reduced, Axes axes) {
  bool keeps = node.name() != "Max" && node.name() != "Min" && node.flag("keep_dims");
  return keeps || !reduced ? reduced : dropAxes(b, reduced, axes);
}

/// The result's type covers `dtype`, and the wider type in which some operators add integers.
template <Formula (*compose)(Node &, Formula, Axes)>
static Item importReduction(Node &node, Builder &b) {
  Formula x = node.formula("x", node.resultElement());
  std::optional<Integers> axes = readAxes(node, x);
  return axes ? keepOrDrop(node, b, compose(node, x, *axes).to(elementOf(x)), *axes) : nullptr;
}

template <typename Op>
static Formula reduced(Node &, Formula x, Axes axes) {
  return x.like(asNumbers(x.builder(), x)).reduce<Op>(axes);
}

static Formula softMaximum(Node &, Formula x, Axes axes) {
  return x.like(logSumExp(x.builder(), x, axes));
}

static Formula norm(Node &node, Formula x, Axes axes) {
  return vectorNorm(x, axes, node.real("ord"));
}

static Formula variance(Node &node, Formula x, Axes axes) {
  Dim count = 1;
  for (int64_t axis : axes)
    count = count * shapeOf(x)[axis];
  Formula centred = measure(x.like(widen(x.builder(), x)), axes).centred;
  return (centred * centred).sum(axes) / (centred.like(count) - node.real("correction")).max(0);
}
static Formula deviation(Node &node, Formula x, Axes axes) {
  return variance(node, x, axes).sqrt();
}

static Item importDeviationAndMean(Node &node, Builder &b) {
  return Item::tuple(
      {importReduction<deviation>(node, b), importReduction<reduced<ReduceMeanOp>>(node, b)});
}

static Item importUnitLength(Node &node, Builder &b) {
  Formula x(b, widen(b, node.tensor()));
  std::optional<int64_t> axis = node.axis("axis", x);
  if (!axis)
    return {};
  return (x / (x * x).sum(*axis).max(node.real("epsilon")).sqrt()).to(elementOf(node.tensor()));
}

//===----------------------------------------------------------------------===//
// Extremes and their places
//===----------------------------------------------------------------------===//

template <typename Op>
static Item importPlaceOfExtreme(Node &node, Builder &b) {
  Value x = asNumbers(b, node.tensor());
  bool isFlat = !node.has("axis"), keeps = node.name().ends_with("Ext") && node.flag("keep_dims");
  Shape ones(keeps ? rankOf(x) : 0, 1);
  x = isFlat ? asVector(b, x) : x;
  std::optional<int64_t> axis = isFlat ? 0 : node.axis("axis", x);
  Value place =
      axis ? placeOfExtreme(b, x, b.create<Op>(x, Integers{*axis}), *axis, false) : nullptr;
  if (place && (isFlat || !keeps))
    place = isFlat ? b.reshape(place, ones) : dropAxes(b, place, *axis);
  return b.cast(place, node.resultElement());
}

/// The classic operators give the place first, and mint's the value.
template <typename Op>
static Item importExtremeAndPlace(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = node.axis("axis", x);
  Value extreme = axis ? reduceExtreme<Op>(b, x, *axis) : nullptr;
  if (!extreme)
    return {};
  size_t placeAt = node.name().starts_with("Arg") ? 0 : 1;
  Value place = placeOfExtreme(b, asNumbers(b, x), asNumbers(b, extreme), *axis, /*last=*/false);
  SmallVector<Value> results(2, keepOrDrop(node, b, extreme, *axis));
  results[placeAt] = keepOrDrop(node, b, b.cast(place, node.resultElement(placeAt)), *axis);
  return Item::tensors(results);
}

//===----------------------------------------------------------------------===//
// Running sums and sorts
//===----------------------------------------------------------------------===//

template <bool isProduct>
static Item importCumulate(Node &node, Builder &b) {
  Formula x = node.formula("x", node.resultElement());
  std::optional<int64_t> axis = node.axis("axis", x);
  if (!axis)
    return {};
  bool isClassic = !node.name().ends_with("Ext"), isReverse = isClassic && node.flag("reverse");
  return runningTotal(b, x, *axis, {isProduct, isClassic && node.flag("exclusive"), isReverse});
}

static Item giveSorted(Node &node, Builder &b, Value order, int64_t axis) {
  if (!order)
    return {};
  return Item::tensors(
      {takeAlong(b, node.tensor(), order, axis), b.cast(order, node.resultElement(1))});
}

static Item importSort(Node &node, Builder &b) {
  Value x = asNumbers(b, node.tensor());
  std::optional<int64_t> axis = node.axis("axis", x);
  Value order = axis ? b.argsort(x, *axis, node.flag("descending")) : nullptr;
  return node.name() == "ArgSort" ? order : giveSorted(node, b, order, axis.value_or(0));
}

/// Any order is right for sorted=False, and so this one is.
static Item importTopK(Node &node, Builder &b) {
  Value x = asNumbers(b, node.tensor());
  bool isClassic = node.name() == "TopK";
  std::optional<int64_t> axis = isClassic ? node.axis(-1, rankOf(x)) : node.axis("axis", x);
  Dim count = node.dim("k", Sign::NonNegative);
  if (!axis)
    return {};
  if (!node.checks().atMost(count, shapeOf(x)[*axis], "the axis must have enough elements"))
    return node.fail("cannot take {0} of the {1} elements on axis {2}", count, shapeOf(x)[*axis],
                     *axis);
  Value order = b.argsort(x, *axis, isClassic || node.flag("largest"));
  return giveSorted(node, b, partOfAxis(b, order, *axis, 0, count), *axis);
}

static constexpr Operator kOperators[] = {
    {"Argmax", "x axis ~output_type", importPlaceOfExtreme<ReduceMaxOp>},
    {"ArgMaxExt", "x axis keep_dims", importPlaceOfExtreme<ReduceMaxOp>},
    {"ArgMaxWithValue MaxDim", "x axis keep_dims ~dimension", importExtremeAndPlace<ReduceMaxOp>},
    {"Argmin", "x axis ~output_type", importPlaceOfExtreme<ReduceMinOp>},
    {"ArgMinExt", "x axis keep_dims", importPlaceOfExtreme<ReduceMinOp>},
    {"ArgMinWithValue MinDim", "x axis keep_dims ~dimension", importExtremeAndPlace<ReduceMinOp>},
    {"ArgSort Sort SortExt", "x axis descending ~stable", importSort},
    {"CumProd", "x axis exclusive reverse", importCumulate<true>},
    {"CumSum", "x axis exclusive reverse", importCumulate<false>},
    {"CumsumExt", "x axis ~dtype", importCumulate<false>},
    {"L2Normalize", "x", importUnitLength},
    {"LinalgVectorNorm", "x ord axis keep_dims ~dtype", importReduction<norm>},
    {"LogSumExp", "x axis keep_dims", importReduction<softMaximum>},
    {"Max ReduceAny ReduceMax", "x axis keep_dims", importReduction<reduced<ReduceMaxOp>>},
    {"MeanExt ReduceMean", "x axis keep_dims ~dtype", importReduction<reduced<ReduceMeanOp>>},
    {"Min ReduceAll ReduceMin", "x axis keep_dims", importReduction<reduced<ReduceMinOp>>},
    {"ProdExt ReduceProd", "x axis keep_dims ~dtype", importReduction<reduced<ReduceProdOp>>},
    {"ReduceStd", "x axis correction|unbiased keep_dims", importDeviationAndMean},
    {"ReduceSum", "x axis keep_dims skip_mode", importReduction<reduced<ReduceSumOp>>},
    {"Std", "x axis correction keep_dims", importReduction<deviation>},
    {"SumExt", "x axis keep_dims ~dtype", importReduction<reduced<ReduceSumOp>>},
    {"TopK", "x k ~sorted", importTopK},
    {"TopkExt", "x k axis largest ~sorted", importTopK},
    {"Var", "x axis correction keep_dims", importReduction<variance>},
};

ArrayRef<Operator> reductionOperators() { return kOperators; }

} // namespace ingot::frontends::mindspore
