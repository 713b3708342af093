// Names, nodes, and the inlining of graphs.

#include "lib/frontends/mindspore/Interpreter.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot::frontends::mindspore {
using graph::Builder;

/// Each node that makes a tuple can double one.
constexpr int64_t kMaxMembers = 16 * kMaxTensorsInList;

Item Interpreter::error(Location where, const Twine &message) {
  emitError(where) << message;
  hasFailed = true;
  return {};
}

Item Interpreter::settle(Item item) {
  for (Item *leaf : item.leaves())
    if (leaf->kind == Item::Kind::Tensor && !leaf->cell)
      leaf->cell = memory.make(leaf->value);
  return item;
}

Item Interpreter::lookUp(StringRef name, Location where) {
  for (const Frame *around = frame; around; around = around->caller)
    if (auto found = around->items.find(name); found != around->items.end())
      return found->second;
  Item function(Item::Kind::Function);
  function.graph = catalog.findGraph(name);
  if (function.graph)
    return function;
  const NodeProto *node = catalog.findNode(name);
  if (!node || node->type != "Constant")
    return error(where, "'" + name + "' is used, but nothing gives it; the file is damaged");
  // Graphs share constants, which are therefore made where they are first needed.
  Builder b(builder, where);
  return frame->items[name] = settle(literals.convert(b, node->value));
}

/// A member counts once for each tuple around it, which bounds the depth too.
static int64_t weigh(const Item &item, int64_t depth = 1) {
  int64_t weight = depth;
  for (const Item &member : item.members)
    weight += weigh(member, depth + 1);
  return weight;
}

Item Interpreter::importNode(const NodeProto &node, Loop *loop) {
  Location where = locate(node, file);
  const Primitive *primitive = catalog.findPrimitive(node);
  const Operator *op = primitive ? findOperator(primitive->op) : nullptr;
  hasMetUnsupported |= primitive && !op;
  std::vector<Item> inputs;
  inputs.reserve(node.inputs.size());
  auto refuseTuple = [&] {
    return error(where, "a tuple is too long, or nested too deeply; the limit is " +
                            Twine(kMaxMembers) + " members");
  };
  int64_t copied = 0;
  for (StringRef name : node.inputs)
    if (copied += weigh(inputs.emplace_back(lookUp(name, where))); copied > 2 * kMaxMembers)
      return refuseTuple();
  // These copies do not last, but they take time.
  if (!budget.allows(copied * sizeof(Item *)))
    return {};
  if (!llvm::all_of(inputs, [](const Item &input) { return bool(input); }) || (primitive && !op))
    return {};
  if (!primitive)
    return call(lookUp(Catalog::calleeOf(node), where), std::move(inputs), {where, loop});

  // MindSpore names each operator that gives a view of its first input so.
  Cell *viewed = primitive->op.ends_with("View") && !inputs.empty() ? inputs[0].cell : nullptr;
  Item result = Node(node, *primitive, where, {builder, evaluator, literals, memory})
                    .import(*op, std::move(inputs));
  if (weigh(result) > kMaxMembers)
    return refuseTuple();
  if (result.kind != Item::Kind::Outcome)
    result = settle(std::move(result));
  for (Item *leaf : result.leaves())
    Memory::join(viewed, leaf->cell);
  return result;
}

Item Interpreter::inlineGraph(const GraphProto &graph, std::vector<Item> arguments,
                              const Caller &caller) {
  for (const Frame *around = frame; around; around = around->caller)
    if (around->graph == &graph)
      return error(caller.location, "the function '" + StringRef(graph.name) +
                                        "' calls itself and then goes on, which is not "
                                        "supported; write it as a 'while' loop");
  if (const NodeProto *raise = catalog.findRaise(graph))
    return error(caller.location, "the model raises " + catalog.describeRaise(*raise));
  if (arguments.size() != graph.inputs.size())
    return error(caller.location,
                 llvm::formatv("the function '{0}' takes {1} arguments, but is given {2}",
                               graph.name, graph.inputs.size(), arguments.size()));

  Budget::Level level(budget, graph.nodes.size());
  Frame own{&graph, frame};
  llvm::SaveAndRestore outerFrame(frame, &own);
  for (auto [input, argument] : llvm::zip_equal(graph.inputs, arguments))
    own.items[input.name] = std::move(argument);
  const NodeProto *tail = catalog.tailOf(&graph).call;
  for (const NodeProto &node : graph.nodes) {
    if (node.type == "Constant" || !level)
      continue;
    Item result = importNode(node, &node == tail ? caller.loop : nullptr);
    hasFailed |= !result || !budget.allows(weigh(result) * sizeof(Item));
    own.items[node.output] = std::move(result);
  }
  hasFailed |= !level;
  return level ? lookUp(graph.output, caller.location) : Item();
}

Item Interpreter::run(const GraphProto &graph, std::vector<Item> arguments) {
  Item result = callGraph(graph, std::move(arguments), {file});
  // Branches for other ranks than the inputs' are never taken, and may hold anything.
  if (hasMetUnsupported)
    catalog.reportUnsupported(file);
  return hasFailed ? Item() : result;
}

} // namespace ingot::frontends::mindspore
