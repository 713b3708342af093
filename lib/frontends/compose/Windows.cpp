// Finds the cells that sliding windows cover, and composes operators from them.

#include "lib/frontends/compose/Windows.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

bool Sliding::hasDynamicPads() const {
  return !llvm::all_of(joinShapes({before, after}), std::mem_fn(&Dim::isConstant));
}

void Sliding::padToSame(bool upper) {
  for (auto [axis, extent] : llvm::enumerate(space)) {
    int64_t stride = strides[axis];
    Dim reach = (ceilDiv(extent, stride) - 1) * stride + span(axis);
    Dim total = maxOf(reach - extent, 0), half = floorDiv(total, 2);
    before[axis] = upper ? half : total - half;
    after[axis] = total - before[axis];
  }
  // The last window is already the one that ceil_mode would keep.
  ceilMode = false;
}

Integers Sliding::staticPads() const {
  if (hasDynamicPads())
    return Integers(2 * space.size(), 0);
  return llvm::map_to_vector(joinShapes({before, after}), std::mem_fn(&Dim::constant));
}

Formula Sliding::padDynamically(Formula x, const Formula::Operand &fill) const {
  if (!hasDynamicPads())
    return x;
  Shape none(2, 0);
  return {x.builder(),
          x.builder().pad(x, x.like(fill), joinShapes({none, before}), joinShapes({none, after}))};
}

std::optional<Shape> Sliding::countWindows(Site &site) const {
  Shape counts;
  for (auto [axis, stride] : llvm::enumerate(strides)) {
    Dim padded = before[axis] + space[axis] + after[axis] + (ceilMode ? stride - 1 : 0);
    if (!site.checks().atMost(1, window[axis], "the window cannot be empty") ||
        !site.checks().atMost(span(axis), padded, "the window must fit the padded input")) {
      site.fail("the window {0} does not fit the input's {1}", toString(window), toString(space));
      return std::nullopt;
    }
    Dim count = floorDiv(padded - span(axis), stride) + 1;
    counts.push_back(ceilMode ? minOf(count, ceilDiv(space[axis] + before[axis], stride)) : count);
  }
  return counts;
}

Formula Sliding::coordinates(Builder &b, ArrayRef<Dim> counts, size_t axis) const {
  auto along = [&](ArrayRef<Dim> shape) {
    auto trailing = int64_t(shape.size() - axis - 1);
    return Formula::count(b, shape[axis], trailing).broadcast(shape).reshape({product(shape)});
  };
  Formula start = along(counts) * Dim(strides[axis]) - before[axis];
  return start + along(window).trail(1) * Dim(dilations[axis]);
}

Formula Sliding::positions(Builder &b, ArrayRef<Dim> counts) const {
  Formula position = Formula::of(b, 0), inside = position.equals(0);
  for (auto [axis, extent] : llvm::enumerate(space)) {
    Formula coordinate = coordinates(b, counts, axis);
    position = position * extent + coordinate;
    inside = inside & (coordinate >= 0) & (coordinate < extent);
  }
  return position.where(inside, product(space));
}

bool requireGroups(Site &site, const Dim &extent, int64_t groups, StringRef counted) {
  if (groups >= 1 && groups <= INT32_MAX &&
      site.checks().equal(mod(extent, groups), 0,
                          "the " + counted + " must divide into the groups"))
    return true;
  site.fail("{0} {1} do not divide into {2} groups", extent, counted, groups);
  return false;
}

Formula convolve(Formula x, Value filter, const Sliding &sliding, int64_t groups) {
  return sliding.padDynamically(x, 0).apply<ConvOp>(filter, sliding.strides, sliding.dilations,
                                                    sliding.staticPads(), groups,
                                                    /*channels_last=*/false);
}

Formula addChannelBias(Site &site, Formula x, Value bias) {
  if (!x || !bias)
    return x;
  return x + x.like(site.vector(bias, shapeOf(x)[1], "bias", "filters")).trail(rankOf(x) - 2);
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

/// Result `q*stride + phase` is the sum over `t` of `x[q - t] * filter[t*stride + phase]`. So each
/// phase is a plain convolution, and one convolution with the phases as further filters computes
/// them all, without the multiplications by zero that spreading the input would bring.
Formula convolveByPhases(Site &site, Formula x, Formula filter, const Sliding &sliding,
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
  if (!site.requireTractable(split, elementOf(x)) ||
      !site.requireTractable(joinShapes({{batch, groups, outputs}, phases, counts}), elementOf(x)))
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

Formula convolveTransposed(Site &site, Formula x, Formula filter, const Sliding &sliding,
                           int64_t groups, ArrayRef<Dim> extra) {
  Builder &b = x.builder();
  if (!requireGroups(site, shapeOf(filter)[0], groups, "channels"))
    return {b, nullptr};
  Formula full = convolveByPhases(site, x, filter, sliding, groups);
  if (!full)
    return full;
  Shape before(2, 0), after(2, 0);
  for (auto [axis, extent] : llvm::enumerate(sliding.space)) {
    Dim natural = (extent - 1) * sliding.strides[axis] + sliding.span(axis) + extra[axis];
    before.push_back(sliding.before[axis] * -1);
    after.push_back(natural - sliding.after[axis] - shapeOf(full)[axis + 2]);
  }
  return {b, b.pad(full, x.like(0), before, after)};
}

/// Cells of padding read a zero that follows each plane.
Value listWindows(Site &site, Formula x, const Sliding &sliding) {
  std::optional<Shape> counts = sliding.countWindows(site);
  if (!counts)
    return {};
  Dim batch = shapeOf(x)[0], channels = shapeOf(x)[1], size = product(sliding.space);
  Formula planes = x.reshape({batch, channels, size}).fit(2, size + 1);
  return planes.gather(sliding.positions(x.builder(), *counts), 2)
      .reshape({batch, channels * product(sliding.window), product(*counts)});
}

Value addWindows(Site &site, Formula x, const Sliding &sliding) {
  Builder &b = x.builder();
  std::optional<Shape> counts = sliding.countWindows(site);
  if (!counts || !site.requireTractable(*counts, elementOf(x)))
    return {};
  ArrayRef<Dim> shape = shapeOf(x);
  Dim cells = product(sliding.window), blocks = product(*counts), size = product(sliding.space);
  Dim channels = floorDiv(shape[1], maxOf(cells, 1)), planes = shape[0] * channels;
  if (!site.checks().equal(channels * cells, shape[1], "the input must hold whole blocks") ||
      !site.checks().equal(blocks, shape[2], "the input must have a column for each block"))
    return site.fail("the input is {0}, but the image has {1} blocks of {2} cells", typeOf(x).str(),
                     blocks, cells);

  // Cells of padding go to a spare row.
  Formula updates = x.reshape({planes, cells * blocks}).transpose({1, 0});
  Formula rows = sliding.positions(b, *counts).reshape({cells * blocks});
  Formula image = x.like(0).broadcast({size + 1, planes}).apply<ScatterOp>(updates, rows, "add");
  return image.slice(0, 0, size)
      .transpose({1, 0})
      .reshape(joinShapes({{shape[0], channels}, sliding.space}));
}

Integers Sliding::constantWindow() const {
  return llvm::map_to_vector(window, std::mem_fn(&Dim::constant));
}

Formula placesOfMaxima(Formula x, Formula maxima, Formula positions, bool takesLastNaN) {
  ArrayRef<Dim> shape = shapeOf(maxima), counts = shape.drop_front(2);
  Dim planes = shape[0] * shape[1], size = product(shapeOf(x).drop_front(2));
  Formula values = x.reshape({planes, size}).gather(positions.min(size - 1), 1);
  Formula isMaximum = values.equals(maxima.reshape({planes, 1, product(counts)}));
  Formula isNaN = ~values.equals(values);
  if (!takesLastNaN)
    return positions.where(isMaximum | isNaN, size).reduce<ReduceMinOp>({1});
  // A NaN counts backwards from -1, so the last one is the least.
  Formula keys = (~positions).where(isNaN & (positions < size), positions.where(isMaximum, size));
  Formula least = keys.reduce<ReduceMinOp>({1});
  return least.max(~least);
}

Formula averageWindows(Formula x, const Sliding &sliding, bool countsPadding) {
  auto average = [&](Formula cells) {
    return sliding.padDynamically(cells, 0).apply<AvgPoolOp>(
        sliding.constantWindow(), sliding.strides, sliding.dilations, sliding.staticPads(),
        sliding.ceilMode, /*channels_last=*/false, countsPadding);
  };
  Formula mean = average(x);
  if (!sliding.hasDynamicPads() || countsPadding)
    return mean;
  // The pool cannot tell this padding from data, so divide by the share of each window that is
  // data.
  return mean / average(x.like(1).broadcast(joinShapes({Shape(2, 1), sliding.space})));
}

static Value leastValue(Builder &b, Type element) {
  if (isFloat(element))
    return b.weakFloat(-INFINITY);
  return b.weakInt(element.isSignedInteger() ? llvm::minIntN(element.getIntOrFloatBitWidth()) : 0);
}

Formula maximizeWindows(Formula x, const Sliding &sliding) {
  Formula padded = sliding.hasDynamicPads()
                       ? sliding.padDynamically(x, leastValue(x.builder(), elementOf(x)))
                       : x;
  return padded.apply<MaxPoolOp>(sliding.constantWindow(), sliding.strides, sliding.dilations,
                                 sliding.staticPads(), sliding.ceilMode, /*channels_last=*/false);
}

Formula sumWindows(Site &site, Formula x, Sliding sliding) {
  std::optional<Shape> counts = sliding.countWindows(site);
  if (!counts)
    return {x.builder(), nullptr};
  // With the overhang of ceil_mode as padding, every mean has the same divisor.
  double cells = 1;
  for (auto [axis, count] : llvm::enumerate(*counts)) {
    Dim reach = (count - 1) * sliding.strides[axis] + sliding.span(axis);
    if (sliding.ceilMode)
      sliding.after[axis] = maxOf(reach - sliding.before[axis] - sliding.space[axis], 0);
    cells *= double(sliding.window[axis].constant());
  }
  sliding.ceilMode = false;
  return averageWindows(x, sliding, /*countsPadding=*/true) * cells;
}

} // namespace ingot::frontends
