// Recurrent cells and stacks of them, with their gates in cuDNN's order.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_CELLS_H
#define INGOT_LIB_FRONTENDS_COMPOSE_CELLS_H

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends {

/// The parameters of one direction. The biases and the projection may be null.
struct Cell {
  Value inputWeights, stateWeights, inputBias, stateBias, projection;
};

/// Gives the next state from what the input and the state's first tensor add to the gates.
using Update = SmallVector<Value> (*)(Formula fromInput, Formula fromState, ValueRange state);

SmallVector<Value> updateTanh(Formula fromInput, Formula fromState, ValueRange);
SmallVector<Value> updateRelu(Formula fromInput, Formula fromState, ValueRange);
/// The gates are reset, update and candidate.
SmallVector<Value> updateGru(Formula fromInput, Formula fromState, ValueRange state);
/// The gates are input, forget, candidate and output.
SmallVector<Value> updateLstm(Formula fromInput, Formula fromState, ValueRange state);

/// The state after one step on the matrix `x`.
SmallVector<Value> runCell(graph::Builder &b, const Cell &cell, Update update, Value x,
                           ValueRange state);

struct Layers {
  /// Layer by layer, with the forward direction first.
  ArrayRef<Cell> cells;
  Update update;
  int64_t directions;
};

/// Runs over `[steps, batch, features]`. Each tensor of `initial` has an entry for each cell, and
/// `lengths` is null, or has one for each sample. Gives the output and then the final states, or
/// nothing after an error.
SmallVector<Value> runLayers(Site &site, graph::Builder &b, const Layers &layers, Value x,
                             ValueRange initial, Value lengths = {});

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_CELLS_H
