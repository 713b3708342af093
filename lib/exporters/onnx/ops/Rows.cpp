// Reductions, and the other ops that run along axes.

#include "lib/exporters/onnx/Rules.h"
#include "passes/Rewriting.h"

namespace ingot::exporters::onnx {
using namespace ingot::graph;

static constexpr std::pair<StringLiteral, StringLiteral> kReductions[] = {
    {"reduce_sum", "ReduceSum"},
    {"reduce_prod", "ReduceProd"},
    {"reduce_max", "ReduceMax"},
    {"reduce_min", "ReduceMin"},
    {"reduce_mean", "ReduceMean"}};

static Wire writeGlobalPool(Emitter &e, ReduceMeanOp op) {
  bool isOverSpace =
      rankOf(op) >= 4 && llvm::equal(op.getAxes(), llvm::seq<int64_t>(2, rankOf(op)));
  if (!isOverSpace || elementOf(op).isF64())
    return {};
  return e.node("GlobalAveragePool", e.widened(op.getInput()));
}

/// Whether `value` holds 0, 1, 2 and so on along `axis` of `whole`.
static bool countsAlong(Value value, Value whole, int64_t axis) {
  if (rankOf(value) != rankOf(whole) - axis || product(shapeOf(value)) != shapeOf(whole)[axis] ||
      shapeOf(value).front() != shapeOf(whole)[axis] || !elementOf(value).isSignedInteger(64))
    return false;
  if (ElementsAttr elements = constantOf(value)) {
    SmallVector<char> storage;
    auto places = llvm::to_vector(llvm::seq(elements.getNumElements()));
    return getBytes(elements, storage) ==
           ArrayRef(reinterpret_cast<const char *>(places.data()), places.size_in_bytes());
  }
  Value flat = matchInputOf<ReshapeOp>(value);
  return bool((flat ? flat : value).getDefiningOp<IotaOp>());
}

/// Importers take the least of the places that hold the extreme, or NaN.
static Wire writeArgExtreme(Emitter &e, ReduceMinOp op) {
  auto places = op.getInput().getDefiningOp<SelectOp>();
  if (!places || op.getAxes().size() != 1 || getUniformValue(places.getIfFalse()) != 0x1p63)
    return {};
  auto either = places.getCondition().getDefiningOp<OrOp>();
  auto isExtreme = (either ? either.getLhs() : places.getCondition()).getDefiningOp<EqOp>();
  if (!isExtreme)
    return {};
  Value x = isExtreme.getLhs(), isNumber = either ? matchInputOf<NotOp>(either.getRhs()) : Value();
  auto itself = isNumber ? isNumber.getDefiningOp<EqOp>() : nullptr;
  Operation *extreme = isExtreme.getRhs().getDefiningOp();
  int64_t axis = op.getAxes().front();
  if ((either && (!itself || itself.getLhs() != x || itself.getRhs() != x)) ||
      !isa_and_nonnull<ReduceMaxOp, ReduceMinOp>(extreme) || extreme->getOperand(0) != x ||
      ArrayRef(getRowAxes(extreme)) != op.getAxes() || shapeOf(x) != shapeOf(places) ||
      !countsAlong(places.getIfTrue(), x, axis))
    return {};
  return e.node(isa<ReduceMaxOp>(extreme) ? "ArgMax" : "ArgMin", e.widened(x), {{"axis", axis}},
                e.indexType());
}

/// `axes` is the last attribute, and becomes an input if the model's opset has it so.
static Wire writeReduction(Emitter &e, Operation *op) {
  for (auto [name, type] : kReductions) {
    if (name != op->getName().stripDialect())
      continue;
    SmallVector<int64_t> axes = getRowAxes(op);
    Wire x = e.widened(op->getOperand(0));
    return axes.empty() ? x : e.node(type, x, {{"axes", ArrayRef(axes).vec()}});
  }
  return {};
}

static Wire writeSoftmax(Emitter &e, SoftmaxOp op) {
  return e.node("Softmax", e.widened(op.getInput()), {{"axis", int64_t(op.getAxis())}});
}

static Wire writeCumulate(Emitter &e, CumulateOp op) {
  Wire x = e.widened(op.getInput()), axis = e.filled(double(op.getAxis()), e.indexType());
  x = x.element.isF16() ? e.cast(x, e.floatType()) : x;
  return op.getProduct() ? e.since(26, e.node("CumProd", {x, axis})) : e.node("CumSum", {x, axis});
}

/// The first `count` indices. TopK is stable too.
static Wire topIndices(Emitter &e, ArgSortOp op, const Dim &count) {
  Wire x = e.widened(op.getInput());
  Attributes attributes{{"axis", int64_t(op.getAxis())}, {"largest", int64_t(op.getDescending())}};
  return e.nodeWithResults("TopK", {x, e.extents(count)}, attributes,
                           {x.element, e.indexType()})[1];
}

static Wire writeArgSort(Emitter &e, ArgSortOp op) {
  return topIndices(e, op, shapeOf(op)[op.getAxis()]);
}

static Wire writeTopK(Emitter &e, SliceOp op) {
  auto sort = op.getInput().getDefiningOp<ArgSortOp>();
  if (!sort)
    return {};
  for (auto [axis, start, step] : llvm::enumerate(op.getStarts(), op.getSteps()))
    if (start != 0 || step != 1 ||
        (axis != sort.getAxis() && shapeOf(op)[axis] != shapeOf(sort)[axis]))
      return {};
  return topIndices(e, sort, shapeOf(op)[sort.getAxis()]);
}

static constexpr Rule kRules[] = {rule<writeGlobalPool>, rule<writeArgExtreme>, writeReduction,
                                  rule<writeSoftmax>,    rule<writeCumulate>,   rule<writeArgSort>,
                                  rule<writeTopK>};

ArrayRef<Rule> rowRules() { return kRules; }

} // namespace ingot::exporters::onnx
