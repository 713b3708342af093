// Runs the importer of each call, and makes its results tensors: new ones, aliases, or writes.

#include "lib/frontends/torch/GraphImporter.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/torch/Catalog.h"
#include "lib/frontends/torch/Expression.h"
#include "lib/frontends/torch/Operators.h"

namespace ingot::frontends::torch {
using namespace graph;
using Kind = Argument::Kind;

std::optional<Item> GraphImporter::find(const Argument &argument) const {
  if (argument.kind == Kind::Float)
    return Item{.number = Number::ofDouble(argument.real)};
  if (argument.isLiteralNumber())
    return Item{.number = Number(argument.integer, argument.numberKind())};
  auto found = argument.isNamed() ? items.find(argument.text) : items.end();
  return found == items.end() ? std::nullopt : std::optional(found->second);
}

const TensorMeta *GraphImporter::metaOf(const Argument &argument) const {
  auto found = graph.tensors.find(argument.text);
  return argument.kind == Kind::Tensor && found != graph.tensors.end() ? &found->second : nullptr;
}

Number GraphImporter::bindNumber(Site &site, graph::Builder &b, const Argument &result,
                                 const Number &number) {
  std::optional<StringRef> symbol = asSymbol(graph.numbers.lookup(result.text));
  if (!symbol || shared.symbols.isBound(*symbol))
    return number;
  // One that is known to be a size becomes a single symbol, and not the difference of two.
  auto range = shared.program.ranges.find(*symbol);
  if (number.kind() == Number::Kind::Int && !number.asDim() &&
      range != shared.program.ranges.end() && range->second.min >= 0)
    shared.evaluator.bind(number.toTensor(b), Sign::NonNegative, b.getLocation(), "size",
                          "a number that the model uses as a size");
  Number known = number.refined(site);
  shared.symbols.bind(*symbol, known);
  return known;
}

/// The order in memory of a tensor's elements, as pairs of a count and a stride. It is the same for
/// all the reshapes of it that are views.
static SmallVector<uint64_t> runsOf(Node &node, graph::Builder &b, const TensorMeta &meta) {
  const Symbols &symbols = node.graphs().context().symbols;
  SmallVector<uint64_t> runs;
  for (auto [recordedSize, recordedStride] : llvm::zip(meta.sizes, meta.strides)) {
    uint64_t size = symbols.exampleOf(node, b, recordedSize);
    uint64_t stride = symbols.exampleOf(node, b, recordedStride);
    if (size == 1)
      continue;
    if (!runs.empty() && runs.back() == size * stride) {
      runs.pop_back();
      size *= runs.pop_back_val();
    }
    runs.append({size, stride});
  }
  return runs;
}

std::shared_ptr<Tensor> GraphImporter::findAlias(Node &node, size_t index, Value value) {
  Aliasing aliasing = node.match.op->aliasing;
  if (aliasing == Aliasing::Never || node.match.isCopy || node.flag("copy"))
    return nullptr;
  for (const auto &[name, argument] : node.call.arguments) {
    ArrayRef<Argument> members = argument.members();
    if (members.empty() || members.front().kind != Kind::Tensor)
      continue;
    // Each result of an op such as meshgrid is a view of the tensor at its own position.
    const Argument &source = members[members.size() == node.resultCount() ? index : 0];
    const TensorMeta *from = metaOf(source), *to = metaOf(node.call.results[index]);
    std::shared_ptr<Tensor> tensor = find(source).value_or(Item()).tensor;
    if (!from || !tensor)
      return nullptr;
    if (aliasing == Aliasing::UnlessCopied &&
        (from->device != to->device || from->deviceIndex != to->deviceIndex ||
         runsOf(node, node.builder, *from) != runsOf(node, node.builder, *to)))
      return nullptr;
    tensor->read(node.builder);
    return tensor->aliasAs(value);
  }
  return nullptr;
}

void GraphImporter::defineResult(Node &node, size_t index) {
  graph::Builder &b = node.builder;
  const Argument &result = node.call.results[index];
  Value value = node.results[index];
  if (node.isSetAsItem[index] || !result.isNamed() || (!value && !node.isUsed(index)))
    return;
  const TensorMeta *meta = metaOf(result);
  if (!value || !meta) {
    node.fail("result {0} is not supported", index);
    return;
  }

  // An in-place view, such as squeeze_, changes no element.
  bool isWrite = index == 0 && node.match.op->aliasing == Aliasing::Never &&
                 (node.match.isInPlace || node.has("out")) && !node.call.arguments.empty();
  std::shared_ptr<Tensor> target;
  if (isWrite) {
    const Argument &written =
        node.match.isInPlace ? node.call.arguments.front().second : *node.find("out");
    target = find(written).value_or(Item()).tensor;
    value = b.cast(value, node.resultElement());
  }
  std::string role = node.resultCount() == 1 ? "the result" : "result " + std::to_string(index);
  value = shared.symbols.conform(node, b, value, *meta, role);
  if (!value)
    return;

  if (!isWrite) {
    target = findAlias(node, index, value);
  } else if (!target || typeOf(target->read(b)) != typeOf(value)) {
    node.fail("writes {0} to a tensor of another size, which is not supported",
              typeOf(value).str());
  } else if (!target->write(b, value)) {
    return;
  }
  define(result.text, {target ? target : std::make_shared<Tensor>(value, meta)});
}

bool GraphImporter::importCall(const Call &call, Location location) {
  Match match = findOperator(call.target);
  if (!match.op)
    return false;
  for (const auto &[name, argument] : call.arguments)
    for (const Argument &member : argument.members())
      if (std::optional<Item> item = find(member); item && !item->tensor && !item->number)
        return false;

  Node node(call, match, location, *this);
  ScopedDiagnosticHandler watch = node.watchErrors(node.hasFailed);
  for (size_t index : llvm::seq(node.resultCount()))
    if (call.results[index].kind == Kind::Tensor)
      node.resultElement(index);
  if (node.failed())
    return false;

  if (Value first = match.op->import(node, node.builder))
    node.setResult(0, first);
  node.checkAllWasRead();
  for (size_t index = 0; index < node.resultCount() && !node.failed(); ++index)
    defineResult(node, index);
  return !node.failed();
}

void GraphImporter::defineStandIn(const Argument &result, Location location) {
  graph::Builder b(shared.builder, location);
  Site site("", location, shared.builder, shared.evaluator);
  // Nothing is known of a state's value, so no later error can come from that.
  auto unknown = [&](ArrayRef<Dim> shape, Type element) -> Value {
    return ReadStateOp::create(shared.builder, location, graph::TensorType::get(shape, element), "",
                               Shape());
  };
  Item item;
  if (result.isNamedNumber()) {
    Value value = unknown({}, Number::elementFor(result.numberKind(), b.getContext()));
    item.number = bindNumber(site, b, result, Number::ofTensor(b, value));
  } else if (const TensorMeta *meta = metaOf(result)) {
    Shape shape;
    for (const Size &size : meta->sizes) {
      if (std::optional<StringRef> symbol = asSymbol(size.expression))
        shared.symbols.bind(*symbol, b.freshSymbol("size"));
      shape.push_back(shared.symbols.dimOf(site, b, size).value_or(b.freshSymbol("size")));
    }
    Type element = convertDtype(b.getContext(), meta->dtype);
    auto isSound = [](const Dim &extent) { return !provablyLess(extent, 0); };
    if (element && llvm::all_of(shape, isSound) && !findExcess(shape, element))
      item.tensor = std::make_shared<Tensor>(unknown(shape, element), meta);
  }
  if (result.isNamed())
    define(result.text, item);
}

LogicalResult GraphImporter::importCalls() {
  Budget::Level level(shared.budget, graph.calls.size());
  bool isValid = true;
  for (const Call &call : graph.calls) {
    if (!level)
      break;
    Location location = locate(call, shared.file);
    if (importCall(call, location))
      continue;
    isValid = false;
    for (const Argument &result : call.results)
      defineStandIn(result, location);
  }
  return success(level && isValid);
}

FailureOr<SmallVector<Item>> GraphImporter::import(Node &caller, graph::Builder &b,
                                                   const Graph &graph, ArrayRef<Item> inputs) {
  GraphImporter importer(graph, caller.graphs().context());
  if (inputs.size() != graph.inputs.size()) {
    caller.fail("passes {0} values to a graph that takes {1}", inputs.size(), graph.inputs.size());
    return failure();
  }
  for (auto [input, given] : llvm::zip_equal(graph.inputs, inputs)) {
    Item item = given;
    if (const TensorMeta *meta = importer.metaOf(input); meta && item.tensor) {
      Value value =
          importer.shared.symbols.conform(caller, b, item.tensor->read(b), *meta, "an operand");
      if (!value)
        return failure();
      item.tensor = item.tensor->aliasAs(value);
      if (!item.tensor->storage().layout)
        item.tensor->storage().layout = meta;
    } else if (item.number) {
      item.number = importer.bindNumber(caller, b, input, *item.number);
    }
    importer.define(input.text, item);
  }
  if (failed(importer.importCalls())) {
    // An unsupported operator has been reported already, so this may be the caller's only sign.
    caller.hasFailed = true;
    return failure();
  }

  SmallVector<Item> outputs;
  for (const Argument &output : graph.outputs) {
    std::optional<Item> item = importer.find(output);
    if (!item && output.kind != Kind::None) {
      caller.fail("holds a graph whose output {0} is neither a tensor nor a number",
                  outputs.size());
      return failure();
    }
    outputs.push_back(item.value_or(Item()));
  }
  return outputs;
}

} // namespace ingot::frontends::torch
