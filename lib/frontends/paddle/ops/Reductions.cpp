// Operators that reduce, accumulate or sort along axes.

#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/paddle/Operators.h"

namespace ingot::frontends::paddle {
using namespace graph;
using graph::Builder;

/// Operators spell it in three ways.
static bool keepsAxes(Node &node) {
  return llvm::count_if(std::array{"keepdim", "keepdims", "keep_dim"},
                        [&](StringRef name) { return node.flag(name); }) > 0;
}

/// No axes mean all of them.
template <Value (*compose)(Node &, Formula, Axes)>
static Value importReduction(Node &node, Builder &b) {
  Formula x(b, node.tensor("x"));
  Integers stated = node.integers("axis");
  bool keeps = keepsAxes(node), takesAll = node.flag("reduce_all"), isFlat = node.flag("asvector");
  std::optional<Integers> axes = takesAll || isFlat || stated.empty() || rankOf(x) == 0
                                     ? axesFrom(0, x)
                                     : node.axes(stated, rankOf(x));
  if (!axes)
    return {};
  llvm::sort(*axes);
  // Releases differ in whether small integers are summed in int64, so the file decides.
  x = x.to(node.element(node.op.type == "sum" ? node.recordedElement(elementOf(x)) : elementOf(x)));
  Value reduced = compose(node, x, *axes);
  return keeps ? reduced : dropAxes(b, reduced, *axes);
}

template <typename GraphOp>
static Value plain(Node &, Formula x, Axes axes) {
  return x.reduce<GraphOp>(axes);
}

template <typename GraphOp>
static Value extreme(Node &, Formula x, Axes axes) {
  return reduceExtreme<GraphOp>(x.builder(), x, axes);
}

template <typename GraphOp>
static Value truth(Node &, Formula x, Axes axes) {
  return reduceExtreme<GraphOp>(x.builder(), x.to(IntegerType::get(x.builder().getContext(), 1)),
                                axes);
}

static Value logOfSum(Node &, Formula x, Axes axes) {
  return x.builder().cast(logSumExp(x.builder(), widen(x.builder(), x), axes), elementOf(x));
}

static Value norm(Node &node, Formula x, Axes axes) {
  // It serves only the gradient.
  node.dismiss({"epsilon"});
  double order = node.real("porder", 2);
  Formula wide = x.like(widen(x.builder(), x)), size = wide.abs();
  if (std::isinf(order))
    return (order > 0 ? size.reduce<ReduceMaxOp>(axes) : size.reduce<ReduceMinOp>(axes))
        .to(elementOf(x));
  if (order == 0)
    return (~x.equals(0)).to(elementOf(x)).sum(axes);
  if (order == 2)
    return (wide * wide).sum(axes).sqrt().to(elementOf(x));
  return (order == 1 ? size.sum(axes) : size.pow(order).sum(axes).pow(1 / order)).to(elementOf(x));
}

template <typename GraphOp>
static Value importPlaceOfExtreme(Node &node, Builder &b) {
  Value given = node.tensor("x");
  bool isFlat = node.flag("flatten") || rankOf(given) == 0;
  Value x = asNumbers(b, isFlat ? asVector(b, given) : given);
  int64_t axis = node.axisOf(x, "axis", 0);
  Value places = placeOfExtreme(b, x, reduce<GraphOp>(b, x, axis), axis, /*last=*/false);
  places = b.cast(places, node.element(si64Type(b.getContext())));
  if (!keepsAxes(node))
    return dropAxes(b, places, axis);
  return isFlat ? b.reshape(places, Shape(rankOf(given), 1)) : places;
}

template <bool isProduct>
static Value importCumulate(Node &node, Builder &b) {
  Value given = node.tensor("x");
  bool isFlat = node.flag("flatten"), isReverse = node.flag("reverse");
  Value x = isFlat || rankOf(given) == 0 ? asVector(b, given) : given;
  int64_t axis = node.axisOf(x, isProduct ? "dim" : "axis", -1);
  x = runningTotal(b, x, axis, {isProduct, node.flag("exclusive"), isReverse});
  return isFlat ? x : b.reshape(x, shapeOf(given));
}

/// Equal elements keep their order, which is right whether or not that is asked for.
static Value importSort(Node &node, Builder &b) {
  node.dismiss({"sorted", "stable"});
  Value x = node.tensor("x");
  int64_t axis = node.axisOf(x, "axis", -1);
  if (!node.requireRank(x, 1))
    return {};
  bool isTop = node.op.type == "topk";
  Value indices = b.argsort(x, axis, isTop ? node.flag("largest", true) : node.flag("descending"));
  if (isTop) {
    Shape k = node.dims("k", Sign::NonNegative);
    const Dim &extent = shapeOf(x)[axis];
    if (k.size() != 1 || isLess(k[0], 0) == 1 ||
        !node.checks().atMost(k[0], extent, "'k' cannot exceed its axis"))
      return node.fail("cannot take {0} of the {1} elements on axis {2}", toString(k), extent,
                       axis);
    indices = partOfAxis(b, indices, axis, 0, k[0]);
  }
  node.setResult(1, indices);
  return takeAlong(b, x, indices, axis);
}

static constexpr Operator kOperators[] = {
    {"all", "x axis?", importReduction<truth<ReduceMinOp>>},
    {"amax max", "x axis?", importReduction<extreme<ReduceMaxOp>>},
    {"amin min", "x axis?", importReduction<extreme<ReduceMinOp>>},
    {"any", "x axis?", importReduction<truth<ReduceMaxOp>>},
    {"argmax", "x axis?", importPlaceOfExtreme<ReduceMaxOp>},
    {"argmin", "x axis?", importPlaceOfExtreme<ReduceMinOp>},
    {"argsort topk", "x k?", importSort},
    {"cumprod", "x", importCumulate<true>},
    {"cumsum", "x axis?", importCumulate<false>},
    {"frobenius_norm p_norm", "x axis?", importReduction<norm>},
    {"logsumexp", "x axis?", importReduction<logOfSum>},
    {"mean mean_all", "x axis?", importReduction<plain<ReduceMeanOp>>},
    {"prod", "x axis?", importReduction<plain<ReduceProdOp>>},
    {"sum", "x axis?", importReduction<plain<ReduceSumOp>>},
};

ArrayRef<Operator> reductionOperators() { return kOperators; }

} // namespace ingot::frontends::paddle
