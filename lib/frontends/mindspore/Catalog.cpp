// Indexes a model's primitives, graphs and nodes.

#include "lib/frontends/mindspore/Catalog.h"
#include "dialects/graph/Locations.h"
#include "lib/frontends/OperatorIndex.h"
#include "lib/frontends/Unsupported.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::frontends::mindspore {

const Operator *findOperator(StringRef name) {
  static const auto entries = indexOperators<Operator>(allOperators());
  return entries.lookup(name);
}

StringRef withoutGraph(StringRef name) { return name.substr(name.find(':') + 1); }

/// A call's scope is only a number.
static StringRef nameOf(const NodeProto &node) {
  return StringRef(node.scope).contains('/') ? StringRef(node.scope) : withoutGraph(node.output);
}

Location locate(const NodeProto &node, FileLineColLoc file) {
  SmallVector<StringRef> cells;
  for (StringRef part : llvm::split(StringRef(node.scope).rsplit('/').first, '/'))
    if (part.contains('-'))
      cells.push_back(part.rsplit('-').first);
  return graph::Origin{.node = nameOf(node).str(),
                       .modulePath = llvm::join(cells, "."),
                       .file = file.getFilename().str()}
      .toLocation(file.getContext());
}

Catalog::Catalog(const ModelProto &model) : all{&model.graph} {
  for (const Primitive &primitive : model.primitives)
    primitives[primitive.name] = &primitive;
  llvm::append_range(all, llvm::make_pointer_range(model.functions));
  for (const GraphProto *graph : all) {
    graphs[graph->name] = graph;
    used.insert(graph->output);
    for (const NodeProto &node : graph->nodes) {
      nodes[node.output] = &node;
      used.insert(node.inputs.begin(), node.inputs.end());
    }
  }
  for (const GraphProto *graph : all)
    tails[graph] = findTail(*graph);
}

StringRef Catalog::calleeOf(const NodeProto &node) {
  StringRef callee = node.type;
  callee.consume_front("REF::");
  return callee;
}

const Primitive *Catalog::findPrimitive(const NodeProto &node) const {
  return primitives.lookup(calleeOf(node));
}

StringRef Catalog::opOf(const NodeProto *node) const {
  if (const Primitive *primitive = node ? findPrimitive(*node) : nullptr)
    return primitive->op;
  return node && node->type == "Constant" ? "Constant" : "";
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

/// Whether all that `callee` can be is known. It is a graph, a Partial of one, or a Switch of
/// those.
bool Catalog::findTargets(StringRef callee, Tail &tail, int depth) const {
  if (const GraphProto *graph = findGraph(callee)) {
    tail.targets.push_back(graph);
    return true;
  }
  const NodeProto *node = findNode(callee);
  if (depth > 2 || !node || node->inputs.empty())
    return false;
  auto follow = [&](StringRef input) { return findTargets(input, tail, depth + 1); };
  if (opOf(node) == "Switch")
    return node->inputs.size() == 3 && follow(node->inputs[1]) && follow(node->inputs[2]);
  return opOf(node) == "Partial" && follow(node->inputs[0]);
}

/// Nothing may follow a tail call but the nodes that order it among effects.
Catalog::Tail Catalog::findTail(const GraphProto &graph) const {
  StringRef result = graph.output;
  for (const NodeProto &node : llvm::reverse(graph.nodes)) {
    StringRef op = opOf(&node);
    if (StringRef(node.output) != result) {
      if (!llvm::is_contained({"Constant", "Depend", "Load", "MakeTuple", "UpdateState"}, op))
        break;
    } else if (op == "Depend" && !node.inputs.empty()) {
      result = node.inputs[0];
    } else {
      Tail tail{&node};
      return op.empty() && findTargets(calleeOf(node), tail) ? tail : Tail();
    }
  }
  return {};
}

const NodeProto *Catalog::findRaise(const GraphProto &graph) const {
  auto found =
      llvm::find_if(graph.nodes, [&](const NodeProto &node) { return opOf(&node) == "raise"; });
  return found == graph.nodes.end() ? nullptr : &*found;
}

std::string Catalog::describeRaise(const NodeProto &raise) const {
  auto spell = [&](StringRef name) -> std::string {
    const NodeProto *node = findNode(name);
    if (opOf(node) == "Constant" && node->value.strings.size() == 1)
      return std::string(node->value.strings[0]);
    bool isInteger = opOf(node) == "Constant" && node->value.integers.size() == 1;
    return isInteger ? std::to_string(node->value.integers[0]) : "...";
  };
  if (raise.inputs.size() < 2)
    return "an exception";
  const NodeProto *joined = findNode(raise.inputs[1]);
  ArrayRef<std::string_view> parts =
      opOf(joined) == "JoinedStr" ? ArrayRef(joined->inputs) : ArrayRef(raise.inputs[1]);
  return spell(raise.inputs[0]) + ": " + llvm::join(llvm::map_range(parts, spell), "");
}

//===----------------------------------------------------------------------===//
// Refusals
//===----------------------------------------------------------------------===//

static bool isForTraining(StringRef op) {
  bool isOptimizer = llvm::any_of(
      ArrayRef<StringRef>{"Adam", "Apply", "FusedSparse", "Lamb", "SGD", "SparseApply"},
      [&](StringRef family) { return op.starts_with(family); });
  bool isGradient =
      op.contains("Grad") || op.contains("Backward") || op.ends_with("BackpropFilter");
  return (isOptimizer || isGradient) && !findOperator(op) && !op.starts_with("ApplyRotary");
}

LogicalResult Catalog::refuseTraining(FileLineColLoc file) const {
  llvm::SetVector<StringRef> found;
  for (const GraphProto *graph : all)
    for (const NodeProto &node : graph->nodes)
      if (isForTraining(opOf(&node)))
        found.insert(opOf(&node));
  if (found.empty())
    return success();
  return emitError(file) << "the model is a training program, with " << llvm::join(found, ", ")
                         << "; export the network itself, after set_train(False)";
}

void Catalog::reportUnsupported(FileLineColLoc file) const {
  UnsupportedOps unsupported;
  for (const GraphProto *graph : all) {
    if (findRaise(*graph))
      continue;
    for (const NodeProto &node : graph->nodes)
      if (findPrimitive(node) && !findOperator(opOf(&node)))
        unsupported.add(opOf(&node), nameOf(node));
  }
  (void)unsupported.report(file);
}

} // namespace ingot::frontends::mindspore
