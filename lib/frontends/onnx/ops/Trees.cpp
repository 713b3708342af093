// Ensembles of decision trees, from the domain ai.onnx.ml.
//
// The trees become one state machine, and a loop steps each row through each tree at once. A state
// compares one feature with one number, and a table gives the next state for each outcome. The
// states are the nodes, then the members of sets, which are tested one by one, then the leaves.

#include "dialects/graph/Constants.h"
#include "lib/frontends/Limits.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

namespace {
enum Outcome : uint8_t { kLess, kEqual, kGreater, kMissing, kOutcomes };

struct Machine {
  /// For each state that is not a leaf, its feature, and the next state for each outcome.
  Integers features, next;

  int64_t size() const { return features.size(); }
};
} // namespace

/// The outcomes that take the true branch, by mode: <=, <, >=, >, == and !=.
static constexpr bool kHolds[][kOutcomes] = {
    {true, true, false, false},  {true, false, false, false}, {false, true, true, false},
    {false, false, true, false}, {false, true, false, false}, {true, false, true, true}};
constexpr uint8_t kMemberMode = std::size(kHolds);

/// The place after each NaN of a vector of floats.
static Integers findSetEnds(ElementsAttr members) {
  auto type = cast<FloatType>(members.getElementType());
  size_t width = byteWidth(type);
  SmallVector<char> storage;
  ArrayRef<char> bytes = getBytes(members, storage);
  Integers ends;
  for (size_t place = 0; place * width < bytes.size(); ++place) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[place * width], width);
    if (APFloat(type.getFloatSemantics(), APInt(8 * width, word)).isNaN())
      ends.push_back(place + 1);
  }
  return ends;
}

static bool hasCycle(const Machine &machine) {
  Integers parents(machine.size()), ready;
  auto inner = [&](ArrayRef<int64_t> states) {
    return llvm::make_filter_range(states, [&](int64_t state) { return state < machine.size(); });
  };
  for (int64_t state : inner(machine.next))
    ++parents[state];
  for (auto [state, count] : llvm::enumerate(parents))
    if (count == 0)
      ready.push_back(state);
  for (size_t done = 0; done < ready.size(); ++done)
    for (int64_t state : inner(ArrayRef(machine.next).slice(ready[done] * kOutcomes, kOutcomes)))
      if (--parents[state] == 0)
        ready.push_back(state);
  return ready.size() != parents.size();
}

/// The attribute `name`, which must be `length` integers in [0, end). Zeros after an error.
static Integers readColumn(Node &node, StringRef name, int64_t length, int64_t end) {
  std::optional<Integers> values = node.integers(name);
  if (values && std::ssize(*values) == length &&
      llvm::all_of(*values, [&](int64_t value) { return value >= 0 && value < end; }))
    return *values;
  node.fail("'{0}' must be {1} integers from 0 to {2}", name, length, end - 1);
  return Integers(length);
}

/// The state that each node's branch leads to. `side` is "true" or "false".
static Integers readBranches(Node &node, const std::string &side, int64_t nodes, int64_t firstLeaf,
                             int64_t leaves) {
  Integers isLeaf = readColumn(node, "nodes_" + side + "leafs", nodes, 2);
  Integers states = readColumn(node, "nodes_" + side + "nodeids", nodes, std::max(nodes, leaves));
  for (auto [state, toLeaf] : llvm::zip_equal(states, isLeaf)) {
    if (state >= (toLeaf ? leaves : nodes))
      node.fail("a branch leads to {0} {1}, which does not exist", toLeaf ? "leaf" : "node", state);
    state += toLeaf ? firstLeaf : 0;
  }
  return states;
}

/// `members` may be null.
static std::optional<Machine> readMachine(Node &node, int64_t nodes, ElementsAttr members,
                                          int64_t leaves) {
  SmallVector<char> storage;
  ElementsAttr modesValue = node.tensor("nodes_modes");
  ArrayRef<char> modes = modesValue ? getBytes(modesValue, storage) : ArrayRef<char>();
  Integers ends = members ? findSetEnds(members) : Integers();
  if (!modesValue || !modesValue.getElementType().isUnsignedInteger(8) ||
      std::ssize(modes) != nodes || llvm::count(modes, kMemberMode) != std::ssize(ends) ||
      llvm::any_of(modes, [](uint8_t mode) { return mode > kMemberMode; })) {
    node.fail("'nodes_modes' must be {0} bytes from 0 to 6, with a 6 for each of the {1} sets",
              nodes, ends.size());
    return std::nullopt;
  }
  int64_t size = nodes + (ends.empty() ? 0 : ends.back());
  Integers ifTrue = readBranches(node, "true", nodes, size, leaves);
  Integers ifFalse = readBranches(node, "false", nodes, size, leaves);
  StringRef tracks = "nodes_missing_value_tracks_true";
  Integers missingIsTrue = node.has(tracks) ? readColumn(node, tracks, nodes, 2) : Integers(nodes);

  Machine machine{readColumn(node, "nodes_featureids", nodes, kMaxExtent),
                  Integers(size * kOutcomes)};
  auto nextOf = [&](int64_t state) {
    return MutableArrayRef(machine.next).slice(state * kOutcomes, kOutcomes);
  };
  ArrayRef<int64_t> sets = ends;
  for (int64_t state = 0; state < nodes; ++state) {
    if (modes[state] != kMemberMode) {
      for (auto [next, holds] : llvm::zip_equal(nextOf(state), kHolds[uint8_t(modes[state])]))
        next = holds ? ifTrue[state] : ifFalse[state];
    } else {
      llvm::fill(nextOf(state), machine.size());
      // The NaN that ends a set equals nothing, and leads out of it.
      for (int64_t end = nodes + sets.consume_front(); machine.size() < end;) {
        int64_t member = machine.size(), feature = machine.features[state];
        llvm::fill(nextOf(member), member + 1 < end ? member + 1 : ifFalse[state]);
        nextOf(member)[kEqual] = ifTrue[state];
        machine.features.push_back(feature);
      }
    }
    if (missingIsTrue[state])
      nextOf(state)[kMissing] = ifTrue[state];
  }
  if (!hasCycle(machine))
    return machine;
  node.fail("the nodes form a cycle");
  return std::nullopt;
}

/// The leaf that each row of `x` reaches from each of `roots`.
static Value findLeaves(Builder &b, Value x, const Machine &machine, Value splits,
                        ArrayRef<int64_t> roots) {
  Value features = listOf<int64_t>(b, machine.features), table = listOf<int64_t>(b, machine.next);
  Value firstLeaf = asTensor(b, machine.size());
  Value start = b.broadcast(listOf(b, roots), {shapeOf(x)[0], Dim(roots.size())});
  auto isUnfinished = [&](Value states) {
    return anyAlong(b, b.create<LtOp>(states, firstLeaf), {0, 1});
  };
  FailureOr<SmallVector<Value>> last =
      b.loop(isUnfinished(start), start, [&](ValueRange carried) -> SmallVector<Value> {
        Value isInner = b.create<LtOp>(carried[0], firstLeaf);
        Value state = b.create<SelectOp>(isInner, carried[0], asTensor(b, 0));
        Value value = takeAlong(b, x, take(b, features, state), 1), split = take(b, splits, state);
        Value outcome = asTensor(b, kGreater);
        for (auto [holds, then] :
             {std::pair(b.create<LtOp>(value, split), kLess),
              std::pair(b.create<EqOp>(value, split), kEqual),
              std::pair(b.create<NotOp>(b.create<EqOp>(value, value)), kMissing)})
          outcome = b.create<SelectOp>(holds, asTensor(b, then), outcome);
        Value next = take(b, table, extendPosition(b, state, outcome, kOutcomes));
        next = b.create<SelectOp>(isInner, next, carried[0]);
        return {isUnfinished(next), next};
      });
  return succeeded(last) ? b.sub(last->front(), firstLeaf) : nullptr;
}

/// Combines the `weights` of each row, [rows, trees], by their `targets`. One with none is 0.
static Value aggregate(Node &node, Builder &b, Value weights, Value targets, int64_t width) {
  int64_t function = node.integer("aggregate_function", 1);
  if (function < 0 || function > 3)
    return node.fail("'aggregate_function' must be from 0 to 3, but is {0}", function);
  Shape shape{shapeOf(weights)[0], width};
  Value slots = asVector(b, positionsAlong(b, shape, targets, 1)), updates = asVector(b, weights);
  Value totals = zerosOf(b, product(shape), elementOf(weights));
  if (function >= 2)
    totals = b.create<ScatterOp>(totals, updates, slots, StringRef("replace"));
  StringRef combiners[] = {"add", "add", "min", "max"};
  totals = b.reshape(b.create<ScatterOp>(totals, updates, slots, combiners[function]), shape);
  return function == 0 ? b.div(totals, b.weakFloat(shapeOf(weights)[1].constant())) : totals;
}

static Value importTreeEnsemble(Node &node, Builder &b) {
  Value x = ofRank(node, node.input(0), 2, "X");
  if (!x)
    return {};
  auto readFloats = [&](StringRef name) -> ElementsAttr {
    ElementsAttr value = node.require(name) ? node.tensor(name) : nullptr;
    if (!value || (value.getElementType() == elementOf(x) && !value.empty()))
      return value;
    node.fail("'{0}' must hold at least one {1}", name, elementName(elementOf(x)));
    return nullptr;
  };
  ElementsAttr splits = readFloats("nodes_splits"), weights = readFloats("leaf_weights");
  ElementsAttr members = node.has("membership_values") ? readFloats("membership_values") : nullptr;
  if (!splits || !weights || !node.require("n_targets"))
    return {};
  node.dismiss("nodes_hitrates");
  int64_t width = node.integer("n_targets", 1);
  size_t trees = std::max<size_t>(node.integers("tree_roots").value_or(Integers()).size(), 1);
  Integers roots = readColumn(node, "tree_roots", trees, splits.size());
  std::optional<Machine> machine = readMachine(node, splits.size(), members, weights.size());
  if (!machine || !node.requireTractable({shapeOf(x)[0], width}, elementOf(x)))
    return {};
  int64_t feature = *llvm::max_element(machine->features);
  if (!node.checks().atMost(feature + 1, shapeOf(x)[1], "the input must have each feature"))
    return node.fail("a node reads feature {0}, but the input is {1}", feature, typeOf(x).str());

  Value numbers = asVector(b, b.constant(splits));
  if (members)
    numbers = b.concat({numbers, asVector(b, b.constant(members))}, 0);
  Value leaves = findLeaves(b, x, *machine, numbers, roots);
  if (!leaves)
    return {};
  Integers targets =
      readColumn(node, "leaf_targetids", weights.size(), std::max<int64_t>(width, 0));
  Value scores = aggregate(node, b, take(b, widen(b, asVector(b, b.constant(weights))), leaves),
                           take(b, listOf<int64_t>(b, targets), leaves), width);
  int64_t transform = node.integer("post_transform", 0);
  if (transform < 0 || transform > 2)
    return node.fail("'post_transform' is {0}, but only 0 (none), 1 (softmax) and 2 (logistic) are "
                     "supported",
                     transform);
  if (transform != 0)
    scores = transform == 1 ? b.create<SoftmaxOp>(scores, 1) : b.create<SigmoidOp>(scores);
  return b.cast(scores, elementOf(x));
}

static constexpr Operator kOperators[] = {
    {"ai.onnx.ml.TreeEnsemble", 1, 1, Floats, importTreeEnsemble},
};

ArrayRef<Operator> treeOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
