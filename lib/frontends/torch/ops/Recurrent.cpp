// Recurrent layers and their cells. Each direction of a layer is one product over all of its
// inputs, followed by a loop that holds only what depends on the state.

#include "lib/frontends/compose/Loops.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

namespace {
/// The parameters of one direction. The biases and the projection may be null.
struct Cell {
  Value inputWeights, stateWeights, inputBias, stateBias, projection;
};

/// Gives the next state from what the input and the state's first tensor add to the gates.
using Update = SmallVector<Value> (*)(Formula fromInput, Formula fromState, ValueRange state);
} // namespace

static Formula linear(Builder &b, Value x, Value weights, Value bias) {
  Formula product(b, b.create<MatMulOp>(x, b.transposeMatrix(weights)));
  return bias ? product + bias : product;
}

/// One of the `count` gates that lie side by side in a matrix.
static Formula gate(Formula all, int64_t index, int64_t count) {
  Dim width = all ? floorDiv(shapeOf(all)[1], count) : 0;
  return all.slice(1, width * index, width);
}

static SmallVector<Value> updateTanh(Formula fromInput, Formula fromState, ValueRange) {
  return {(fromState + fromInput).apply<TanhOp>()};
}

static SmallVector<Value> updateRelu(Formula fromInput, Formula fromState, ValueRange) {
  return {(fromState + fromInput).max(0)};
}

/// The gates are reset, update and candidate.
static SmallVector<Value> updateGru(Formula fromInput, Formula fromState, ValueRange state) {
  auto open = [&](int64_t index) {
    Formula recurrent = gate(fromState, index, 3);
    return (recurrent + gate(fromInput, index, 3)).apply<SigmoidOp>();
  };
  Formula reset = open(0), update = open(1), memory = reset * gate(fromState, 2, 3);
  Formula candidate = (memory + gate(fromInput, 2, 3)).apply<TanhOp>();
  return {(candidate.like(state[0]) - candidate) * update + candidate};
}

/// The gates are input, forget, candidate and output.
static SmallVector<Value> updateLstm(Formula fromInput, Formula fromState, ValueRange state) {
  Formula all = fromState + fromInput;
  auto open = [&](int64_t index) { return gate(all, index, 4).apply<SigmoidOp>(); };
  Formula input = open(0), kept = open(1) * state[1], output = open(3);
  Formula memory = kept + input * gate(all, 2, 4).apply<TanhOp>();
  return {output * memory.apply<TanhOp>(), memory};
}

static SmallVector<Value> advance(Builder &b, const Cell &cell, Update update, Value fromInput,
                                  ValueRange state) {
  SmallVector<Value> next =
      update({b, fromInput}, linear(b, state[0], cell.stateWeights, cell.stateBias), state);
  if (cell.projection)
    next[0] = linear(b, next[0], cell.projection, nullptr);
  return next;
}

static SmallVector<Value> widenAll(Builder &b, ArrayRef<Value> values) {
  return llvm::map_to_vector(values, [&](Value x) { return widen(b, x); });
}

/// `hx`, which is a pair for an LSTM. Empty after an error.
static SmallVector<Value> readStates(Node &node, Builder &b, Update update, int64_t rank) {
  SmallVector<Value> states =
      update == updateLstm ? node.tensors("hx") : SmallVector<Value>{node.tensor("hx")};
  if (update == updateLstm && states.size() != 2)
    node.fail("'hx' must be two tensors");
  for (Value state : states)
    node.requireRank(state, rank, rank, "'hx'");
  return node.failed() ? SmallVector<Value>() : widenAll(b, states);
}

static Value giveAll(Node &node, Builder &b, SmallVector<Value> results) {
  for (Value &result : results)
    result = b.cast(result, node.resultElement());
  return node.setResults(results);
}

template <Update update>
static Value importCell(Node &node, Builder &b) {
  auto read = [&](StringRef name) { return widen(b, node.optionalTensor(name)); };
  Cell cell{read("w_ih"), read("w_hh"), read("b_ih"), read("b_hh")};
  Value x = widen(b, node.tensor("input"));
  SmallVector<Value> state = readStates(node, b, update, 2);
  if (state.empty() || !node.requireRank(x, 2, 2))
    return {};
  Value fromInput = linear(b, x, cell.inputWeights, cell.inputBias);
  return giveAll(node, b, advance(b, cell, update, fromInput, state));
}

template <Update update>
static Value importLayers(Node &node, Builder &b) {
  if (node.has("batch_sizes"))
    return node.fail("packed sequences are not supported; pass a padded batch");
  bool isTraining = node.flag("train");
  if (node.real("dropout") != 0 && isTraining)
    return node.failInTraining();
  Formula x(b, widen(b, node.tensor("input")));
  SmallVector<Value> initial = readStates(node, b, update, 3);
  SmallVector<Value> parameters = widenAll(b, node.tensors("params"));
  bool hasBiases = node.flag("has_biases"), batchFirst = node.flag("batch_first");
  int64_t layers = node.integer("num_layers"), directions = node.flag("bidirectional") ? 2 : 1;
  if (initial.empty() || !node.requireRank(x, 3, 3))
    return {};
  bool projects = shapeOf(initial.front())[2] != shapeOf(initial.back())[2];
  int64_t perLayer = (2 + 2 * hasBiases + projects) * directions;
  if (layers < 1 || layers > std::ssize(parameters) || layers * perLayer != std::ssize(parameters))
    return node.fail("has {0} parameters, which do not fit {1} layers", parameters.size(), layers);

  x = x.moveAxis(batchFirst, 0);
  ArrayRef<Value> remaining = parameters;
  SmallVector<SmallVector<Value>> finals(initial.size());
  for (int64_t layer = 0; layer < layers; ++layer) {
    SmallVector<Value> outputs;
    for (int64_t direction = 0; direction < directions; ++direction) {
      auto next = [&](bool exists = true) { return exists ? remaining.consume_front() : Value(); };
      Cell cell{next(), next(), next(hasBiases), next(hasBiases), next(projects)};
      auto start = llvm::map_to_vector(
          initial, [&](Value all) { return atPlace(b, all, 0, layer * directions + direction); });
      if (node.failed())
        return {};
      FailureOr<Round> all =
          unroll(node, b, linear(b, x, cell.inputWeights, cell.inputBias), nullptr, direction == 1,
                 start, [&](Value fromInput, ValueRange state) {
                   return advance(b, cell, update, fromInput, state);
                 });
      if (failed(all))
        return {};
      outputs.push_back(all->items[0]);
      for (auto [parts, state] : llvm::zip_equal(finals, all->carried))
        parts.push_back(withUnitAxis(b, state, 0));
    }
    x = {b, b.concat(outputs, 2)};
  }
  SmallVector<Value> results{x.moveAxis(batchFirst, 0)};
  for (ArrayRef<Value> parts : finals)
    results.push_back(b.concat(parts, 0));
  return giveAll(node, b, results);
}

static constexpr Operator kOperators[] = {
    {"gru", importLayers<updateGru>},       {"gru_cell", importCell<updateGru>},
    {"lstm", importLayers<updateLstm>},     {"lstm_cell", importCell<updateLstm>},
    {"rnn_relu", importLayers<updateRelu>}, {"rnn_relu_cell", importCell<updateRelu>},
    {"rnn_tanh", importLayers<updateTanh>}, {"rnn_tanh_cell", importCell<updateTanh>},
};

ArrayRef<Operator> recurrentOperators() { return kOperators; }

} // namespace ingot::frontends::torch
