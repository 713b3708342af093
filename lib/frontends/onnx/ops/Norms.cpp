// Normalisations and softmax.

#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/compose/Statistics.h"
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
  bool givesStatistics = llvm::any_of(llvm::seq<size_t>(1, node.outputCount()),
                                      [&](size_t index) { return node.hasOutput(index); });
  bool training = node.opset() >= 14 ? node.flag("training_mode") : givesStatistics;
  if (givesStatistics && !training)
    return node.fail("gives statistics only in training mode");
  if (node.opset() < 9 && !node.flag("spatial", true))
    return node.fail("spatial = 0 is not supported");
  double momentum = node.real("momentum", 0.9F);

  // The parameters may have other float types than the input.
  Type element = elementOf(x), wide = element.isF64() ? element : Float32Type::get(b.getContext());
  Dim channels = rankOf(x) > 1 ? shapeOf(x)[1] : 1;
  auto parameter = [&](size_t index, StringRef role) {
    return b.cast(node.vector(node.input(index), channels, role, "channels"), wide);
  };
  Value scale = parameter(1, "scale"), bias = parameter(2, "bias");
  Value mean = parameter(3, "mean"), variance = parameter(4, "variance");
  if (training) {
    Integers axes = axesFrom(2, x);
    axes.insert(axes.begin(), 0);
    auto [batchMean, centred, batchVariance] = measure({b, b.cast(x, wide)}, axes);
    auto update = [&](size_t output, Value running, Formula current) {
      Formula next =
          current.reshape({channels}) * (1 - momentum) + current.like(running) * momentum;
      if (node.hasOutput(output))
        node.setOutput(output, next.to(elementOf(node.input(output + 2))));
    };
    update(1, mean, batchMean);
    update(2, variance, batchVariance);
    Formula normal = centred / (batchVariance + readEpsilon(node)).sqrt();
    return (normal * alongAxis(b, scale, 1, rankOf(x)) + alongAxis(b, bias, 1, rankOf(x)))
        .to(element);
  }
  return normalizeChannels(b, x, mean, variance, scale, bias, readEpsilon(node));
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

static Value importMeanVarianceNormalization(Node &node, Builder &b) {
  Value x = node.input(0);
  std::optional<Integers> axes =
      node.axes(node.integers("axes").value_or(Integers{0, 2, 3}), rankOf(x));
  if (!axes)
    return {};
  llvm::sort(*axes);
  Moments moments = measure({b, widen(b, x)}, axes->empty() ? axesFrom(0, x) : *axes);
  return (moments.centred / (moments.variance.sqrt() + 1e-9)).to(elementOf(x));
}

static Value importLpNormalization(Node &node, Builder &b) {
  Formula x(b, widen(b, node.input(0)));
  std::optional<int64_t> axis = node.axis(node.integer("axis", -1), rankOf(x));
  int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2)
    return node.fail("'p' is {0}, but must be 1 or 2", p);
  if (!axis)
    return {};
  Formula norm = p == 1 ? x.abs().sum(*axis) : (x * x).sum(*axis).sqrt();
  return (x / norm).unless(norm.equals(0), 0).to(elementOf(node.input(0)));
}

static Value importLRN(Node &node, Builder &b) {
  Formula x(b, widen(b, node.input(0)));
  if (!node.requireRank(x, 2) || !node.require("size"))
    return {};
  int64_t size = node.integer("size", 1);
  if (size < 1 || size > INT32_MAX)
    return node.fail("'size' is {0}, but must be at least 1 and fit 32 bits", size);
  Formula mean = meanSquareOfChannels(x, size);
  Formula base = mean * node.real("alpha", 1e-4F) + node.real("bias", 1);
  return (x / base.pow(node.real("beta", 0.75))).to(elementOf(node.input(0)));
}

static Value softmax(Builder &b, Value x, int64_t axis) { return b.create<SoftmaxOp>(x, axis); }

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
    {"LpNormalization", 1, 1, Floats, importLpNormalization},
    {"LRN", 1, 1, Floats, importLRN},
    {"MeanVarianceNormalization", 9, 1, Floats, importMeanVarianceNormalization},
    {"RMSNormalization", 23, 2, Floats, importRMSNormalization},
    {"Softmax", 1, 1, Floats, importSoftmax<softmax>},
};

ArrayRef<Operator> normOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
