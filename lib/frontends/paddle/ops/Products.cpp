// Matrix products, and the recurrent layers that are made of them.

#include "lib/frontends/compose/Products.h"
#include "lib/frontends/compose/Cells.h"
#include "lib/frontends/compose/Loops.h"
#include "lib/frontends/paddle/Operators.h"

namespace ingot::frontends::paddle {
using namespace graph;
using graph::Builder;

static Formula scaled(Formula x, double factor) { return factor == 1 ? x : x * factor; }

/// A vector is never transposed.
static Value importMatMul(Node &node, Builder &b) {
  auto read = [&](StringRef name, StringRef flag) {
    Value x = node.tensor(name);
    return node.flag(flag) && rankOf(x) > 1 ? b.transposeMatrix(x) : x;
  };
  if (int64_t heads = node.integer("head_number", 1); heads != 1)
    return node.fail("'head_number' is {0}, but only 1 is supported", heads);
  Value x = read("x", "transpose_x"), y = read("y", "transpose_y");
  return scaled({b, multiplyMatrices(node, b, x, y)}, node.real("alpha", 1));
}

/// Each operand is a matrix whose rows are its first so many axes.
static Value importFlatProduct(Node &node, Builder &b) {
  Value x = node.tensor("x"), y = node.tensor("y");
  int64_t left = node.axisOf(x, "x_num_col_dims", 1), right = node.axisOf(y, "y_num_col_dims", 1);
  auto asMatrix = [&](Value v, int64_t rows) {
    return b.reshape(v,
                     {product(shapeOf(v).take_front(rows)), product(shapeOf(v).drop_front(rows))});
  };
  return b.reshape(b.create<MatMulOp>(asMatrix(x, left), asMatrix(y, right)),
                   joinShapes({shapeOf(x).take_front(left), shapeOf(y).drop_front(right)}));
}

static Value importAddProduct(Node &node, Builder &b) {
  Formula product =
      scaled({b, b.create<MatMulOp>(node.tensor("x"), node.tensor("y"))}, node.real("alpha", 1));
  return product + scaled({b, node.tensor("input")}, node.real("beta", 1));
}

static Value importDot(Node &node, Builder &b) {
  Formula products(b, b.mul(node.tensor("x"), node.tensor("y")));
  if (!node.requireRank(products, 1))
    return {};
  return products.sum(rankOf(products) - 1).reshape(shapeOf(products).drop_back());
}

static Value importEinsum(Node &node, Builder &b) {
  return einsum(node, b, node.text("equation").str(), node.tensors("x"));
}

/// The list has the two matrices of every cell, and then their two biases.
static Value importRecurrent(Node &node, Builder &b) {
  node.dismiss({"dropout_state_in", "seed", "input_size", "hidden_size"});
  StringRef mode = node.choice("mode", {"LSTM", "GRU", "RNN_TANH", "RNN_RELU"});
  Update update = mode == "LSTM"       ? updateLstm
                  : mode == "GRU"      ? updateGru
                  : mode == "RNN_TANH" ? updateTanh
                                       : updateRelu;
  if (node.real("dropout_prob", 0) != 0 && !node.flag("is_test"))
    return node.fail("was saved in training mode; call eval() on the model before saving it");
  Value x = ofRank(node, node.tensor("x"), 3, "x");
  ArrayRef<Value> initial = node.tensors("pre_state"), weights = node.tensors("weight_list");
  int64_t layers = node.integer("num_layers", 1), directions = node.flag("is_bidirec") ? 2 : 1;
  int64_t count = std::ssize(weights) / 4;
  if (layers < 1 || layers > count || std::ssize(weights) != 4 * layers * directions ||
      initial.size() != (mode == "LSTM" ? 2 : 1))
    return node.fail("has {0} weights and {1} states, which do not fit {2} layers of {3}",
                     weights.size(), initial.size(), layers, mode);
  for (Value state : initial)
    ofRank(node, state, 3, "pre_state");
  SmallVector<Cell> cells;
  for (int64_t first = 0; first < 2 * count; first += 2) {
    auto matrix = [&](int64_t index) {
      return ofRank(node, weights[first + index], 2, "weight_list");
    };
    auto bias = [&](int64_t index) {
      return ofRank(node, weights[2 * count + first + index], 1, "weight_list");
    };
    cells.push_back({matrix(0), matrix(1), bias(0), bias(1)});
  }
  if (node.failed())
    return {};
  Value lengths =
      readSequenceLengths(node, b, node.tensor("sequence_length"), shapeOf(x)[1], shapeOf(x)[0]);
  SmallVector<Value> results = runLayers(node, b, {cells, update, directions}, x, initial, lengths);
  if (results.empty())
    return {};
  node.setResult(2, ArrayRef(results).drop_front());
  return results[0];
}

static constexpr Operator kOperators[] = {
    {"addmm", "input x y", importAddProduct},
    {"bmm matmul mv", "x y", importMatMul},
    {"dot", "x y", importDot},
    {"einsum", "x*", importEinsum},
    {"matmul_with_flatten", "x y", importFlatProduct},
    {"rnn", "x pre_state* weight_list* sequence_length? dropout_state_in?", importRecurrent},
};

ArrayRef<Operator> productOperators() { return kOperators; }

} // namespace ingot::frontends::paddle
