// Names, domains, opsets, and the tables of operators.

#include "lib/frontends/onnx/Catalog.h"
#include "lib/frontends/StackTrace.h"
#include "lib/frontends/Unsupported.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace ingot::frontends::onnx {
using namespace graph;

constexpr int64_t kOldestOpset = 7, kNewestOpset = 26;

//===----------------------------------------------------------------------===//
// Names and origins
//===----------------------------------------------------------------------===//

bool isStandardDomain(StringRef domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualifiedName(StringRef domain, StringRef name) {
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

Origin originOf(const NodeProto &node) {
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

//===----------------------------------------------------------------------===//
// Declarations
//===----------------------------------------------------------------------===//

Catalog::Key Catalog::keyOf(StringRef domain, StringRef name, StringRef overload) {
  return {isStandardDomain(domain) ? "" : domain, name, overload};
}

Catalog::Catalog(const ModelProto &model) : model(model) {
  for (auto family : {activationOperators,
                      attentionOperators,
                      contribAttentionOperators,
                      contribLayerOperators,
                      contribQuantizedOperators,
                      controlFlowOperators,
                      detectionOperators,
                      elementwiseOperators,
                      featureOperators,
                      indexingOperators,
                      lossOperators,
                      normOperators,
                      optimizerOperators,
                      paddingOperators,
                      productOperators,
                      quantizedOperators,
                      recurrentOperators,
                      reductionOperators,
                      resamplingOperators,
                      resizeOperators,
                      reshapeOperators,
                      scatterOperators,
                      selectionOperators,
                      sequenceOperators,
                      signalOperators,
                      sourceOperators,
                      treeOperators,
                      windowOperators})
    for (const Operator &op : family()) {
      StringRef name = op.name.substr(op.name.rfind('.') + 1);
      operators[keyOf(op.name.drop_back(name.size()).rtrim('.'), name, "")] = &op;
    }
}

/// The version that `opsets` give the standard operators, else `fallback`. `owner` declares them.
static FailureOr<int64_t> findOpset(ArrayRef<Opset> opsets, int64_t fallback, const Twine &owner,
                                    Location location) {
  std::optional<int64_t> version;
  for (const Opset &opset : opsets) {
    if (!isStandardDomain(opset.domain))
      continue;
    if (version && version != opset.version)
      return emitError(location) << owner << " declares both opset " << *version << " and opset "
                                 << opset.version;
    version = opset.version;
  }
  if (version && (*version < kOldestOpset || *version > kNewestOpset))
    return emitError(location) << owner << " uses opset " << *version << ", but only "
                               << kOldestOpset << " to " << kNewestOpset
                               << " are supported; export it again, or use onnx.version_converter";
  return version.value_or(fallback);
}

LogicalResult Catalog::readDeclarations(Location location) {
  auto isStandard = [](const auto &thing) { return isStandardDomain(thing.domain); };
  if (model.opsets.empty())
    return emitError(location) << "the model declares no opset; the file may be truncated";
  if (llvm::none_of(model.opsets, isStandard) && llvm::any_of(model.graph.nodes, isStandard))
    return emitError(location) << "the model declares no opset for the standard operators";
  FailureOr<int64_t> own = findOpset(model.opsets, kNewestOpset, "the model", location);
  if (failed(own))
    return failure();
  opsets[nullptr] = *own;

  bool isValid = true;
  for (const FunctionProto &function : model.functions) {
    std::string owner = "the function " + qualifiedName(function.domain, function.name);
    FailureOr<int64_t> opset = findOpset(function.opsets, *own, owner, location);
    opsets[&function] = opset.value_or(*own);
    bool isNew =
        functions.emplace(keyOf(function.domain, function.name, function.overload), &function)
            .second;
    if (!isNew)
      emitError(location) << owner << " is defined twice";
    isValid &= succeeded(opset) && isNew;
  }
  return success(isValid);
}

//===----------------------------------------------------------------------===//
// Look-up
//===----------------------------------------------------------------------===//

const FunctionProto *Catalog::findFunction(const NodeProto &node) const {
  auto found = functions.find(keyOf(node.domain, node.opType, node.overload));
  return found == functions.end() ? nullptr : found->second;
}

const Operator *Catalog::findOperator(const NodeProto &node) const {
  auto found = operators.find(keyOf(node.domain, node.opType, node.overload));
  return found == operators.end() ? nullptr : found->second;
}

LogicalResult Catalog::reportUnsupported(Location location) const {
  UnsupportedOps found;
  llvm::SetVector<const GraphProto *> graphs;
  auto addGraphs = [&](ArrayRef<AttributeProto> attributes) {
    for (const AttributeProto &attribute : attributes)
      for (const std::shared_ptr<GraphProto> &graph : attribute.graphs)
        graphs.insert(graph.get());
  };
  graphs.insert(&model.graph);
  for (size_t done = 0; done < graphs.size();)
    for (const NodeProto &node : graphs[done++]->nodes) {
      addGraphs(node.attributes);
      if (const FunctionProto *function = findFunction(node)) {
        graphs.insert(&function->body);
        addGraphs(function->defaults);
      } else if (!findOperator(node)) {
        std::string overload = node.overload.empty() ? "" : ":" + std::string(node.overload);
        found.add(qualifiedName(node.domain, node.opType) + overload, nameOf(node));
      }
    }
  return found.report(location);
}

} // namespace ingot::frontends::onnx
