// What is left of Python in a graph: tuples, numbers, functions, and the order of effects.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Arithmetic.h"
#include "lib/frontends/compose/Branches.h"
#include "lib/frontends/compose/Ranges.h"
#include "lib/frontends/mindspore/Operators.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;

using Kind = Item::Kind;

static Type boolType(Builder &b) { return IntegerType::get(b.getContext(), 1); }

//===----------------------------------------------------------------------===//
// Effects and functions
//===----------------------------------------------------------------------===//

static Item importItself(Node &node, Builder &) { return node.item(); }
static Item importEffect(Node &, Builder &) { return Kind::Effect; }
static Item importNone(Node &, Builder &) { return Kind::None; }

/// What a tensor holds now, whatever is written to it later.
static Item importCopy(Node &node, Builder &) {
  return node.item().kind == Kind::Tensor ? node.tensor() : node.item();
}

static Item importAssign(Node &node, Builder &) {
  return node.write("x", node.formula("value", elementOf(node.tensor())));
}

static Item importPartial(Node &node, Builder &) {
  ArrayRef<Item> inputs = node.item("*").members;
  if (inputs.empty() || inputs[0].kind != Kind::Function)
    return node.fail("its first input must be a function");
  Item function = inputs[0];
  llvm::append_range(function.members, inputs.drop_front());
  return function;
}

static Item choice(Value index, ArrayRef<Item> functions) {
  std::vector<Item> members{Item::number(index)};
  llvm::append_range(members, functions);
  return Item::tuple(std::move(members), Kind::Choice);
}

/// The optimizer also writes a Switch between two values, where there is nothing to compute.
static Item importSwitch(Node &node, Builder &b) {
  Value condition = readCondition(node, b, node.formula("condition").to(boolType(b)), "condition");
  const Item &first = node.item("true"), &second = node.item("false");
  if (std::optional<bool> taken = decide(node, condition))
    return *taken ? first : second;
  if (!first.isLeaf())
    return choice(condition, {first, second});
  auto results = choose(node, b, condition, [&](bool holds) -> FailureOr<SmallVector<Value>> {
    return SmallVector<Value>{node.tensor(holds ? "true" : "false")};
  });
  Value result = succeeded(results) ? results->front() : nullptr;
  return first.kind == Kind::Number ? Item::number(result) : result;
}

static Item importSwitchLayer(Node &node, Builder &b) {
  ArrayRef<Item> layers = node.item("layers").members;
  Value index = node.single(node.list("index"), "index");
  if (layers.empty())
    return node.fail("has no layers");
  return choice(b.index(index, layers.size()), layers);
}

//===----------------------------------------------------------------------===//
// Tuples
//===----------------------------------------------------------------------===//

template <Kind kind>
static Item importMake(Node &node, Builder &) {
  return Item::tuple(node.item("*").members, kind);
}

static ArrayRef<Item> membersOf(Node &node, StringRef name = "x") {
  if (!node.item(name).isSequence())
    node.fail("'{0}' must be a tuple of fixed length, but is {1}", name,
              node.item(name).describe());
  return node.item(name).members;
}

template <Kind kind>
static Item importConversion(Node &node, Builder &) {
  return node.item().kind == Kind::Vector ? node.item() : Item::tuple(membersOf(node), kind);
}

/// Tensors or numbers, which may be within tuples, as one tensor.
static Value stack(Node &node, Builder &b, const Item &item, Type element = {}) {
  if (!item.isSequence())
    return element ? b.cast(node.tensorOf(item, "x"), element) : node.tensorOf(item, "x");
  if (item.members.empty())
    return zerosOf(b, {0}, element ? element : si64Type(b.getContext()));
  SmallVector<Value> rows;
  for (const Item &member : item.members)
    rows.push_back(withUnitAxis(b, stack(node, b, member, element), 0));
  return b.concat(rows, 0);
}

/// The rows of a tensor, or the numbers of a vector.
static Item unstack(Node &node, Builder &b, Value x, Kind kind) {
  if (!node.requireRank(x, 1))
    return {};
  std::optional<int64_t> length = shapeOf(x)[0].asConstant();
  if (rankOf(x) == 1 && (!length || *length > 1024)) {
    Item vector(x);
    vector.kind = Kind::Vector;
    return vector;
  }
  if (rankOf(x) > 1)
    return node.fail("gives a tuple only of a vector, but its input is {0}", typeOf(x).str());
  std::vector<Item> members;
  members.reserve(*length);
  for (int64_t index = 0; index < *length; ++index)
    members.push_back(Item::number(atPlace(b, x, 0, index)));
  return Item::tuple(std::move(members), kind);
}

static std::optional<int64_t> readPlace(Node &node, int64_t length) {
  int64_t index = node.integer("index");
  if (index >= -length && index < length)
    return index < 0 ? index + length : index;
  node.fail("index {0} is out of range for {1} members", index, length);
  return std::nullopt;
}

static Item importGetItem(Node &node, Builder &b) {
  const Item &tuple = node.item();
  std::optional<Shape> known = node.known(node.list("index"));
  if (tuple.kind == Kind::Vector || !known ||
      (known->size() == 1 && !known->front().isConstant())) {
    Value all = stack(node, b, tuple), index = node.single(node.list("index"), "index");
    Value member = node.requireRank(all, 1) ? b.create<GatherOp>(all, index, 0) : nullptr;
    bool holdsTensors = !tuple.members.empty() && tuple.members[0].kind == Kind::Tensor;
    return holdsTensors ? member : Item::number(member);
  }
  std::optional<int64_t> place = readPlace(node, membersOf(node).size());
  if (place && tuple.members[*place].kind == Kind::Missing)
    return node.fail("result {0} of the operator before it is not supported", *place);
  return place ? tuple.members[*place] : Item();
}

static Item importSetItem(Node &node, Builder &) {
  Item tuple = node.item();
  std::optional<int64_t> place = readPlace(node, membersOf(node).size());
  if (place)
    tuple.members[*place] = node.item("value");
  return tuple;
}

static Item importAppend(Node &node, Builder &) {
  std::vector<Item> members = membersOf(node);
  if (node.name() == "ListAppend")
    members.push_back(node.item("y"));
  else
    llvm::append_range(members, membersOf(node, "y"));
  return Item::tuple(std::move(members), node.item().kind);
}

static Item importPart(Node &node, Builder &) {
  ArrayRef<Item> all = membersOf(node);
  int64_t length = std::ssize(all), step = node.integer("step");
  if (step == 0 || !fitsExtent(step))
    return node.fail("cannot take steps of {0}", step);
  auto resolve = [&](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + length : bound, step < 0 ? -1 : 0,
                               step < 0 ? length - 1 : length);
  };
  std::vector<Item> members;
  for (int64_t place = resolve(node.integer("start")), stop = resolve(node.integer("stop"));
       step > 0 ? place < stop : place > stop; place += step)
    members.push_back(all[place]);
  return Item::tuple(std::move(members), node.item().kind);
}

static Item importLength(Node &node, Builder &b) {
  if (!node.item().isLeaf())
    return Item::extent(b, membersOf(node).size());
  return node.requireRank(node.tensor(), 1) ? Item::extent(b, shapeOf(node.tensor())[0]) : Item();
}

static Item importRange(Node &node, Builder &b) {
  SmallVector<Value> bounds;
  for (Value bound : node.tensors("*"))
    bounds.push_back(node.single(asSi64(b, bound), "bound"));
  if (bounds.size() == 1)
    bounds.insert(bounds.begin(), asTensor(b, 0));
  if (bounds.size() == 2)
    bounds.push_back(asTensor(b, 1));
  return unstack(node, b, countRange(node, b, bounds[0], bounds[1], bounds[2]), Kind::Tuple);
}

/// `x in y`
static Item importMembership(Node &node, Builder &b) {
  Dim wanted = node.dim("x"), found = 0;
  for (const Dim &member : node.dims("y"))
    found = found + isEqual(member, wanted);
  return Item::extent(b, minOf(found, 1), boolType(b));
}

static Item importTuplesEqual(Node &node, Builder &b) {
  Shape first = node.dims("x"), second = node.dims("y");
  Dim equal = first.size() == second.size();
  for (auto [one, other] : llvm::zip(first, second))
    equal = minOf(equal, isEqual(one, other));
  return Item::extent(b, equal, boolType(b));
}

/// Python asks whether something is None, True or False.
template <bool wanted>
static Item importIdentity(Node &node, Builder &b) {
  const Item &x = node.item(), &y = node.item("y");
  if (x.kind != Kind::Number || y.kind != Kind::Number ||
      elementOf(node.tensor()) != elementOf(node.tensor("y")))
    return Item::literal((x.kind == Kind::None && y.kind == Kind::None) == wanted, boolType(b));
  Formula equal = node.formula().equals(node.tensor("y"));
  return Item::number(wanted ? equal : ~equal);
}

//===----------------------------------------------------------------------===//
// Between tensors and Python
//===----------------------------------------------------------------------===//

static Item importShape(Node &node, Builder &b) {
  std::vector<Item> extents;
  for (const Dim &extent : shapeOf(node.tensor()))
    extents.push_back(Item::extent(b, extent));
  return Item::tuple(std::move(extents));
}

static Item importRank(Node &node, Builder &b) { return Item::extent(b, rankOf(node.tensor())); }
static Item importSize(Node &node, Builder &b) {
  return Item::extent(b, typeOf(node.tensor()).getNumElements());
}

/// No value here has an unknown rank.
static Item importIsUnknown(Node &, Builder &b) { return Item::literal(0, boolType(b)); }

static Item importToTensor(Node &node, Builder &b) {
  return stack(node, b, node.item(), node.resultElement());
}

template <Kind kind>
static Item importToTuple(Node &node, Builder &b) {
  return unstack(node, b, node.tensor(), kind);
}

/// Python has one type of integers.
static Item asNumber(Builder &b, Value value) {
  return Item::number(value && isInteger(elementOf(value)) ? asSi64(b, value) : value);
}

static Item importToNumber(Node &node, Builder &b) {
  return asNumber(b, b.cast(node.single(node.tensor(), "x"), node.resultElement()));
}

//===----------------------------------------------------------------------===//
// Numbers
//===----------------------------------------------------------------------===//

/// Integers that follow from extents stay such, so that shapes made of them need no symbol.
template <Formula (*compute)(Formula, Formula),
          Dim (*onExtents)(const Dim &, const Dim &) = nullptr>
static Item importScalar(Node &node, Builder &b) {
  Type element = node.commonType({"x", "y"}), result = node.resultElement();
  element = isFloat(result) ? result : isFloat(element) ? element : si64Type(b.getContext());
  Formula x = node.formula("x", element), y = node.formula("y", element);
  if (!node.single(x, "x") || !node.single(y, "y"))
    return {};
  if constexpr (onExtents != nullptr) {
    std::optional<Shape> first = node.known(x), second = node.known(y);
    if (!isFloat(element) && first && second && fitsExtent(first->front()) &&
        fitsExtent(second->front()) && provablyLess(0, second->front()))
      if (Dim value = onExtents(first->front(), second->front()); isTractable(value))
        return Item::extent(b, value);
  }
  return asNumber(b, compute(x, y).reshape({}));
}

template <typename Op, bool isReversed = false>
static Formula applied(Formula x, Formula y) {
  return isReversed ? y.apply<Op>(x) : x.apply<Op>(y);
}

template <Formula (*compute)(Formula)>
static Item importUnaryScalar(Node &node, Builder &b) {
  return asNumber(b, node.single(compute(node.formula("x", node.resultElement())), "x"));
}
static Formula negation(Formula x) { return -x; }
static Formula complement(Formula x) { return ~x; }

template <typename Op>
static Item importLogic(Node &node, Builder &b) {
  Type element = node.name().starts_with("bit_") ? node.commonType({"x", "y"}) : boolType(b);
  Value result = node.formula("x", element).apply<Op>(node.formula("y", element));
  return Item::number(node.single(result, "x"));
}

static constexpr Operator kOperators[] = {
    {"Assign InplaceCopy InplaceFillScalar InplaceFillTensor", "x value ~non_blocking",
     importAssign},
    {"BoolNot bool_not", "x", importUnaryScalar<complement>},
    {"bit_and bool_and", "x y", importLogic<AndOp>},
    {"bit_or bool_or", "x y", importLogic<OrOp>},
    {"Clone Contiguous Identity identity Load StopGradient TensorMove", "x", importCopy},
    {"Depend", "x ~after", importItself},
    {"InSequence", "x y", importMembership},
    {"is_", "x y", importIdentity<true>},
    {"is_not", "x y", importIdentity<false>},
    {"IsDimUnKnown", "~x", importIsUnknown},
    {"ListAppend SequenceAdd", "x y", importAppend},
    {"ListToTuple", "x", importConversion<Kind::Tuple>},
    {"make_list MakeList", "*", importMake<Kind::List>},
    {"make_range", "*", importRange},
    {"MakeTuple RealMakeTuple", "*", importMake<Kind::Tuple>},
    {"Partial", "*", importPartial},
    {"Print", "~*", importNone},
    {"Rank", "x", importRank},
    {"ScalarAdd", "x y", importScalar<applied<AddOp>>},
    {"ScalarBool ScalarCast TensorToScalar", "x ~dtype", importToNumber},
    {"ScalarDiv", "x y", importScalar<applied<DivOp>>},
    {"ScalarEq scalar_eq", "x y", importScalar<applied<EqOp>>},
    {"ScalarFloorDiv ScalarFloordiv", "x y", importScalar<flooredQuotient, floorDiv>},
    {"ScalarGe scalar_ge", "x y", importScalar<applied<LeOp, true>>},
    {"ScalarGt scalar_gt", "x y", importScalar<applied<LtOp, true>>},
    {"ScalarLe scalar_le", "x y", importScalar<applied<LeOp>>},
    {"ScalarLt scalar_lt", "x y", importScalar<applied<LtOp>>},
    {"ScalarMax", "x y", importScalar<applied<MaxOp>>},
    {"ScalarMin", "x y", importScalar<applied<MinOp>>},
    {"ScalarMod", "x y", importScalar<flooredRemainder, mod>},
    {"ScalarMul", "x y", importScalar<applied<MulOp>>},
    {"ScalarPow", "x y", importScalar<applied<PowOp>>},
    {"ScalarSub", "x y", importScalar<applied<SubOp>>},
    {"ScalarToTensor TupleToTensor ListToTensor", "x ~dtype", importToTensor},
    {"ScalarUsub", "x", importUnaryScalar<negation>},
    {"sequence_len array_len", "x", importLength},
    {"SequenceSlice", "x start stop step", importPart},
    {"Shape", "x", importShape},
    {"Size", "x", importSize},
    {"Switch", "condition true false", importSwitch},
    {"switch_layer", "index layers", importSwitchLayer},
    {"TensorToList", "x", importToTuple<Kind::List>},
    {"TensorToTuple", "x", importToTuple<Kind::Tuple>},
    {"tuple_equal list_equal", "x y", importTuplesEqual},
    {"tuple_setitem list_setitem", "x index value", importSetItem},
    {"TupleGetItem RealTupleGetItem ListGetItem list_getitem", "x index", importGetItem},
    {"TupleToList", "x", importConversion<Kind::List>},
    {"UpdateState", "~*", importEffect},
};

ArrayRef<Operator> pythonOperators() { return kOperators; }

} // namespace ingot::frontends::mindspore
