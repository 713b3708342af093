// Matrix products, norms, losses and recurrent layers.

#include "lib/frontends/compose/Cells.h"
#include "lib/frontends/compose/Functions.h"
#include "lib/frontends/compose/Products.h"
#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/compose/Windows.h"
#include "lib/frontends/mindspore/Operators.h"

namespace ingot::frontends::mindspore {
using namespace graph;
using graph::Builder;

static Item importMatMul(Node &node, Builder &b) {
  auto read = [&](StringRef name, StringRef transposes) {
    Value x = node.tensor(name);
    if (!node.requireRank(x, 2, "each operand"))
      return Value();
    return node.flag(transposes) ? b.transposeMatrix(x) : x;
  };
  Value left = read("x", "transpose_a");
  return b.create<MatMulOp>(left, read("y", "transpose_b"));
}

static Item importProduct(Node &node, Builder &b) {
  Value left = node.tensor();
  return multiplyMatrices(node, b, left, node.tensor("y"));
}

/// With a `beta` of 0, even a NaN in the bias has no effect.
static Item importScaledProduct(Node &node, Builder &b) {
  auto scaled = [&](Formula x, StringRef name) {
    return node.real(name) == 1 ? x : x * node.real(name);
  };
  Formula product = scaled({b, importProduct(node, b).value}, "alpha"), bias = node.formula("bias");
  return node.real("beta") == 0 ? product : product + scaled(bias, "beta");
}

static Item importDense(Node &node, Builder &b) {
  Value x = node.tensor(), weight = node.tensor("weight"), bias = node.optionalTensor("bias");
  Value product =
      multiplyMatrices(node, b, x, rankOf(weight) > 1 ? b.transposeMatrix(weight) : weight);
  return bias ? b.add(product, bias) : product;
}

static Item importEinsum(Node &node, Builder &b) {
  return einsum(node, b, node.text("equation").str(), node.tensors());
}

/// The axis of the channels, in a tensor of at least two.
static std::optional<int64_t> readChannelAxis(Node &node, Value x) {
  bool isLast =
      node.name() != "BatchNormExt" && node.choice("format", {"NCHW", "NHWC", "NCDHW"}) == "NHWC";
  return node.requireRank(x, 2) ? std::optional(isLast ? rankOf(x) - 1 : 1) : std::nullopt;
}

static Value perChannel(Node &node, Builder &b, StringRef name, Value x, int64_t axis) {
  return alongAxis(b, node.vector(node.tensor(name), shapeOf(x)[axis], name, "channels"), axis,
                   rankOf(x));
}

static Item importBiasAdd(Node &node, Builder &b) {
  Value x = node.tensor();
  std::optional<int64_t> axis = readChannelAxis(node, x);
  return axis ? b.add(x, perChannel(node, b, "bias", x, *axis)) : nullptr;
}

//===----------------------------------------------------------------------===//
// Norms
//===----------------------------------------------------------------------===//

/// The further results of a norm serve its gradient.
static Item withMissing(Value result, size_t count) {
  std::vector<Item> results(count, Item::Kind::Missing);
  results[0] = result;
  return Item::tuple(std::move(results));
}

static Item importBatchNorm(Node &node, Builder &b) {
  Value x = node.tensor();
  if (node.flag("is_training"))
    return node.failInTraining();
  std::optional<int64_t> axis = readChannelAxis(node, x);
  if (!axis)
    return {};
  if (!isFloat(elementOf(x)))
    return node.fail("works on floats, but its input is {0}", typeOf(x).str());
  x = withAxisMoved(b, x, *axis, 1);
  Type wide = elementOf(widen(b, x));
  auto read = [&](StringRef name) {
    return node.vector(node.formula(name, wide), shapeOf(x)[1], name, "channels");
  };
  Value mean = read("mean"), variance = read("variance"), scale = read("scale"),
        bias = read("bias");
  Value result = normalizeChannels(b, x, mean, variance, scale, bias, node.real("epsilon"));
  return withMissing(withAxisMoved(b, result, 1, *axis), node.name() == "BatchNorm" ? 5 : 3);
}

static Formula normalize(Node &node, Formula x, int64_t axis) {
  return x.apply<LayerNormOp>(axis, APFloat(node.real("epsilon")));
}

/// Applies `gamma` and `beta`, where given, once `place` has shaped them.
static Value scaleAndShift(Node &node, Formula x, function_ref<Value(StringRef)> place) {
  if (x && node.has("gamma"))
    x = x * place("gamma");
  if (x && node.has("beta"))
    x = x + place("beta");
  return x.to(elementOf(node.tensor()));
}

static Item importLayerNorm(Node &node, Builder &) {
  Formula x = node.formula();
  std::optional<int64_t> axis = node.name() == "LayerNorm"
                                    ? node.axis("begin_norm_axis", x)
                                    : node.axis(-std::ssize(node.dims("shape")), rankOf(x));
  if (!axis)
    return {};
  return withMissing(scaleAndShift(node, normalize(node, x, *axis),
                                   [&](StringRef name) {
                                     return node.broadcastable(node.tensor(name), shapeOf(x), name);
                                   }),
                     3);
}

static Item importGroupNorm(Node &node, Builder &b) {
  Formula x = node.formula();
  int64_t groups = node.integer("groups");
  if (!node.requireRank(x, 2) || !requireGroups(node, shapeOf(x)[1], groups, "channels"))
    return {};
  ArrayRef<Dim> shape = shapeOf(x);
  Formula grouped =
      x.reshape({shape[0], groups, floorDiv(shape[1], groups) * product(shape.drop_front(2))});
  return withMissing(scaleAndShift(node, normalize(node, grouped, 2).reshape(shape),
                                   [&](StringRef name) { return perChannel(node, b, name, x, 1); }),
                     3);
}

static Item importRmsNorm(Node &node, Builder &b) {
  Formula x(b, widen(b, node.tensor()));
  Value gamma = node.broadcastable(node.tensor("gamma"), shapeOf(x), "gamma");
  if (!gamma)
    return {};
  Formula squares = (x * x).reduce<ReduceMeanOp>(axesFrom(rankOf(x) - rankOf(gamma), x));
  Formula size = (squares + node.real("epsilon")).sqrt();
  return Item::tensors({(x / size * gamma).to(elementOf(node.tensor())), size.like(1) / size});
}

static Item importLocalNorm(Node &node, Builder &b) {
  Formula x(b, widen(b, node.tensor()));
  node.choice("norm_region", {"ACROSS_CHANNELS"});
  int64_t radius = node.integer("depth_radius");
  if (radius < 0 || radius > INT16_MAX)
    return node.fail("'depth_radius' is {0}, which is out of range", radius);
  if (!node.requireRank(x, 2))
    return {};
  int64_t size = 2 * radius + 1;
  Formula base =
      meanSquareOfChannels(x, size) * (node.real("alpha") * double(size)) + node.real("bias");
  return (x / base.pow(node.real("beta"))).to(elementOf(node.tensor()));
}

//===----------------------------------------------------------------------===//
// Losses, which detectors also use as costs
//===----------------------------------------------------------------------===//

static Item reduceLosses(Node &node, Formula losses) {
  if (node.has("weight"))
    losses = losses * node.tensor("weight");
  StringRef reduction = node.choice("reduction", {"sum", "mean", "none"});
  if (reduction == "none")
    return losses;
  return reduction == "sum" ? losses.reduceAll<ReduceSumOp>() : losses.reduceAll<ReduceMeanOp>();
}

static Item importEntropyOfLogits(Node &node, Builder &b) {
  Formula x = node.formula(), target = node.formula("target");
  Formula rest = target.like(1) - target, weight = target;
  if (node.has("pos_weight"))
    weight = weight * node.tensor("pos_weight");
  return reduceLosses(node, rest * x + (rest + weight) * softplus(b, -x));
}

static Item importEntropy(Node &node, Builder &) {
  Formula x = node.formula(), target = node.formula("target");
  auto surprise = [](Formula chance) { return -(chance + 1e-12).apply<LogOp>(); };
  return reduceLosses(node,
                      target * surprise(x) + (target.like(1) - target) * surprise(x.like(1) - x));
}

//===----------------------------------------------------------------------===//
// Recurrent layers
//===----------------------------------------------------------------------===//

/// nn.LSTM gives this one layer and one direction at a time. The weights of the input, those of the
/// state, and the sum of both biases lie in one vector.
static Item importLstm(Node &node, Builder &b) {
  node.expect("num_layers", 1);
  node.expect("bidirectional", 0);
  if (node.isGiven("proj_size"))
    node.expect("proj_size", 0);
  Value x = ofRank(node, node.tensor(), 3, "x");
  SmallVector<Value> initial{ofRank(node, node.tensor("h"), 3, "h"),
                             ofRank(node, node.tensor("c"), 3, "c")};
  if (!x || !initial[0] || !initial[1])
    return {};
  Dim features = shapeOf(x)[2], hidden = shapeOf(initial[0])[2], gates = hidden * 4;
  bool hasBias = node.flag("has_bias");
  Formula all(b, node.vector(asVector(b, node.tensor("w")), gates * (features + hidden + hasBias),
                             "w", "weights"));
  if (!all)
    return {};
  frontends::Cell cell{.inputWeights = all.slice(0, 0, gates * features).reshape({gates, features}),
                       .stateWeights =
                           all.slice(0, gates * features, gates * hidden).reshape({gates, hidden})};
  if (hasBias)
    cell.inputBias = all.slice(0, gates * (features + hidden), gates);
  SmallVector<Value> results = runLayers(node, b, {cell, updateLstm, 1}, x, initial);
  if (results.empty())
    return {};
  return Item::tuple(
      {results[0], results[1], results[2], Item::Kind::Missing, Item::Kind::Missing});
}

static constexpr Operator kOperators[] = {
    {"Addmm Baddbmm", "bias x y beta alpha", importScaledProduct},
    {"BatchMatMul MatMul", "x y transpose_a|transpose_x1|adj_x1 transpose_b|transpose_x2|adj_x2",
     importMatMul},
    {"BatchMatMulExt MatMulExt Mm", "x y", importProduct},
    {"BatchNorm", "x scale bias mean variance is_training epsilon ~momentum format|data_format",
     importBatchNorm},
    {"BatchNormExt", "x scale bias mean variance is_training ~momentum epsilon", importBatchNorm},
    {"BCEWithLogitsLoss", "x target weight pos_weight reduction", importEntropyOfLogits},
    {"BiasAdd", "x bias format|data_format", importBiasAdd},
    {"BinaryCrossEntropy", "x target weight reduction", importEntropy},
    {"Dense", "x weight bias", importDense},
    {"Einsum", "x", importEinsum},
    {"GroupNorm", "x groups gamma beta epsilon", importGroupNorm},
    {"LayerNorm", "x gamma beta begin_norm_axis ~begin_params_axis epsilon", importLayerNorm},
    {"LayerNormExt", "x shape gamma beta epsilon", importLayerNorm},
    {"LRN", "x", importLocalNorm},
    {"LSTM", "x h c w ~input_size ~hidden_size ~dropout", importLstm},
    {"RmsNorm", "x gamma epsilon", importRmsNorm},
};

ArrayRef<Operator> layerOperators() { return kOperators; }

} // namespace ingot::frontends::mindspore
