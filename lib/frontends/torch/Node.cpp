// Reads the arguments of a call, and takes its results.

#include "lib/frontends/torch/Node.h"
#include "dialects/graph/Promotion.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/torch/Catalog.h"
#include "lib/frontends/torch/GraphImporter.h"
#include "lib/frontends/torch/Operators.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::frontends::torch {
using namespace graph;
using Kind = Argument::Kind;

/// Arguments that say where a tensor lies, or what the recorded result tells too.
static constexpr StringLiteral kIncidental[] = {"device",     "layout",       "memory_format",
                                                "pin_memory", "non_blocking", "requires_grad",
                                                "dtype",      "out"};

/// The operators that autocast runs in half precision, on any device.
static constexpr StringLiteral kLowerPrecision[] = {"_addmm_activation",
                                                    "_convolution",
                                                    "addbmm",
                                                    "addmm",
                                                    "addmv",
                                                    "addr",
                                                    "baddbmm",
                                                    "bmm",
                                                    "chain_matmul",
                                                    "conv1d",
                                                    "conv2d",
                                                    "conv3d",
                                                    "conv_tbc",
                                                    "conv_transpose1d",
                                                    "conv_transpose2d",
                                                    "conv_transpose3d",
                                                    "convolution",
                                                    "einsum",
                                                    "gru_cell",
                                                    "linalg_multi_dot",
                                                    "linalg_vecdot",
                                                    "linear",
                                                    "lstm_cell",
                                                    "matmul",
                                                    "mm",
                                                    "mv",
                                                    "prelu",
                                                    "rnn_relu_cell",
                                                    "rnn_tanh_cell",
                                                    "scaled_dot_product_attention"};

Node::Node(const Call &call, const Match &match, Location location, GraphImporter &graphs)
    : Site(match.name, location, graphs.context().builder, graphs.context().evaluator), call(call),
      match(match), importer(graphs), results(call.results.size()), read(call.arguments.size()),
      isSetAsItem(call.results.size()) {}

StringRef Node::name() const { return match.name; }
StringRef Node::overload() const { return match.overload; }

Value Node::failInTraining() {
  if (!std::exchange(importer.context().hasReportedTraining, true))
    fail("the model was exported in training mode; call model.eval() before the export");
  hasFailed = true;
  return {};
}

//===----------------------------------------------------------------------===//
// Finding arguments
//===----------------------------------------------------------------------===//

const Argument *Node::find(StringRef name) const {
  for (const auto &[key, argument] : call.arguments)
    if (key == name && argument.kind != Kind::None)
      return &argument;
  return nullptr;
}

const Argument *Node::argument(StringRef name) {
  for (auto [index, entry] : llvm::enumerate(call.arguments))
    if (entry.first == name) {
      read.set(index);
      break;
    }
  return find(name);
}

const Argument *Node::require(StringRef name) {
  if (!has(name))
    fail("needs the argument '{0}', which the overload '{1}' does not give", name, overload());
  return argument(name);
}

SmallVector<StringRef> Node::argumentNames() const {
  return llvm::to_vector_of<StringRef>(llvm::make_first_range(call.arguments));
}

bool Node::has(StringRef name) const { return find(name); }
bool Node::isTensor(StringRef name) const { return has(name) && find(name)->kind == Kind::Tensor; }

bool Node::isWhole(StringRef name) const {
  const Argument *given = find(name);
  return given && (given->isLiteralNumber() || given->isNamedNumber()) &&
         given->numberKind() != Number::Kind::Float;
}

bool Node::wasTracedAsOne(StringRef name, size_t axis) const {
  const TensorMeta *meta = has(name) ? importer.metaOf(*find(name)) : nullptr;
  return meta && axis < meta->sizes.size() && meta->sizes[axis] == Size{"", 1};
}

void Node::dismiss(std::initializer_list<StringRef> names) {
  for (StringRef name : names)
    argument(name);
}

void Node::checkAllWasRead() {
  for (auto [index, entry] : llvm::enumerate(call.arguments))
    if (!read[index] && entry.second.kind != Kind::None && !failed() &&
        !llvm::is_contained(kIncidental, entry.first))
      fail("the argument '{0}' of the overload '{1}' is not supported", entry.first, overload());
}

//===----------------------------------------------------------------------===//
// Tensors and scalars
//===----------------------------------------------------------------------===//

Value Node::standIn() { return builder.constant(0, Float32Type::get(builder.getContext())); }

/// A region of autocast holds no casts, but each recorded result tells what its op was run in.
Value Node::applyAutocast(Value value) {
  const TensorMeta *meta = results.empty() ? nullptr : importer.metaOf(call.results.front());
  Type from = elementOf(value), to = meta ? convertDtype(from.getContext(), meta->dtype) : nullptr;
  if (!to || !isFloat(from) || from.isF64())
    return value;
  bool narrows = (to.isF16() || to.isBF16()) && llvm::is_contained(kLowerPrecision, name());
  bool widens =
      to.isF32() && importer.context().isInAutocast && match.op->aliasing == Aliasing::Never;
  return narrows || widens ? builder.cast(value, to) : value;
}

Value Node::tensorOf(const Argument &given, StringRef name) {
  std::optional<Item> item = importer.find(given);
  if (item && item->tensor)
    return applyAutocast(item->tensor->read(builder));
  // The decomposed form passes numbers where a schema says Tensor.
  if (item && item->number)
    return builder.cast(item->number->toTensor(builder), typeBesideTensors(*item->number));
  if (given.isNamed())
    fail("'{0}' is '{1}', which nothing has defined", name, given.text);
  else
    fail("'{0}' must be a tensor", name);
  return standIn();
}

Value Node::tensor(StringRef name) {
  const Argument *given = require(name);
  return given ? tensorOf(*given, name) : standIn();
}

SmallVector<Value> Node::tensors(StringRef name) {
  SmallVector<Value> values;
  if (const Argument *given = require(name))
    for (const Argument &member : given->members())
      values.push_back(member.kind == Kind::None && name == "indices" ? Value()
                                                                      : tensorOf(member, name));
  return values;
}

Number Node::numberOf(const Argument &given, StringRef name) {
  std::optional<Item> item = importer.find(given);
  if (item && item->number)
    return item->number->refined(*this);
  if (item && item->tensor && typeOf(item->tensor->read(builder)).getNumElements() == 1)
    return Number::ofTensor(builder, item->tensor->read(builder)).refined(*this);
  fail("'{0}' must be a number", name);
  return {};
}

Number Node::number(StringRef name) {
  const Argument *given = require(name);
  return given ? numberOf(*given, name) : Number();
}

Type Node::typeBesideTensors(const Number &number) {
  SmallVector<Value> operands;
  for (const auto &[key, given] : call.arguments)
    if (std::optional<Item> item = importer.find(given);
        item && item->tensor && !llvm::is_contained({"index", "condition", "mask", "out"}, key))
      operands.push_back(item->tensor->read(builder));
  Type own = Number::elementFor(number.kind(), builder.getContext());
  if (operands.empty())
    return own;
  if (!isBool(own))
    operands.push_back(isFloat(own) ? builder.weakFloat(0) : builder.weakInt(0));
  Type type = promoteAsPyTorch(operands);
  return type ? type : own;
}

Value Node::operand(StringRef name) {
  const Argument *given = require(name);
  if (!given || given->kind == Kind::Tensor)
    return tensor(name);
  Number scalar = numberOf(*given, name);
  // No type is below bool, so a tensor serves for that.
  if (!scalar.asConstant() || scalar.kind() == Number::Kind::Bool)
    return tensor(name);
  return scalar.asDim() ? builder.weakInt(scalar.asDim()->constant())
                        : builder.weakFloat(*scalar.asConstant());
}

Value Node::operand(StringRef name, Type element) {
  // Folding would store every element of a tensor that is filled with the cast of a number.
  std::optional<double> known = literal(name);
  if (known && (*known == 0 || *known == 1 || isFloat(element)))
    return builder.constant(*known, element);
  return builder.cast(isTensor(name) ? tensor(name) : number(name).toTensor(builder), element);
}

Value Node::operand(StringRef name, Type element, double fallback) {
  return has(name) ? operand(name, element) : builder.constant(fallback, element);
}

std::optional<double> Node::literal(StringRef name, std::optional<double> fallback) {
  if (!has(name))
    return fallback;
  // A caller that is given nothing must still read the argument in some other way.
  if (isTensor(name) || !numberOf(*find(name), name).asConstant())
    return std::nullopt;
  return number(name).asConstant();
}

//===----------------------------------------------------------------------===//
// Integers and attributes
//===----------------------------------------------------------------------===//

Dim Node::dimOf(const Argument &given, StringRef name) {
  Number scalar = numberOf(given, name);
  if (scalar.kind() == Number::Kind::Float) {
    fail("'{0}' must be an integer", name);
    return 0;
  }
  if (std::optional<Dim> known = scalar.asDim())
    return *known;
  Value value = builder.cast(scalar.toTensor(builder), si64Type(builder.getContext()));
  evaluator().bind(scalar.kind() == Number::Kind::Int ? scalar.toTensor(builder) : value, Sign::Any,
                   location, name, "'" + name + "'");
  if (std::optional<Shape> bound = known(value))
    return bound->front();
  fail("'{0}' is too involved to follow", name);
  return 0;
}

Dim Node::dim(StringRef name, const std::optional<Dim> &fallback) {
  const Argument *given = fallback ? argument(name) : require(name);
  return given ? dimOf(*given, name) : fallback.value_or(0);
}

Shape Node::dims(StringRef name, std::optional<ArrayRef<Dim>> fallback) {
  const Argument *given = fallback ? argument(name) : require(name);
  if (!given)
    return Shape(fallback.value_or(ArrayRef<Dim>()));
  return llvm::map_to_vector<4>(given->members(),
                                [&](const Argument &member) { return dimOf(member, name); });
}

int64_t Node::constantOf(const Dim &value, StringRef name) {
  if (value.isConstant())
    return value.constant();
  StringRef input = evaluator().findInputBehind(value);
  std::string cure = isFromData(value) ? "make it a constant of the model" : "fix it with --dim";
  fail("'{0}' must be known at compile time, but is {1}; {2}", name, value.str(),
       input.empty() ? cure : "fix it with --freeze " + input.str() + "=FILE.npy");
  return 0;
}

int64_t Node::integer(StringRef name, std::optional<int64_t> fallback) {
  return constantOf(dim(name, fallback), name);
}

Integers Node::integers(StringRef name, std::optional<ArrayRef<int64_t>> fallback) {
  if (fallback && !has(name))
    return Integers(*fallback);
  return llvm::to_vector_of<int64_t>(
      llvm::map_range(dims(name), [&](const Dim &value) { return constantOf(value, name); }));
}

Integers Node::repeated(StringRef name, size_t count, ArrayRef<int64_t> fallback) {
  Integers values = integers(name, fallback);
  if (values.empty())
    values = Integers(fallback);
  if (values.size() != 1 && values.size() != count)
    fail("'{0}' has {1} values, but needs {2}", name, values.size(), count);
  values.resize(count, values.empty() ? 1 : values.front());
  return values;
}

double Node::real(StringRef name, std::optional<double> fallback) {
  if (fallback && !has(name))
    return *fallback;
  SmallVector<double> values = require(name) ? reals(name) : SmallVector<double>();
  if (values.size() != 1)
    fail("'{0}' must be a number", name);
  return values.empty() ? 0 : values.front();
}

SmallVector<double> Node::reals(StringRef name) {
  SmallVector<double> values;
  if (const Argument *given = argument(name))
    for (const Argument &member : given->members()) {
      std::optional<double> value = numberOf(member, name).asConstant();
      if (!value)
        fail("'{0}' must be known at compile time; make it a constant of the model, or fix what it "
             "depends on with --dim or --freeze",
             name);
      values.push_back(value.value_or(0));
    }
  return values;
}

bool Node::flag(StringRef name, bool fallback) { return real(name, fallback) != 0; }

StringRef Node::text(StringRef name, StringRef fallback) {
  const Argument *given = argument(name);
  if (given && given->kind != Kind::String)
    fail("'{0}' must be a string", name);
  return given && given->kind == Kind::String ? given->text : fallback;
}

StringRef Node::choice(StringRef name, ArrayRef<StringRef> values) {
  StringRef value = text(name, values.front());
  if (llvm::is_contained(values, value))
    return value;
  fail("'{0}' is '{1}', but only '{2}' are supported", name, value, llvm::join(values, "', '"));
  return values.front();
}

Type Node::element(StringRef name) {
  const Argument *given = argument(name);
  if (!given)
    return {};
  Type type = convertDtype(builder.getContext(), given->integer);
  if (given->kind == Kind::ScalarType && type)
    return type;
  fail("the dtype {0} is not supported", dtypeName(given->integer));
  return Float32Type::get(builder.getContext());
}

std::optional<int64_t> Node::axis(StringRef name, Value x, std::optional<int64_t> fallback) {
  int64_t value = integer(name, fallback);
  return x && !failed() ? axis(value, std::max<int64_t>(rankOf(x), 1)) : std::nullopt;
}

std::optional<Integers> Node::axes(StringRef name, Value x) {
  Integers values = integers(name, ArrayRef<int64_t>());
  if (!x || failed())
    return std::nullopt;
  std::optional<Integers> wrapped = axes(values, std::max<int64_t>(rankOf(x), 1));
  return wrapped && rankOf(x) == 0 ? Integers() : wrapped;
}

bool Node::requireRank(Value value, int64_t least, int64_t most, StringRef role) {
  if (value && rankOf(value) > most)
    fail("{0} is {1}, but may have a rank of at most {2}", role, typeOf(value).str(), most);
  return requireRank(value, least, role) && rankOf(value) <= most;
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

bool Node::isUsed(size_t index) const {
  return index < results.size() && call.results[index].isNamed() &&
         (importer.isUsed(call.results[index]) || (index == 0 && (match.isInPlace || has("out"))));
}

void Node::setResult(size_t index, Value value) {
  if (index < results.size())
    results[index] = value;
}

Value Node::setResults(ArrayRef<Value> values) {
  if (values.size() != results.size())
    return fail("gives {0} results, but the model was exported for {1}", values.size(),
                results.size());
  results.assign(values.begin(), values.end());
  return values.empty() ? Value() : values.front();
}

bool Node::isNumberResult(size_t index) const {
  return index < results.size() && call.results[index].isNamedNumber();
}

Value Node::setNumber(const Number &number, size_t index) {
  setItem(index, {.number = number});
  return {};
}

void Node::setItem(size_t index, const Item &item) {
  if (index >= results.size() || !call.results[index].isNamed())
    return;
  const Argument &result = call.results[index];
  if (result.isNamedNumber() ? !item.number : !item.tensor) {
    fail("result {0} is not of the kind that torch recorded", index);
    return;
  }
  isSetAsItem.set(index);
  if (item.tensor)
    return importer.define(result.text, item);
  // Torch makes a float of an int in places, as when max() picks it over a float.
  bool widens = result.kind == Kind::SymFloat && item.number->kind() != Number::Kind::Float;
  Number number = widens ? *apply(*this, builder, "float", *item.number) : *item.number;
  importer.define(result.text, {.number = importer.bindNumber(*this, builder, result, number)});
}

Type Node::resultElement(size_t index) {
  const TensorMeta *meta = index < results.size() ? importer.metaOf(call.results[index]) : nullptr;
  Type element = meta ? convertDtype(builder.getContext(), meta->dtype) : nullptr;
  if (!meta)
    fail("torch recorded no tensor as result {0}", index);
  else if (!element || !meta->isStrided)
    fail("gives a {0} tensor, which is not supported", element ? "sparse" : dtypeName(meta->dtype));
  return element ? element : Float32Type::get(builder.getContext());
}

std::optional<Dim> Node::recordedExtent(size_t index, size_t axis) {
  const TensorMeta *meta = index < results.size() ? importer.metaOf(call.results[index]) : nullptr;
  if (!meta || axis >= meta->sizes.size())
    return std::nullopt;
  std::optional<Dim> extent = importer.context().symbols.dimOf(*this, builder, meta->sizes[axis]);
  return extent && fitsExtent(*extent) && !provablyLess(*extent, 0) ? extent : std::nullopt;
}

Shape Node::resultShape(size_t index) {
  Type element = resultElement(index);
  if (failed())
    return {};
  Shape shape;
  for (const Size &size : importer.metaOf(call.results[index])->sizes) {
    std::optional<Dim> extent = recordedExtent(index, shape.size());
    if (std::optional<Number> computed =
            extent ? std::nullopt
                   : importer.context().symbols.evaluate(*this, builder, size.expression))
      if (std::optional<Shape> bound = evaluator()
                                           .bind(computed->toTensor(builder), Sign::NonNegative,
                                                 location, "size", "a size of the result")
                                           .known())
        extent = bound->front();
    if (!extent)
      fail("the size of axis {0} of the result cannot be followed", shape.size());
    shape.push_back(extent.value_or(1));
  }
  return requireTractable(shape, element) ? shape : Shape(shape.size(), 1);
}

} // namespace ingot::frontends::torch
