// The fused norms, activations and products of ONNX Runtime's own domain. They are taken apart
// again, since fusion finds them by itself.

#include "lib/frontends/onnx/ops/Quantized.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// `given`, which has one value for each element of the last axis of `x`, in the type of `x`.
static Value readFeatures(Node &node, Builder &b, Value given, Value x, StringRef role) {
  if (!node.requireRank(x, 1))
    return {};
  return b.cast(node.vector(given, shapeOf(x).back(), role, "features"), elementOf(x));
}

static Value addOptional(Node &node, Builder &b, Value x, size_t index, StringRef role) {
  return node.input(index) ? b.add(x, readFeatures(node, b, node.input(index), x, role)) : x;
}

//===----------------------------------------------------------------------===//
// Norms
//===----------------------------------------------------------------------===//

/// Normalises the last axis, and then applies `gamma` and `beta`, which may be null.
static Value layerNorm(Node &node, Builder &b, Value x, Value gamma, Value beta) {
  if (!node.requireRank(x, 1))
    return {};
  Value normal = b.create<LayerNormOp>(x, rankOf(x) - 1, APFloat(node.real("epsilon", 1e-12F)));
  Value scaled = b.mul(normal, readFeatures(node, b, gamma, x, "gamma"));
  return beta ? b.add(scaled, readFeatures(node, b, beta, x, "beta")) : scaled;
}

/// sqrt(mean(x^2) + epsilon) over `axis` and the later axes, in at least f32.
static Value rootMeanSquare(Builder &b, Value x, int64_t axis, double epsilon) {
  Value wide = widen(b, x), mean = b.create<ReduceMeanOp>(b.mul(wide, wide), axesFrom(axis, x));
  return b.create<SqrtOp>(b.add(mean, b.weakFloat(epsilon)));
}

/// The input, the skip connection and the bias at input `bias`, whose sum is also output 3.
static Value sumWithSkip(Node &node, Builder &b, size_t bias) {
  Value x = node.input(0);
  Value sum = b.add(x, node.broadcastable(node.input(1), shapeOf(x), "skip"));
  sum = addOptional(node, b, sum, bias, "bias");
  if (node.hasOutput(3))
    node.setOutput(3, sum);
  return sum;
}

static Value importSkipLayerNormalization(Node &node, Builder &b) {
  return layerNorm(node, b, sumWithSkip(node, b, 4), node.input(2), node.input(3));
}

static Value importSkipSimplifiedLayerNormalization(Node &node, Builder &b) {
  Value sum = sumWithSkip(node, b, 3);
  if (!node.requireRank(sum, 1))
    return {};
  Value size = rootMeanSquare(b, sum, rankOf(sum) - 1, node.real("epsilon", 1e-12F));
  Value normal = b.div(widen(b, sum), size);
  return b.cast(b.mul(normal, readFeatures(node, b, node.input(2), normal, "gamma")),
                elementOf(sum));
}

static Value importSimplifiedLayerNormalization(Node &node, Builder &b) {
  Value x = node.input(0), scale = node.input(1);
  std::optional<int64_t> axis = node.axis(node.integer("axis", -1), rankOf(x));
  if (!axis)
    return {};
  if (int64_t stashType = node.integer("stash_type", 1); stashType != 1)
    return node.fail("the stash_type {0} is not supported", dataTypeName(stashType));
  Value size = rootMeanSquare(b, x, *axis, node.real("epsilon", 1e-5F));
  if (node.hasOutput(1))
    node.setOutput(1, b.cast(b.div(b.weakFloat(1), size), Float32Type::get(b.getContext())));
  Value wide = widen(b, x);
  Value factor = b.cast(node.broadcastable(scale, shapeOf(x), "scale"), elementOf(wide));
  return b.cast(b.mul(b.div(wide, size), factor), elementOf(scale));
}

/// `weight` gives the floats of an input from 2 to 6. `positions` may be null.
static Value embedAndNormalize(Node &node, Builder &b, Value positions,
                               function_ref<Value(size_t, StringRef)> weight) {
  Value words = ofRank(node, node.input(0), 2, "input_ids");
  if (!words)
    return {};
  if (!node.input(2) || !node.input(3) || !node.input(5))
    return node.fail("needs the inputs 'word_embedding', 'position_embedding' and 'gamma'");
  if (bool(node.input(1)) != bool(node.input(4)))
    return node.fail("needs both 'segment_ids' and 'segment_embedding', or neither");
  ArrayRef<Dim> shape = shapeOf(words);
  auto embed = [&](size_t table, StringRef role, Value ids, StringRef idRole) {
    return b.create<GatherOp>(ofRank(node, weight(table, role), 2, role),
                              node.broadcastable(ids, shape, idRole), 0);
  };
  Value sum = embed(2, "word_embedding", words, "input_ids");
  positions = positions ? positions : b.iota(shape[1]);
  sum = b.add(sum, embed(3, "position_embedding", positions, "position_ids"));
  if (Value segments = node.input(1))
    sum = b.add(sum, embed(4, "segment_embedding", segments, "segment_ids"));

  node.dismiss("mask_index_type");
  Value mask = ofShape(node, b, ofIntegers(node, b, node.input(7), "mask"), shape, "mask");
  if (node.hasOutput(1)) {
    Type si32 = IntegerType::get(b.getContext(), 32, IntegerType::Signed);
    Value ones = b.cast(b.create<EqOp>(mask, b.weakInt(1)), si32);
    node.setOutput(1, mask ? b.reshape(b.create<ReduceSumOp>(ones, Integers{1}), {shape[0]})
                           : zerosOf(b, {shape[0]}, si32));
  }
  if (node.hasOutput(2))
    node.setOutput(2, sum);
  Value gamma = weight(5, "gamma");
  return layerNorm(node, b, sum, gamma, node.input(6) ? weight(6, "beta") : nullptr);
}

static Value importEmbedLayerNormalization(Node &node, Builder &b) {
  return embedAndNormalize(node, b, node.input(8),
                           [&](size_t index, StringRef) { return node.input(index); });
}

/// The five scales follow the mask, and the five zero points follow those.
static Value importQEmbedLayerNormalization(Node &node, Builder &b) {
  return embedAndNormalize(node, b, nullptr, [&](size_t index, StringRef role) -> Value {
    QuantizedOperand weight{{b, node.input(index)}, role, std::nullopt};
    return weight.real(node, index + 6, index + 11);
  });
}

//===----------------------------------------------------------------------===//
// Activations and products
//===----------------------------------------------------------------------===//

template <typename Op>
static Value importWithBias(Node &node, Builder &b) {
  return b.create<Op>(addOptional(node, b, node.input(0), 1, "bias"));
}

static Value importQuickGelu(Node &node, Builder &b) {
  Value x = node.input(0);
  double alpha = node.real("alpha", 1.702F);
  return b.mul(x, b.create<SigmoidOp>(alpha == 1 ? x : b.mul(x, b.weakFloat(alpha))));
}

/// With transBatch, the first axis is the matrix's rows, and the batch axes follow it.
static Value readFactor(Node &node, Builder &b, size_t index, StringRef name) {
  Value x = node.input(index);
  if (!node.requireRank(x, 2, ("'" + name + "'").str()))
    return {};
  if (node.flag(("transBatch" + name).str()))
    x = withAxisMoved(b, x, 0, rankOf(x) - 2);
  return node.flag(("trans" + name).str()) ? b.transposeMatrix(x) : x;
}

static Value importFusedMatMul(Node &node, Builder &b) {
  Value lhs = readFactor(node, b, 0, "A"), rhs = readFactor(node, b, 1, "B");
  Value product = b.create<MatMulOp>(lhs, rhs);
  double alpha = node.real("alpha", 1);
  return alpha == 1 ? product : b.mul(product, b.weakFloat(alpha));
}

// clang-format off
static constexpr Operator kOperators[] = {
    {"com.microsoft.BiasGelu", 1, 2, Floats, importWithBias<GeluOp>},
    {"com.microsoft.EmbedLayerNormalization", 1, {1, 9}, Numbers,
     importEmbedLayerNormalization, {1, 3}},
    {"com.microsoft.FastGelu", 1, {1, 2}, Floats, importWithBias<GeluTanhOp>},
    {"com.microsoft.FusedMatMul", 1, 2, Floats, importFusedMatMul},
    {"com.microsoft.Gelu", 1, 1, Floats, importUnary<GeluOp>},
    {"com.microsoft.QEmbedLayerNormalization", 1, {1, 18}, Numbers,
     importQEmbedLayerNormalization, {1, 2}},
    {"com.microsoft.QuickGelu", 1, 1, Floats, importQuickGelu},
    {"com.microsoft.SimplifiedLayerNormalization", 1, 2, Floats,
     importSimplifiedLayerNormalization, {1, 2}},
    {"com.microsoft.SkipLayerNormalization", 1, {3, 5}, Floats,
     importSkipLayerNormalization, {1, 4}},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, {3, 4}, Floats,
     importSkipSimplifiedLayerNormalization, {1, 4}},
    // ONNX Runtime registers this one in the standard domain, although the standard lacks it.
    {"SimplifiedLayerNormalization", 1, 2, Floats, importSimplifiedLayerNormalization, {1, 2}},
};
// clang-format on

ArrayRef<Operator> contribLayerOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
