// Scopes of names, nodes, subgraphs, and the inlining of functions.

#include "lib/frontends/onnx/GraphImporter.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot::frontends::onnx {
using namespace graph;

GraphImporter::GraphImporter(FileLineColLoc location, const std::shared_ptr<MappedFile> &file,
                             const GraphProto &graph, const Catalog &catalog)
    : location(location), catalog(catalog), builder(location.getContext()),
      tensors(location, file, fingerprint), evaluator(builder), top(graph, nullptr, nullptr),
      holder(location), budget(builder, location) {}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

GraphImporter::Scope::Scope(const GraphProto &graph, Scope *outer, const Call *call)
    : graph(graph), outer(outer), call(call) {
  for (const NodeProto &node : graph.nodes)
    produced.insert(node.outputs.begin(), node.outputs.end());
}

void GraphImporter::bind(StringRef name, Binding binding, Location where) {
  if (name.empty())
    error(where) << "an input or an initializer has no name";
  else if (!scope->values.try_emplace(name, std::move(binding)).second)
    error(where) << "the value '" << name << "' is defined twice";
}

void GraphImporter::define(StringRef name, Value value, Location where) {
  hasFailed |= !value;
  bind(name, {value}, where);
}

GraphImporter::Binding *GraphImporter::find(StringRef name) {
  for (Scope *around = scope; around; around = around->outer)
    if (auto found = around->values.find(name); found != around->values.end())
      return &found->second;
  return nullptr;
}

Value GraphImporter::lookUp(StringRef name, Location where) {
  if (Binding *binding = find(name)) {
    if (auto refusal = std::exchange(binding->refusal, std::nullopt))
      error(refusal->first) << refusal->second;
    if (binding->isOmitted)
      error(where) << "the value '" << name << "' is an input that the call omits";
    hasFailed |= !binding->value;
    return binding->value;
  }
  // Past a limit, the nodes that remain give nothing.
  hasFailed = true;
  if (!budget.allows() || !scope->missed.insert(name).second)
    return {};
  bool comesLater = false;
  for (Scope *around = scope; around; around = around->outer)
    comesLater |= around->produced.contains(name);
  if (comesLater)
    error(where) << "the value '" << name
                 << "' is used before the node that gives it; sort the nodes topologically";
  else
    error(where) << "the value '" << name << "' is not an input, an initializer or a node's output";
  return {};
}

Value GraphImporter::lookUpTensor(StringRef name, Location where) {
  Value value = lookUp(name, where);
  if (getSequence(value))
    error(where) << "output '" << name << "' is a sequence, but a graph can give only tensors";
  else if (unsigned bits = value ? packedBitsOf(value) : 0)
    error(where) << "output '" << name << "' is " << storedName(elementOf(value), bits)
                 << ", which cannot leave a graph; dequantize it first";
  else
    return value;
  return {};
}

//===----------------------------------------------------------------------===//
// Sequences
//===----------------------------------------------------------------------===//

Value GraphImporter::makeSequence(ValueRange elements) {
  if (llvm::is_contained(elements, Value()))
    return {};
  Type nothing = graph::TensorType::get({}, builder.getI1Type());
  return UnrealizedConversionCastOp::create(builder, holder, nothing, elements).getResult(0);
}

std::optional<ValueRange> GraphImporter::getSequence(Value value) {
  auto standIn = value ? value.getDefiningOp<UnrealizedConversionCastOp>() : nullptr;
  return standIn ? std::optional<ValueRange>(standIn.getInputs()) : std::nullopt;
}

void GraphImporter::eraseSequences(Operation *root) {
  root->walk([](UnrealizedConversionCastOp standIn) { standIn.erase(); });
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

void GraphImporter::importInitializers() {
  for (const TensorProto &tensor : scope->graph.initializers) {
    ElementsAttr elements =
        tensors.load(tensor, tensor.name.empty() ? "weight" : tensor.name, location);
    Location origin = Origin{.node = std::string(tensor.name)}.toLocation(builder.getContext());
    Value value = elements ? graph::Builder(builder, origin).constant(elements) : nullptr;
    define(tensor.name, markPacked(value, packedBitsOf(tensor.dataType)), location);
  }
  for (const TensorProto &tensor : scope->graph.sparseInitializers) {
    error(location) << "tensor '" << StringRef(tensor.name)
                    << "' is sparse, which is not supported";
    define(tensor.name, nullptr, location);
  }
}

void GraphImporter::importContents() {
  Budget::Level level(budget, scope->graph.nodes.size() + scope->graph.initializers.size());
  if (level)
    importInitializers();
  for (const NodeProto &node : scope->graph.nodes)
    if (level)
      importNode(node);
  hasFailed |= !level;
}

FailureOr<SmallVector<Value>> GraphImporter::importOperator(const NodeProto &node,
                                                            const Operator &op,
                                                            ArrayRef<Value> inputs,
                                                            Location where) {
  ArrayRef<Operator> onSequences = sequenceOperators();
  bool takesSequences = llvm::is_contained(llvm::make_pointer_range(onSequences), &op);
  for (auto [index, input] : llvm::enumerate(inputs))
    if (getSequence(input) && (index > 0 || !takesSequences))
      return error(where) << StringRef(node.opType) << ": input " << index
                          << " is a sequence, but only a tensor is supported there";

  llvm::SaveAndRestore outerHolder(holder, where);
  Node::Context context{builder, evaluator, tensors,
                        catalog.getOpset(scope->call ? &scope->call->function : nullptr), this};
  FailureOr<SmallVector<Value>> outputs = Node(node, where, inputs, context).import(op);
  for (Diagnostic &diagnostic : std::exchange(postponed, {}))
    builder.getContext()->getDiagEngine().emit(std::move(diagnostic));
  return outputs;
}

/// A node in a function is named after its call too, and lies where that does unless it knows more.
static Origin originWithin(const Origin &call, Origin own) {
  own.node = call.node + "/" + own.node;
  if (own.modulePath.empty())
    own.modulePath = call.modulePath;
  if (own.file.empty())
    std::tie(own.file, own.line, own.column) = std::tie(call.file, call.line, call.column);
  return own;
}

/// What each import of a node may copy.
static size_t bytesOfLists(const NodeProto &node) {
  size_t count = node.inputs.size() + node.outputs.size();
  for (const AttributeProto &attribute : node.attributes)
    count += attribute.ints.size() + attribute.floats.size() + attribute.strings.size();
  return count * sizeof(int64_t);
}

void GraphImporter::importNode(const NodeProto &written) {
  Origin origin = originOf(written);
  if (scope->call)
    origin = originWithin(scope->call->origin, origin);
  Location where = origin.toLocation(builder.getContext());
  FailureOr<NodeProto> node = resolveReferences(written, where);
  bool importable = succeeded(node) && budget.allows(origin.node.size() + origin.modulePath.size() +
                                                     bytesOfLists(*node));
  SmallVector<Value> inputs;
  for (StringRef name : written.inputs) {
    const Binding *binding = find(name);
    bool isOmitted = name.empty() || (binding && binding->isOmitted);
    inputs.push_back(isOmitted ? nullptr : lookUp(name, where));
    importable &= isOmitted || inputs.back();
  }

  FailureOr<SmallVector<Value>> outputs = failure();
  if (const FunctionProto *function = importable ? catalog.findFunction(*node) : nullptr)
    outputs = importCall({*function, *node, origin, *scope}, inputs, where);
  else if (const Operator *op = importable ? catalog.findOperator(*node) : nullptr)
    outputs = importOperator(*node, *op, inputs, where);
  hasFailed |= failed(outputs);
  for (auto [index, name] : llvm::enumerate(written.outputs)) {
    Binding binding{succeeded(outputs) ? (*outputs)[index] : nullptr};
    if (succeeded(outputs) && !binding.value)
      binding.refusal.emplace(where, llvm::formatv("{0}: output {1}, '{2}', is not supported",
                                                   written.opType, index, name));
    if (!name.empty())
      bind(name, std::move(binding), where);
  }
}

//===----------------------------------------------------------------------===//
// Subgraphs
//===----------------------------------------------------------------------===//

LogicalResult GraphImporter::within(Scope &inner, function_ref<void()> work) {
  llvm::SaveAndRestore outerScope(scope, &inner);
  bool hadFailed = std::exchange(hasFailed, false);
  work();
  return failure(std::exchange(hasFailed, hasFailed || hadFailed));
}

SmallVector<StringRef> GraphImporter::getParameters(const GraphProto &graph) {
  llvm::StringSet<> constants;
  for (const TensorProto &tensor : graph.initializers)
    constants.insert(tensor.name);
  SmallVector<StringRef> names;
  for (const ValueInfoProto &input : graph.inputs)
    if (!constants.contains(input.name))
      names.push_back(input.name);
  return names;
}

static bool holds(const NodeProto &node, const GraphProto &graph) {
  return llvm::any_of(node.attributes, [&](const AttributeProto &attribute) {
    return !attribute.graphs.empty() && attribute.graphs.front().get() == &graph;
  });
}

FailureOr<SmallVector<Value>> GraphImporter::importSubgraph(const GraphProto &graph,
                                                            ValueRange arguments) {
  // A graph that was passed to a function still sees the names of the place where it was written.
  Scope *home = scope;
  while (home->call && holds(home->call->node, graph))
    home = &home->call->caller;

  std::vector<Diagnostic> held = std::exchange(postponed, {});
  ScopedDiagnosticHandler postpone(
      builder.getContext(), [&](Diagnostic &diagnostic) { held.push_back(std::move(diagnostic)); });
  Scope inner(graph, home, home->call);
  SmallVector<Value> outputs;
  LogicalResult result = within(inner, [&] {
    for (auto [name, argument] : llvm::zip_equal(getParameters(graph), arguments))
      define(name, argument, holder);
    importContents();
    for (const ValueInfoProto &output : graph.outputs)
      outputs.push_back(lookUpTensor(output.name, holder));
  });
  postponed = std::move(held);
  if (failed(result))
    return failure();
  return outputs;
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

static const AttributeProto *findAttribute(ArrayRef<AttributeProto> attributes, StringRef name) {
  const auto *found = llvm::find_if(attributes, [&](const AttributeProto &attribute) {
    return name == StringRef(attribute.name);
  });
  return found == attributes.end() ? nullptr : found;
}

/// An attribute that neither the call nor a default gives is left out.
FailureOr<NodeProto> GraphImporter::resolveReferences(const NodeProto &node, Location where) {
  NodeProto resolved = node;
  resolved.attributes.clear();
  for (const AttributeProto &attribute : node.attributes) {
    const AttributeProto *source = &attribute;
    if (!attribute.reference.empty()) {
      if (!scope->call)
        return error(where) << "the attribute '" << StringRef(attribute.name)
                            << "' refers to a function's attribute, but is in no function";
      source = findAttribute(scope->call->node.attributes, attribute.reference);
      if (!source)
        source = findAttribute(scope->call->function.defaults, attribute.reference);
    }
    if (source)
      resolved.attributes.emplace_back(*source).name = attribute.name;
  }
  return resolved;
}

LogicalResult GraphImporter::checkCall(const Call &call, Location where) {
  const FunctionProto &function = call.function;
  auto refuse = [&] {
    return error(where) << "the function " << qualifiedName(function.domain, function.name) << " ";
  };
  for (const Call *outer = call.caller.call; outer; outer = outer->caller.call)
    if (&outer->function == &function)
      return refuse() << "calls itself, which is not supported";
  if (call.node.inputs.size() > function.body.inputs.size())
    return refuse() << "is given " << call.node.inputs.size() << " inputs, but takes only "
                    << function.body.inputs.size();
  if (call.node.outputs.size() > function.body.outputs.size())
    return refuse() << "is asked for " << call.node.outputs.size() << " outputs, but gives only "
                    << function.body.outputs.size();
  for (const AttributeProto &attribute : call.node.attributes)
    if (!llvm::is_contained(function.attributes, attribute.name) &&
        !findAttribute(function.defaults, attribute.name))
      return refuse() << "has no attribute '" << StringRef(attribute.name) << "'";
  return success();
}

FailureOr<SmallVector<Value>> GraphImporter::importCall(const Call &call, ArrayRef<Value> inputs,
                                                        Location where) {
  if (failed(checkCall(call, where)))
    return failure();
  const GraphProto &body = call.function.body;
  Scope inner(body, nullptr, &call);
  SmallVector<Value> outputs;
  LogicalResult result = within(inner, [&] {
    for (auto [index, input] : llvm::enumerate(body.inputs)) {
      Value given = index < inputs.size() ? inputs[index] : nullptr;
      bind(input.name, {.value = given, .isOmitted = !given}, where);
    }
    importContents();
    for (auto [wanted, output] : llvm::zip(call.node.outputs, body.outputs))
      outputs.push_back(wanted.empty() ? nullptr : lookUp(output.name, where));
  });
  if (failed(result))
    return failure();
  return outputs;
}

} // namespace ingot::frontends::onnx
