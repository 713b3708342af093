// What the ops of shape arithmetic do to symbolic integers.

#include "lib/frontends/ShapeEvaluator.h"
#include "dialects/graph/Constants.h"
#include "lib/frontends/Checks.h"
#include "lib/frontends/Limits.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ingot::frontends {
using namespace graph;

constexpr int64_t kMaxElements = 4096;

namespace {

/// Computes the elements of one op's result from those of its operands. After a refusal the
/// methods go on with arbitrary values, which are thrown away.
class OpEvaluator {
public:
  OpEvaluator(Operation *op, ArrayRef<ArrayRef<Dim>> operands, OpBuilder &builder)
      : op(op), operands(operands), checks(builder, op->getLoc()), type(typeOf(op->getResult(0))) {}

  Evaluation run();

private:
  Shape readConstant(ElementsAttr value);
  Dim fromFloat(double number);
  Dim element(const Shape &index);
  Dim elementwise(const Shape &index);
  Dim logic(ArrayRef<Dim> bits);
  Dim quotient(const Dim &a, const Dim &b);
  Dim gather(GatherOp gather, const Shape &index);
  Dim concat(ConcatOp concat, Shape index);
  Dim reduce(const Shape &index, Dim initial, function_ref<Dim(const Dim &, const Dim &)> combine);
  Dim fitToType(const Dim &value);

  Dim at(unsigned operand, ArrayRef<Dim> index) const {
    return operands[operand][linearize(index, shapeOf(op->getOperand(operand))).constant()];
  }
  Dim broadcastAt(unsigned operand, ArrayRef<Dim> index) const;
  Dim limited(const Dim &value);
  Dim refuse(const Twine &reason) {
    if (obstacle.empty())
      obstacle = reason.str();
    return 0;
  }
  Dim refuseOp() {
    return refuse("is computed with '" + op->getName().stripDialect() + "' on " +
                  elementName(type.getElementType()) + ", which is not supported in shapes");
  }

  Operation *op;
  ArrayRef<ArrayRef<Dim>> operands;
  Checks checks;
  graph::TensorType type;
  std::string obstacle;
};

} // namespace

Dim OpEvaluator::limited(const Dim &value) {
  return isTractable(value)
             ? value
             : refuse("is too involved an expression; fix the inputs' extents with --dim");
}

Dim OpEvaluator::fromFloat(double number) {
  if (number != std::trunc(number) || std::abs(number) > double(kMaxExtent))
    return refuse("is computed from a float that is not a small whole number");
  return int64_t(number);
}

Shape OpEvaluator::readConstant(ElementsAttr value) {
  SmallVector<char> storage;
  ArrayRef<char> bytes = getBytes(value, storage);
  Type element = type.getElementType();
  size_t width = byteWidth(element);
  Shape elements;
  for (; !bytes.empty(); bytes = bytes.drop_front(width)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), width);
    if (auto real = dyn_cast<FloatType>(element))
      elements.push_back(
          fromFloat(APFloat(real.getFloatSemantics(), APInt(8 * width, word)).convertToDouble()));
    else
      elements.push_back(fitToType(int64_t(word)));
  }
  return elements;
}

Dim OpEvaluator::fitToType(const Dim &value) {
  Type element = type.getElementType();
  if (isBool(element) || element.isSignedInteger(64))
    return value;
  unsigned width = element.getIntOrFloatBitWidth();
  bool wraps = isInteger(element) && width < 64 &&
               llvm::none_of(op->getOperands(), [](Value v) { return isFloat(elementOf(v)); });
  if (wraps && value.isConstant())
    return element.isSignedInteger() ? llvm::SignExtend64(value.constant(), width)
                                     : value.constant() & int64_t(llvm::maxUIntN(width));

  int64_t most = llvm::maxIntN(std::min(width + element.isUnsignedInteger(), 64U));
  if (auto real = dyn_cast<FloatType>(element))
    most = int64_t(1) << real.getFPMantissaWidth();
  int64_t least = element.isUnsignedInteger() ? 0 : -most;
  std::string need = "a size that the model computes must fit " + elementName(element);
  if (!checks.atMost(least, value, need) || !checks.atMost(value, most, need))
    return refuse("is computed from a number that does not fit " + elementName(element));
  return value;
}

Dim OpEvaluator::broadcastAt(unsigned operand, ArrayRef<Dim> index) const {
  ArrayRef<Dim> shape = shapeOf(op->getOperand(operand));
  Shape own(index.take_back(shape.size()));
  for (auto [place, extent] : llvm::zip_equal(own, shape))
    if (extent == 1)
      place = 0;
  return at(operand, own);
}

/// Rounds towards zero, where a Dim's own division rounds down.
Dim OpEvaluator::quotient(const Dim &a, const Dim &b) {
  if (!isInteger(type.getElementType()))
    return refuseOp();
  if (b == 0)
    return refuse("is computed by a division by zero");
  if (b == -1)
    return a * -1;
  if (a.isConstant() && b.isConstant())
    return a.constant() / b.constant();
  if (a == INT64_MIN || b == INT64_MIN)
    return refuse("is computed from a number that is too large");
  if (isLess(b, 0) == 1)
    return quotient(a, b * -1) * -1;
  if (!checks.atMost(1, b, "a size that the model divides by must be positive"))
    return refuse("is computed by a division by an extent that is not positive");
  if (checks.assumeAtMost(0, a))
    return floorDiv(a, b);
  return floorDiv(maxOf(a, 0), b) - floorDiv(maxOf(a * -1, 0), b);
}

static Dim isEqual(const Dim &a, const Dim &b) { return 1 - isLess(a, b) - isLess(b, a); }

static Dim lesserOf(const Dim &a, const Dim &b) {
  Dim less = isLess(a, b);
  return less.isConstant() ? (less == 1 ? a : b) : minOf(a, b);
}

static Dim greaterOf(const Dim &a, const Dim &b) {
  Dim less = isLess(a, b);
  return less.isConstant() ? (less == 1 ? b : a) : maxOf(a, b);
}

Dim OpEvaluator::logic(ArrayRef<Dim> bits) {
  if (!isBool(type.getElementType()))
    return refuseOp();
  if (isa<NotOp>(op))
    return 1 - bits[0];
  Dim both = bits[0] * bits[1];
  return isa<AndOp>(op) ? both : bits[0] + bits[1] - both * (isa<XorOp>(op) ? 2 : 1);
}

Dim OpEvaluator::elementwise(const Shape &index) {
  Shape x;
  for (unsigned operand = 0; operand < operands.size(); ++operand)
    x.push_back(broadcastAt(operand, index));
  return TypeSwitch<Operation *, Dim>(op)
      .Case([&](AddOp) { return x[0] + x[1]; })
      .Case([&](SubOp) { return x[0] - x[1]; })
      .Case([&](MulOp) { return x[0] * x[1]; })
      .Case([&](DivOp) { return quotient(x[0], x[1]); })
      .Case([&](RemOp) { return x[0] - quotient(x[0], x[1]) * x[1]; })
      .Case([&](NegOp) { return x[0] * -1; })
      .Case([&](AbsOp) { return greaterOf(x[0], x[0] * -1); })
      .Case([&](MinOp) { return lesserOf(x[0], x[1]); })
      .Case([&](MaxOp) { return greaterOf(x[0], x[1]); })
      .Case([&](EqOp) { return isEqual(x[0], x[1]); })
      .Case([&](LtOp) { return isLess(x[0], x[1]); })
      .Case([&](LeOp) { return 1 - isLess(x[1], x[0]); })
      .Case([&](SelectOp) { return x[2] + x[0] * (x[1] - x[2]); })
      .Case([&](CastOp) { return isBool(type.getElementType()) ? 1 - isEqual(x[0], 0) : x[0]; })
      .Case<FloorOp, CeilOp, RoundOp>([&](auto) { return x[0]; })
      .Case<NotOp, AndOp, OrOp, XorOp>([&](auto) { return logic(x); })
      .Default([&](Operation *) { return refuseOp(); });
}

Dim OpEvaluator::gather(GatherOp gather, const Shape &index) {
  size_t axis = gather.getAxis(), indexRank = rankOf(gather.getIndices());
  int64_t extent = shapeOf(gather.getInput())[axis].constant();
  std::optional<int64_t> picked = at(1, ArrayRef(index).slice(axis, indexRank)).asConstant();
  if (!picked)
    return refuse("is gathered at an index that depends on a dynamic extent");
  if (*picked < -extent || *picked >= extent)
    return refuse("is gathered at index " + Twine(*picked) + " of only " + Twine(extent) +
                  " elements");
  Shape source(ArrayRef(index).take_front(axis));
  source.push_back(*picked < 0 ? *picked + extent : *picked);
  llvm::append_range(source, ArrayRef(index).drop_front(axis + indexRank));
  return at(0, source);
}

Dim OpEvaluator::concat(ConcatOp concat, Shape index) {
  Dim &place = index[concat.getAxis()];
  for (auto [operand, input] : llvm::enumerate(concat.getInputs())) {
    const Dim &extent = shapeOf(input)[concat.getAxis()];
    if (provablyLess(place, extent))
      return at(operand, index);
    place = place - extent;
  }
  llvm_unreachable("the result's extent is the sum of the inputs'");
}

Dim OpEvaluator::reduce(const Shape &index, Dim initial,
                        function_ref<Dim(const Dim &, const Dim &)> combine) {
  SmallVector<int64_t> axes = getRowAxes(op);
  ArrayRef<Dim> input = shapeOf(op->getOperand(0));
  Shape row = llvm::map_to_vector<4>(axes, [&](int64_t axis) { return input[axis]; });
  int64_t length = product(row).constant();
  if (length == 0 && isa<ReduceMinOp, ReduceMaxOp>(op))
    return refuse("is the least or the greatest of no elements");
  Shape source = index;
  for (int64_t position = 0; position < length; ++position) {
    for (auto [axis, place] : llvm::zip_equal(axes, delinearize(position, row)))
      source[axis] = place;
    initial = limited(combine(initial, at(0, source)));
  }
  return initial;
}

Dim OpEvaluator::element(const Shape &index) {
  if (op->hasTrait<Elementwise>())
    return fitToType(limited(elementwise(index)));
  return TypeSwitch<Operation *, Dim>(op)
      .Case([&](ScalarOp scalar) -> Dim {
        if (auto real = dyn_cast<FloatAttr>(scalar.getValue()))
          return fromFloat(real.getValueAsDouble());
        return int64_t(cast<IntegerAttr>(scalar.getValue()).getValue().getZExtValue());
      })
      .Case([&](IotaOp) { return index[0]; })
      .Case([&](BroadcastOp) { return broadcastAt(0, index); })
      .Case([&](TransposeOp transpose) {
        Shape source(index.size());
        for (auto [place, axis] : llvm::zip_equal(index, transpose.getOrder()))
          source[axis] = place;
        return at(0, source);
      })
      .Case([&](SliceOp slice) {
        Shape source;
        for (auto [place, start, step] : llvm::zip(index, slice.getStarts(), slice.getSteps()))
          source.push_back(start + place * step);
        if (!llvm::all_of(source, std::mem_fn(&Dim::isConstant)))
          return refuse("is sliced at a place that depends on a dynamic extent");
        return at(0, source);
      })
      .Case([&](GatherOp op) { return gather(op, index); })
      .Case([&](ConcatOp op) { return concat(op, index); })
      .Case([&](ReduceSumOp) { return fitToType(reduce(index, 0, std::plus())); })
      .Case([&](ReduceProdOp) { return fitToType(reduce(index, 1, std::multiplies())); })
      .Case([&](ReduceMinOp) { return reduce(index, INT64_MAX, lesserOf); })
      .Case([&](ReduceMaxOp) { return reduce(index, INT64_MIN, greaterOf); })
      .Default([&](Operation *) { return refuseOp(); });
}

Evaluation OpEvaluator::run() {
  int64_t count = type.getNumElements().constant();
  if (!type.isStatic() || count > kMaxElements)
    return {.obstacle = "is computed from " + type.str() + ", which is not a small, fixed size"};
  Shape elements;
  if (auto constant = dyn_cast<ConstantOp>(op))
    elements = readConstant(constant.getValue());
  else if (auto extents = dyn_cast<ExtentsOp>(op))
    elements = Shape(extents.getValues());
  else if (isa<ReshapeOp>(op))
    elements = Shape(operands[0]);
  else
    for (int64_t position = 0; position < count && obstacle.empty(); ++position)
      elements.push_back(element(delinearize(position, type.getShape())));
  return {std::move(elements), obstacle};
}

Evaluation ShapeEvaluator::evaluateFromOperands(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto function = cast<func::FuncOp>(argument.getOwner()->getParentOp());
    auto name = function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), kNameAttr);
    return {.obstacle = "depends on the run-time data of input '" + name.str() + "'",
            .dependsOnData = true};
  }
  Operation *op = value.getDefiningOp();
  SmallVector<ArrayRef<Dim>> operands;
  const Evaluation *blocked = nullptr;
  for (Value operand : op->getOperands()) {
    const Evaluation &evaluation = known.at(operand);
    if (!evaluation.obstacle.empty() && !(blocked && blocked->dependsOnData))
      blocked = &evaluation;
    operands.push_back(evaluation.elements);
  }
  return blocked ? *blocked : OpEvaluator(op, operands, builder).run();
}

Evaluation ShapeEvaluator::evaluate(Value value) {
  // A file can chain any number of ops, so the stack is explicit.
  SmallVector<Value> pending{value};
  while (!pending.empty()) {
    Value next = pending.back();
    size_t depth = pending.size();
    if (Operation *op = next.getDefiningOp())
      for (Value operand : op->getOperands())
        if (!known.contains(operand))
          pending.push_back(operand);
    if (pending.size() > depth)
      continue;
    pending.pop_back();
    if (!known.contains(next))
      known.try_emplace(next, evaluateFromOperands(next));
  }
  return known.at(value);
}

} // namespace ingot::frontends
