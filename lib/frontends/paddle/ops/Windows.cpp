// Convolutions and pools.

#include "lib/frontends/Limits.h"
#include "lib/frontends/compose/Adaptive.h"
#include "lib/frontends/compose/Detection.h"
#include "lib/frontends/paddle/Operators.h"

namespace ingot::frontends::paddle {
using namespace graph;
using graph::Builder;

/// `count` numbers of at least `least`, which is also their default.
static Integers readPerAxis(Node &node, StringRef name, size_t count, int64_t least) {
  Integers values = node.integers(name);
  auto fits = [&](int64_t value) { return value >= least && value <= INT32_MAX; };
  if (values.size() == count && llvm::all_of(values, fits))
    return values;
  if (!values.empty())
    node.fail("'{0}' is {1}, but must be {2} numbers from {3} up that fit 32 bits", name,
              toString(Shape(ArrayRef(values))), count, least);
  return Integers(count, least);
}

/// `paddings` has one amount for each axis, or those before and after each in turn. SAME overrides
/// it, and the dilations too.
static Sliding readSliding(Node &node, ArrayRef<Dim> space, ArrayRef<Dim> window) {
  size_t rank = space.size(), sides = node.integers("paddings").size() == 2 * rank ? 2 : 1;
  Sliding sliding{.space = Shape(space),
                  .window = Shape(window),
                  .strides = readPerAxis(node, "strides", rank, 1),
                  .dilations = readPerAxis(node, "dilations", rank, 1),
                  .ceilMode = node.flag("ceil_mode")};
  Integers pads = readPerAxis(node, "paddings", sides * rank, 0);
  StringRef algorithm = node.choice("padding_algorithm", {"EXPLICIT", "SAME", "VALID"});
  for (size_t axis = 0; axis < rank; ++axis) {
    sliding.before.push_back(algorithm == "VALID" ? 0 : pads[axis * sides]);
    sliding.after.push_back(algorithm == "VALID" ? 0 : pads[axis * sides + sides - 1]);
  }
  if (algorithm == "SAME") {
    sliding.dilations.assign(rank, 1);
    sliding.padToSame(/*upper=*/true);
  }
  return sliding;
}

/// What `output_size` or `output_padding` adds to each axis of a transposed convolution.
static Shape readExtra(Node &node, const Sliding &sliding) {
  Shape extra(ArrayRef<int64_t>(readPerAxis(node, "output_padding", sliding.space.size(), 0)));
  Shape sizes = node.dims("output_size", Sign::NonNegative);
  if (!sizes.empty() && (sizes.size() != extra.size() || !llvm::all_of(sizes, fitsExtent))) {
    node.fail("'output_size' is {0}, but the input has {1} spatial axes", toString(sizes),
              extra.size());
    return extra;
  }
  for (auto [axis, size] : llvm::enumerate(sizes))
    extra[axis] = size - (sliding.space[axis] - 1) * sliding.strides[axis] - sliding.span(axis) +
                  sliding.before[axis] + sliding.after[axis];
  return extra;
}

static Value importConvolution(Node &node, Builder &b) {
  Images images(node, b);
  Formula filter(b, images.x ? ofRank(node, node.tensor("filter"), rankOf(images.x), "filter")
                             : nullptr);
  if (!filter)
    return {};
  Sliding sliding = readSliding(node, images.space(), shapeOf(filter).drop_front(2));
  int64_t groups = node.integer("groups", 1);
  if (!node.op.type.ends_with("transpose"))
    return images.restore(convolve(images.x, filter, sliding, groups));
  return images.restore(
      convolveTransposed(node, images.x, filter, sliding, groups, readExtra(node, sliding)));
}

static Value importDeformedConvolution(Node &node, Builder &b) {
  node.dismiss({"im2col_step"});
  Formula x(b, ofRank(node, node.tensor("x"), 4, "x"));
  Formula filter(b, ofRank(node, node.tensor("filter"), 4, "filter"));
  if (!x || !filter)
    return {};
  Sliding sliding = readSliding(node, shapeOf(x).drop_front(2), shapeOf(filter).drop_front(2));
  Deformation deformation{node.tensor("offset"), node.tensor("mask"),
                          node.integer("deformable_groups", 1)};
  return convolveDeformed(node, x, filter, sliding, node.integer("groups", 1), deformation);
}

/// Here `paddings` lists all amounts before, and then all after.
static Value importUnfold(Node &node, Builder &b) {
  Formula x(b, ofRank(node, node.tensor("x"), 4, "x"));
  Integers pads = readPerAxis(node, "paddings", 4, 0),
           window = readPerAxis(node, "kernel_sizes", 2, 1);
  if (!x || !node.requireTractable(Shape(ArrayRef(window)), elementOf(x)))
    return {};
  return listWindows(node, x,
                     {.space = Shape(shapeOf(x).drop_front(2)),
                      .window = Shape(ArrayRef(window)),
                      .strides = readPerAxis(node, "strides", 2, 1),
                      .dilations = readPerAxis(node, "dilations", 2, 1),
                      .before = {pads[0], pads[1]},
                      .after = {pads[2], pads[3]}});
}

//===----------------------------------------------------------------------===//
// Pools
//===----------------------------------------------------------------------===//

/// Unlike other frameworks, Paddle keeps a last window that holds no cell, and gives no useful
/// value there.
static bool requireCells(Node &node, const Sliding &sliding) {
  constexpr StringLiteral kNeed = "with ceil_mode, the last window must start within the input";
  for (auto [axis, stride] : llvm::enumerate(sliding.strides)) {
    Dim reach = sliding.before[axis] + sliding.space[axis];
    if (!sliding.ceilMode || provablyAtMost(sliding.after[axis] + stride, sliding.span(axis)))
      continue;
    Dim lastStart = ceilDiv(reach + sliding.after[axis] - sliding.span(axis), stride) * stride;
    if (!node.checks().atMost(lastStart + 1, reach, kNeed)) {
      node.fail("{0}, but starts at {1} of {2}", kNeed, lastStart - sliding.before[axis],
                sliding.space[axis]);
      return false;
    }
  }
  return true;
}

/// Gives the maxima, and sets their places in each plane where the operator has that result.
static Value withPlaces(Node &node, Formula x, Formula maxima, function_ref<Formula()> positions) {
  if (maxima && node.op.type.ends_with("with_index"))
    node.setResult(1, Value(placesOfMaxima(x, maxima, positions(), /*takesLastNaN=*/false)
                                .reshape(shapeOf(maxima))
                                .to(signedType(x.builder().getContext(), 32))));
  return maxima;
}

/// `kernel_size` is the size of the result.
static Value poolAdaptively(Node &node, const Images &images, bool takesMaxima, bool isGlobal) {
  node.dismiss({"kernel_size", "strides", "paddings", "padding_algorithm", "ceil_mode"});
  Shape counts =
      isGlobal ? Shape(images.space().size(), 1) : node.dims("kernel_size", Sign::NonNegative);
  if (counts.size() != images.space().size() ||
      llvm::any_of(counts, [](const Dim &count) { return isLess(count, 1) == 1; }))
    return node.fail("cannot pool {0} to {1}", typeOf(images.x).str(), toString(counts));
  if (!node.requireTractable(counts, elementOf(images.x)))
    return {};
  if (!takesMaxima)
    return averageAdaptively(images.x, counts);
  return withPlaces(node, images.x, maximizeAdaptively(images.x, counts),
                    [&] { return adaptivePositions(images.x.builder(), images.space(), counts); });
}

static Value importPool(Node &node, Builder &b) {
  Images images(node, b);
  bool takesMaxima = node.choice("pooling_type", {"max", "avg"}) == "max";
  bool countsPadding = !node.flag("exclusive", true), isGlobal = node.flag("global_pooling");
  if (!images.x)
    return {};
  if (node.flag("adaptive") || isGlobal)
    return images.restore(poolAdaptively(node, images, takesMaxima, isGlobal));

  if (!node.has("kernel_size"))
    return node.fail("needs 'kernel_size'");
  Shape window(ArrayRef<int64_t>(readPerAxis(node, "kernel_size", images.space().size(), 1)));
  Sliding sliding = readSliding(node, images.space(), window);
  if (!node.requireTractable(window, elementOf(images.x)) || !requireCells(node, sliding))
    return {};
  // Paddle's own divisor then differs between its CPU and GPU kernels.
  if (!takesMaxima && countsPadding && sliding.before != sliding.after)
    return node.fail("exclusive=False is supported only with the same padding on both sides");
  if (!takesMaxima)
    return images.restore(averageWindows(images.x, sliding, countsPadding));
  Formula maxima = maximizeWindows(images.x, sliding);
  return images.restore(withPlaces(
      node, images.x, maxima, [&] { return sliding.positions(b, shapeOf(maxima).drop_front(2)); }));
}

static constexpr Operator kOperators[] = {
    {"conv2d conv3d depthwise_conv2d", "x filter", importConvolution},
    {"conv2d_transpose conv3d_transpose depthwise_conv2d_transpose", "x filter output_size?",
     importConvolution},
    {"deformable_conv", "x offset filter mask?", importDeformedConvolution},
    {"max_pool2d_with_index max_pool3d_with_index pool2d pool3d", "x kernel_size?", importPool},
    {"unfold", "x", importUnfold},
};

ArrayRef<Operator> windowOperators() { return kOperators; }

} // namespace ingot::frontends::paddle
