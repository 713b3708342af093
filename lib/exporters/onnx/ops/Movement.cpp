// Sources, and the ops that only move elements.

#include "lib/exporters/onnx/Rules.h"
#include "passes/Rewriting.h"

namespace ingot::exporters::onnx {
using namespace ingot::graph;

static Wire writeExtents(Emitter &e, ExtentsOp op) {
  return e.reshape(e.extents(op.getValues()), Dim(op.getValues().size()), shapeOf(op));
}

static Wire writeIota(Emitter &e, IotaOp op) { return e.range(shapeOf(op)[0]); }

/// If `value` repeats each cell of one spatial axis, so that its elements have `shape`: what it
/// repeats. That axis of `shape` is then divided by the count, and that of `scales` multiplied.
static Value matchRepeat(Value value, Shape &shape, SmallVectorImpl<float> &scales) {
  auto repeat = value.getDefiningOp<BroadcastOp>();
  if (!repeat || rankOf(repeat) != std::ssize(shape) + 1)
    return {};
  for (int64_t axis = 2; axis < std::ssize(shape); ++axis) {
    Shape single(shapeOf(repeat));
    Dim count = std::exchange(single[axis + 1], 1);
    Shape before = single;
    before.erase(before.begin() + axis + 1);
    Shape after = before;
    after[axis] = before[axis] * count;
    if (ArrayRef(single) != shapeOf(repeat.getInput()) || after != shape || !count.isConstant() ||
        count == 0)
      continue;
    shape = before;
    scales[axis] *= float(count.constant());
    Value source = matchInputOf<ReshapeOp>(repeat.getInput());
    return source ? source : repeat.getInput();
  }
  return {};
}

/// Importers upsample by whole factors with views, whose rank is more than some tools take.
static Wire writeUpsampling(Emitter &e, ReshapeOp op) {
  Shape shape(shapeOf(op));
  SmallVector<float> scales(shape.size(), 1);
  Value source = op.getInput();
  if (rankOf(op) < 4 || !(elementOf(op).isF32() || elementOf(op).isInteger(8)))
    return {};
  while (Value inner = matchRepeat(source, shape, scales))
    source = inner;
  if (source == op.getInput())
    return {};
  auto factors =
      DenseElementsAttr::get(RankedTensorType::get(rankOf(op), e.floatType()), ArrayRef(scales));
  return e.node("Resize", {e.reshaped(source, shape), Wire(), e.constant(factors, Dim(rankOf(op)))},
                {{"mode", "nearest"},
                 {"coordinate_transformation_mode", "asymmetric"},
                 {"nearest_mode", "floor"}});
}

static Wire writeReshape(Emitter &e, ReshapeOp op) {
  return e.reshaped(op.getInput(), shapeOf(op));
}

static Wire writeTranspose(Emitter &e, TransposeOp op) {
  return e.transpose(e[op.getInput()], op.getOrder());
}

static Wire writeBroadcast(Emitter &e, BroadcastOp op) {
  // ONNX Runtime's optimizer takes an Expand to nothing for one that changes nothing.
  if (op.getType().isStatic() && product(shapeOf(op)) == 0)
    return e.filled(0, elementOf(op), shapeOf(op));
  // An extent of 1 keeps the input's, so fewer need computing.
  Shape shape(shapeOf(op));
  for (auto [size, own] : llvm::zip(llvm::reverse(shape), llvm::reverse(shapeOf(op.getInput()))))
    size = size == own && !size.isConstant() ? 1 : size;
  Wire x = elementOf(op).isBF16() ? e.widened(op.getInput()) : e[op.getInput()];
  return e.node("Expand", {x, e.extents(shape)});
}

static Wire writeSlice(Emitter &e, SliceOp op) {
  Shape starts, ends, axes, steps;
  for (auto [axis, start, step, count, extent] :
       llvm::enumerate(op.getStarts(), op.getSteps(), shapeOf(op), shapeOf(op.getInput()))) {
    if (start == 0 && step == 1 && count == extent)
      continue;
    axes.push_back(Dim(axis));
    starts.push_back(count == 0 ? 0 : start);
    steps.push_back(count == 0 || count == 1 ? 1 : step);
    // Going backwards may end at -1, which only a count from the back can say.
    Dim end = starts.back() + count * steps.back();
    ends.push_back(steps.back().constant() < 0 ? end - extent : end);
  }
  Wire x = e[op.getInput()];
  if (axes.empty())
    return x;
  return e.node("Slice",
                {x, e.extents(starts), e.extents(ends), e.extents(axes), e.extents(steps)});
}

static Wire writeConcat(Emitter &e, ConcatOp op) {
  return e.node("Concat", llvm::map_to_vector(op.getInputs(), [&](Value part) { return e[part]; }),
                {{"axis", int64_t(op.getAxis())}});
}

static Wire writePad(Emitter &e, PadOp op) {
  Type element = byteWidth(elementOf(op)) == 1 || elementOf(op).isF16()
                     ? elementOf(op)
                     : workingType(elementOf(op));
  Shape amounts(op.getBefore());
  llvm::append_range(amounts, op.getAfter());
  Wire x = e.cast(e[op.getInput()], element);
  if (amounts.empty())
    return x;
  return e.node("Pad", {x, e.extents(amounts), e.cast(e.reshaped(op.getFill(), {}), element)});
}

static Wire writeGather(Emitter &e, GatherOp op) {
  Wire indices = e[op.getIndices()];
  if (!indices.element.isSignedInteger(32))
    indices = e.cast(indices, e.indexType());
  return e.node("Gather", {e[op.getInput()], indices}, {{"axis", int64_t(op.getAxis())}});
}

/// The operator OneHot always counts a negative index from the end, and has few kernels.
static Wire writeOneHot(Emitter &e, OneHotOp op) {
  const Dim &depth = op.getDepth().front();
  Shape single(shapeOf(op)), classes(rankOf(op) - op.getAxis(), 1);
  single[op.getAxis()] = 1;
  classes.front() = depth;
  Wire indices = e.cast(e.reshaped(op.getIndices(), single), e.indexType());
  Wire each = e.reshape(e.range(depth), depth, classes), isOn = e.test("Equal", {indices, each});
  if (op.getWrapNegative())
    isOn =
        e.node("Or", {isOn, e.test("Equal", {indices, e.node("Sub", {each, e.extents(depth)})})});
  return e.where(isOn, e.reshaped(op.getOn(), {}), e.reshaped(op.getOff(), {}));
}

/// Runtimes apply the updates of ScatterND in parallel, and those of ScatterElements in order.
static Wire writeScatter(Emitter &e, ScatterOp op) {
  ArrayRef<Dim> shape = shapeOf(op.getUpdates());
  Shape column(shape.size(), 1);
  column.front() = shape.front();
  Wire indices = e.cast(e.reshaped(op.getIndices(), column), e.indexType());
  if (ArrayRef(column) != shape)
    indices = e.node("Expand", {indices, e.extents(shape)});
  Wire x = e[op.getInput()], updates = e[op.getUpdates()];
  StringRef combine = op.getCombine();
  if (combine == "replace")
    return e.node("ScatterElements", {x, indices, updates});
  Type element = x.element.isF16() ? e.floatType() : workingType(x.element);
  Wire result = e.node("ScatterElements", {e.cast(x, element), indices, e.cast(updates, element)},
                       {{"reduction", combine.str()}});
  return e.since(combine == "max" || combine == "min" ? 18 : 16, result);
}

static constexpr Rule kRules[] = {
    rule<writeExtents>,   rule<writeIota>,      rule<writeUpsampling>, rule<writeReshape>,
    rule<writeTranspose>, rule<writeBroadcast>, rule<writeSlice>,      rule<writeConcat>,
    rule<writePad>,       rule<writeGather>,    rule<writeOneHot>,     rule<writeScatter>,
};

ArrayRef<Rule> movementRules() { return kRules; }

} // namespace ingot::exporters::onnx
