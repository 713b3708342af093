// Imports a model as a whole: its parameters, and the tuples around its inputs and outputs.

#include "lib/frontends/mindspore/Importer.h"
#include "dialects/graph/Locations.h"
#include "lib/frontends/Entry.h"
#include "lib/frontends/Hashes.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/States.h"
#include "lib/frontends/checkpoint/Parameters.h"
#include "lib/frontends/mindspore/Interpreter.h"

#include "llvm/Support/JSON.h"

namespace ingot::frontends::mindspore {
using namespace graph;
namespace json = llvm::json;
using Kind = Item::Kind;

namespace {

class Importer {
public:
  Importer(FileLineColLoc location, const GraphProto &graph, const Catalog &catalog,
           Literals &literals)
      : location(location), graph(graph), catalog(catalog), literals(literals),
        builder(location.getContext()), b(builder, location), entry(builder, location, "mindspore"),
        interpreter(location, catalog, builder, literals), states(builder, location) {}

  /// `given` has an entry for each parameter, which is null where it keeps its own value. Those
  /// that are `written` become state, and any more that turn out to be are added.
  OwningOpRef<ModuleOp> run(const InputOptions &options, ArrayRef<ElementsAttr> given,
                            llvm::StringSet<> &written);

private:
  void importParameter(const TensorProto &tensor, ElementsAttr given, bool isState);
  Item declareInput(const Attribute &type, const std::string &name);
  /// The arguments of the model's graph.
  Item importInputs(const InputOptions &options);
  json::Value describeInput(const Item &item, const std::string &name, const InputOptions &options);
  json::Value addOutput(const Item &item, const std::string &path);
  InFlightDiagnostic error() {
    hasFailed = true;
    return emitError(location);
  }

  FileLineColLoc location;
  const GraphProto &graph;
  const Catalog &catalog;
  Literals &literals;
  OpBuilder builder;
  graph::Builder b;
  Entry entry;
  Interpreter interpreter;
  States states;
  SmallVector<Cell *> parameters;
  SmallVector<DeclaredInput, 0> inputs;
  SmallVector<Value> outputs;
  SmallVector<std::string> outputNames;
  bool hasFailed = false;
};

} // namespace

static std::string memberName(const std::string &path, size_t index) {
  return (path.empty() ? "" : path + ".") + std::to_string(index);
}

static json::Value describeSequence(const Item &item, const std::string &path,
                                    function_ref<json::Value(const Item &, std::string)> describe) {
  json::Array members;
  for (auto [index, member] : llvm::enumerate(item.members))
    members.push_back(describe(member, memberName(path, index)));
  return json::Object{{item.kind == Kind::List ? "list" : "tuple", std::move(members)}};
}

static json::Value describeLeaf(const Item &item, std::string name) {
  return json::Object{{item.kind == Kind::Number ? "number" : "tensor", std::move(name)}};
}

/// Names must be text, as they go into JSON.
static std::string inputName(const GraphProto::Input &input) {
  StringRef name = withoutGraph(input.name);
  return json::isUTF8(name) ? name.str() : json::fixUTF8(name);
}

void Importer::importParameter(const TensorProto &tensor, ElementsAttr given, bool isState) {
  StringRef name = withoutGraph(tensor.name);
  ElementsAttr elements = given ? given : literals.load(tensor, name, location);
  Location origin = Origin{.node = name.str()}.toLocation(builder.getContext());
  Value value = elements ? graph::Builder(builder, origin).constant(elements) : nullptr;
  if (value)
    value.getDefiningOp()->setAttr(kWeightAttr, builder.getUnitAttr());
  Item item = interpreter.settle(value && isState ? states.read(name, value) : value);
  interpreter.defineParameter(tensor.name, item);
  hasFailed |= !item;
  if (item) {
    item.cell->owner = name;
    parameters.push_back(item.cell);
  }
}

/// The form of an argument, whose leaves are added to `inputs`.
Item Importer::declareInput(const Attribute &type, const std::string &name) {
  if (type.isSequence() && !type.hasDynamicLength) {
    std::vector<Item> members;
    for (auto [index, member] : llvm::enumerate(type.members))
      members.push_back(declareInput(member, memberName(name, index)));
    return Item::tuple(std::move(members), type.kind == Attribute::List ? Kind::List : Kind::Tuple);
  }
  if (type.kind == Attribute::None)
    return Kind::None;
  bool isNumber = type.kind == Attribute::ScalarType;
  if ((type.kind != Attribute::Tensors && !isNumber) || type.tensors.size() != 1) {
    error() << "input '" << name << "' is not a tensor, a number, or a tuple of fixed length";
    return {};
  }
  const TensorProto &tensor = type.tensors[0];
  DeclaredInput input{builder.getStringAttr(name).getValue(),
                      convertDataType(builder.getContext(), tensor.dataType)};
  if (!input.element) {
    error() << "input '" << name << "' has the element type " << dataTypeName(tensor.dataType)
            << ", which is not supported";
    return {};
  }
  if (name.empty() || name.find('\0') != std::string::npos ||
      llvm::is_contained(llvm::map_range(inputs, std::mem_fn(&DeclaredInput::name)), name)) {
    error() << "an input has no name of its own";
    return {};
  }
  if (isNumber)
    input.shape.emplace();
  else if (tensor.hasRank())
    input.shape.emplace(tensor.dims.begin(), tensor.dims.end());
  inputs.push_back(std::move(input));
  return isNumber ? Kind::Number : Kind::Tensor;
}

Item Importer::importInputs(const InputOptions &options) {
  std::vector<Item> members;
  members.reserve(graph.inputs.size());
  for (const GraphProto::Input &input : graph.inputs)
    members.push_back(declareInput(input.type, inputName(input)));
  Item arguments = Item::tuple(std::move(members));
  Signature signature = resolveSignature(location, inputs, options);
  if (!arguments || signature.failed)
    return {};
  for (auto [leaf, input, value] :
       llvm::zip_equal(arguments.leaves(), inputs, entry.addInputs(inputs, signature))) {
    leaf->value = value;
    *leaf = interpreter.settle(*leaf);
    if (leaf->cell)
      leaf->cell->owner = input.name;
  }
  return arguments;
}

json::Value Importer::describeInput(const Item &item, const std::string &name,
                                    const InputOptions &options) {
  if (item.isSequence())
    return describeSequence(item, name, [&](const Item &member, const std::string &path) {
      return describeInput(member, path, options);
    });
  bool isFrozen = llvm::any_of(options.frozen, [&](auto &frozen) { return frozen.input == name; });
  return item.isLeaf() && !isFrozen ? describeLeaf(item, name) : json::Object{{"value", nullptr}};
}

json::Value Importer::addOutput(const Item &item, const std::string &path) {
  if (item.isSequence())
    return describeSequence(item, path, [&](const Item &member, const std::string &inner) {
      return addOutput(member, inner);
    });
  std::string name = path.empty() ? "output" : path;
  if (!item.isLeaf()) {
    if (item.kind != Kind::None)
      error() << "output '" << name << "' is " << item.describe()
              << ", but only tensors, numbers and None are supported";
    return json::Object{{"value", nullptr}};
  }
  outputs.push_back(item.read(b));
  outputNames.push_back(name);
  hasFailed |= !outputs.back();
  return describeLeaf(item, name);
}

OwningOpRef<ModuleOp> Importer::run(const InputOptions &options, ArrayRef<ElementsAttr> given,
                                    llvm::StringSet<> &written) {
  Item arguments = importInputs(options);
  for (auto [tensor, value] : llvm::zip_equal(graph.parameters, given))
    if (catalog.isUsed(tensor.name))
      importParameter(tensor, value, written.contains(withoutGraph(tensor.name)));
  if (!arguments) {
    catalog.reportUnsupported(location);
    return nullptr;
  }
  Item result = interpreter.run(graph, arguments.members);
  for (const Cell *cell : parameters)
    if (cell->isWritten)
      written.insert(cell->owner);
  if (!result || hasFailed)
    return nullptr;

  json::Array names, args, mutations;
  for (auto [input, argument] : llvm::zip_equal(graph.inputs, arguments.members)) {
    names.push_back(inputName(input));
    args.push_back(describeInput(argument, inputName(input), options));
  }
  json::Object structure{{"parameters", std::move(names)},
                         {"args", std::move(args)},
                         {"kwargs", json::Array()},
                         {"result", addOutput(result, "")}};
  for (const Item *input : arguments.leaves())
    if (input->cell && input->cell->isWritten) {
      addOutput(*input, (input->cell->owner + ".updated").str());
      mutations.push_back(json::Array{input->cell->owner, outputNames.back()});
    }
  if (!mutations.empty())
    structure["mutates"] = std::move(mutations);
  if (outputs.empty())
    error() << "the model gives no tensor and no number";
  if (hasFailed)
    return nullptr;

  for (const Cell *cell : parameters)
    if (cell->isWritten)
      states.write(cell->owner, cell->value);
  states.finish();
  entry.addOutputs(outputs, outputNames);
  (*entry.module)
      ->setAttr(kStructureAttr,
                builder.getStringAttr(llvm::formatv("{0}", json::Value(std::move(structure)))));
  return std::move(entry.module);
}

/// The three ciphers of MindSpore's export differ in the first byte.
static bool isEncrypted(StringRef bytes) {
  return bytes.substr(1).starts_with("\x5e\x3a\x7f") &&
         StringRef("\xd8\xd9\xda").contains(bytes[0]);
}

/// The first field is a version such as "0.1.1". In ONNX it is a number.
bool isMindIR(StringRef bytes) {
  if (isEncrypted(bytes))
    return true;
  size_t length = bytes.size() > 2 && bytes[0] == '\x0a' ? uint8_t(bytes[1]) : 0;
  return length > 0 && length < 9 &&
         bytes.substr(2, length).find_first_not_of("0123456789.") == StringRef::npos;
}

static FailureOr<SmallVector<ElementsAttr>> readCheckpoint(Location location,
                                                           const GraphProto &graph,
                                                           const Catalog &catalog,
                                                           const WeightsOptions &options) {
  SmallVector<checkpoint::Parameter, 0> parameters;
  for (const TensorProto &tensor : graph.parameters) {
    Type element = convertDataType(location.getContext(), tensor.dataType);
    // One that cannot be a tensor is reported when the model's own value is loaded.
    bool isSound = element && llvm::all_of(tensor.dims, [](int64_t size) { return size >= 0; }) &&
                   !findExcess(Shape(ArrayRef(tensor.dims)), element);
    parameters.push_back({.names = {withoutGraph(tensor.name).str()},
                          .element = element,
                          .shape = llvm::to_vector(tensor.dims),
                          .isUsed = isSound && catalog.isUsed(tensor.name)});
  }
  return checkpoint::loadParameters(location, options, parameters);
}

OwningOpRef<ModuleOp> importMindSpore(FileLineColLoc location,
                                      const std::shared_ptr<MappedFile> &file,
                                      const InputOptions &options) {
  ModelProto model;
  support::Failure failure = isEncrypted(file->bytes())
                                 ? "the model is encrypted; export it again without 'enc_key'"
                                 : readModel(file->bytes(), model);
  if (!failure && model.release.starts_with("1."))
    failure = "the file is from MindSpore " + std::string(model.release) +
              ", but only 2.0 and later are supported; export it again";
  if (failure) {
    emitError(location) << *failure;
    return nullptr;
  }
  Catalog catalog(model);
  if (failed(catalog.refuseTraining(location)))
    return nullptr;
  FailureOr<SmallVector<ElementsAttr>> given =
      readCheckpoint(location, model.graph, catalog, options.weights);
  if (failed(given))
    return nullptr;

  // The layers of a model repeat their errors, and so do the rounds of building a loop.
  llvm::StringSet<> shown;
  ScopedDiagnosticHandler onlyOnce(location.getContext(), [&](Diagnostic &diagnostic) {
    return success(!shown.insert(diagnostic.str()).second);
  });
  // Only importing tells which parameters are written, and by then their values have been taken
  // for constants. So a model that has any is imported again.
  Literals literals(location, file);
  for (llvm::StringSet<> written;;) {
    size_t known = written.size();
    OwningOpRef<ModuleOp> module =
        Importer(location, model.graph, catalog, literals).run(options, *given, written);
    literals.releasePages();
    if (!module || written.size() == known)
      return module;
  }
}

} // namespace ingot::frontends::mindspore
