// Recurrent layers and their cells.

#include "lib/frontends/compose/Cells.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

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
  return giveAll(node, b, runCell(b, cell, update, x, state));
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

  ArrayRef<Value> remaining = parameters;
  auto next = [&](bool exists = true) { return exists ? remaining.consume_front() : Value(); };
  SmallVector<Cell> cells;
  while (!remaining.empty())
    cells.push_back({next(), next(), next(hasBiases), next(hasBiases), next(projects)});
  SmallVector<Value> results =
      runLayers(node, b, {cells, update, directions}, x.moveAxis(batchFirst, 0), initial);
  if (results.empty())
    return {};
  results[0] = x.like(results[0]).moveAxis(batchFirst, 0);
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
