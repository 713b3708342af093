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

/// Puts `step - 1` zeros after each place of `axis`.
static Formula spread(Formula x, int64_t axis, int64_t step) {
  if (!x || step == 1)
    return x;
  Shape result(shapeOf(x)), single = result;
  single.insert(single.begin() + axis + 1, 1);
  result[axis] = result[axis] * step;
  return x.reshape(single).fit(axis + 1, step).reshape(result);
}

/// A transposed convolution without any padding, and with zeros up to a multiple of the stride.
///
/// Result `q*stride + phase` is the sum over `t` of `x[q - t] * filter[t*stride + phase]`. So each
/// phase is a plain convolution, and one convolution with the phases as further filters computes
/// them all, without the multiplications by zero that spreading the input would bring.
static Formula convolveByPhases(Node &node, Formula x, Formula filter, const Sliding &sliding,
                                int64_t groups) {
  auto rank = int64_t(sliding.space.size());
  Dim inputs = floorDiv(shapeOf(filter)[0], groups), outputs = shapeOf(filter)[1];
  Sliding plain = sliding;
  Shape split{groups, inputs, outputs}, phases(ArrayRef(sliding.strides)), counts, space;
  for (auto [axis, stride] : llvm::enumerate(sliding.strides)) {
    if (stride > 1) {
      plain.window[axis] = ceilDiv(sliding.span(axis), stride);
      plain.dilations[axis] = 1;
    }
    plain.before[axis] = plain.after[axis] = plain.span(axis) - 1;
    split.append({plain.window[axis], stride});
    counts.push_back(sliding.space[axis] + plain.before[axis]);
    space.push_back(counts.back() * stride);
  }
  Dim batch = shapeOf(x)[0];
  if (!node.requireTractable(split, elementOf(x)) ||
      !node.requireTractable(joinShapes({{batch, groups, outputs}, phases, counts}), elementOf(x)))
    return {x.builder(), nullptr};

  for (int64_t axis = 0; axis < rank; ++axis)
    if (phases[axis] != 1)
      filter = spread(filter, axis + 2, sliding.dilations[axis])
                   .fit(axis + 2, plain.window[axis] * phases[axis]);
  filter = filter.reshape(split);
  // To [groups, phases..., outputs, inputs, window...], and the result back to
  // [batch, groups, outputs, count, phase, count, phase...].
  Integers filterOrder{0}, windowAxes, resultOrder{0, 1, rank + 2};
  for (int64_t axis = 0; axis < rank; ++axis) {
    filter = filter.slice(3 + 2 * axis, plain.window[axis] - 1, plain.window[axis], -1);
    windowAxes.push_back(3 + 2 * axis);
    filterOrder.push_back(4 + 2 * axis);
    resultOrder.append({rank + 3 + axis, 2 + axis});
  }
  filterOrder.append({2, 1});
  filterOrder.append(windowAxes);
  filter = filter.transpose(filterOrder)
               .reshape(joinShapes({{product(phases) * outputs * groups, inputs}, plain.window}));
  return plain.padDynamically(x, 0)
      .apply<ConvOp>(filter, Integers(rank, 1), plain.dilations, plain.staticPads(), groups,
                     /*channels_last=*/false)
      .reshape(joinShapes({{batch, groups}, phases, outputs, counts}))
      .transpose(resultOrder)
      .reshape(joinShapes({{batch, outputs * groups}, space}));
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
  Shape before(2, 0), after(2, 0);
  for (auto [axis, extent] : llvm::enumerate(sliding->space)) {
    int64_t stride = sliding->strides[axis];
    Dim natural = (extent - 1) * stride + sliding->span(axis) + (*extra)[axis];
    Dim cut = sliding->before[axis], size = natural - cut - sliding->after[axis];
    if (stated || sliding->autoPad.starts_with("SAME")) {
      size = stated ? ArrayRef(*stated).take_back(rank)[axis] : extent * stride;
      Dim total = maxOf(natural - size, 0);
      cut = sliding->autoPad == "SAME_UPPER" ? floorDiv(total, 2) : ceilDiv(total, 2);
    }
    before.push_back(cut * -1);
    after.push_back(cut + size - shapeOf(full)[axis + 2]);
  }
  return addChannelBias(node, {b, b.pad(full, x.like(0), before, after)}, node.input(2));
}

/// Adds each cell of each window into the image. Cells of padding go to a spare row.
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
  std::optional<Shape> counts = sliding ? sliding->countWindows(node) : std::nullopt;
  if (!counts || !node.requireTractable(*counts, elementOf(x)))
    return {};
  ArrayRef<Dim> shape = shapeOf(x);
  Dim cells = product(*window), blocks = product(*counts), size = product(*space);
  Dim channels = floorDiv(shape[1], maxOf(cells, 1)), planes = shape[0] * channels;
  if (!node.checks().equal(channels * cells, shape[1], "the input must hold whole blocks") ||
      !node.checks().equal(blocks, shape[2], "the input must have a column for each block"))
    return node.fail("the input is {0}, but the image has {1} blocks of {2} cells", typeOf(x).str(),
                     blocks, cells);

  Formula updates = x.reshape({planes, cells * blocks}).transpose({1, 0});
  Formula rows = sliding->positions(b, *counts).reshape({cells * blocks});
  Formula image = x.like(0).broadcast({size + 1, planes}).apply<ScatterOp>(updates, rows, "add");
  return image.slice(0, 0, size)
      .transpose({1, 0})
      .reshape(joinShapes({{shape[0], channels}, *space}));
}

//===----------------------------------------------------------------------===//
// Pools
//===----------------------------------------------------------------------===//

static Integers constantWindow(const Sliding &sliding) {
  return llvm::map_to_vector(sliding.window, std::mem_fn(&Dim::constant));
}

static Value leastValue(Builder &b, Type element) {
  if (isFloat(element))
    return b.weakFloat(-INFINITY);
  return b.weakInt(element.isSignedInteger() ? llvm::minIntN(element.getIntOrFloatBitWidth()) : 0);
}

/// The position in all of `x` of the first cell of each window that holds its maximum.
static Value findMaxima(Formula x, Formula maxima, const Sliding &sliding, bool columnMajor) {
  Builder &b = x.builder();
  ArrayRef<Dim> shape = shapeOf(maxima), counts = shape.drop_front(2);
  Dim planes = shape[0] * shape[1], size = product(sliding.space);
  Formula positions = sliding.positions(b, counts);
  Formula values = x.reshape({planes, size}).gather(positions.min(size - 1), 1);
  Formula matches =
      values.equals(maxima.reshape({planes, 1, product(counts)})) | ~values.equals(values);
  Formula first = positions.where(matches, size).reduce<ReduceMinOp>({1}), place = first;
  if (columnMajor) {
    place = first.like(0);
    Formula rest = first;
    for (const Dim &extent : llvm::reverse(sliding.space)) {
      place = place * extent + rest % maxOf(extent, 1);
      rest = rest / maxOf(extent, 1);
    }
  }
  return (place + Formula::count(b, planes, 2) * size).where(first < size, -1).reshape(shape);
}

static Value importMaxPool(Node &node, Builder &b) {
  bool isRecent = node.opset() >= 10;
  std::optional<Sliding> sliding =
      readPoolSliding(node, {.hasDilations = isRecent, .hasCeilMode = isRecent});
  if (!sliding)
    return {};
  Formula x(b, node.input(0));
  Formula padded =
      sliding->hasDynamicPads() ? sliding->padDynamically(x, leastValue(b, elementOf(x))) : x;
  Formula maxima =
      padded.apply<MaxPoolOp>(constantWindow(*sliding), sliding->strides, sliding->dilations,
                              sliding->staticPads(), sliding->ceilMode, /*channels_last=*/false);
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

static Formula averageWindows(Formula x, const Sliding &sliding, bool countsPadding) {
  return sliding.padDynamically(x, 0).apply<AvgPoolOp>(
      constantWindow(sliding), sliding.strides, sliding.dilations, sliding.staticPads(),
      sliding.ceilMode, /*channels_last=*/false, countsPadding);
}

static Value importAveragePool(Node &node, Builder &b) {
  std::optional<Sliding> sliding = readPoolSliding(
      node, {.hasDilations = node.opset() >= 19, .hasCeilMode = node.opset() >= 10});
  if (!sliding)
    return {};
  bool countsPadding = node.flag("count_include_pad");
  Formula x(b, node.input(0)), mean = averageWindows(x, *sliding, countsPadding);
  if (!sliding->hasDynamicPads() || countsPadding)
    return mean;
  // The pool cannot tell this padding from data, so divide by the share of each window that is
  // data.
  Formula plane = x.like(1).broadcast(joinShapes({Shape(2, 1), sliding->space}));
  return mean / averageWindows(plane, *sliding, countsPadding);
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
  std::optional<Shape> counts = sliding ? sliding->countWindows(node) : std::nullopt;
  if (!counts)
    return {};
  // With the overhang of ceil_mode as padding, every mean has the same divisor.
  double cells = 1;
  for (auto [axis, count] : llvm::enumerate(*counts)) {
    Dim reach = (count - 1) * sliding->strides[axis] + sliding->span(axis);
    if (sliding->ceilMode)
      sliding->after[axis] = maxOf(reach - sliding->before[axis] - sliding->space[axis], 0);
    cells *= double(sliding->window[axis].constant());
  }
  sliding->ceilMode = false;
  return poolNorm(node, b, [&](Formula x) { return averageWindows(x, *sliding, true) * cells; });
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
