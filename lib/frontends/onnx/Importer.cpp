// Imports an ONNX model as a whole: its signature, its graph and its fingerprint.

#include "lib/frontends/onnx/Importer.h"
#include "dialects/graph/Metadata.h"
#include "lib/frontends/Entry.h"
#include "lib/frontends/onnx/GraphImporter.h"
#include "lib/frontends/onnx/Identity.h"

namespace ingot::frontends::onnx {
using namespace graph;

namespace {

class Importer : GraphImporter {
public:
  Importer(FileLineColLoc location, const std::shared_ptr<MappedFile> &file,
           const ModelProto &model, const Catalog &catalog)
      : GraphImporter(location, file, model.graph, catalog), model(model),
        entry(builder, location, "onnx") {}

  OwningOpRef<ModuleOp> run(const InputOptions &options);

private:
  std::optional<DeclaredInput> declareInput(const ValueInfoProto &input);
  void importInputs(const InputOptions &options);
  void importOutputs();

  const ModelProto &model;
  Entry entry;
};

} // namespace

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
  for (const InputOptions::Frozen &value : options.frozen) {
    fingerprint.add(value.input);
    fingerprint.addAll(value.shape);
    fingerprint.addBulk(value.bytes);
  }
  for (auto [input, value] : llvm::zip_equal(inputs, entry.addInputs(inputs, signature)))
    define(input.name, value, location);
}

void Importer::importOutputs() {
  if (model.graph.outputs.empty())
    error(location) << "the model has no outputs";
  SmallVector<Value> results;
  SmallVector<std::string> names;
  for (const ValueInfoProto &output : model.graph.outputs) {
    Value result = lookUpTensor(output.name, location);
    if (!result)
      continue;
    std::string name(output.name);
    bool agrees = !output.dataType ||
                  convertDataType(builder.getContext(), output.dataType) == elementOf(result);
    if (!agrees || !output.otherKind.empty())
      error(location) << "output '" << name << "' is declared as "
                      << (agrees ? std::string(output.otherKind) : dataTypeName(output.dataType))
                      << ", but the graph computes " << typeOf(result).str();
    results.push_back(result);
    names.push_back(name);
  }
  entry.addOutputs(results, names);
}

OwningOpRef<ModuleOp> Importer::run(const InputOptions &options) {
  hasFailed |= failed(catalog.reportUnsupported(location));
  hasFailed |= failed(addModel(fingerprint, model, tensors, location));

  importInputs(options);
  importContents();
  importOutputs();
  if (hasFailed)
    return nullptr;

  eraseSequences(entry.main);
  forgetPacking(entry.main);
  (*entry.module)->setAttr(kFingerprintAttr, builder.getStringAttr(fingerprint.str()));
  Metadata metadata;
  for (auto [key, value] : model.metadata)
    metadata.emplace_back(key, value);
  setMetadata(*entry.module, metadata);
  tensors.releasePages();
  return std::move(entry.module);
}

OwningOpRef<ModuleOp> importOnnx(FileLineColLoc location, const std::shared_ptr<MappedFile> &file,
                                 const InputOptions &options) {
  ModelProto model;
  if (support::Failure failure = readModel(file->bytes(), model)) {
    emitError(location) << *failure;
    return nullptr;
  }
  Catalog catalog(model);
  if (failed(catalog.readDeclarations(location)))
    return nullptr;
  return Importer(location, file, model, catalog).run(options);
}

} // namespace ingot::frontends::onnx
