// Walks an ONNX graph: its opset, its signature, and the names that connect its nodes.
//
// A value that could not be imported is known but null, and a node that reads one is passed over.
// So one run reports every independent error, and none that only follows from another.

#include "lib/frontends/onnx/Importer.h"
#include "dialects/graph/Locations.h"
#include "lib/frontends/Signature.h"
#include "lib/frontends/StackTrace.h"
#include "lib/frontends/onnx/Operators.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <bit>
#include <map>

namespace ingot::frontends::onnx {
using namespace graph;

constexpr int64_t kOldestOpset = 7, kNewestOpset = 26;

//===----------------------------------------------------------------------===//
// Names and origins
//===----------------------------------------------------------------------===//

static bool isStandardDomain(StringRef domain) { return domain.empty() || domain == "ai.onnx"; }

static std::string qualifiedName(StringRef domain, StringRef name) {
  return isStandardDomain(domain) ? name.str() : (domain + "." + name).str();
}

static std::string nameOf(const NodeProto &node) {
  if (!node.name.empty())
    return std::string(node.name);
  std::string name(node.opType);
  return node.outputs.empty() ? name : name + ":" + std::string(node.outputs.front());
}

/// PyTorch writes a Python list of each enclosing module's path, and then the node's own name:
/// "['', 'layer', 'layer.attention', 'transpose_1']".
static StringRef innermostModule(StringRef scopes) {
  StringRef modules = scopes.rsplit("', '").first;
  return modules.size() == scopes.size() ? "" : modules.rsplit('\'').second;
}

static Origin originOf(const NodeProto &node) {
  Origin origin{.node = nameOf(node)};
  setSourceFromTrace(origin, node.docString);
  for (auto [key, value] : node.metadata) {
    if (key == "pkg.torch.onnx.stack_trace")
      setSourceFromTrace(origin, value);
    else if (key == "pkg.torch.onnx.name_scopes")
      origin.modulePath = innermostModule(value).str();
  }
  return origin;
}

/// Everything but the elements of tensors, which are added as they are loaded. Node names, stack
/// traces and the names of data files are left out: they vary with where a model was exported.
static void addStructure(Fingerprint &fingerprint, const GraphProto &graph) {
  for (const std::vector<ValueInfoProto> *values : {&graph.inputs, &graph.outputs}) {
    fingerprint.add(values->size());
    for (const ValueInfoProto &value : *values) {
      fingerprint.add(value.name);
      fingerprint.add(value.dataType);
      fingerprint.add(value.shape ? std::ssize(*value.shape) : -1);
      for (const auto &dimension :
           value.shape ? ArrayRef(*value.shape) : ArrayRef<ValueInfoProto::Dimension>()) {
        fingerprint.add(dimension.index());
        std::visit([&](auto extent) { fingerprint.add(extent); }, dimension);
      }
    }
  }
  fingerprint.add(graph.initializers.size());
  for (const TensorProto &tensor : graph.initializers)
    fingerprint.add(tensor.name);
  fingerprint.add(graph.nodes.size());
  for (const NodeProto &node : graph.nodes) {
    fingerprint.add(node.opType);
    fingerprint.addAll(node.inputs);
    fingerprint.addAll(node.outputs);
    fingerprint.add(node.attributes.size());
    for (const AttributeProto &attribute : node.attributes) {
      fingerprint.add(attribute.name);
      fingerprint.add(attribute.i);
      fingerprint.add(std::bit_cast<int32_t>(attribute.f));
      fingerprint.add(attribute.s);
      fingerprint.addAll(attribute.ints);
      fingerprint.addAll(llvm::map_to_vector(
          attribute.floats, [](float value) { return std::bit_cast<int32_t>(value); }));
    }
  }
}

static FailureOr<int64_t> findOpset(const ModelProto &model, Location location) {
  if (model.opsets.empty())
    return emitError(location) << "the model declares no opset; the file may be truncated";
  std::optional<int64_t> version;
  for (const ModelProto::Opset &opset : model.opsets) {
    if (!isStandardDomain(opset.domain))
      continue;
    if (version && version != opset.version)
      return emitError(location) << "the model declares both opset " << *version << " and opset "
                                 << opset.version;
    version = opset.version;
  }
  if (!version) {
    auto isStandard = [](const NodeProto &node) { return isStandardDomain(node.domain); };
    if (llvm::none_of(model.graph.nodes, isStandard))
      return kNewestOpset;
    return emitError(location) << "the model declares no opset for the standard operators";
  }
  if (*version < kOldestOpset || *version > kNewestOpset)
    return emitError(location) << "the model uses opset " << *version << ", but only "
                               << kOldestOpset << " to " << kNewestOpset
                               << " are supported; export it again, or use onnx.version_converter";
  return *version;
}

//===----------------------------------------------------------------------===//
// The graph
//===----------------------------------------------------------------------===//

namespace {

class Importer {
public:
  Importer(FileLineColLoc location, const std::shared_ptr<MappedFile> &file,
           const ModelProto &model, int64_t opset);

  OwningOpRef<ModuleOp> run(const InputOptions &options);

private:
  /// The nodes of each unsupported operator, in the order of their first use.
  using Unsupported =
      llvm::MapVector<std::string, SmallVector<const NodeProto *>, std::map<std::string, unsigned>>;

  const Operator *findOperator(const NodeProto &node) const;
  void collectUnsupported(const GraphProto &graph, Unsupported &found) const;
  void reportUnsupported();
  std::optional<DeclaredInput> declareInput(const ValueInfoProto &input);
  void importInputs(const InputOptions &options);
  void importInitializers();
  void importNode(const NodeProto &node);
  void importOutputs();

  void define(StringRef name, Value value, Location where);
  /// Null if the value is not defined, which is reported once, or could not be imported.
  Value lookUp(StringRef name, Location where);
  InFlightDiagnostic error(Location where) {
    hasFailed = true;
    return emitError(where);
  }
  DictionaryAttr nameAttribute(StringRef name) {
    return builder.getDictionaryAttr(builder.getNamedAttr(kNameAttr, builder.getStringAttr(name)));
  }

  FileLineColLoc location;
  const ModelProto &model;
  OpBuilder builder;
  Fingerprint fingerprint;
  TensorLoader tensors;
  ShapeEvaluator evaluator;
  Node::Context context;
  func::FuncOp main;
  llvm::StringMap<const Operator *> operators;
  llvm::StringSet<> functions;
  llvm::StringMap<Value> values;
  /// The names that some node or the graph's outputs read, and those that some node gives.
  llvm::StringSet<> used, produced;
  /// The names that were reported as undefined, whose later definition is no second error.
  llvm::StringSet<> missed;
  bool hasFailed = false;
};

} // namespace

Importer::Importer(FileLineColLoc location, const std::shared_ptr<MappedFile> &file,
                   const ModelProto &model, int64_t opset)
    : location(location), model(model), builder(location.getContext()),
      tensors(location, file, fingerprint), evaluator(builder),
      context{builder, evaluator, tensors, opset} {
  for (ArrayRef<Operator> family :
       {activationOperators(), elementwiseOperators(), indexingOperators(), normOperators(),
        productOperators(), reductionOperators(), reshapeOperators(), sourceOperators(),
        windowOperators(), scatterOperators(), selectionOperators(), resamplingOperators(),
        signalOperators(), quantizedOperators(), lossOperators(), detectionOperators(),
        paddingOperators()})
    for (const Operator &op : family)
      operators[op.name] = &op;
  for (const ModelProto::Function &function : model.functions)
    functions.insert(qualifiedName(function.domain, function.name));
  for (const NodeProto &node : model.graph.nodes) {
    used.insert(node.inputs.begin(), node.inputs.end());
    produced.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const ValueInfoProto &output : model.graph.outputs)
    used.insert(output.name);
}

const Operator *Importer::findOperator(const NodeProto &node) const {
  // A function of the model may redefine a standard name.
  std::string name = qualifiedName(node.domain, node.opType);
  return functions.contains(name) ? nullptr : operators.lookup(name);
}

void Importer::collectUnsupported(const GraphProto &graph, Unsupported &found) const {
  for (const NodeProto &node : graph.nodes) {
    if (!findOperator(node))
      found[qualifiedName(node.domain, node.opType)].push_back(&node);
    for (const AttributeProto &attribute : node.attributes)
      for (const GraphProto &subgraph : attribute.graphs)
        collectUnsupported(subgraph, found);
  }
}

void Importer::reportUnsupported() {
  Unsupported found;
  collectUnsupported(model.graph, found);
  if (found.empty())
    return;
  SmallVector<std::string> entries;
  for (const auto &[name, nodes] : found)
    entries.push_back(llvm::formatv("{0} ({1} {2}'{3}')", name, nodes.size(),
                                    nodes.size() == 1 ? "node, " : "nodes, first ",
                                    nameOf(*nodes.front())));
  InFlightDiagnostic diagnostic = error(location);
  diagnostic << found.size() << (found.size() == 1 ? " operator is" : " operators are")
             << " not supported: " << llvm::join(entries, ", ");
  if (llvm::any_of(found, [&](const auto &entry) { return functions.contains(entry.first); }))
    diagnostic << "; expand the model's own functions with onnx.inliner.inline_local_functions";
}

void Importer::define(StringRef name, Value value, Location where) {
  hasFailed |= !value;
  if (name.empty())
    error(where) << "an input or an initializer has no name";
  else if (!values.try_emplace(name, value).second)
    error(where) << "the value '" << name << "' is defined twice";
}

Value Importer::lookUp(StringRef name, Location where) {
  if (values.contains(name) || !missed.insert(name).second)
    return values.lookup(name);
  if (produced.contains(name))
    error(where) << "the value '" << name
                 << "' is used before the node that gives it; sort the nodes topologically";
  else
    error(where) << "the value '" << name << "' is not an input, an initializer or a node's output";
  return {};
}

std::optional<DeclaredInput> Importer::declareInput(const ValueInfoProto &input) {
  DeclaredInput declared{input.name, convertDataType(builder.getContext(), input.dataType)};
  if (!input.otherKind.empty()) {
    error(location) << "input '" << declared.name << "' is " << StringRef(input.otherKind)
                    << ", but only tensors are supported";
    return std::nullopt;
  }
  if (!declared.element) {
    error(location) << "input '" << declared.name << "' has the element type "
                    << dataTypeName(input.dataType) << ", which is not supported";
    return std::nullopt;
  }
  if (input.shape)
    declared.shape = llvm::map_to_vector(*input.shape, [](const auto &dimension) {
      return std::visit([](auto extent) { return DeclaredInput::Extent(extent); }, dimension);
    });
  return declared;
}

void Importer::importInputs(const InputOptions &options) {
  llvm::StringSet<> constants;
  for (const TensorProto &tensor :
       llvm::concat<const TensorProto>(model.graph.initializers, model.graph.sparseInitializers))
    constants.insert(tensor.name);

  SmallVector<DeclaredInput, 0> inputs;
  for (const ValueInfoProto &input : model.graph.inputs) {
    if (constants.contains(input.name))
      continue;
    if (std::optional<DeclaredInput> declared = declareInput(input))
      inputs.push_back(std::move(*declared));
    else
      define(input.name, nullptr, location);
  }

  Signature signature = resolveSignature(location, inputs, options);
  hasFailed |= signature.failed;
  if (signature.bounds)
    main->setAttr(kBoundsAttr, signature.bounds);
  Block &body = main.front();
  SmallVector<DictionaryAttr> names;
  for (const InputOptions::Frozen &value : options.frozen) {
    fingerprint.add(value.input);
    fingerprint.addAll(value.shape);
    fingerprint.addBulk(value.bytes);
  }
  for (auto [input, type, frozen] : llvm::zip_equal(inputs, signature.types, signature.constants)) {
    if (frozen) {
      define(input.name, graph::Builder(builder, location).constant(frozen), location);
      continue;
    }
    define(input.name, type ? body.addArgument(type, location) : nullptr, location);
    if (type)
      names.push_back(nameAttribute(input.name));
  }
  main.setType(builder.getFunctionType(body.getArgumentTypes(), {}));
  main.setAllArgAttrs(names);
}

void Importer::importInitializers() {
  for (const TensorProto &tensor : model.graph.initializers) {
    ElementsAttr elements =
        tensors.load(tensor, tensor.name.empty() ? "weight" : tensor.name, location);
    Location origin = Origin{.node = std::string(tensor.name)}.toLocation(builder.getContext());
    define(tensor.name, elements ? graph::Builder(builder, origin).constant(elements) : nullptr,
           location);
  }
  for (const TensorProto &tensor : model.graph.sparseInitializers) {
    error(location) << "tensor '" << StringRef(tensor.name)
                    << "' is sparse, which is not supported";
    define(tensor.name, nullptr, location);
  }
}

void Importer::importNode(const NodeProto &node) {
  Location where = originOf(node).toLocation(builder.getContext());
  const Operator *op = findOperator(node);
  bool importable = op != nullptr;
  SmallVector<Value> inputs;
  for (StringRef name : node.inputs) {
    inputs.push_back(name.empty() ? nullptr : lookUp(name, where));
    importable &= name.empty() || inputs.back();
  }

  FailureOr<SmallVector<Value>> outputs = failure();
  if (importable)
    outputs = Node(node, where, inputs, context).import(*op);
  hasFailed |= failed(outputs);
  for (auto [index, name] : llvm::enumerate(node.outputs)) {
    Value output = succeeded(outputs) ? (*outputs)[index] : nullptr;
    bool isLeftOut = succeeded(outputs) && !output;
    if (name.empty() || (isLeftOut && !used.contains(name)))
      continue;
    if (isLeftOut)
      error(where) << op->name << ": output " << index << ", '" << StringRef(name)
                   << "', is not supported";
    define(name, output, where);
  }
}

void Importer::importOutputs() {
  if (model.graph.outputs.empty())
    error(location) << "the model has no outputs";
  llvm::StringSet<> declaredNames, givenNames;
  for (const ValueInfoProto &output : model.graph.outputs)
    declaredNames.insert(output.name);

  SmallVector<Value> results;
  SmallVector<DictionaryAttr> names;
  for (const ValueInfoProto &output : model.graph.outputs) {
    Value result = lookUp(output.name, location);
    if (!result)
      continue;
    std::string name(output.name);
    bool agrees = !output.dataType ||
                  convertDataType(builder.getContext(), output.dataType) == elementOf(result);
    if (!agrees || !output.otherKind.empty())
      error(location) << "output '" << name << "' is declared as "
                      << (agrees ? std::string(output.otherKind) : dataTypeName(output.dataType))
                      << ", but the graph computes " << typeOf(result).str();
    // A graph may list one value twice, but callers tell outputs apart by name.
    if (!givenNames.insert(name).second) {
      name += "_" + std::to_string(results.size());
      while (declaredNames.contains(name) || !givenNames.insert(name).second)
        name += '_';
    }
    results.push_back(result);
    names.push_back(nameAttribute(name));
  }
  func::ReturnOp::create(builder, location, results);
  main.setType(builder.getFunctionType(main.getArgumentTypes(), ValueRange(results).getTypes()));
  main.setAllResultAttrs(names);
}

OwningOpRef<ModuleOp> Importer::run(const InputOptions &options) {
  reportUnsupported();
  fingerprint.add(context.opset);
  addStructure(fingerprint, model.graph);

  OwningOpRef<ModuleOp> module = ModuleOp::create(location);
  (*module)->setAttr(kPromotionAttr, builder.getStringAttr("onnx"));
  builder.setInsertionPointToEnd(module->getBody());
  main = func::FuncOp::create(builder, location, "main", builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(main.addEntryBlock());

  importInputs(options);
  importInitializers();
  for (const NodeProto &node : model.graph.nodes)
    importNode(node);
  importOutputs();
  if (hasFailed)
    return nullptr;

  (*module)->setAttr(kFingerprintAttr, builder.getStringAttr(fingerprint.str()));
  tensors.releasePages();
  return module;
}

OwningOpRef<ModuleOp> importOnnx(FileLineColLoc location, const std::shared_ptr<MappedFile> &file,
                                 const InputOptions &options) {
  ModelProto model;
  if (support::Failure failure = readModel(file->bytes(), model)) {
    emitError(location) << *failure;
    return nullptr;
  }
  FailureOr<int64_t> opset = findOpset(model, location);
  if (failed(opset))
    return nullptr;
  return Importer(location, file, model, *opset).run(options);
}

} // namespace ingot::frontends::onnx
