// RNN, GRU and LSTM. Each direction is one product over all of its inputs, followed by a loop that
// holds only what depends on the state.

#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/compose/Loops.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

//===----------------------------------------------------------------------===//
// Activations
//===----------------------------------------------------------------------===//

namespace {
struct Activation {
  StringLiteral name;
  Value (*apply)(Builder &b, Value x, Value alpha, Value beta);
  /// The defaults, where the function has these parameters.
  std::optional<float> alpha, beta;
};
} // namespace

static Value clamp(Builder &b, Value x, double least, double most) {
  Value low = b.weakFloat(least);
  return clampTo(b, x, low, b.weakFloat(most));
}

static Value rectify(Builder &b, Value x, Value, Value) {
  return b.create<MaxOp>(x, b.weakFloat(0));
}

static Value affine(Builder &b, Value x, Value alpha, Value beta) {
  return b.add(b.mul(x, alpha), beta);
}

static constexpr Activation kActivations[] = {
    {"Relu", rectify},
    {"Tanh", [](Builder &b, Value x, Value, Value) { return b.create<TanhOp>(x); }},
    {"Sigmoid", [](Builder &b, Value x, Value, Value) { return b.create<SigmoidOp>(x); }},
    {"Affine", affine, 1, 0},
    {"LeakyRelu",
     [](Builder &b, Value x, Value alpha, Value) { return whereNegative(b, x, b.mul(x, alpha)); },
     0.01F},
    {"ThresholdedRelu",
     [](Builder &b, Value x, Value alpha, Value) {
       Value isCut = b.create<LtOp>(x, alpha);
       return b.create<SelectOp>(isCut, b.weakFloat(0), x);
     },
     1},
    {"ScaledTanh",
     [](Builder &b, Value x, Value alpha, Value beta) {
       return b.mul(b.create<TanhOp>(b.mul(x, beta)), alpha);
     },
     1, 1},
    {"HardSigmoid",
     [](Builder &b, Value x, Value alpha, Value beta) {
       return clamp(b, affine(b, x, alpha, beta), 0, 1);
     },
     0.2F, 0.5F},
    {"Elu",
     [](Builder &b, Value x, Value alpha, Value) {
       return whereNegative(b, x, b.mul(b.create<MathOp>(x, StringRef("expm1")), alpha));
     },
     1},
    {"Softsign",
     [](Builder &b, Value x, Value, Value) {
       Value size = b.create<AbsOp>(x);
       return b.div(x, b.add(size, b.weakFloat(1)));
     }},
    {"Softplus",
     [](Builder &b, Value x, Value, Value) {
       Value small = b.create<ExpOp>(b.create<NegOp>(b.create<AbsOp>(x)));
       Value tail = b.create<MathOp>(small, StringRef("log1p"));
       return b.add(rectify(b, x, {}, {}), tail);
     }},
};

/// Each function that has an alpha or a beta takes the next one of the node's. Empty on an error.
static SmallVector<Activation> readActivations(Node &node, ArrayRef<std::string_view> defaults,
                                               int64_t directions) {
  SmallVector<std::string_view> names;
  if (const AttributeProto *given = node.attribute("activations"))
    llvm::append_range(names, given->strings);
  else
    for (int64_t direction = 0; direction < directions; ++direction)
      llvm::append_range(names, defaults);
  // The schema's own default for RNN names two functions, whatever the direction.
  if (defaults.size() == 1 && names.size() == 2)
    names.truncate(directions);
  if (names.size() != defaults.size() * directions) {
    node.fail("needs {0} activations, but has {1}", defaults.size() * directions, names.size());
    return {};
  }

  ArrayRef<float> alphas = node.reals("activation_alpha").value_or(ArrayRef<float>());
  ArrayRef<float> betas = node.reals("activation_beta").value_or(ArrayRef<float>());
  SmallVector<Activation> functions;
  for (StringRef name : names) {
    const auto *known = llvm::find_if(
        kActivations, [&](const Activation &f) { return name.equals_insensitive(f.name); });
    if (known == std::end(kActivations)) {
      node.fail("the activation '{0}' is not supported", name);
      return {};
    }
    Activation &function = functions.emplace_back(*known);
    if (function.alpha && !alphas.empty())
      function.alpha = alphas.consume_front();
    if (function.beta && !betas.empty())
      function.beta = betas.consume_front();
  }
  return functions;
}

//===----------------------------------------------------------------------===//
// Cells
//===----------------------------------------------------------------------===//

namespace {
/// One direction of a layer. Gates lie side by side along the last axis of each tensor.
struct Cell {
  Value gate(Value all, int64_t first, int64_t count = 1) const {
    return all ? partOfAxis(b, all, rankOf(all) - 1, hidden * first, hidden * count) : nullptr;
  }
  Value apply(size_t function, Value x) const {
    const Activation &f = functions[function];
    Value alpha = f.alpha ? b.weakFloat(*f.alpha) : nullptr;
    return f.apply(b, x, alpha, f.beta ? b.weakFloat(*f.beta) : nullptr);
  }
  Value activate(size_t function, Value x) const {
    return apply(function, clip ? clamp(b, x, -*clip, *clip) : x);
  }

  Builder &b;
  Dim hidden;
  ArrayRef<Activation> functions;
  std::optional<double> clip;
  /// [hidden, gates*hidden], and the two biases, which are null if the layer has none.
  Value recurrence, inputBias, stateBias;
};

struct Layer {
  int64_t gates;
  ArrayRef<std::string_view> activations;
  /// The names of the initial states, which are the inputs from 5 on.
  ArrayRef<StringLiteral> states;
  /// Runs before the loop. It may keep a part of `stateBias` for itself, by putting zeros there.
  Step (*prepare)(Node &node, Cell &cell, int64_t direction);
};
} // namespace

static Step prepareRnn(Node &, Cell &cell, int64_t) {
  return [&cell](Value projected, ValueRange state) -> SmallVector<Value> {
    Builder &b = cell.b;
    return {cell.activate(0, b.add(b.create<MatMulOp>(state[0], cell.recurrence), projected))};
  };
}

/// The gates are update, reset and candidate.
static Step prepareGru(Node &node, Cell &cell, int64_t) {
  Builder &b = cell.b;
  bool resetsLast = node.integer("linear_before_reset", 0) != 0;
  Value gateWeights = resetsLast ? cell.recurrence : cell.gate(cell.recurrence, 0, 2);
  Value candidateWeights = cell.gate(cell.recurrence, 2), candidateBias;
  if (resetsLast && cell.stateBias) {
    candidateBias = cell.gate(cell.stateBias, 2);
    Value zeros = zerosOf(b, {cell.hidden}, elementOf(cell.stateBias));
    cell.stateBias = b.concat({cell.gate(cell.stateBias, 0, 2), zeros}, 0);
  }
  return [=, &cell, &b](Value projected, ValueRange state) -> SmallVector<Value> {
    Value recurrent = b.create<MatMulOp>(state[0], gateWeights);
    auto open = [&](int64_t gate) {
      Value fromState = cell.gate(recurrent, gate);
      return cell.activate(0, b.add(fromState, cell.gate(projected, gate)));
    };
    Value update = open(0), reset = open(1), memory;
    if (resetsLast) {
      memory = cell.gate(recurrent, 2);
      memory = b.mul(reset, candidateBias ? b.add(memory, candidateBias) : memory);
    } else {
      memory = b.create<MatMulOp>(b.mul(reset, state[0]), candidateWeights);
    }
    Value candidate = cell.activate(1, b.add(memory, cell.gate(projected, 2)));
    Value fresh = b.mul(b.sub(b.weakFloat(1), update), candidate);
    return {b.add(fresh, b.mul(update, state[0]))};
  };
}

/// The gates are input, output, forget and candidate; the first three have peepholes.
static Step prepareLstm(Node &node, Cell &cell, int64_t direction) {
  Builder &b = cell.b;
  bool coupled = node.flag("input_forget");
  Dim directions = shapeOf(node.input(1))[0];
  Value peepholes = ofShape(node, b, widen(b, node.input(7)), {directions, cell.hidden * 3}, "P");
  peepholes = atPlace(b, peepholes, 0, direction);
  return [=, &cell, &b](Value projected, ValueRange state) -> SmallVector<Value> {
    Value all = b.add(b.create<MatMulOp>(state[0], cell.recurrence), projected);
    auto open = [&](int64_t gate, Value memory) {
      Value x = cell.gate(all, gate);
      return cell.activate(0, peepholes ? b.add(x, b.mul(cell.gate(peepholes, gate), memory)) : x);
    };
    Value input = open(0, state[1]);
    Value kept = b.mul(coupled ? b.sub(b.weakFloat(1), input) : open(2, state[1]), state[1]);
    Value memory = b.add(kept, b.mul(input, cell.activate(1, cell.gate(all, 3))));
    Value output = open(1, memory);
    return {b.mul(output, cell.apply(2, memory)), memory};
  };
}

//===----------------------------------------------------------------------===//
// Layers
//===----------------------------------------------------------------------===//

static Value importLayer(Node &node, Builder &b, const Layer &layer) {
  StringRef course = node.choice("direction", {"forward", "reverse", "bidirectional"});
  int64_t directions = course == "bidirectional" ? 2 : 1;
  SmallVector<Activation> functions = readActivations(node, layer.activations, directions);
  bool batchFirst = node.opset() >= 14 && node.flag("layout");
  auto timeFirst = [&](Value x) { return batchFirst ? withAxisMoved(b, x, 1, 0) : x; };
  Value x = timeFirst(widen(b, ofRank(node, node.input(0), 3, "X")));
  if (!x || !ofRank(node, node.input(2), 3, "R") || functions.empty())
    return {};

  Dim batch = shapeOf(x)[1], hidden = shapeOf(node.input(2))[2], width = hidden * layer.gates;
  if (node.has("hidden_size") &&
      !node.checks().equal(node.integer("hidden_size", 0), hidden, "'R' must fit 'hidden_size'"))
    return node.fail("'hidden_size' is {0}, but 'R' is {1}", node.integer("hidden_size", 0),
                     typeOf(node.input(2)).str());
  auto read = [&](size_t index, ArrayRef<Dim> shape, StringRef role) {
    return b.cast(ofShape(node, b, node.input(index), shape, role), elementOf(x));
  };
  Value weights = read(1, {directions, width, shapeOf(x)[2]}, "W");
  Value recurrence = read(2, {directions, width, hidden}, "R");
  Value biases = read(3, {directions, width * 2}, "B");
  if (!weights || !recurrence)
    return {};
  Value lengths = readSequenceLengths(node, b, node.input(4), batch, shapeOf(x)[0]);
  Shape stateShape{directions, batch, hidden};
  if (batchFirst)
    std::swap(stateShape[0], stateShape[1]);
  SmallVector<Value> starts;
  for (auto [index, role] : llvm::enumerate(layer.states))
    starts.push_back(timeFirst(node.input(5 + index) ? read(5 + index, stateShape, role)
                                                     : zerosOf(b, stateShape, elementOf(x))));
  std::optional<double> clip;
  if (node.has("clip"))
    clip = node.real("clip", 0);
  if (clip && !(*clip > 0))
    return node.fail("'clip' is {0}, but must be positive", *clip);

  // For each output, its part from each direction.
  SmallVector<SmallVector<Value, 2>> outputs(1 + layer.states.size());
  for (int64_t direction = 0; direction < directions; ++direction) {
    auto own = [&](Value all) { return atPlace(b, all, 0, direction); };
    size_t count = layer.activations.size();
    Cell cell{b, hidden, ArrayRef(functions).slice(direction * count, count), clip};
    cell.recurrence = b.transposeMatrix(own(recurrence));
    cell.inputBias = cell.gate(own(biases), 0, layer.gates);
    cell.stateBias = cell.gate(own(biases), layer.gates, layer.gates);
    Step step = layer.prepare(node, cell, direction);
    Value projected = b.create<MatMulOp>(x, b.transposeMatrix(own(weights)));
    if (biases)
      projected = b.add(projected, b.add(cell.inputBias, cell.stateBias));
    FailureOr<Round> all =
        unroll(node, b, projected, withUnitAxis(b, lengths, 1),
               course == "reverse" || direction == 1, llvm::map_to_vector(starts, own), step);
    if (failed(all))
      return {};
    // As in ONNX Runtime, an empty sample ends in zeros, and not in its initial state.
    if (lengths)
      for (Value &state : all->carried)
        state = b.create<SelectOp>(b.create<LtOp>(b.weakInt(0), withUnitAxis(b, lengths, 1)), state,
                                   b.weakFloat(0));
    outputs[0].push_back(withUnitAxis(b, all->items[0], 1));
    for (auto [parts, state] : llvm::zip_equal(llvm::drop_begin(outputs), all->carried))
      parts.push_back(withUnitAxis(b, state, 0));
  }

  Type element = elementOf(node.input(0));
  for (size_t index = 1; index < node.outputCount(); ++index)
    node.setOutput(index, b.cast(timeFirst(b.concat(outputs[index], 0)), element));
  Value sequence = b.concat(outputs[0], 1);
  return b.cast(batchFirst ? withAxisMoved(b, sequence, 2, 0) : sequence, element);
}

static Value importRnn(Node &node, Builder &b) {
  return importLayer(node, b, {1, {"Tanh"}, {"initial_h"}, prepareRnn});
}

static Value importGru(Node &node, Builder &b) {
  return importLayer(node, b, {3, {"Sigmoid", "Tanh"}, {"initial_h"}, prepareGru});
}

static Value importLstm(Node &node, Builder &b) {
  return importLayer(node, b,
                     {4, {"Sigmoid", "Tanh", "Tanh"}, {"initial_h", "initial_c"}, prepareLstm});
}

static constexpr Operator kOperators[] = {
    {"GRU", 1, {3, 6}, Floats, importGru, {1, 2}},
    {"LSTM", 1, {3, 8}, Floats, importLstm, {1, 3}},
    {"RNN", 1, {3, 6}, Floats, importRnn, {1, 2}},
};

ArrayRef<Operator> recurrentOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
