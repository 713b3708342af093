// Calls, branches and loops.
//
// MindSpore writes a loop as graphs that end by calling each other, and what follows the loop is
// one of those calls:
//
//   head(i, x) = Switch(i < n, body, after)(i, x)
//   body(i, x) = head(i + 1, f(x))
//   after(i, x) = g(x)
//
// The arguments of `head` become the state of a graph.while. A round runs `head` up to a call that
// either is to `head`, and gives the next state, or cannot lead back there, and ends the loop with
// the state unchanged. Afterwards `head` runs once more on that state, now without the paths that
// lead back, and so goes on with whatever follows. The same two steps serve `break`, `continue`,
// `return` and nested loops.
//
// Limits: what precedes a `break` in the last round is computed twice. A call that is followed by
// more work cannot be recursive.

#include "lib/frontends/compose/Branches.h"
#include "lib/frontends/compose/Positions.h"
#include "lib/frontends/mindspore/Interpreter.h"

#include "llvm/ADT/SetVector.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;
using Kind = Item::Kind;

struct Interpreter::Loop {
  const GraphProto *header;
  Loop *outer;
  /// The header's arguments in the round that is being built.
  Item arguments;
  /// Which leaves of the arguments change, and which other tensors are written in place. Both are
  /// found by building a round, which is built again if either has grown.
  llvm::SetVector<size_t> rebound;
  llvm::SetVector<Cell *> written;
  /// The values of both, in that order, as the round starts.
  SmallVector<Value> state;
  size_t reboundInState = 0;
  bool mustRebuild = false;
  /// Whether the graph.while is finished, and this is the run that leaves it.
  bool isLeaving = false;
};

static Item outcome(Builder &b, bool goesOn, ValueRange state) {
  std::vector<Item> members{Item::literal(goesOn, IntegerType::get(b.getContext(), 1))};
  for (Value value : state)
    members.emplace_back(value);
  return Item::tuple(std::move(members), Kind::Outcome);
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

/// Whether tail calls reach a goal. They stop at the header of each of `loops`.
bool Interpreter::leadsTo(ArrayRef<const GraphProto *> starts, const Loop *loops,
                          function_ref<bool(const GraphProto *)> isGoal) const {
  DenseSet<const GraphProto *> followed;
  for (; loops; loops = loops->outer)
    followed.insert(loops->header);
  for (SmallVector<const GraphProto *> pending(starts); !pending.empty();) {
    const GraphProto *graph = pending.pop_back_val();
    if (isGoal(graph))
      return true;
    if (followed.insert(graph).second)
      llvm::append_range(pending, catalog.tailOf(graph).targets);
  }
  return false;
}

/// False if the call can only go on with a loop that has ended.
bool Interpreter::canLeave(const Item &callee, const Loop *loops) const {
  const Loop *running = loops;
  while (running && running->isLeaving)
    running = running->outer;
  return running == loops || !callee.graph ||
         leadsTo(callee.graph, loops, [&](const GraphProto *graph) {
           for (const Loop *loop = running; loop; loop = loop->outer)
             if (loop->header == graph)
               return true;
           return !catalog.tailOf(graph).call;
         });
}

Item Interpreter::callGraph(const GraphProto &graph, std::vector<Item> arguments,
                            const Caller &caller) {
  Loop *running = caller.loop;
  for (; running && running->isLeaving; running = running->outer)
    if (running->header == &graph)
      return error(caller.location, "a loop never ends");
  auto reaches = [&](ArrayRef<const GraphProto *> starts, const GraphProto *goal) {
    return leadsTo(starts, caller.loop, [&](const GraphProto *next) { return next == goal; });
  };
  if (running && running->header == &graph)
    return repeat(*running, std::move(arguments), caller.location);
  if (running && !reaches(&graph, running->header)) {
    Builder b(builder, caller.location);
    return outcome(b, /*goesOn=*/false, running->state);
  }
  if (reaches(catalog.tailOf(&graph).targets, &graph))
    return importLoop(graph, std::move(arguments), caller);
  return inlineGraph(graph, std::move(arguments), caller);
}

Item Interpreter::call(const Item &callee, std::vector<Item> arguments, const Caller &caller) {
  if (callee.kind == Kind::Function) {
    arguments.insert(arguments.begin(), callee.members.begin(), callee.members.end());
    return callGraph(*callee.graph, std::move(arguments), caller);
  }
  if (callee.kind == Kind::Choice)
    return callOneOf(callee.members[0].value, ArrayRef(callee.members).drop_front(), 0, arguments,
                     caller);
  return callee ? error(caller.location, "a node calls " + callee.describe()) : Item();
}

//===----------------------------------------------------------------------===//
// Branches
//===----------------------------------------------------------------------===//

/// `callees` are those for an `index` from `first` on. A bool picks the first where it is true.
Item Interpreter::callOneOf(Value index, ArrayRef<Item> callees, int64_t first,
                            const std::vector<Item> &arguments, const Caller &caller) {
  if (callees.size() == 1)
    return call(callees[0], arguments, caller);
  Site site("Switch", caller.location, builder, evaluator);
  Builder b(builder, caller.location);
  int64_t half = std::ssize(callees) / 2;
  Value condition = isBool(elementOf(index)) ? index : Formula(b, index) < Dim(first + half);
  auto side = [&](bool holds) {
    return holds ? callOneOf(index, callees.take_front(half), first, arguments, caller)
                 : callOneOf(index, callees.drop_front(half), first + half, arguments, caller);
  };
  if (std::optional<bool> taken = decide(site, condition))
    return side(*taken);
  if (callees.size() > 2)
    return branch(site, b, condition, side);

  for (bool holds : {true, false})
    if (!canLeave(callees[holds ? 0 : 1], caller.loop))
      return side(!holds);
  for (bool holds : {true, false}) {
    const GraphProto *graph = callees[holds ? 0 : 1].graph;
    if (const NodeProto *raise = graph ? catalog.findRaise(*graph) : nullptr) {
      Value isSound = holds ? b.create<NotOp>(condition) : condition;
      std::string what = "the model raises " + catalog.describeRaise(*raise);
      return requireTrue(site, b, isSound, what) ? side(!holds) : Item();
    }
  }
  return branch(site, b, condition, side);
}

Item Interpreter::branch(Site &site, Builder &b, Value condition, function_ref<Item(bool)> side) {
  // The graph.if also gives the tensors that a side writes in place, which only building it tells.
  for (llvm::SetVector<Cell *> written;;) {
    size_t known = written.size();
    Item results[2];
    FailureOr<SmallVector<Value>> values =
        choose(site, b, condition, [&](bool holds) -> FailureOr<SmallVector<Value>> {
          Memory::Region region(memory);
          Item &result = results[holds] = side(holds);
          written.insert_range(region.changed());
          if (!holds && result && results[1] && !result.isShapedLike(results[1]))
            result = site.fail("the branches must give results of one form, but give {0} and {1}",
                               results[1].describe(), result.describe());
          if (!result || written.size() > known)
            return failure();
          auto yielded =
              llvm::map_to_vector(result.leaves(), [&](Item *leaf) { return leaf->read(b); });
          for (Cell *cell : written)
            yielded.push_back(cell->value);
          return yielded;
        });
    if (results[0] && results[1] && written.size() > known)
      continue;
    if (failed(values))
      return {};

    for (auto [cell, value] : llvm::zip_equal(written, ArrayRef(*values).take_back(known)))
      memory.assign(cell, value);
    for (auto [leaf, other, value] : llvm::zip(results[1].leaves(), results[0].leaves(), *values)) {
      if (leaf->isSame(*other))
        continue;
      Item merged(leaf->kind);
      merged.value = value;
      if (leaf->cell || other->cell)
        merged.cell = memory.make(value);
      Memory::join(merged.cell, leaf->cell);
      Memory::join(merged.cell, other->cell);
      *leaf = merged;
    }
    return results[1];
  }
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

/// How many separate memories the tensors among `leaves` lie in.
static size_t countMemories(ArrayRef<Item *> leaves) {
  DenseSet<const void *> memories;
  for (const Item *leaf : leaves)
    if (const Cell *cell = leaf->cell)
      memories.insert(cell->aliases ? static_cast<const void *>(cell->aliases.get()) : cell);
  return memories.size();
}

/// The outcome of a round that calls its header again.
Item Interpreter::repeat(Loop &loop, std::vector<Item> arguments, Location where) {
  Item next = Item::tuple(std::move(arguments));
  if (!next.isShapedLike(loop.arguments))
    return error(where, "a loop changes the length of a list, or the kind of a variable, which "
                        "is not supported");
  SmallVector<Item *> before = loop.arguments.leaves(), after = next.leaves();
  size_t memories = countMemories(before);
  for (auto [index, old, now] : llvm::enumerate(before, after))
    if (!old->isSame(*now)) {
      loop.mustRebuild |= loop.rebound.insert(index);
      if (llvm::is_contained(loop.rebound.getArrayRef().take_front(loop.reboundInState), index))
        Memory::join(old->cell, now->cell);
    }
  // If two variables can now be one tensor, a write to either must make the other stale.
  loop.mustRebuild |= countMemories(before) < memories;

  Builder b(builder, where);
  SmallVector<Value> state;
  for (size_t index : loop.rebound.getArrayRef().take_front(loop.reboundInState))
    state.push_back(after[index]->read(b));
  for (Cell *cell : loop.written)
    state.push_back(cell->value);
  for (auto [old, now] : llvm::zip_equal(loop.state, state))
    if (now && (elementOf(old) != elementOf(now) || rankOf(old) != rankOf(now)))
      return error(where, "a variable of a loop changes from " + typeOf(old).str() + " to " +
                              typeOf(now).str() + ", but must keep its element type and rank");
  return outcome(b, /*goesOn=*/true, state);
}

Item Interpreter::importLoop(const GraphProto &header, std::vector<Item> arguments,
                             const Caller &caller) {
  Builder b(builder, caller.location);
  Loop loop{&header, caller.loop, Item::tuple(std::move(arguments))};
  SmallVector<Item *> leaves = loop.arguments.leaves();
  auto initial = llvm::map_to_vector(leaves, [&](Item *leaf) { return leaf->read(b); });
  DenseSet<Cell *> variables;

  auto enter = [&](ValueRange state) {
    loop.state = state;
    for (auto [index, value] : llvm::zip(loop.rebound, state)) {
      leaves[index]->value = value;
      if (Cell *cell = leaves[index]->cell)
        cell->value = value;
    }
    for (auto [cell, value] : llvm::zip_equal(loop.written, state.drop_front(loop.reboundInState)))
      memory.assign(cell, value);
  };
  auto buildRound = [&](ValueRange state) -> SmallVector<Value> {
    ShapeEvaluator::Scope scope(evaluator);
    Memory::Region region(memory);
    enter(state);
    Item result = inlineGraph(header, loop.arguments.members, {caller.location, &loop});
    for (Cell *cell : region.changed())
      loop.mustRebuild |= !variables.contains(cell) && loop.written.insert(cell);
    loop.mustRebuild &= result && !hasFailed;
    if (!result || hasFailed || loop.mustRebuild)
      return {Value()};
    if (result.members[0].isLiteral() && result.members[0].integer)
      return {error(caller.location, "a loop never ends").value};
    return llvm::map_to_vector(result.leaves(), [&](Item *leaf) { return leaf->read(b); });
  };

  FailureOr<SmallVector<Value>> results = failure();
  do {
    // What changes becomes a variable of its own, which may still be the tensor that it was.
    for (size_t index : llvm::drop_begin(loop.rebound, loop.reboundInState)) {
      Item variable(leaves[index]->kind);
      if (leaves[index]->cell)
        variables.insert(variable.cell = memory.make({}));
      Memory::join(variable.cell, leaves[index]->cell);
      *leaves[index] = variable;
    }
    loop.reboundInState = loop.rebound.size();
    loop.mustRebuild = false;
    auto state = llvm::map_to_vector(loop.rebound, [&](size_t index) { return initial[index]; });
    for (Cell *cell : loop.written)
      state.push_back(cell->value);
    results = b.loop(b.constant(1, builder.getI1Type()), state, buildRound);
  } while (loop.mustRebuild);
  if (failed(results))
    return {};
  enter(*results);
  loop.isLeaving = true;
  return inlineGraph(header, loop.arguments.members, {caller.location, &loop});
}

} // namespace ingot::frontends::mindspore
