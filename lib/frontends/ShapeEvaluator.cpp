// What the ops of shape arithmetic do to symbolic integers.

#include "lib/frontends/ShapeEvaluator.h"
#include "dialects/graph/Builder.h"
#include "dialects/graph/Constants.h"
#include "lib/frontends/Checks.h"
#include "lib/frontends/Limits.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ingot::frontends {
using namespace graph;
using Element = ShapeEvaluator::Element;
using Entry = ShapeEvaluator::Entry;
using Unknown = ShapeEvaluator::Unknown;
using ObstacleRef = std::shared_ptr<const Obstacle>;

constexpr int64_t kMaxIntegers = 4096, kMaxFloats = 64;

static bool isFollowed(Value value) {
  graph::TensorType type = typeOf(value);
  return type.isStatic() && type.getNumElements().constant() <=
                                (isFloat(type.getElementType()) ? kMaxFloats : kMaxIntegers);
}

static ObstacleRef because(const Twine &reason, StringRef input = "") {
  return std::make_shared<const Obstacle>(reason.str(), input.str());
}

/// An input's data is the better reason to give, because it has a cure.
static void keepBetter(ObstacleRef &kept, const ObstacleRef &other) {
  if (other && (!kept || (kept->input.empty() && !other->input.empty())))
    kept = other;
}

namespace {

/// Computes the elements of one op's result from those of its operands. Once an element is blocked
/// the methods go on with arbitrary values, which are thrown away.
class OpEvaluator {
public:
  OpEvaluator(Operation *op, ArrayRef<ArrayRef<Element>> operands, OpBuilder &builder,
              std::deque<Unknown> &unknowns)
      : op(op), operands(operands), unknowns(unknowns), checks(builder, op->getLoc()),
        type(typeOf(op->getResult(0))) {}

  Entry run();

private:
  Element readConstant(ArrayRef<char> bytes);
  Element fromFloat(double number);
  Element element(const Shape &index);
  Element elementwise(const Shape &index);
  std::optional<double> onFloats(ArrayRef<Element> inputs) const;
  Dim onIntegers(ArrayRef<Dim> x);
  Dim logic(ArrayRef<Dim> bits);
  Dim quotient(const Dim &a, const Dim &b);
  Element gather(GatherOp gather, const Shape &index);
  Element concat(ConcatOp concat, Shape index);
  Dim reduce(const Shape &index, Dim initial, function_ref<Dim(const Dim &, const Dim &)> combine);
  Dim fitToType(const Dim &value);

  Element at(unsigned operand, ArrayRef<Dim> index) const {
    return operands[operand][linearize(index, shapeOf(op->getOperand(operand))).constant()];
  }
  Element broadcastAt(unsigned operand, ArrayRef<Dim> index) const;
  Dim valueOf(const Element &element) {
    if (!element.known())
      keepBetter(obstacle, element.unknown->obstacle);
    return element.known().value_or(0);
  }
  /// `element`, or a new unknown if its computation was blocked.
  Element settle(const Element &element) {
    return obstacle ? &unknowns.emplace_back(std::exchange(obstacle, nullptr)) : element;
  }
  Dim limited(const Dim &value);
  Dim refuse(const Twine &reason) {
    if (!obstacle)
      obstacle = because(reason);
    return 0;
  }
  Dim refuseOp() {
    return refuse("is computed with '" + op->getName().stripDialect() + "' on " +
                  elementName(type.getElementType()) + ", which is not supported in shapes");
  }

  Operation *op;
  ArrayRef<ArrayRef<Element>> operands;
  std::deque<Unknown> &unknowns;
  Checks checks;
  graph::TensorType type;
  ObstacleRef obstacle;
};

} // namespace

Dim OpEvaluator::limited(const Dim &value) {
  return isTractable(value)
             ? value
             : refuse("is too involved an expression; fix the inputs' extents with --dim");
}

/// `number` as the result's type holds it.
Element OpEvaluator::fromFloat(double number) {
  Type element = type.getElementType();
  if (isBool(element))
    return Dim(number != 0);
  if (auto real = dyn_cast<FloatType>(element); real && !type.isWeak())
    number = FloatAttr::get(real, number).getValueAsDouble();
  else if (!real)
    number = std::trunc(number);
  // The sign of a zero decides that of a quotient, so only +0 is an integer.
  if (number == std::trunc(number) && std::abs(number) <= double(kMaxExtent) &&
      !(isFloat(element) && number == 0 && std::signbit(number)))
    return isFloat(element) ? int64_t(number) : fitToType(int64_t(number));
  return &unknowns.emplace_back(
      because("is computed from a float that is not a small whole number"),
      isFloat(element) ? std::optional(number) : std::nullopt);
}

Element OpEvaluator::readConstant(ArrayRef<char> bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), bytes.size());
  if (auto real = dyn_cast<FloatType>(type.getElementType()))
    return fromFloat(
        APFloat(real.getFloatSemantics(), APInt(8 * bytes.size(), word)).convertToDouble());
  return fitToType(int64_t(word));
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
  // Real sizes outgrow the narrowest types, so there the run must do the arithmetic.
  if ((width < 32 && !value.isConstant()) || !checks.atMost(least, value, need) ||
      !checks.atMost(value, most, need))
    return refuse("is computed from a number that does not fit " + elementName(element));
  return value;
}

Element OpEvaluator::broadcastAt(unsigned operand, ArrayRef<Dim> index) const {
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
  if (!checks.assumeAtMost(1, b))
    return refuse("is computed by a division by an extent that may not be positive");
  if (checks.assumeAtMost(0, a))
    return floorDiv(a, b);
  return floorDiv(maxOf(a, 0), b) - floorDiv(maxOf(a * -1, 0), b);
}

Dim OpEvaluator::logic(ArrayRef<Dim> bits) {
  if (!isBool(type.getElementType()))
    return refuseOp();
  if (isa<NotOp>(op))
    return 1 - bits[0];
  Dim both = bits[0] * bits[1];
  return isa<AndOp>(op) ? both : bits[0] + bits[1] - both * (isa<XorOp>(op) ? 2 : 1);
}

Dim OpEvaluator::onIntegers(ArrayRef<Dim> x) {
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

/// The exact result where all operands are constants. A double holds enough digits that rounding
/// it again to a narrower float gives what that type's own arithmetic would.
std::optional<double> OpEvaluator::onFloats(ArrayRef<Element> inputs) const {
  SmallVector<double, 3> x;
  for (const Element &input : inputs) {
    std::optional<Dim> whole = input.known();
    if (whole ? !whole->isConstant() || !fitsExtent(*whole) : !input.unknown->real)
      return std::nullopt;
    x.push_back(whole ? double(whole->constant()) : *input.unknown->real);
  }
  // The types stage rounds an operand to the type of its peer first.
  if (x.size() == 2 && elementOf(op->getOperand(0)) != elementOf(op->getOperand(1)))
    return std::nullopt;
  return TypeSwitch<Operation *, std::optional<double>>(op)
      .Case([&](AddOp) { return x[0] + x[1]; })
      .Case([&](SubOp) { return x[0] - x[1]; })
      .Case([&](MulOp) { return x[0] * x[1]; })
      .Case([&](DivOp) { return x[0] / x[1]; })
      .Case([&](EqOp) { return x[0] == x[1]; })
      .Case([&](LtOp) { return x[0] < x[1]; })
      .Case([&](LeOp) { return x[0] <= x[1]; })
      .Case([&](NegOp) { return -x[0]; })
      .Case([&](SqrtOp) { return std::sqrt(x[0]); })
      .Case([&](FloorOp) { return std::floor(x[0]); })
      .Case([&](CeilOp) { return std::ceil(x[0]); })
      .Case([&](RoundOp) { return std::nearbyint(x[0]); })
      .Case([&](CastOp) { return x[0]; })
      .Default([](Operation *) { return std::nullopt; });
}

Element OpEvaluator::elementwise(const Shape &index) {
  SmallVector<Element, 3> inputs;
  for (unsigned operand = 0; operand < operands.size(); ++operand)
    inputs.push_back(broadcastAt(operand, index));
  Type from = elementOf(op->getOperand(0));
  if (isa<CastOp>(op) && type.getElementType().isSignedInteger(64) && from.isSignedInteger())
    return inputs[0];
  if (isFloat(from))
    if (std::optional<double> number = onFloats(inputs))
      return fromFloat(*number);
  Shape x = llvm::map_to_vector<4>(inputs, [&](const Element &input) { return valueOf(input); });
  Dim result = obstacle ? 0 : limited(onIntegers(x));
  return obstacle ? 0 : fitToType(result);
}

Element OpEvaluator::gather(GatherOp gather, const Shape &index) {
  size_t axis = gather.getAxis(), indexRank = rankOf(gather.getIndices());
  int64_t extent = shapeOf(gather.getInput())[axis].constant();
  std::optional<int64_t> picked =
      valueOf(at(1, ArrayRef(index).slice(axis, indexRank))).asConstant();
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

Element OpEvaluator::concat(ConcatOp concat, Shape index) {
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
    initial = limited(combine(initial, valueOf(at(0, source))));
  }
  return obstacle ? 0 : initial;
}

Element OpEvaluator::element(const Shape &index) {
  if (op->hasTrait<Elementwise>())
    return elementwise(index);
  return TypeSwitch<Operation *, Element>(op)
      .Case([&](ScalarOp scalar) -> Element {
        if (auto real = dyn_cast<FloatAttr>(scalar.getValue()))
          return fromFloat(real.getValueAsDouble());
        return Dim(cast<IntegerAttr>(scalar.getValue()).getValue().getZExtValue());
      })
      .Case([&](IotaOp) { return index[0]; })
      .Case([&](BroadcastOp) { return broadcastAt(0, index); })
      .Case([&](TransposeOp transpose) {
        Shape source(index.size());
        for (auto [place, axis] : llvm::zip_equal(index, transpose.getOrder()))
          source[axis] = place;
        return at(0, source);
      })
      .Case([&](SliceOp slice) -> Element {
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

Entry OpEvaluator::run() {
  Entry entry;
  if (auto constant = dyn_cast<ConstantOp>(op)) {
    SmallVector<char> storage;
    size_t width = byteWidth(type.getElementType());
    for (ArrayRef<char> bytes = getBytes(constant.getValue(), storage); !bytes.empty();
         bytes = bytes.drop_front(width))
      entry.elements.push_back(settle(readConstant(bytes.take_front(width))));
  } else if (auto extents = dyn_cast<ExtentsOp>(op)) {
    llvm::append_range(entry.elements, extents.getValues());
  } else if (isa<ReshapeOp>(op)) {
    llvm::append_range(entry.elements, operands[0]);
  } else {
    for (int64_t position = 0; position < type.getNumElements().constant(); ++position)
      entry.elements.push_back(settle(element(delinearize(position, type.getShape()))));
  }
  return entry;
}

//===----------------------------------------------------------------------===//
// Whole values
//===----------------------------------------------------------------------===//

/// Why `value` is unknown whatever its operands are; null if they decide.
static ObstacleRef findOwnObstacle(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
    if (!function)
      return because("depends on a value that a loop carries");
    auto name = function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), kNameAttr);
    return because("depends on the run-time data of input '" + name.str() + "'", name);
  }
  if (!isa<TensorOp>(value.getDefiningOp()))
    return because("depends on the result of a branch, a loop or a state");
  if (!isFollowed(value))
    return because("is computed from " + typeOf(value).str() +
                   ", which is not a small, fixed size");
  return nullptr;
}

Entry ShapeEvaluator::evaluateFromOperands(Value value) {
  if (isFollowed(value))
    followedElements += typeOf(value).getNumElements().constant();
  if (followedElements > kMaxEvaluatedElements)
    return {.opaque = because("comes after more than " + Twine(kMaxEvaluatedElements) +
                              " elements of shape arithmetic, which is the limit")};
  ObstacleRef obstacle = findOwnObstacle(value);
  if (!obstacle) {
    SmallVector<ArrayRef<Element>> operands;
    for (Value operand : value.getDefiningOp()->getOperands()) {
      keepBetter(obstacle, entries.at(operand).opaque);
      operands.push_back(entries.at(operand).elements);
    }
    if (!obstacle)
      return OpEvaluator(value.getDefiningOp(), operands, builder, unknowns).run();
  }
  if (!isFollowed(value))
    return {.opaque = obstacle};
  Entry entry;
  for (int64_t position = 0; position < typeOf(value).getNumElements().constant(); ++position)
    entry.elements.push_back(&unknowns.emplace_back(obstacle));
  return entry;
}

std::optional<Shape> Evaluation::known() const {
  if (obstacle)
    return std::nullopt;
  return llvm::map_to_vector<4>(elements, [](const auto &element) { return *element; });
}

Evaluation ShapeEvaluator::evaluate(Value value) {
  // A file can chain any number of ops, so the stack is explicit.
  SmallVector<Value> pending{value};
  while (!pending.empty()) {
    Value next = pending.back();
    size_t depth = pending.size();
    if (!entries.contains(next) && !findOwnObstacle(next))
      for (Value operand : next.getDefiningOp()->getOperands())
        if (!entries.contains(operand))
          pending.push_back(operand);
    if (pending.size() > depth)
      continue;
    pending.pop_back();
    if (!entries.contains(next)) {
      entries.try_emplace(next, evaluateFromOperands(next));
      evaluated.push_back(next);
    }
  }
  const Entry &entry = entries.at(value);
  Evaluation evaluation{.obstacle = entry.opaque};
  for (const Element &element : entry.elements)
    if (!evaluation.elements.emplace_back(element.known()))
      keepBetter(evaluation.obstacle, element.unknown->obstacle);
  return evaluation;
}

Evaluation ShapeEvaluator::bind(Value value, Sign sign, Location location, StringRef hint,
                                const Twine &what) {
  Evaluation evaluation = evaluate(value);
  if (!evaluation.obstacle || evaluation.elements.empty() || !isInteger(elementOf(value)))
    return evaluation;
  graph::Builder b(builder, location);
  Type si64 = si64Type(b.getContext());
  if (elementOf(value).isUnsignedInteger())
    return bind(b.cast(value, si64), sign, location, hint, what);

  llvm::MapVector<Unknown *, Dim> places;
  for (auto [place, element] : llvm::enumerate(entries.at(value).elements))
    if (!element.known())
      places.try_emplace(element.unknown, int64_t(place));
  int64_t all = evaluation.elements.size(), count = places.size();
  Value numbers = b.reshape(b.cast(value, si64), {all});
  if (count != all)
    numbers = b.create<GatherOp>(
        numbers, b.extents(llvm::to_vector(llvm::make_second_range(places)), {count}), 0);
  if (sign == Sign::Any) {
    // The least integer has no negation, so it must be brought near before the check below sees it.
    Value below = b.create<MaxOp>(numbers, b.extents({-kMaxExtent - 1}, {}));
    numbers = b.create<MaxOp>(b.concat({numbers, b.create<NegOp>(below)}, 0), b.extents({0}, {}));
  }
  FailureOr<Shape> symbols = b.bind(numbers, hint, what);
  if (failed(symbols))
    return evaluation;
  for (const Dim &symbol : *symbols)
    (void)Checks(builder, location).atMost(symbol, kMaxExtent, what + " is too large");
  for (auto [index, unknown] : llvm::enumerate(llvm::make_first_range(places))) {
    unknown->symbols = (*symbols)[index] - (sign == Sign::Any ? (*symbols)[count + index] : 0);
    bound.push_back(unknown);
  }
  return evaluate(value);
}

StringRef ShapeEvaluator::findInputBehind(const Dim &extent) const {
  for (const Unknown *unknown : bound) {
    bool isUsed = false;
    unknown->symbols.value_or(0).forEachSymbol(
        [&](StringRef name) { isUsed |= extent.dependsOn(Dim::symbol(name)); });
    if (isUsed && !unknown->obstacle->input.empty())
      return unknown->obstacle->input;
  }
  return "";
}

ShapeEvaluator::Scope::~Scope() {
  while (evaluator.evaluated.size() > values)
    evaluator.entries.erase(evaluator.evaluated.pop_back_val());
  while (evaluator.bound.size() > bound)
    evaluator.bound.pop_back_val()->symbols.reset();
}

} // namespace ingot::frontends
