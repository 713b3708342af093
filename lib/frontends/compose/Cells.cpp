// Each direction of a layer is one product over all of its inputs, followed by a loop that holds
// only what depends on the state.

#include "lib/frontends/compose/Cells.h"
#include "lib/frontends/compose/Loops.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

static Formula linear(Builder &b, Value x, Value weights, Value bias) {
  Formula product(b, b.create<MatMulOp>(x, b.transposeMatrix(weights)));
  return bias ? product + bias : product;
}

/// One of the `count` gates that lie side by side in a matrix.
static Formula gate(Formula all, int64_t index, int64_t count) {
  Dim width = all ? floorDiv(shapeOf(all)[1], count) : 0;
  return all.slice(1, width * index, width);
}

SmallVector<Value> updateTanh(Formula fromInput, Formula fromState, ValueRange) {
  return {(fromState + fromInput).apply<TanhOp>()};
}

SmallVector<Value> updateRelu(Formula fromInput, Formula fromState, ValueRange) {
  return {(fromState + fromInput).max(0)};
}

SmallVector<Value> updateGru(Formula fromInput, Formula fromState, ValueRange state) {
  auto open = [&](int64_t index) {
    Formula recurrent = gate(fromState, index, 3);
    return (recurrent + gate(fromInput, index, 3)).apply<SigmoidOp>();
  };
  Formula reset = open(0), update = open(1), memory = reset * gate(fromState, 2, 3);
  Formula candidate = (memory + gate(fromInput, 2, 3)).apply<TanhOp>();
  return {(candidate.like(state[0]) - candidate) * update + candidate};
}

SmallVector<Value> updateLstm(Formula fromInput, Formula fromState, ValueRange state) {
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

SmallVector<Value> runCell(Builder &b, const Cell &cell, Update update, Value x, ValueRange state) {
  return advance(b, cell, update, linear(b, x, cell.inputWeights, cell.inputBias), state);
}

SmallVector<Value> runLayers(Site &site, Builder &b, const Layers &layers, Value x,
                             ValueRange initial, Value lengths) {
  SmallVector<SmallVector<Value>> finals(initial.size());
  SmallVector<Value> outputs;
  for (int64_t index = 0; index < std::ssize(layers.cells); ++index) {
    const Cell &cell = layers.cells[index];
    auto start = llvm::map_to_vector(initial, [&](Value all) { return atPlace(b, all, 0, index); });
    Value projected = linear(b, x, cell.inputWeights, cell.inputBias);
    if (!projected || llvm::is_contained(start, Value()))
      return {};
    FailureOr<Round> all =
        unroll(site, b, projected, withUnitAxis(b, lengths, 1), /*isReverse=*/!outputs.empty(),
               start, [&](Value fromInput, ValueRange state) {
                 return advance(b, cell, layers.update, fromInput, state);
               });
    if (failed(all))
      return {};
    outputs.push_back(all->items[0]);
    for (auto [parts, state] : llvm::zip_equal(finals, all->carried))
      parts.push_back(withUnitAxis(b, state, 0));
    if (std::ssize(outputs) == layers.directions)
      x = b.concat(std::exchange(outputs, {}), 2);
  }
  SmallVector<Value> results{x};
  for (ArrayRef<Value> parts : finals)
    results.push_back(b.concat(parts, 0));
  return results;
}

} // namespace ingot::frontends
