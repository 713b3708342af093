// If, Loop and Scan.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Branches.h"
#include "lib/frontends/compose/Loops.h"
#include "lib/frontends/onnx/GraphImporter.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// The graph in the attribute `name`. It must have these numbers of inputs and outputs.
static const GraphProto *readGraph(Node &node, StringRef name, size_t inputs, size_t outputs) {
  const AttributeProto *attribute = node.require(name) ? node.attribute(name) : nullptr;
  if (!attribute || attribute->graphs.size() != 1) {
    node.fail("the attribute '{0}' must be a graph", name);
    return nullptr;
  }
  const GraphProto &graph = *attribute->graphs.front();
  size_t parameters = GraphImporter::getParameters(graph).size();
  if (parameters == inputs && graph.outputs.size() == outputs)
    return &graph;
  node.fail("'{0}' must take {1} values and give {2}, but takes {3} and gives {4}", name, inputs,
            outputs, parameters, graph.outputs.size());
  return nullptr;
}

static Value giveAll(Node &node, ArrayRef<Value> results) {
  if (llvm::is_contained(results, Value()))
    return {};
  for (auto [index, result] : llvm::enumerate(results))
    node.setOutput(index, result);
  return results.front();
}

static Value giveAll(Node &node, const FailureOr<Round> &all) {
  if (failed(all))
    return {};
  return giveAll(node, llvm::to_vector(llvm::concat<const Value>(all->carried, all->items)));
}

//===----------------------------------------------------------------------===//
// If
//===----------------------------------------------------------------------===//

static Value importIf(Node &node, Builder &b) {
  const GraphProto *ifTrue = readGraph(node, "then_branch", 0, node.outputCount());
  const GraphProto *ifFalse = readGraph(node, "else_branch", 0, node.outputCount());
  Value condition = readCondition(node, b, node.input(0), "cond");
  if (!ifTrue || !ifFalse || !condition)
    return {};
  FailureOr<SmallVector<Value>> results = choose(node, b, condition, [&](bool holds) {
    return node.graphs().importSubgraph(holds ? *ifTrue : *ifFalse, {});
  });
  return succeeded(results) ? giveAll(node, *results) : nullptr;
}

//===----------------------------------------------------------------------===//
// Loop
//===----------------------------------------------------------------------===//

/// The inputs from `first` on, of which none may be omitted.
static std::optional<ArrayRef<Value>> readRest(Node &node, size_t first) {
  ArrayRef<Value> all = node.allInputs(), rest = all.drop_front(std::min(first, all.size()));
  if (!llvm::is_contained(rest, Value()))
    return rest;
  node.fail("input {0} cannot be omitted", llvm::find(rest, Value()) - all.begin());
  return std::nullopt;
}

static bool requireOutputs(Node &node, size_t carried) {
  if (node.outputCount() < carried)
    node.fail("carries {0} values, but has only {1} outputs", carried, node.outputCount());
  return node.outputCount() >= carried;
}

/// The first `carried` of a body's outputs go on to the next round, and the others are stacked.
static Round splitOutputs(ArrayRef<Value> outputs, size_t carried) {
  return {llvm::to_vector(outputs.take_front(carried)),
          llvm::to_vector(outputs.drop_front(carried))};
}

/// The body's condition counts even where the input 'cond' is omitted. The specification says to
/// ignore it then, but exporters write a `for` with a `break` that way, and runtimes obey it.
static Value importLoop(Node &node, Builder &b) {
  std::optional<ArrayRef<Value>> initial = readRest(node, 2);
  if (!initial || !requireOutputs(node, initial->size()))
    return {};
  const GraphProto *body = readGraph(node, "body", 2 + initial->size(), 1 + node.outputCount());
  Value limit = node.single(ofIntegers(node, b, node.input(0), "M"), "M");
  Value starts = readCondition(node, b, node.input(1), "cond");
  if (!body || (node.input(0) && !limit) || (node.input(1) && !starts))
    return {};
  bool alwaysStarts = !starts || decide(node, starts) == true, neverBreaks = false;

  auto buildRound = [&](Value counter, ValueRange carried) -> FailureOr<Round> {
    // A round runs only while the condition holds.
    SmallVector<Value> arguments{counter, b.constant(1, IntegerType::get(b.getContext(), 1))};
    llvm::append_range(arguments, carried);
    FailureOr<SmallVector<Value>> outputs = node.graphs().importSubgraph(*body, arguments);
    Value goesOn = succeeded(outputs) ? readCondition(node, b, outputs->front(), "cond") : nullptr;
    if (!goesOn)
      return failure();
    Round round = splitOutputs(ArrayRef(*outputs).drop_front(), carried.size());
    neverBreaks = decide(node, goesOn) == true;
    round.goesOn = neverBreaks ? nullptr : goesOn;
    return round;
  };
  FailureOr<Round> all =
      repeat(node, b, limit, alwaysStarts ? nullptr : starts, *initial, buildRound);
  if (failed(all))
    return {};
  if (neverBreaks && alwaysStarts && !limit)
    return node.fail("never ends: it has no trip count, and its condition is always true");
  if (all->items.empty())
    return giveAll(node, all);

  // Stacks of one extent can be combined without a check, and a known extent makes better kernels.
  Dim trips = shapeOf(all->items[0])[0];
  if (std::optional<Shape> known = neverBreaks && alwaysStarts ? node.known(limit) : std::nullopt)
    trips = maxOf(known->front(), 0);
  if (!fitsExtent(trips))
    return node.fail("cannot keep the outputs of {0} rounds", trips);
  for (Value &stack : all->items)
    stack = partOfAxis(b, stack, 0, 0, trips);
  return giveAll(node, all);
}

//===----------------------------------------------------------------------===//
// Scan
//===----------------------------------------------------------------------===//

namespace {
struct Scan {
  const GraphProto *body;
  ArrayRef<Value> states, inputs;
};
} // namespace

/// The attribute `name`, which has one entry for each of `count` tensors. The default is zeros.
static Integers readEach(Node &node, StringRef name, size_t count) {
  Integers values = node.integers(name).value_or(Integers(count, 0));
  if (values.size() != count)
    node.fail("'{0}' has {1} entries, but needs {2}", name, values.size(), count);
  values.resize(count);
  return values;
}

static Integers readDirections(Node &node, StringRef name, size_t count) {
  Integers values = readEach(node, name, count);
  if (llvm::any_of(values, [](int64_t value) { return value != 0 && value != 1; }))
    node.fail("each of '{0}' must be 0 or 1", name);
  return values;
}

/// Imports the body for one step along the first axis of `inputs`, whose last step is `last`.
static FailureOr<Round> scanStep(Node &node, Builder &b, const GraphProto &body, ValueRange states,
                                 ValueRange inputs, ArrayRef<int64_t> directions, Value counter,
                                 Value last) {
  SmallVector<Value> arguments(states);
  for (auto [input, isReverse] : llvm::zip_equal(inputs, directions))
    arguments.push_back(entryAt(b, input, 0, isReverse ? b.sub(last, counter) : counter));
  FailureOr<SmallVector<Value>> outputs = node.graphs().importSubgraph(body, arguments);
  if (failed(outputs))
    return failure();
  return splitOutputs(*outputs, states.size());
}

/// The extent that all of `values` have on `axis`.
static std::optional<Dim> commonExtent(Node &node, ValueRange values, int64_t axis,
                                       StringRef what) {
  if (!llvm::all_of(values, [&](Value x) { return node.requireRank(x, axis + 1, "each input"); }))
    return std::nullopt;
  Dim common = shapeOf(values[0])[axis];
  for (Value value : values)
    if (!node.checks().equal(common, shapeOf(value)[axis], "the inputs must have one " + what)) {
      node.fail("the inputs must have one {0}, but have {1} and {2}", what, common,
                shapeOf(value)[axis]);
      return std::nullopt;
    }
  return common;
}

static Value importPlainScan(Node &node, Builder &b, const Scan &scan) {
  size_t stacks = node.outputCount() - scan.states.size();
  Integers directions = readDirections(node, "scan_input_directions", scan.inputs.size());
  Integers inputAxes = readEach(node, "scan_input_axes", scan.inputs.size());
  Integers outputDirections = readDirections(node, "scan_output_directions", stacks);
  Integers outputAxes = readEach(node, "scan_output_axes", stacks);
  auto move = [&](Value x, int64_t given, bool toFront) -> Value {
    std::optional<int64_t> axis = x ? node.axis(given, rankOf(x)) : std::nullopt;
    return axis ? withAxisMoved(b, x, toFront ? *axis : 0, toFront ? 0 : *axis) : nullptr;
  };
  SmallVector<Value> inputs;
  for (auto [input, axis] : llvm::zip_equal(scan.inputs, inputAxes))
    inputs.push_back(move(input, axis, /*toFront=*/true));
  std::optional<Dim> steps = commonExtent(node, inputs, 0, "length");
  if (!steps)
    return {};

  Value last = asTensor(b, *steps - 1);
  FailureOr<Round> all = repeat(node, b, *steps, scan.states, [&](Value counter, ValueRange now) {
    return scanStep(node, b, *scan.body, now, inputs, directions, counter, last);
  });
  if (succeeded(all))
    for (auto [stack, isReverse, axis] : llvm::zip_equal(all->items, outputDirections, outputAxes))
      stack = move(isReverse ? backwards(b, stack, 0) : stack, axis, /*toFront=*/false);
  return giveAll(node, all);
}

/// In opset 8, every tensor has a batch axis first. Each sample is scanned by itself, up to its own
/// length, and its outputs are padded with zeros.
static Value importBatchedScan(Node &node, Builder &b, const Scan &scan) {
  Integers directions = readDirections(node, "directions", scan.inputs.size());
  std::optional<Dim> steps = commonExtent(node, scan.inputs, 1, "length");
  std::optional<Dim> batch = commonExtent(node, node.allInputs().drop_front(), 0, "batch size");
  if (!steps || !batch)
    return {};
  Value lengths = readSequenceLengths(node, b, node.input(0), *batch, *steps);

  auto scanSample = [&](Value sample, ValueRange) -> FailureOr<Round> {
    auto own = [&](Value x) { return entryAt(b, x, 0, sample); };
    SmallVector<Value> inputs = llvm::map_to_vector(scan.inputs, own);
    Value length = lengths ? own(lengths) : asTensor(b, *steps);
    Value last = b.sub(length, b.weakInt(1));
    FailureOr<Round> all =
        repeat(node, b, length, nullptr, llvm::map_to_vector(scan.states, own),
               [&](Value counter, ValueRange now) {
                 return scanStep(node, b, *scan.body, now, inputs, directions, counter, last);
               });
    if (failed(all))
      return failure();
    Round round{.items = all->carried};
    for (Value stack : all->items) {
      Shape before(rankOf(stack), 0), after = before;
      after[0] = *steps - shapeOf(stack)[0];
      round.items.push_back(b.pad(stack, b.constant(0, elementOf(stack)), before, after));
    }
    return round;
  };
  return giveAll(node, repeat(node, b, *batch, {}, scanSample));
}

static Value importScan(Node &node, Builder &b) {
  bool isBatched = node.opset() < 9;
  std::optional<ArrayRef<Value>> all = readRest(node, isBatched ? 1 : 0);
  if (!all || !node.require("num_scan_inputs"))
    return {};
  int64_t scanned = node.integer("num_scan_inputs", 1);
  if (scanned < 1 || scanned > std::ssize(*all))
    return node.fail("'num_scan_inputs' is {0}, but must be 1 to {1}", scanned, all->size());
  Scan scan{readGraph(node, "body", all->size(), node.outputCount()), all->drop_back(scanned),
            all->take_back(scanned)};
  if (!scan.body || !requireOutputs(node, scan.states.size()))
    return {};
  return isBatched ? importBatchedScan(node, b, scan) : importPlainScan(node, b, scan);
}

/// Any number of inputs, of which the importer decides which may be omitted.
constexpr Count kSomeOptional{0, kAnyNumber - 1};

static constexpr Operator kOperators[] = {
    {"If", 1, 1, Anything, importIf, {1, kAnyNumber}},
    {"Loop", 1, kSomeOptional, Anything, importLoop, {1, kAnyNumber}},
    {"Scan", 8, kSomeOptional, Anything, importScan, {1, kAnyNumber}},
};

ArrayRef<Operator> controlFlowOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
