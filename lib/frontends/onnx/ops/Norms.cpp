// Normalisations and softmax.

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

static double readEpsilon(Node &node) { return node.real("epsilon", 1e-5F); }

/// Statistics are always taken in at least f32, which is what the default asks for.
static void checkStashType(Node &node) {
  int64_t stashType = node.integer("stash_type", 1);
  Type stash = convertDataType(node.input(0).getContext(), stashType);
  if (!stash || !(stash.isF32() || stash == elementOf(node.input(0))))
    node.fail("the stash_type {0} is not supported", dataTypeName(stashType));
}

static Value normalize(Node &node, Builder &b, Value x, int64_t axis) {
  return b.create<LayerNormOp>(x, axis, APFloat(readEpsilon(node)));
}

/// Applies the scale and the bias of inputs 1 and 2 along axis 1.
static Value scaleAndShift(Node &node, Builder &b, Value x, StringRef counted) {
  if (!x)
    return {};
  auto parameter = [&](size_t index, StringRef role) {
    return alongAxis(b, node.vector(node.input(index), shapeOf(x)[1], role, counted), 1, rankOf(x));
  };
  Value scaled = b.mul(x, parameter(1, "scale"));
  return b.add(scaled, parameter(2, "bias"));
}

static Value importBatchNormalization(Node &node, Builder &b) {
  Value x = node.input(0);
  if (!node.requireRank(x, 1))
    return {};
  // Before the attribute existed, asking for the statistics was what chose training mode.
  bool training = node.opset() >= 14 && node.flag("training_mode");
  for (size_t index = 1; index < node.outputCount(); ++index)
    training |= node.hasOutput(index);
  if (training)
    return node.fail("training mode is not supported; export the model in evaluation mode");
  if (node.opset() < 9 && !node.flag("spatial", true))
    return node.fail("spatial = 0 is not supported");
  node.dismiss("momentum");

  // The parameters may have other float types than the input.
  Type element = elementOf(x), wide = element.isF64() ? element : Float32Type::get(b.getContext());
  Dim channels = rankOf(x) > 1 ? shapeOf(x)[1] : 1;
  auto parameter = [&](size_t index, StringRef role) {
    return b.cast(node.vector(node.input(index), channels, role, "channels"), wide);
  };
  Value scale = parameter(1, "scale"), bias = parameter(2, "bias");
  Value mean = parameter(3, "mean"), variance = parameter(4, "variance");
  Value factor = b.div(scale, b.create<SqrtOp>(b.add(variance, b.weakFloat(readEpsilon(node)))));
  Value offset = b.sub(bias, b.mul(mean, factor));
  Value scaled = b.mul(x, alongAxis(b, b.cast(factor, element), 1, rankOf(x)));
  return b.add(scaled, alongAxis(b, b.cast(offset, element), 1, rankOf(x)));
}

static Value importInstanceNormalization(Node &node, Builder &b) {
  Value x = node.input(0);
  if (!node.requireRank(x, 3))
    return {};
  return scaleAndShift(node, b, normalize(node, b, x, 2), "channels");
}

static Value importGroupNormalization(Node &node, Builder &b) {
  Value x = node.input(0);
  if (!node.requireRank(x, 2) || !node.require("num_groups"))
    return {};
  ArrayRef<Dim> shape = shapeOf(x);
  int64_t groups = node.integer("num_groups", 1);
  if (groups < 1 ||
      !node.checks().equal(mod(shape[1], groups), 0, "the channels must divide into the groups"))
    return node.fail("{0} channels do not divide into {1} groups", shape[1], groups);
  Dim perGroup = floorDiv(shape[1], groups) * product(shape.drop_front(2));
  Value normal = normalize(node, b, b.reshape(x, {shape[0], groups, perGroup}), 2);
  if (node.opset() < 21)
    return b.reshape(scaleAndShift(node, b, normal, "groups"), shape);
  checkStashType(node);
  return scaleAndShift(node, b, b.reshape(normal, shape), "channels");
}

/// sqrt(mean(x^2) + epsilon)
static Value rootMeanSquare(Node &node, Builder &b, Value x, ArrayRef<int64_t> axes) {
  Value meanSquare = b.create<ReduceMeanOp>(b.mul(x, x), axes);
  return b.create<SqrtOp>(b.add(meanSquare, b.weakFloat(readEpsilon(node))));
}

static Value importLayerNormalization(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<int64_t> axis = node.axis(node.integer("axis", -1), rankOf(x));
  if (!axis)
    return {};
  checkStashType(node);
  if (node.hasOutput(1) || node.hasOutput(2)) {
    Type stash = convertDataType(b.getContext(), node.integer("stash_type", 1));
    if (!stash)
      return {};
    Integers axes = axesFrom(*axis, x);
    Value wide = widen(b, x), mean = b.create<ReduceMeanOp>(wide, axes);
    node.setOutput(1, b.cast(mean, stash));
    if (node.hasOutput(2)) {
      Value deviation = rootMeanSquare(node, b, b.sub(wide, mean), axes);
      node.setOutput(2, b.cast(b.div(b.weakFloat(1), deviation), stash));
    }
  }
  Value normal = normalize(node, b, x, *axis);
  Value scaled = b.mul(normal, node.broadcastable(node.input(1), shapeOf(x), "scale"));
  Value bias = node.input(2);
  return bias ? b.add(scaled, node.broadcastable(bias, shapeOf(x), "bias")) : scaled;
}

static Value importRMSNormalization(Node &node, Builder &b) {
  Value x = node.input(0), scale = node.input(1);
  std::optional<int64_t> axis = node.axis(node.integer("axis", -1), rankOf(x));
  if (!axis)
    return {};
  checkStashType(node);
  Value wide = widen(b, x);
  Value normal = b.div(wide, rootMeanSquare(node, b, wide, axesFrom(*axis, x)));
  return b.mul(b.cast(b.cast(normal, elementOf(x)), elementOf(scale)),
               node.broadcastable(scale, shapeOf(x), "scale"));
}

static Value softmax(Builder &b, Value x, int64_t axis) { return b.create<SoftmaxOp>(x, axis); }

/// The logarithm of a softmax would be minus infinity wherever that underflows.
static Value logSoftmax(Builder &b, Value x, int64_t axis) {
  Value wide = widen(b, x), shifted = b.sub(wide, b.create<ReduceMaxOp>(wide, Integers{axis}));
  Value sum = b.create<ReduceSumOp>(b.create<ExpOp>(shifted), Integers{axis});
  return x ? b.cast(b.sub(shifted, b.create<LogOp>(sum)), elementOf(x)) : nullptr;
}

template <Value (*alongRows)(Builder &, Value, int64_t)>
static Value importSoftmax(Node &node, Builder &b) {
  Value x = node.input(0);
  // Before opset 13, a row spans `axis` and all later axes.
  bool flattens = node.opset() < 13;
  std::optional<int64_t> axis = node.axis(node.integer("axis", flattens ? 1 : -1), rankOf(x));
  if (!axis)
    return {};
  Shape rows(shapeOf(x));
  if (flattens) {
    rows[*axis] = product(shapeOf(x).drop_front(*axis));
    rows.truncate(*axis + 1);
  }
  return b.reshape(alongRows(b, b.reshape(x, rows), *axis), shapeOf(x));
}

static constexpr Operator kOperators[] = {
    {"BatchNormalization", 1, 5, Floats, importBatchNormalization, {1, 5}},
    {"GroupNormalization", 18, 3, Floats, importGroupNormalization},
    {"InstanceNormalization", 1, 3, Floats, importInstanceNormalization},
    {"LayerNormalization", 17, {2, 3}, Floats, importLayerNormalization, {1, 3}},
    {"LogSoftmax", 1, 1, Floats, importSoftmax<logSoftmax>},
    {"RMSNormalization", 23, 2, Floats, importRMSNormalization},
    {"Softmax", 1, 1, Floats, importSoftmax<softmax>},
};

ArrayRef<Operator> normOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
