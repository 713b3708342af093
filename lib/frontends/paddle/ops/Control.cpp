// Branches, loops, and the lists in which tensors pass between operators.

#include "lib/frontends/compose/Branches.h"
#include "lib/frontends/paddle/BodyImporter.h"

namespace ingot::frontends::paddle {
using namespace graph;
using graph::Builder;

static Value importCombine(Node &node, Builder &) {
  SmallVector<Value> all;
  for (ArrayRef<Value> values : node.operands) {
    llvm::append_range(all, values);
    if (std::ssize(all) > std::max(kMaxTensorsInList, std::ssize(node.operands)))
      return node.fail("a list of lists can have at most {0} tensors", kMaxTensorsInList);
  }
  return node.setResult(0, all);
}

static Value importSeparate(Node &node, Builder &) { return node.setResults(node.tensors("x")); }

static Value importPick(Node &node, Builder &) {
  ArrayRef<Value> all = node.tensors("x");
  int64_t index = node.integer("index", 0);
  return index >= 0 && index < std::ssize(all)
             ? all[index]
             : node.fail("a list of {0} has no entry {1}", all.size(), index);
}

static Value giveAll(Node &node, const FailureOr<SmallVector<Value>> &results) {
  // What the file records after this is the shape of one branch, or of the first round.
  node.importer.trustsExtents = false;
  if (failed(results))
    return {};
  // Without results it has no effect, and the value is not used.
  return results->empty() ? node.operands[0][0] : node.setResults(*results);
}

static Value importIf(Node &node, Builder &b) {
  ArrayRef<Body> bodies = node.op.bodies;
  Value condition = readCondition(node, b, node.tensor("condition"), "condition");
  if (bodies.size() != 2 || llvm::any_of(bodies, [&](const Body &body) {
        return !body.arguments.empty() || body.yielded.size() != node.op.outputs.size();
      }))
    return node.fail("needs two branches that take nothing and give {0} values",
                     node.op.outputs.size());
  return giveAll(node, choose(node, b, condition, [&](bool holds) {
                   return node.importer.importBody(bodies[holds ? 0 : 1], {}, node.assigned,
                                                   b.getLocation());
                 }));
}

static Value importSelectInput(Node &node, Builder &b) {
  ArrayRef<Value> options = node.tensors("x");
  if (options.size() != 2)
    return node.fail("supports a choice between 2 tensors, but has {0}", options.size());
  Value mask = b.cast(node.tensor("mask"), IntegerType::get(b.getContext(), 1));
  return giveAll(node, choose(node, b, readCondition(node, b, mask, "mask"), [&](bool holds) {
                   return FailureOr<SmallVector<Value>>(SmallVector<Value>{options[holds]});
                 }));
}

/// The operands are the condition and the carried values, and so is what the body yields.
static Value importWhile(Node &node, Builder &b) {
  size_t count = node.op.outputs.size();
  ArrayRef<Body> bodies = node.op.bodies;
  if (bodies.size() != 1 || bodies[0].arguments.size() != count ||
      bodies[0].yielded.size() != count + 1 || node.operands.size() != count + 1 ||
      llvm::any_of(node.operands, [](ArrayRef<Value> values) { return values.size() != 1; }))
    return node.fail("needs a condition and {0} tensors, and a body that takes and gives those",
                     count);
  FailureOr<SmallVector<Value>> outer = node.importer.lookUpTensors(node.assigned, b.getLocation());
  Value starts = readCondition(node, b, node.operands[0][0], "condition");
  if (failed(outer) || !starts)
    return {};
  auto initial = llvm::map_to_vector(node.operands.drop_front(),
                                     [](ArrayRef<Value> values) { return values[0]; });
  llvm::append_range(initial, *outer);

  node.importer.trustsExtents = false;
  return giveAll(node, b.loop(starts, initial, [&](ValueRange carried) {
    ShapeEvaluator::Scope region(node.evaluator());
    SmallVector<Value> next =
        node.importer
            .importBody(bodies[0], llvm::to_vector(carried), node.assigned, b.getLocation())
            .value_or(SmallVector<Value>(1));
    next[0] = readCondition(node, b, next[0], "condition");
    if (decide(node, starts) == true && decide(node, next[0]) == true)
      next[0] = node.fail("never ends: its condition is always true");
    return next;
  }));
}

static constexpr Operator kOperators[] = {
    {"builtin.combine", "...", importCombine},      {"builtin.slice", "x*", importPick},
    {"builtin.split", "x*", importSeparate},        {"if", "condition", importIf},
    {"select_input", "mask x*", importSelectInput}, {"while", "...", importWhile},
};

ArrayRef<Operator> controlOperators() { return kOperators; }

} // namespace ingot::frontends::paddle
