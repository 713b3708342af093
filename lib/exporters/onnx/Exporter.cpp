// Emits a module's function, and then prunes, names and writes the model.

#include "lib/exporters/onnx/Exporter.h"
#include "dialects/graph/Functions.h"
#include "dialects/graph/Locations.h"
#include "dialects/graph/Metadata.h"
#include "dialects/graph/Signature.h"
#include "lib/exporters/onnx/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot::exporters::onnx {
using namespace ingot::graph;

/// The first that quantizes along an axis.
constexpr int64_t kOldestOpset = 13;
/// A protobuf message must be smaller than 2 GiB.
constexpr uint64_t kMaxMessageBytes = INT32_MAX;

static SmallVector<Graph *> subgraphsOf(Node &node) {
  SmallVector<Graph *> graphs;
  for (Attribute &attribute : node.attributes)
    if (auto *graph = std::get_if<std::shared_ptr<Graph>>(&attribute.value))
      graphs.push_back(graph->get());
  return graphs;
}

/// Removes the nodes that nothing reads, and adds to `live` what the others do.
static void prune(Graph &graph, llvm::DenseSet<Id> &live) {
  for (const Port &output : graph.outputs)
    live.insert(output.id);
  auto isDead = [&](const Node &node) {
    return llvm::none_of(node.outputs, [&](Id id) { return live.contains(id); });
  };
  for (Node &node : llvm::reverse(graph.nodes)) {
    if (isDead(node))
      continue;
    live.insert_range(node.inputs);
    for (Graph *inner : subgraphsOf(node))
      prune(*inner, live);
  }
  std::erase_if(graph.nodes, isDead);
}

static void collectNodes(Graph &graph, SmallVectorImpl<Node *> &nodes) {
  for (Node &node : graph.nodes) {
    nodes.push_back(&node);
    for (Graph *inner : subgraphsOf(node))
      collectNodes(*inner, nodes);
  }
}

/// Takes the least opset that serves all nodes, and brings the reductions to its form.
static void settleOpset(Emitter &e, ArrayRef<Node *> nodes, llvm::DenseSet<Id> &live) {
  e.model.opset = kOldestOpset;
  for (Node *node : nodes)
    e.model.opset = std::max(e.model.opset, node->opset);
  for (Node *node : nodes) {
    if (!node->type.starts_with("Reduce") || (e.model.opset < 18 && node->type != "ReduceSum"))
      continue;
    auto axes = std::get<std::vector<int64_t>>(node->attributes.back().value);
    node->attributes.pop_back();
    node->inputs.push_back(e.extents(Shape(axes.begin(), axes.end())).id);
    live.insert(node->inputs.back());
  }
}

namespace {
class Names {
public:
  bool claim(StringRef name) { return counts.try_emplace(name, 1).second; }
  /// `wanted`, with a number if that is taken.
  std::string unique(const std::string &wanted) {
    std::string name = wanted;
    while (!claim(name))
      name = wanted + "_" + std::to_string(++counts[wanted]);
    return name;
  }

private:
  llvm::StringMap<int64_t> counts;
};
} // namespace

/// Of the nodes that came from one of the source model's, the heaviest keeps its name.
static void nameNodes(ArrayRef<Node *> nodes) {
  auto rank = [](const Node *node) {
    if (llvm::is_contained({"Conv", "Gemm", "MatMul"}, node->type))
      return 0;
    return node->type.ends_with("uantizeLinear") ? 2 : 1;
  };
  Names names;
  SmallVector<Node *> others(nodes);
  for (int turn : {0, 1, 2})
    llvm::erase_if(others, [&](Node *node) {
      return rank(node) == turn && !node->name.empty() && names.claim(node->name);
    });
  for (Node *node : others)
    node->name = names.unique(node->name.empty() ? node->type : node->name + "/" + node->type);
}

static void nameValues(Model &model, ArrayRef<Node *> nodes) {
  Names names;
  llvm::DenseSet<Id> settled;
  // An output gives way to an input of the same name.
  SmallVector<Id> clashing;
  for (const Port &port : llvm::concat<Port>(model.graph.inputs, model.graph.outputs))
    if (settled.insert(port.id).second && !names.claim(model.names[port.id]))
      clashing.push_back(port.id);
  for (Id id : clashing)
    model.names[id] = names.unique(model.names[id]);

  auto settle = [&](Id id, const Twine &name) {
    if (id != kNone && settled.insert(id).second)
      model.names[id] = names.unique(name.str());
  };
  for (Node *node : nodes) {
    // Only an initializer has no name by the time that it is read.
    for (auto [index, id] : llvm::enumerate(node->inputs))
      settle(id, node->name + "_input_" + Twine(index));
    for (auto [index, id] : llvm::enumerate(node->outputs))
      settle(id, node->name + "_output_" + Twine(index));
    for (Graph *inner : subgraphsOf(*node))
      for (auto [index, port] : llvm::enumerate(inner->inputs))
        settle(port.id, node->name + "_carried_" + Twine(index));
  }
}

static LogicalResult reportRefused(const Emitter &e, Location location) {
  if (e.refused.empty())
    return success();
  SmallVector<std::string> entries;
  bool hasState = false;
  for (const auto &[kind, ops] : e.refused) {
    auto state = ops.front()->getAttrOfType<StringAttr>("name");
    hasState |= bool(state);
    std::string first = state ? state.str() : Origin::of(ops.front()->getLoc()).node;
    std::string example = first.empty()     ? ""
                          : ops.size() == 1 ? ", '" + first + "'"
                                            : ", first '" + first + "'";
    entries.push_back(
        llvm::formatv("{0} ({1} op{2}{3})", kind, ops.size(), ops.size() == 1 ? "" : "s", example));
  }
  InFlightDiagnostic error = emitError(location);
  error << "ONNX cannot express " << llvm::join(entries, ", ");
  if (hasState)
    error << "; an ONNX model has no state, so leave out --state, and have the model take and "
             "return what it writes to";
  return error;
}

LogicalResult exportModel(ModuleOp module, const std::string &path, StringRef version) {
  func::FuncOp main = graph::functionOf(module);
  Emitter e(main.getContext());
  Signature signature(main);
  for (auto [argument, port] : llvm::zip_equal(main.getArguments(), signature.inputs))
    e.define(argument, e.addInput(port.type, port.name));
  Block &body = main.getBody().front();
  e.emitOps(body);
  for (auto [result, port] : llvm::zip_equal(body.back().getOperands(), signature.outputs))
    e.addOutput(e[result], port.type, port.name);
  Location file = UnknownLoc::get(main.getContext());
  if (failed(reportRefused(e, file)))
    return failure();

  Model &model = e.model;
  llvm::DenseSet<Id> live;
  prune(model.graph, live);
  SmallVector<Node *> nodes;
  collectNodes(model.graph, nodes);
  settleOpset(e, nodes, live);
  std::erase_if(model.initializers,
                [&](const Initializer &each) { return !live.contains(each.id); });
  nameNodes(nodes);
  nameValues(model, nodes);
  model.graph.name = main.getName();
  model.producerVersion = version;
  model.metadata = getMetadata(module);
  support::Failure problem = writeModel(model, path, kMaxMessageBytes);
  return problem ? emitError(file, *problem) : success();
}

} // namespace ingot::exporters::onnx
