// Infers and checks the type of each op as it is built.

#include "dialects/graph/Builder.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Devices.h"
#include "dialects/graph/Promotion.h"
#include "dialects/graph/ShapeRules.h"

#include "mlir/IR/Verifier.h"

namespace ingot::graph {

static LogicalResult inferType(TensorOp op) {
  ShapeRules rules(op);
  Shape shape = op.inferShape(rules);
  if (rules.failed())
    return failure();
  FailureOr<Type> element = inferElementType(op);
  if (failed(element))
    return failure();
  op->getResult(0).setType(TensorType::get(shape, *element));
  return success();
}

Value Builder::finish(Operation *op) {
  if (succeeded(inferType(llvm::cast<TensorOp>(op))) && succeeded(verify(op)))
    return op->getResult(0);
  op->erase();
  return {};
}

Value Builder::recreate(Operation *model, ValueRange operands, ArrayRef<NamedAttribute> changes) {
  if (llvm::is_contained(operands, Value()))
    return {};
  Operation *op = builder.clone(*model);
  // A pin lies in the location, and stays with its op wherever a rewrite moves that.
  if (!pinOf(model))
    op->setLoc(location);
  op->setOperands(operands);
  for (NamedAttribute change : changes)
    op->setAttr(change.getName(), change.getValue());
  return finish(op);
}

Value Builder::constant(ElementsAttr value) {
  ShapedType stored = value.getShapedType();
  return createWithType<ConstantOp>(
      TensorType::get(Shape(stored.getShape()), stored.getElementType()), value);
}

Value Builder::constant(double value, Type element) {
  // A composition that is meant for floats may be given integers, and then an infinity is one too.
  int64_t whole = std::abs(value) < 0x1p63 ? int64_t(value) : value > 0 ? INT64_MAX : INT64_MIN;
  Attribute number = isFloat(element) ? Attribute(FloatAttr::get(element, value))
                                      : IntegerAttr::get(element, whole);
  return constant(DenseElementsAttr::get(RankedTensorType::get({}, element), number));
}

Value Builder::weakFloat(double value) {
  Attribute number = builder.getF64FloatAttr(value);
  return ScalarOp::create(builder, location, weakTypeOf(number), number);
}

Value Builder::weakInt(int64_t value) {
  Attribute number = builder.getI64IntegerAttr(value);
  return ScalarOp::create(builder, location, weakTypeOf(number), number);
}

Value Builder::extents(ArrayRef<Dim> values, ArrayRef<Dim> shape) {
  TensorType type = TensorType::get(shape, si64Type(getContext()));
  if (type.getNumElements() != Dim(values.size()) ||
      !llvm::all_of(values, std::mem_fn(&Dim::isConstant)))
    return createWithType<ExtentsOp>(type, dims(values));
  auto numbers = llvm::map_to_vector(values, std::mem_fn(&Dim::constant));
  return constant(copyElements(
      type, {reinterpret_cast<const char *>(numbers.data()), numbers.size_in_bytes()}));
}

Value Builder::iota(const Dim &length) {
  return createWithType<IotaOp>(TensorType::get({length}, si64Type(getContext())));
}

Value Builder::cast(Value input, Type element) {
  if (!input || (elementOf(input) == element && !typeOf(input).isWeak()))
    return input;
  return createWithType<CastOp>(TensorType::get({}, element), input);
}

Value Builder::reshape(Value input, ArrayRef<Dim> shape) {
  if (!input || shapeOf(input) == shape)
    return input;
  return createWithType<ReshapeOp>(TensorType::get(shape, elementOf(input)), input);
}

Value Builder::broadcast(Value input, ArrayRef<Dim> shape) {
  if (!input || shapeOf(input) == shape)
    return input;
  return createWithType<BroadcastOp>(TensorType::get(shape, elementOf(input)), input);
}

Value Builder::transpose(Value input, ArrayRef<int64_t> order) {
  if (!input || llvm::equal(order, llvm::seq<int64_t>(rankOf(input))))
    return input;
  return create<TransposeOp>(input, order);
}

Value Builder::transposeMatrix(Value input) {
  if (!input || rankOf(input) < 2)
    return input;
  auto order = llvm::to_vector(llvm::seq<int64_t>(rankOf(input)));
  std::swap(order.end()[-1], order.end()[-2]);
  return transpose(input, order);
}

Value Builder::expandToRank(Value input, int64_t rank) {
  if (!input || rankOf(input) >= rank)
    return input;
  Shape shape(rank - rankOf(input), 1);
  llvm::append_range(shape, shapeOf(input));
  return reshape(input, shape);
}

Value Builder::slice(Value input, ArrayRef<Dim> starts, ArrayRef<Dim> counts,
                     ArrayRef<int64_t> steps) {
  if (!input)
    return {};
  return createWithType<SliceOp>(TensorType::get(counts, elementOf(input)), input, starts, steps);
}

Value Builder::pad(Value input, Value fill, ArrayRef<Dim> before, ArrayRef<Dim> after) {
  return create<PadOp>(input, fill, before, after);
}

Value Builder::concat(ValueRange inputs, int64_t axis) {
  return llvm::is_contained(inputs, Value()) ? Value() : create<ConcatOp>(inputs, axis);
}

Value Builder::quantize(Value input, Value scale, Value zero, std::optional<IntegerRange> range) {
  if (!zero)
    return {};
  Type element = elementOf(zero);
  // The verifier refuses the other types.
  if (!range && isInteger(element) && byteWidth(element) <= 2)
    range = IntegerRange::of(element);
  IntegerRange limits = range.value_or(IntegerRange());
  return createWithType<QuantizeOp>(TensorType::get({}, element), input, scale, zero,
                                    uint64_t(limits.least), uint64_t(limits.most));
}

Value Builder::dequantize(Value input, Value scale, Value zero) {
  return create<DequantizeOp>(input, scale, zero);
}

Value Builder::rescale(Value input, Value multiplier, Value shift) {
  return createWithType<RescaleOp>(TensorType::get({}, signedType(getContext(), 32)), input,
                                   multiplier, shift, /*doubleRound=*/false);
}

Value Builder::index(Value indices, const Dim &extent) {
  return createWithType<IndexOp>(TensorType::get({}, si64Type(getContext())), indices,
                                 dims(extent));
}

Value Builder::argsort(Value input, int64_t axis, bool descending) {
  return createWithType<ArgSortOp>(TensorType::get({}, si64Type(getContext())), input, axis,
                                   descending);
}

Value Builder::attention(Value query, Value key, Value value, Value mask, double scale,
                         bool zeroNans) {
  if (!query || !key || !value)
    return {};
  return finish(AttentionOp::create(builder, location, query.getType(), query, key, value, mask,
                                    APFloat(scale), zeroNans));
}

} // namespace ingot::graph
