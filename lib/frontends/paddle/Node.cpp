// Checked access to the arguments of an operator, and the checks of its results.

#include "lib/frontends/paddle/Node.h"
#include "dialects/graph/Literal.h"
#include "lib/frontends/checkpoint/PaddleRecord.h"
#include "lib/frontends/paddle/BodyImporter.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::frontends::paddle {
using namespace graph;

/// No argument of real numbers has more.
constexpr int64_t kMaxListed = 8;

Node::Node(const Op &op, Location location, ArrayRef<SmallVector<Value, 1>> operands,
           ArrayRef<std::string> assigned, BodyImporter &importer)
    : Site(op.written, location, importer.builder, importer.evaluator), op(op), operands(operands),
      assigned(assigned), importer(importer),
      results(std::max<size_t>(op.outputs.size() + assigned.size(), 1)) {}

//===----------------------------------------------------------------------===//
// Importing
//===----------------------------------------------------------------------===//

void Node::nameOperands(StringRef names) {
  SmallVector<StringRef> words;
  llvm::SplitString(names, words);
  for (auto [index, slot, values] : llvm::enumerate(op.inputs, operands)) {
    if (values.empty())
      continue;
    if (!slot.name.empty())
      named[slot.name] = values;
    else if (index < words.size())
      named[words[index].rtrim("?*")] = values;
    else if (names != "...")
      fail("takes {0} operands, but has {1}", words.size(), operands.size());
  }
  if (names == "...")
    return named.clear();
  for (StringRef word : words) {
    StringRef name = word.rtrim("?*");
    size_t count = named.lookup(name).size();
    if (!word.ends_with("?") && (count == 0 || (count > 1 && word == name)))
      fail("needs {0} tensor for '{1}', but has {2}", word == name ? "one" : "a", name, count);
  }
}

/// Whether an attribute only tells Paddle how or where to compute, or serves its tools.
static bool isHint(StringRef name) {
  constexpr StringLiteral kNames[] = {"struct_name",
                                      "place",
                                      "force_cpu",
                                      "is_test",
                                      "stop_gradient",
                                      "persistable",
                                      "name",
                                      "origin_id",
                                      "chunk_id",
                                      "use_cudnn",
                                      "use_mkldnn",
                                      "use_onednn",
                                      "use_addto",
                                      "use_quantizer",
                                      "mkldnn_data_type",
                                      "onednn_data_type",
                                      "exhaustive_search",
                                      "workspace_size_MB",
                                      "force_fp32_output",
                                      "fuse_brelu_threshold",
                                      "x_data_format",
                                      "y_data_format",
                                      "with_quant_attr",
                                      "out_threshold",
                                      "skip_quant",
                                      "inplace"};
  return name.starts_with("op_") || llvm::is_contained(kNames, name);
}

/// Whether an attribute that Paddle's own optimizer may set asks for nothing.
static bool isNeutral(StringRef name, const Attribute &value) {
  double neutral = name.starts_with("Scale_") || name.starts_with("scale_") ? 1 : 0;
  auto isThat = [&](auto number) { return double(number) == neutral; };
  return (neutral == 1 || name.starts_with("fuse")) && !value.isOpaque &&
         llvm::all_of(value.integers, isThat) && llvm::all_of(value.reals, isThat) &&
         llvm::all_of(value.texts, std::mem_fn(&std::string::empty));
}

void Node::checkAllWasRead() {
  for (const auto &[name, value] : op.attributes)
    if (!read.contains(name) && !isHint(name) && !isNeutral(name, value))
      fail("the attribute '{0}' is not supported", name);
  for (StringRef name : named.keys())
    if (!read.contains(name))
      fail("the operand '{0}' is not supported", name);
}

void Node::checkResults() {
  for (auto [slot, values] : llvm::zip(op.outputs, results)) {
    SmallVector<Recorded> types;
    for (const std::string &name : slot.values)
      if (auto found = importer.program.types.find(name); found != importer.program.types.end())
        llvm::append_range(types, found->second);
      else
        types.emplace_back();
    if (!values.empty() && !slot.values.empty() && values.size() != types.size())
      fail("gives {0} tensors, but the file records {1}", values.size(), types.size());
    for (auto [value, type] : llvm::zip(values, types)) {
      // Before Paddle 2.5, no tensor had rank 0, and translating to PIR keeps that.
      if (importer.trustsRanks && rankOf(value) == 0 && type.dims == std::vector<int64_t>{1})
        value = builder.reshape(value, {1});
      if (type.dims && !importer.trustsExtents)
        std::ranges::fill(*type.dims, -1);
      // Paddle 3 records the type of its operands for equal_all.
      if (requireTractable(shapeOf(value), elementOf(value)) && op.type != "equal_all")
        agreesWithRecord(value, checkpoint::paddleElement(builder.getContext(), type.dtype),
                         importer.trustsRanks ? std::optional<ArrayRef<int64_t>>(type.dims)
                                              : std::nullopt);
    }
  }
}

LogicalResult Node::import(const Operator &entry) {
  // Later errors may come from the operators of a body.
  ScopedDiagnosticHandler watch = watchErrors(hasFailed, /*showsAll=*/!op.bodies.empty());
  nameOperands(entry.operands);
  if (hasFailed)
    return failure();
  Value first = entry.import(*this, builder);
  if (results[0].empty())
    results[0] = {first};
  for (ArrayRef<Value> values : results)
    if (hasFailed || llvm::is_contained(values, Value()))
      return failure();
  checkAllWasRead();
  checkResults();
  return failure(hasFailed);
}

Value Node::setResult(size_t index, ArrayRef<Value> values) {
  if (index < results.size())
    results[index].assign(values.begin(), values.end());
  if (values.empty())
    return fail("gives no tensor");
  return values.front();
}

Value Node::setResults(ArrayRef<Value> values) {
  if (values.size() != results.size())
    return fail("gives {0} results, but the file records {1}", values.size(), results.size());
  for (auto [index, value] : llvm::enumerate(values))
    setResult(index, value);
  return values.front();
}

//===----------------------------------------------------------------------===//
// Arguments
//===----------------------------------------------------------------------===//

const Attribute *Node::attribute(StringRef name) {
  read.insert(name);
  auto found = op.attributes.find(name);
  return found == op.attributes.end() || found->second.empty() ? nullptr : &found->second;
}

ArrayRef<Value> Node::tensors(StringRef name) {
  read.insert(name);
  return named.lookup(name);
}

Value Node::tensor(StringRef name) {
  ArrayRef<Value> values = tensors(name);
  if (values.size() > 1)
    return fail("'{0}' must be one tensor, but is {1}", name, values.size());
  return values.empty() ? nullptr : values[0];
}

bool Node::has(StringRef name) {
  ArrayRef<Value> values = tensors(name);
  if (values.empty())
    return attribute(name) != nullptr;
  return values.size() > 1 || typeOf(values[0]).getNumElements() != 0;
}

void Node::dismiss(std::initializer_list<StringRef> names) { read.insert_range(names); }

/// The numbers of an attribute as a constant. Floats become integers as in graph.cast.
static Value constantOf(graph::Builder &b, const Attribute &numbers, Type element) {
  auto convert = [&](auto number) -> mlir::Attribute {
    if (isFloat(element))
      return FloatAttr::get(element, double(number));
    if (isBool(element))
      return IntegerAttr::get(element, number != 0);
    unsigned bits = element.getIntOrFloatBitWidth();
    if constexpr (std::is_integral_v<decltype(number)>)
      return IntegerAttr::get(element, APInt(64, number, /*isSigned=*/true).trunc(bits));
    llvm::APSInt whole(bits, element.isUnsignedInteger());
    bool isExact = false;
    APFloat(double(number)).convertToInteger(whole, APFloat::rmTowardZero, &isExact);
    return IntegerAttr::get(element, static_cast<const APInt &>(whole));
  };
  auto values = llvm::map_to_vector(numbers.integers, convert);
  llvm::append_range(values, llvm::map_range(numbers.reals, convert));
  return b.constant(
      DenseElementsAttr::get(RankedTensorType::get({std::ssize(values)}, element), values));
}

Value Node::numbers(StringRef name, Type element) {
  if (!element)
    element = si64Type(builder.getContext());
  if (ArrayRef<Value> parts = tensors(name); !parts.empty()) {
    auto vectors = llvm::map_to_vector(
        parts, [&](Value part) { return builder.cast(asVector(builder, part), element); });
    return vectors.size() == 1 ? vectors[0] : builder.concat(vectors, 0);
  }
  const Attribute *value = attribute(name);
  if (value && (value->isOpaque || !value->texts.empty()))
    return fail("the attribute '{0}' must hold real numbers", name);
  return value ? constantOf(builder, *value, element) : nullptr;
}

Value Node::scalar(StringRef name, Type element, std::optional<double> fallback) {
  if (has(name))
    return single(numbers(name, element), name);
  if (!fallback)
    return fail("needs '{0}'", name);
  return builder.reshape(constantOf(builder, {.reals = {*fallback}}, element), {});
}

Shape Node::dims(StringRef name, Sign sign) {
  return has(name) ? symbolic(numbers(name), name, sign).value_or(Shape()) : Shape();
}

Integers Node::integers(StringRef name) {
  if (const Attribute *value = attribute(name);
      value && !named.contains(name) && !value->integers.empty())
    return Integers(ArrayRef(value->integers));
  return has(name) ? constants(numbers(name), name).value_or(Integers()) : Integers();
}

int64_t Node::integer(StringRef name, int64_t fallback) {
  Integers values = integers(name);
  if (values.size() > 1)
    fail("'{0}' must be one integer, but has {1}", name, values.size());
  return values.size() == 1 ? values[0] : fallback;
}

SmallVector<double> Node::reals(StringRef name) {
  SmallVector<double> values;
  for (Value part : tensors(name)) {
    if (std::optional<double> uniform = getUniformValue(part);
        uniform && typeOf(part).getNumElements() == 1) {
      values.push_back(*uniform);
    } else if (std::optional<Literal> literal = Literal::of(part);
               literal && literal->size() <= kMaxListed) {
      for (int64_t index = 0; index < literal->size(); ++index)
        values.push_back((*literal)[index]);
    } else {
      fail("'{0}' must be a constant, but is computed by the model", name);
    }
  }
  if (const Attribute *value = named.contains(name) ? nullptr : attribute(name)) {
    if (value->isOpaque || !value->texts.empty())
      fail("the attribute '{0}' must hold real numbers", name);
    llvm::append_range(values, value->integers);
    llvm::append_range(values, value->reals);
  }
  return values;
}

double Node::real(StringRef name, double fallback) {
  SmallVector<double> values = reals(name);
  if (values.size() > 1)
    fail("'{0}' must be one number, but has {1}", name, values.size());
  return values.size() == 1 ? values[0] : fallback;
}

StringRef Node::text(StringRef name, StringRef fallback) {
  const Attribute *value = attribute(name);
  if (value && value->texts.size() == 1)
    return value->texts[0];
  if (value)
    fail("the attribute '{0}' must be a string", name);
  return fallback;
}

StringRef Node::choice(StringRef name, ArrayRef<StringRef> values) {
  StringRef value = text(name, values.front());
  if (llvm::is_contained(values, value))
    return value;
  fail("{0} '{1}' is not supported, only '{2}'", name, value, llvm::join(values, "', '"));
  return values.front();
}

int64_t Node::axisOf(Value x, StringRef name, int64_t fallback) {
  return axis(integer(name, fallback), std::max<int64_t>(x ? rankOf(x) : 0, 1)).value_or(0);
}

Type Node::element(Type fallback) {
  const Attribute *value = attribute("dtype");
  std::string name =
      value && !value->texts.empty() ? text("dtype").str() : std::to_string(integer("dtype", -1));
  if (name == "-1" || name.starts_with("Undefined"))
    return fallback;
  for (const DataType &known : kDataTypes)
    if (name == known.inAttributes || name == std::to_string(known.number)) {
      if (Type type = checkpoint::paddleElement(builder.getContext(), known.number))
        return type;
      name = known.inAttributes;
    }
  fail("the element type {0} is not supported", name);
  return fallback;
}

Recorded Node::recorded() const {
  bool hasResult = !op.outputs.empty() && !op.outputs[0].values.empty();
  return hasResult ? recordedType(importer.program, op.outputs[0].values[0]) : Recorded();
}

Type Node::recordedElement(Type fallback) const {
  Type type = checkpoint::paddleElement(builder.getContext(), recorded().dtype);
  return type ? type : fallback;
}

Images::Images(Node &node, graph::Builder &b, int64_t leastRank) : x(b, node.tensor("x")) {
  hasChannelsLast = node.choice("data_format", {"NCHW", "NHWC", "NC", "NCL", "NLC", "NCW", "NWC",
                                                "NCDHW", "NDHWC", "AnyLayout"})
                        .ends_with("C");
  if (!node.requireRank(x, leastRank))
    x = {b, nullptr};
  else if (hasChannelsLast)
    x = x.moveAxis(rankOf(x) - 1, 1);
}

Value Images::restore(Value result) const {
  return result && hasChannelsLast ? withAxisMoved(x.builder(), result, 1, rankOf(result) - 1)
                                   : result;
}

} // namespace ingot::frontends::paddle
