// Builds a graph.while with a counter, and then adds the stacks to it.
//
// A stack is a carried value that starts empty and grows by a concat along its first axis, which a
// later pass does in place. Its type follows from the body, so it can only be added afterwards.

#include "lib/frontends/compose/Loops.h"
#include "lib/frontends/compose/Positions.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

namespace {

/// Adds carried values to a finished loop.
class Stacker {
public:
  explicit Stacker(WhileOp loop);

  void add(Value item);
  /// Replaces the loop. Gives its own results, followed by one stack for each item.
  SmallVector<Value> finish(Builder &b);

private:
  /// Where a stack is among the results.
  struct Stack {
    size_t elements;
    /// For a flat stack, an empty tensor of [rounds, item's extents..., 0].
    std::optional<size_t> witness;
  };

  bool isInner(const Dim &extent) const;
  /// A new carried value. Each extent that is missing from `extents` starts at 0, and may change.
  BlockArgument carry(ArrayRef<std::optional<Dim>> extents, Type element);
  size_t carryStack(Value rows);
  size_t carryWitness(ArrayRef<Dim> item);

  WhileOp loop;
  Block &body;
  OpBuilder beforeLoop, beforeYield;
  Builder outside, inside;
  /// The symbols that have a meaning only within one round.
  llvm::StringSet<> innerSymbols;
  SmallVector<Value> initial;
  Shape symbols;
  SmallVector<Stack> stacks;
};

} // namespace

Stacker::Stacker(WhileOp loop)
    : loop(loop), body(loop.getBodyRegion().front()), beforeLoop(loop),
      beforeYield(body.getTerminator()), outside(beforeLoop, loop.getLoc()),
      inside(beforeYield, loop.getLoc()), initial(loop.getInitial()),
      symbols(getBoundSymbols(loop)) {
  loop->walk([&](Operation *op) {
    for (const Dim &symbol : getBoundSymbols(op))
      symbol.forEachSymbol([&](StringRef name) { innerSymbols.insert(name); });
  });
}

bool Stacker::isInner(const Dim &extent) const {
  bool found = false;
  extent.forEachSymbol([&](StringRef name) { found |= innerSymbols.contains(name); });
  return found;
}

BlockArgument Stacker::carry(ArrayRef<std::optional<Dim>> extents, Type element) {
  Shape start, shape;
  for (const std::optional<Dim> &extent : extents) {
    start.push_back(extent.value_or(0));
    shape.push_back(extent ? *extent : symbols.emplace_back(outside.freshSymbol("stacked")));
  }
  initial.push_back(zerosOf(outside, start, element));
  return body.addArgument(graph::TensorType::get(shape, element), loop.getLoc());
}

size_t Stacker::carryStack(Value rows) {
  SmallVector<std::optional<Dim>> extents{std::nullopt};
  llvm::append_range(extents, shapeOf(rows).drop_front());
  BlockArgument stack = carry(extents, elementOf(rows));
  cast<YieldOp>(body.back()).getValuesMutable().append(inside.concat({stack, rows}, 0));
  return stack.getArgNumber();
}

size_t Stacker::carryWitness(ArrayRef<Dim> item) {
  SmallVector<std::optional<Dim>> extents{std::nullopt};
  for (const Dim &extent : item)
    extents.push_back(isInner(extent) ? std::nullopt : std::optional(extent));
  extents.emplace_back(0);
  Type element = si64Type(loop.getContext());
  BlockArgument witness = carry(extents, element);

  Shape next(shapeOf(witness));
  Dim isLater = minOf(next[0], 1);
  for (auto [before, now] : llvm::zip(llvm::drop_begin(next), item)) {
    if (before != now)
      CheckOp::create(beforeYield, loop.getLoc(), ArrayRef<Dim>{before, isLater * now},
                      /*at_most=*/false, "a scan output must have one shape in all rounds");
    before = now;
  }
  next[0] = next[0] + 1;
  cast<YieldOp>(body.back()).getValuesMutable().append(zerosOf(inside, next, element));
  return witness.getArgNumber();
}

void Stacker::add(Value item) {
  ArrayRef<Dim> shape = shapeOf(item);
  if (llvm::none_of(shape, [&](const Dim &extent) { return isInner(extent); })) {
    stacks.push_back({carryStack(withUnitAxis(inside, item, 0))});
    return;
  }
  size_t elements = carryStack(inside.reshape(item, {product(shape)}));
  stacks.push_back({elements, carryWitness(shape)});
}

SmallVector<Value> Stacker::finish(Builder &b) {
  size_t own = loop.getNumResults();
  auto grown = WhileOp::create(beforeLoop, loop.getLoc(), body.getArgumentTypes(),
                               loop.getCondition(), initial, symbols);
  grown.getBodyRegion().takeBody(loop.getBodyRegion());
  loop.erase();

  SmallVector<Value> results(grown.getResults().take_front(own));
  for (auto [elements, witness] : stacks) {
    Value stack = grown.getResult(elements);
    results.push_back(witness ? b.reshape(stack, shapeOf(grown.getResult(*witness)).drop_back())
                              : stack);
  }
  return results;
}

/// The conjunction of those that are not null.
static Value both(Builder &b, Value first, Value second) {
  if (first && second)
    return b.create<AndOp>(first, second);
  if (first || second)
    return first ? first : second;
  return b.constant(1, IntegerType::get(b.getContext(), 1));
}

static bool keepsKinds(Site &site, ValueRange before, ValueRange after) {
  for (auto [index, old, next] : llvm::enumerate(before, after)) {
    if (elementOf(old) == elementOf(next) && rankOf(old) == rankOf(next))
      continue;
    site.fail("carried value {0} changes from {1} to {2}, but must keep its element type and rank",
              index, typeOf(old).str(), typeOf(next).str());
    return false;
  }
  return true;
}

FailureOr<Round> repeat(Site &site, Builder &b, Value limit, Value starts, ValueRange initial,
                        RoundBuilder body) {
  auto isWithinLimit = [&](Value counter) {
    return limit ? b.create<LtOp>(counter, limit) : nullptr;
  };
  SmallVector<Value> start{b.constant(0, si64Type(b.getContext()))}, items;
  llvm::append_range(start, initial);
  FailureOr<SmallVector<Value>> results = b.loop(
      both(b, isWithinLimit(start[0]), starts), start, [&](ValueRange state) -> SmallVector<Value> {
        ShapeEvaluator::Scope region(site.evaluator());
        FailureOr<Round> round = body(state[0], state.drop_front());
        if (failed(round) || llvm::is_contained(round->items, Value()) ||
            llvm::is_contained(round->carried, Value()) ||
            !keepsKinds(site, state.drop_front(), round->carried))
          return {Value()};
        items = round->items;
        Value counter = b.add(state[0], b.weakInt(1));
        SmallVector<Value> next{both(b, isWithinLimit(counter), round->goesOn), counter};
        llvm::append_range(next, round->carried);
        return next;
      });
  if (failed(results))
    return failure();

  if (!items.empty()) {
    Stacker stacker(results->front().getDefiningOp<WhileOp>());
    for (Value item : items)
      stacker.add(item);
    results = stacker.finish(b);
  }
  ArrayRef<Value> all = *results;
  return Round{llvm::to_vector(all.slice(1, initial.size())),
               llvm::to_vector(all.take_back(items.size()))};
}

FailureOr<Round> repeat(Site &site, Builder &b, const Dim &trips, ValueRange initial,
                        RoundBuilder body) {
  FailureOr<Round> all = repeat(site, b, asTensor(b, trips), nullptr, initial, body);
  if (succeeded(all))
    for (Value &stack : all->items)
      stack = partOfAxis(b, stack, 0, 0, trips);
  return all;
}

Value entryAt(Builder &b, Value x, int64_t axis, Value place) {
  if (!x || shapeOf(x)[axis] != 0)
    return b.create<GatherOp>(x, place, axis);
  // No round runs over an empty axis, but the body is still needed for its types.
  Shape shape(shapeOf(x));
  shape.erase(shape.begin() + axis);
  return zerosOf(b, shape, elementOf(x));
}

Value readSequenceLengths(Site &site, Builder &b, Value lengths, const Dim &batch,
                          const Dim &most) {
  lengths = ofIntegers(site, b, lengths, "sequence_lens");
  lengths = site.vector(lengths, batch, "sequence_lens", "samples");
  if (!lengths)
    return {};
  Value isNatural = b.create<LeOp>(b.weakInt(0), lengths);
  requireTrue(site, b, b.create<AndOp>(isNatural, b.create<LeOp>(lengths, asTensor(b, most))),
              "each of 'sequence_lens' must lie between 0 and the length of the input");
  return lengths;
}

FailureOr<Round> unroll(Site &site, Builder &b, Value projected, Value lengths, bool isReverse,
                        ValueRange initial, const Step &step) {
  if (!projected)
    return failure();
  Dim steps = shapeOf(projected)[0];
  FailureOr<Round> all =
      repeat(site, b, steps, initial, [&](Value counter, ValueRange state) -> FailureOr<Round> {
        Value time = isReverse ? b.sub(asTensor(b, steps - 1), counter) : counter;
        Round round{step(entryAt(b, projected, 0, time), state)};
        round.items = {round.carried[0]};
        if (lengths) {
          Value isLive = b.create<LtOp>(time, lengths);
          round.items[0] = b.create<SelectOp>(isLive, round.items[0], b.weakFloat(0));
          for (auto [next, old] : llvm::zip_equal(round.carried, state))
            next = b.create<SelectOp>(isLive, next, old);
        }
        return round;
      });
  if (failed(all))
    return failure();
  if (isReverse)
    all->items[0] = backwards(b, all->items[0], 0);
  return all;
}

} // namespace ingot::frontends
