// Operators that hold graphs: branches, loops, and the blocks of no_grad and autocast.

#include "lib/frontends/torch/GraphImporter.h"
#include "lib/frontends/torch/Operators.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;
using Items = SmallVector<Item>;

static const Graph *graphAt(Node &node, StringRef name) {
  const Argument *argument = node.argument(name);
  if (argument && argument->graph)
    return argument->graph.get();
  node.fail("argument {0} must be a graph", name);
  return nullptr;
}

static Items itemsAt(Node &node, StringRef name) {
  Items items;
  if (const Argument *argument = node.argument(name))
    for (const Argument &member : argument->members()) {
      std::optional<Item> item = node.graphs().find(member);
      if (!item)
        node.fail("argument {0} must hold tensors and numbers", name);
      items.push_back(item.value_or(Item{.number = Number()}));
    }
  return items;
}

static Value valueOf(Builder &b, const Item &item) {
  if (item.tensor)
    return item.tensor->read(b);
  return item.number ? item.number->toTensor(b) : Value();
}

static SmallVector<Value> valuesOf(Builder &b, ArrayRef<Item> items) {
  return llvm::map_to_vector(items, [&](const Item &item) { return valueOf(b, item); });
}

/// `value` as a tensor that aliases nothing, or as a number if `like` is one.
static Item itemLike(Builder &b, const Item &like, Value value) {
  if (like.number)
    return {.number = Number::ofTensor(b, value)};
  return {std::make_shared<Tensor>(value, nullptr)};
}

/// The operands of a region, read before it: a view that was first read inside would stay there.
static Items capture(Builder &b, Items items) {
  for (Item &item : items)
    if (item.tensor)
      item = itemLike(b, item, item.tensor->read(b));
  return items;
}

/// Imports a graph that may not run, or run many times. It fails with one null Value.
static SmallVector<Value> importIsolated(Node &node, Builder &b, const Graph &graph,
                                         ArrayRef<Item> inputs) {
  ShapeEvaluator::Scope scope(node.evaluator());
  llvm::SaveAndRestore symbols(node.graphs().context().symbols);
  FailureOr<Items> outputs = GraphImporter::import(node, b, graph, inputs);
  if (failed(outputs))
    return {Value()};
  for (const Item &input : inputs)
    if (input.tensor && input.tensor->storage().isWritten)
      return {node.fail("a function of it writes to one of its operands; write to a clone")};
  // None is the same in both branches, and needs only a place.
  for (Item &output : *outputs)
    if (!output.tensor && !output.number)
      output.number = Number();
  return valuesOf(b, *outputs);
}

static Value setAll(Node &node, Builder &b, const FailureOr<SmallVector<Value>> &values) {
  if (failed(values))
    return {};
  node.setResults(*values);
  for (auto [index, value] : llvm::enumerate(*values))
    if (node.isNumberResult(index))
      node.setNumber(Number::ofTensor(b, value), index);
  return {};
}

static Value importCond(Node &node, Builder &b) {
  Number predicate = node.number("0");
  const Graph *ifTrue = graphAt(node, "1"), *ifFalse = graphAt(node, "2");
  Items operands = capture(b, itemsAt(node, "3"));
  if (node.failed())
    return {};
  // Where the shapes decide, the other branch need not make sense for them.
  if (std::optional<double> known = predicate.asConstant()) {
    SmallVector<Value> values = importIsolated(node, b, *known != 0 ? *ifTrue : *ifFalse, operands);
    return node.failed() ? Value() : setAll(node, b, values);
  }
  return setAll(node, b,
                b.branch(
                    b.cast(predicate.toTensor(b), IntegerType::get(b.getContext(), 1)),
                    [&](ValueRange) { return importIsolated(node, b, *ifTrue, operands); },
                    [&](ValueRange) { return importIsolated(node, b, *ifFalse, operands); }));
}

static Value importWhileLoop(Node &node, Builder &b) {
  const Graph *test = graphAt(node, "0"), *body = graphAt(node, "1");
  Items carried = itemsAt(node, "2"), captured = capture(b, itemsAt(node, "3"));
  if (node.failed())
    return {};
  auto call = [&](const Graph &graph, ValueRange values) {
    Items inputs;
    for (auto [like, value] : llvm::zip(carried, values))
      inputs.push_back(itemLike(b, like, value));
    llvm::append_range(inputs, captured);
    return importIsolated(node, b, graph, inputs);
  };
  auto goesOn = [&](ValueRange values) {
    SmallVector<Value> results = call(*test, values);
    return results.size() == 1 ? results.front() : node.fail("the condition must be one value");
  };
  SmallVector<Value> initial = valuesOf(b, carried);
  return setAll(node, b, b.loop(goesOn(initial), initial, [&](ValueRange values) {
    SmallVector<Value> next = call(*body, values);
    next.insert(next.begin(), node.failed() ? Value() : goesOn(next));
    return next;
  }));
}

/// The settings before the graph have no effect on inference, or show in the recorded types.
static Value importBlock(Node &node, Builder &b) {
  bool &isInAutocast = node.graphs().context().isInAutocast;
  llvm::SaveAndRestore restore(isInAutocast, isInAutocast || node.name() == "wrap_with_autocast");
  const Graph *body = nullptr;
  Items operands;
  for (StringRef name : node.argumentNames()) {
    if (body)
      llvm::append_range(operands, itemsAt(node, name));
    else if (const Argument *argument = node.argument(name))
      body = argument->graph.get();
  }
  if (!body || node.failed())
    return node.fail("needs a graph");
  FailureOr<Items> outputs = GraphImporter::import(node, b, *body, operands);
  if (succeeded(outputs))
    for (auto [index, item] : llvm::enumerate(*outputs))
      node.setItem(index, item);
  return {};
}

ArrayRef<Operator> controlOperators() {
  static constexpr Operator kOperators[] = {
      {"higher_order::cond", importCond},
      {"higher_order::while_loop", importWhileLoop},
      {"higher_order::wrap_with_set_grad_enabled higher_order::wrap_with_autocast", importBlock},
  };
  return kOperators;
}

} // namespace ingot::frontends::torch
