// Convolution and pooling, and their inverses.

#include "lib/frontends/Limits.h"
#include "lib/frontends/onnx/ops/Sliding.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

static Value importConv(Node &node, Builder &b) {
  return addChannelBias(node, convolve(node, {b, node.input(0)}, node.input(1)), node.input(2));
}

static Value importConvTranspose(Node &node, Builder &b) {
  Formula x(b, node.input(0)), filter(b, node.input(1));
  std::optional<Sliding> sliding = readFilterSliding(node, filter, {});
  if (!sliding)
    return {};
  size_t rank = sliding->space.size();
  int64_t groups = node.integer("group", 1);
  if (!node.checks().equal(shapeOf(x)[1], shapeOf(filter)[0], "the filter must fit the input"))
    return node.fail("the input has {0} channels, but the filter is {1}", shapeOf(x)[1],
                     typeOf(filter).str());
  std::optional<Integers> extra = readPerAxis(node, "output_padding", rank, 0), stated;
  // Some exporters list the batch and the channels too.
  if (std::optional<Integers> listed = node.integers("output_shape"))
    stated = readPerAxis(node, "output_shape", listed->size() == rank + 2 ? rank + 2 : rank, 0);
  if (!extra || !requireGroups(node, shapeOf(filter)[0], groups, "channels"))
    return {};

  Formula full = convolveByPhases(node, x, filter, *sliding, groups);
  if (!full)
    return {};
  StringRef autoPad = readAutoPad(node);
  Shape before(2, 0), after(2, 0);
  for (auto [axis, extent] : llvm::enumerate(sliding->space)) {
    int64_t stride = sliding->strides[axis];
    Dim natural = (extent - 1) * stride + sliding->span(axis) + (*extra)[axis];
    Dim cut = sliding->before[axis], size = natural - cut - sliding->after[axis];
    if (stated || autoPad.starts_with("SAME")) {
      size = stated ? ArrayRef(*stated).take_back(rank)[axis] : extent * stride;
      Dim total = maxOf(natural - size, 0);
      cut = autoPad == "SAME_UPPER" ? floorDiv(total, 2) : ceilDiv(total, 2);
    }
    before.push_back(cut * -1);
    after.push_back(cut + size - shapeOf(full)[axis + 2]);
  }
  return addChannelBias(node, {b, b.pad(full, x.like(0), before, after)}, node.input(2));
}

static Value importCol2Im(Node &node, Builder &b) {
  Formula x(b, node.input(0));
  if (rankOf(x) != 3)
    return node.fail("the input must have a rank of 3, but is {0}", typeOf(x).str());
  std::optional<Shape> space = node.symbolicInput(1, "image_shape", Sign::NonNegative);
  std::optional<Shape> window = node.symbolicInput(2, "block_shape", Sign::NonNegative);
  if (!space || !window || !node.requireTractable(*space, elementOf(x)) ||
      !node.requireTractable(*window, elementOf(x)))
    return {};
  auto isExtent = [&](const Dim &extent) {
    return node.checks().atMost(0, extent, "an extent cannot be negative");
  };
  if (space->empty() || space->size() != window->size() || !llvm::all_of(*space, isExtent))
    return node.fail(
        "'image_shape' is {0} and 'block_shape' {1}, but they must be shapes of one rank",
        toString(*space), toString(*window));
  std::optional<Sliding> sliding = readSliding(node, *space, *window, {.hasAutoPad = false});
  return sliding ? addWindows(node, x, *sliding) : nullptr;
}

//===----------------------------------------------------------------------===//
// Pools
//===----------------------------------------------------------------------===//

/// The position in all of `x` of the first cell of each window that holds its maximum.
static Value findMaxima(Formula x, Formula maxima, const Sliding &sliding, bool columnMajor) {
  ArrayRef<Dim> shape = shapeOf(maxima);
  Dim planes = shape[0] * shape[1], size = product(sliding.space);
  Formula positions = sliding.positions(x.builder(), shape.drop_front(2));
  Formula first = placesOfMaxima(x, maxima, positions, /*takesLastNaN=*/false), place = first;
  if (columnMajor) {
    place = first.like(0);
    Formula rest = first;
    for (const Dim &extent : llvm::reverse(sliding.space)) {
      place = place * extent + rest % maxOf(extent, 1);
      rest = rest / maxOf(extent, 1);
    }
  }
  return (place + Formula::count(x.builder(), planes, 2) * size)
      .where(first < size, -1)
      .reshape(shape);
}

static Value importMaxPool(Node &node, Builder &b) {
  bool isRecent = node.opset() >= 10;
  std::optional<Sliding> sliding =
      readPoolSliding(node, {.hasDilations = isRecent, .hasCeilMode = isRecent});
  if (!sliding)
    return {};
  Formula x(b, node.input(0));
  Formula maxima = maximizeWindows(x, *sliding);
  bool columnMajor = node.flag("storage_order");
  if (maxima && node.hasOutput(1) &&
      node.requireTractable(joinShapes({shapeOf(maxima), sliding->window}), elementOf(x)))
    node.setOutput(1, findMaxima(x, maxima, *sliding, columnMajor));
  return maxima;
}

/// The indices count in the shape that the attributes give. `output_shape` only adds zeros to that.
static Value importMaxUnpool(Node &node, Builder &b) {
  std::optional<Sliding> sliding =
      readPoolSliding(node, {.hasDilations = false, .hasAutoPad = false});
  if (!sliding)
    return {};
  Formula x(b, node.input(0));
  Formula indices(b, node.broadcastable(node.input(1), shapeOf(x), "I"));
  Shape shape(shapeOf(x).take_front(2));
  for (auto [axis, extent] : llvm::enumerate(sliding->space))
    shape.push_back((extent - 1) * sliding->strides[axis] + sliding->window[axis] -
                    sliding->before[axis] - sliding->after[axis]);
  if (!node.requireTractable(shape, elementOf(x)))
    return {};
  Dim count = product(shapeOf(x));
  Formula result = x.like(0)
                       .broadcast({product(shape)})
                       .apply<ScatterOp>(x.reshape({count}),
                                         indices.broadcast(shapeOf(x)).reshape({count}), "replace")
                       .reshape(shape);
  std::optional<Shape> stated = node.symbolicInput(2, "output_shape", Sign::NonNegative);
  if (!stated)
    return result;
  auto fits = [&](const Dim &least, const Dim &extent) {
    return fitsExtent(extent) &&
           node.checks().atMost(least, extent, "'output_shape' must hold the unpooled input");
  };
  if (!std::ranges::equal(shape, *stated, fits))
    return node.fail("'output_shape' is {0}, which does not hold {1}", toString(*stated),
                     toString(shape));
  for (auto [axis, extent] : llvm::enumerate(*stated))
    result = result.fit(int64_t(axis), extent);
  return result;
}

static Value importAveragePool(Node &node, Builder &b) {
  return averagePool(node, {b, node.input(0)},
                     {.hasDilations = node.opset() >= 19, .hasCeilMode = node.opset() >= 10});
}

/// The p-norm of the first input, where `add` sums what belongs together.
static Value poolNorm(Node &node, Builder &b, function_ref<Formula(Formula)> add) {
  int64_t p = node.integer("p", 2);
  if (p < 1)
    return node.fail("'p' is {0}, but must be at least 1", p);
  Formula x(b, widen(b, node.input(0)));
  Formula total = add(p == 1 ? x.abs() : p == 2 ? x * x : x.abs().pow(double(p)));
  Formula norm = p == 1 ? total : p == 2 ? total.sqrt() : total.pow(1 / double(p));
  return norm.to(elementOf(node.input(0)));
}

static Value importLpPool(Node &node, Builder &b) {
  bool isRecent = node.opset() >= 18;
  std::optional<Sliding> sliding =
      readPoolSliding(node, {.hasDilations = isRecent, .hasCeilMode = isRecent});
  if (!sliding)
    return {};
  return poolNorm(node, b, [&](Formula x) { return sumWindows(node, x, *sliding); });
}

static Value importGlobalLpPool(Node &node, Builder &b) {
  if (!node.requireRank(node.input(0), 3))
    return {};
  return poolNorm(node, b, [&](Formula x) { return x.sum(axesFrom(2, node.input(0))); });
}

template <typename Reduce>
static Value importGlobalPool(Node &node, Builder &b) {
  Value x = node.input(0);
  return node.requireRank(x, 3) ? b.create<Reduce>(x, axesFrom(2, x)) : nullptr;
}

static constexpr Operator kOperators[] = {
    {"AveragePool", 1, 1, Floats, importAveragePool},
    {"Col2Im", 18, 3, Numbers, importCol2Im},
    {"Conv", 1, {2, 3}, Floats, importConv},
    {"ConvTranspose", 1, {2, 3}, Floats, importConvTranspose},
    {"GlobalAveragePool", 1, 1, Floats, importGlobalPool<ReduceMeanOp>},
    {"GlobalLpPool", 1, 1, Floats, importGlobalLpPool},
    {"GlobalMaxPool", 1, 1, Floats, importGlobalPool<ReduceMaxOp>},
    {"LpPool", 1, 1, Floats, importLpPool},
    {"MaxPool", 1, 1, Numbers, importMaxPool, {1, 2}},
    {"MaxUnpool", 9, {2, 3}, Floats, importMaxUnpool},
};

ArrayRef<Operator> windowOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
