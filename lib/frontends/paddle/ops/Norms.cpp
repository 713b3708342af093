// Normalisations.

#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/compose/Windows.h"
#include "lib/frontends/paddle/Operators.h"

namespace ingot::frontends::paddle {
using namespace graph;
using graph::Builder;

static Formula normalize(Node &node, Formula x, int64_t axis) {
  return x.apply<LayerNormOp>(axis, APFloat(node.real("epsilon", 1e-5)));
}

/// Applies `scale` and `bias`, where given. They are vectors that stand for `shape`, and may be
/// wider than `x`.
static Value scaleAndShift(Node &node, Formula x, ArrayRef<Dim> shape) {
  auto read = [&](StringRef name) {
    return x.like(node.vector(node.tensor(name), product(shape), name, "features")).reshape(shape);
  };
  Formula result = node.tensor("scale") ? x * read("scale") : x;
  result = node.tensor("bias") ? result + read("bias") : result;
  return x ? result.to(elementOf(x)) : x;
}

static Shape channelShape(Value x) {
  Shape shape(rankOf(x) - 1, 1);
  shape[0] = shapeOf(x)[1];
  return shape;
}

static Value importBatchNorm(Node &node, Builder &b) {
  node.dismiss({"momentum"});
  Images images(node, b, 2);
  bool isTest = node.flag("is_test"), measures = node.flag("trainable_statistics");
  if (!node.flag("use_global_stats") && (!isTest || measures))
    return node.fail("was saved in training mode; call eval() on the model before saving it");
  if (!images.x)
    return {};
  const Dim &channels = shapeOf(images.x)[1];
  Type wide = elementOf(node.tensor("variance"));
  auto read = [&](StringRef name, double fallback = 0) {
    Value given = node.tensor(name);
    return given ? node.vector(given, channels, name, "channels")
                 : b.broadcast(b.constant(fallback, wide), channels);
  };
  Value mean = read("mean"), variance = read("variance"), scale = read("scale", 1),
        bias = read("bias");
  return images.restore(
      normalizeChannels(b, images.x, mean, variance, scale, bias, node.real("epsilon", 1e-5)));
}

static Value importInstanceNorm(Node &node, Builder &b) {
  node.dismiss({"momentum"});
  Images images(node, b);
  return images.x ? images.restore(
                        scaleAndShift(node, normalize(node, images.x, 2), channelShape(images.x)))
                  : nullptr;
}

static Value importGroupNorm(Node &node, Builder &b) {
  Images images(node, b, 2);
  int64_t groups = node.integer("groups", 1);
  if (!images.x || !requireGroups(node, shapeOf(images.x)[1], groups, "channels"))
    return {};
  ArrayRef<Dim> shape = shapeOf(images.x);
  Formula grouped =
      images.x.reshape({shape[0], groups, floorDiv(shape[1], groups) * product(images.space())});
  return images.restore(
      scaleAndShift(node, normalize(node, grouped, 2).reshape(shape), channelShape(images.x)));
}

static Value importLayerNorm(Node &node, Builder &b) {
  Formula x(b, node.tensor("x"));
  int64_t axis = node.axisOf(x, "begin_norm_axis", 1);
  return scaleAndShift(node, normalize(node, x, axis), shapeOf(x).drop_front(axis));
}

static constexpr Operator kOperators[] = {
    {"batch_norm sync_batch_norm", "x mean variance scale? bias?", importBatchNorm},
    {"group_norm", "x scale? bias?", importGroupNorm},
    {"instance_norm", "x scale? bias?", importInstanceNorm},
    {"layer_norm", "x scale? bias?", importLayerNorm},
};

ArrayRef<Operator> normOperators() { return kOperators; }

} // namespace ingot::frontends::paddle
