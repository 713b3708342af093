// Normalisations, softmax and attention.

#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/compose/Windows.h"
#include "lib/frontends/torch/ops/Operands.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

/// Sets the results that hold the mean over `axes` and the reciprocal of the deviation, in `shape`.
static void setStatistics(Node &node, Formula x, Axes axes, ArrayRef<Dim> shape, double epsilon) {
  if (!x || node.resultCount() < 3 || (!node.isUsed(1) && !node.isUsed(2)))
    return;
  auto [mean, centred, variance] = measure(x.to(widened(elementOf(x))), axes);
  node.setResult(1, mean.reshape(shape).to(node.resultElement(1)));
  Formula inverse = variance.like(1) / (variance + epsilon).sqrt();
  node.setResult(2, inverse.reshape(shape).to(node.resultElement(2)));
}

static Formula normalize(Formula x, int64_t axis, double epsilon) {
  return x.apply<LayerNormOp>(axis, APFloat(epsilon));
}

/// Applies `weight` and `bias`, where given, once `place` has shaped them. They may be wider than
/// the result.
static Value scaleAndShift(Node &node, Formula x, function_ref<Value(StringRef)> place) {
  if (node.has("weight"))
    x = x * place("weight");
  if (node.has("bias"))
    x = x + place("bias");
  return x.to(node.resultElement());
}

static Value scaleChannels(Node &node, Formula x) {
  if (!x)
    return {};
  return scaleAndShift(node, x, [&](StringRef name) {
    Value vector = node.vector(node.tensor(name), shapeOf(x)[1], name, "channels");
    return alongAxis(x.builder(), vector, 1, rankOf(x));
  });
}

//===----------------------------------------------------------------------===//
// Norms over channels
//===----------------------------------------------------------------------===//

static Value normalizeByRunningStatistics(Node &node, Builder &b, Value x, double epsilon) {
  Type wide = widened(elementOf(x));
  auto parameter = [&](StringRef name, std::optional<double> fallback = std::nullopt) {
    if (fallback && !node.has(name))
      return b.broadcast(b.constant(*fallback, wide), {shapeOf(x)[1]});
    return node.vector(node.operand(name, wide), shapeOf(x)[1], name, "channels");
  };
  Value mean = parameter("running_mean"), variance = parameter("running_var");
  Value scale = parameter("weight", 1), bias = parameter("bias", 0);
  // There are no statistics of the batch, and the running ones stay as they are.
  for (size_t index = 1; index < node.resultCount(); ++index)
    node.setResult(index, index < 3 ? zerosOf(b, {0}, node.resultElement(index))
                                    : node.tensor(index == 3 ? "running_mean" : "running_var"));
  return normalizeChannels(b, x, mean, variance, scale, bias, epsilon);
}

/// A layer that tracks no statistics takes the input's own, even in evaluation mode.
static Value importBatchOrInstanceNorm(Node &node, Builder &b) {
  Formula x(b, node.tensor("input"));
  double epsilon = node.real("eps");
  node.dismiss({"momentum", "cudnn_enabled"});
  if (!node.requireRank(x, 2, kAnyRank))
    return {};
  if (!node.flag("training") && !node.flag("use_input_stats"))
    return normalizeByRunningStatistics(node, b, x, epsilon);
  if (node.has("running_mean") || node.has("running_var"))
    return node.failInTraining();

  Integers axes = axesFrom(2, x);
  axes.insert(axes.begin(), 0);
  setStatistics(node, x, axes, {shapeOf(x)[1]}, epsilon);
  if (rankOf(x) > 2 && (node.name() == "instance_norm" || shapeOf(x)[0] == 1))
    return scaleChannels(node, normalize(x, 2, epsilon));
  auto [mean, centred, variance] = measure(x.to(widened(elementOf(x))), axes);
  return scaleChannels(node, centred / (variance + epsilon).sqrt());
}

static Value importGroupNorm(Node &node, Builder &b) {
  Formula x(b, node.tensor("input"));
  int64_t groups = node.integer(node.has("group") ? "group" : "num_groups");
  double epsilon = node.real("eps", 1e-5);
  node.dismiss({"N", "C", "HxW", "cudnn_enabled"});
  if (!node.requireRank(x, 2, kAnyRank) || !requireGroups(node, shapeOf(x)[1], groups, "channels"))
    return {};
  ArrayRef<Dim> shape = shapeOf(x);
  Formula grouped =
      x.reshape({shape[0], groups, floorDiv(shape[1], groups) * product(shape.drop_front(2))});
  setStatistics(node, grouped, {2}, {shape[0], groups}, epsilon);
  return scaleChannels(node, normalize(grouped, 2, epsilon).reshape(shape));
}

//===----------------------------------------------------------------------===//
// Norms over the last axes
//===----------------------------------------------------------------------===//

/// The first axis of `normalized_shape`.
static std::optional<int64_t> readNormalized(Node &node, Value x) {
  auto count = int64_t(node.dims("normalized_shape").size());
  return node.requireRank(x, count, kAnyRank) ? std::optional(rankOf(x) - count) : std::nullopt;
}

static Value importLayerNorm(Node &node, Builder &b) {
  Formula x(b, node.tensor("input"));
  double epsilon = node.real("eps", 1e-5);
  node.dismiss({"cudnn_enable"});
  std::optional<int64_t> axis = readNormalized(node, x);
  if (!axis)
    return {};
  Shape kept(shapeOf(x).take_front(*axis));
  kept.resize(rankOf(x), 1);
  setStatistics(node, x, axesFrom(*axis, x), kept, epsilon);
  return scaleAndShift(node, normalize(x, *axis, epsilon),
                       [&](StringRef name) { return node.tensor(name); });
}

static Value importRmsNorm(Node &node, Builder &b) {
  Formula x(b, widen(b, node.tensor("input")));
  std::optional<int64_t> axis = readNormalized(node, x);
  if (!axis)
    return {};
  double epsilon = node.real("eps", elementOf(x).isF64() ? 0x1p-52 : 0x1p-23);
  Formula size = ((x * x).reduce<ReduceMeanOp>(axesFrom(*axis, x)) + epsilon).sqrt();
  if (node.resultCount() > 1)
    node.setResult(1, (size.like(1) / size).to(node.resultElement(1)));
  return scaleAndShift(node, x / size, [&](StringRef name) { return node.tensor(name); });
}

/// The norm is over all axes but `dim`, and over all of them for -1.
static Value importWeightNorm(Node &node, Builder &b) {
  Formula direction(b, node.tensor("v"));
  Integers axes = axesFrom(0, direction);
  if (node.integer("dim", 0) != -1)
    llvm::erase(axes, node.axis("dim", direction, 0).value_or(0));
  Formula size = vectorNorm(direction, axes, 2);
  if (node.resultCount() > 1)
    node.setResult(1, size.to(node.resultElement(1)));
  return (direction * (size.like(node.tensor("g")) / size)).to(node.resultElement());
}

//===----------------------------------------------------------------------===//
// Softmax and attention
//===----------------------------------------------------------------------===//

static Value softmax(Builder &b, Value x, int64_t axis) { return b.create<SoftmaxOp>(x, axis); }

/// A row that is all minus infinity gives zeros.
static Value safeSoftmax(Builder &b, Value x, int64_t axis) {
  Formula isSeen = ~Formula(b, x).equals(-HUGE_VAL);
  return Formula(b, softmax(b, x, axis)).unless(~isSeen.like(anyAlong(b, isSeen, axis)), 0);
}

template <Value (*alongRows)(Builder &, Value, int64_t)>
static Value importSoftmax(Node &node, Builder &b) {
  node.dismiss({"half_to_float"});
  std::optional<Along> along = readAlong(node, b, node.operand("self", node.resultElement()));
  return along ? along->restore(alongRows(b, along->x, along->axis)) : nullptr;
}

/// What is added to the scores, or null. A causal mask counts from the first query and key.
static Value readAttentionMask(Node &node, Builder &b, Value query, Value key) {
  Type element = elementOf(query);
  Value mask = node.optionalTensor("attn_mask"), visible;
  if (mask && isBool(elementOf(mask)))
    std::swap(mask, visible);
  if (node.flag("is_causal")) {
    Formula causal =
        Formula::count(b, shapeOf(key).end()[-2]) <= Formula::count(b, shapeOf(query).end()[-2], 1);
    visible = visible ? causal & visible : causal;
  }
  mask = b.cast(mask, element);
  return visible ? Formula(b, mask ? mask : b.constant(0, element)).where(visible, -HUGE_VAL)
                 : mask;
}

/// Splits the axis of heads into `[groups, heads in a group]`.
static Value inGroups(Builder &b, Value x, const Dim &groups) {
  if (!x || rankOf(x) < 3)
    return x;
  ArrayRef<Dim> shape = shapeOf(x);
  const Dim &heads = shape.end()[-3];
  Shape split = heads == 1 ? Shape{1, 1} : Shape{groups, floorDiv(heads, maxOf(groups, 1))};
  return b.reshape(x, joinShapes({shape.drop_back(3), split, shape.take_back(2)}));
}

/// Query heads that share a key head become a batch axis along which keys and values broadcast, so
/// no cache is ever repeated.
static Value importAttention(Node &node, Builder &b) {
  Formula query(b, node.tensor("query")), key(b, node.tensor("key"));
  Formula value(b, node.tensor("value"));
  bool shares = node.flag("enable_gqa");
  for (Value operand : {query, key, value})
    if (!node.requireRank(operand, shares ? 3 : 2, kAnyRank, "each of query, key and value"))
      return {};
  if (node.real("dropout_p", 0) != 0)
    return node.failInTraining();
  const Dim &depth = shapeOf(query).back();
  double scale =
      node.real("scale", 1 / std::sqrt(std::max<int64_t>(depth.asConstant().value_or(1), 1)));
  Value mask = readAttentionMask(node, b, query, key);
  if (!node.has("scale") && !depth.isConstant()) {
    Formula wide(b, widen(b, query));
    query = (wide / wide.like(depth).sqrt()).to(elementOf(query));
  }
  // Only a mask from the model can hide all keys from a query.
  bool mayBlind = node.has("attn_mask");
  auto headsOf = [](Value x) { return shapeOf(x).end()[-3]; };
  if (!shares || !query || (headsOf(key) == headsOf(query) && headsOf(value) == headsOf(query)))
    return b.attention(query, key, value, mask, scale, mayBlind);

  if (headsOf(key) != headsOf(value)) {
    key = key.repeat(rankOf(key) - 3, floorDiv(headsOf(query), maxOf(headsOf(key), 1)));
    value = value.repeat(rankOf(value) - 3, floorDiv(headsOf(query), maxOf(headsOf(value), 1)));
    return b.attention(query, key, value, mask, scale, mayBlind);
  }
  Value queries = inGroups(b, query, headsOf(key));
  Value keys = withUnitAxis(b, key, rankOf(key) - 2);
  Value values = withUnitAxis(b, value, rankOf(value) - 2);
  Value result =
      b.attention(queries, keys, values, inGroups(b, mask, headsOf(key)), scale, mayBlind);
  if (!result)
    return {};
  ArrayRef<Dim> shape = shapeOf(result);
  return b.reshape(result, joinShapes({shape.drop_back(4), headsOf(query), shape.take_back(2)}));
}

static constexpr Operator kOperators[] = {
    {"batch_norm native_batch_norm instance_norm", importBatchOrInstanceNorm},
    {"_native_batch_norm_legit _native_batch_norm_legit_functional", importBatchOrInstanceNorm},
    {"_native_batch_norm_legit_no_training", importBatchOrInstanceNorm},
    {"group_norm native_group_norm", importGroupNorm},
    {"layer_norm native_layer_norm", importLayerNorm},
    {"log_softmax _log_softmax special_log_softmax", importSoftmax<logSoftmax>},
    {"rms_norm _fused_rms_norm", importRmsNorm},
    {"_safe_softmax", importSoftmax<safeSoftmax>},
    {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", importAttention},
    {"softmax _softmax special_softmax", importSoftmax<softmax>},
    {"_weight_norm _weight_norm_interface", importWeightNorm},
};

ArrayRef<Operator> normOperators() { return kOperators; }

} // namespace ingot::frontends::torch
