// Reads the attributes of sliding windows, and finds the cells that those cover.

#include "lib/frontends/onnx/ops/Sliding.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;

bool Sliding::hasDynamicPads() const {
  return !llvm::all_of(joinShapes({before, after}), std::mem_fn(&Dim::isConstant));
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

std::optional<Shape> Sliding::countWindows(Node &node) const {
  Shape counts;
  for (auto [axis, stride] : llvm::enumerate(strides)) {
    Dim padded = before[axis] + space[axis] + after[axis] + (ceilMode ? stride - 1 : 0);
    if (!node.checks().atMost(1, window[axis], "the window cannot be empty") ||
        !node.checks().atMost(span(axis), padded, "the window must fit the padded input")) {
      node.fail("the window {0} does not fit the input's {1}", toString(window), toString(space));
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

std::optional<Integers> readPerAxis(Node &node, StringRef name, size_t count, int64_t least) {
  Integers values = node.integers(name).value_or(Integers(count, least));
  std::string text = toString(Shape(values.begin(), values.end()));
  if (values.size() != count)
    node.fail("'{0}' is {1}, but the input's spatial axes need {2} values", name, text, count);
  else if (llvm::any_of(values, [&](int64_t value) { return value < least || value > INT32_MAX; }))
    node.fail("'{0}' is {1}, but each must be at least {2} and fit 32 bits", name, text, least);
  else
    return values;
  return std::nullopt;
}

/// Pads so that each axis gives ceil(extent / stride) results.
static void padToSame(Sliding &sliding) {
  for (auto [axis, extent] : llvm::enumerate(sliding.space)) {
    int64_t stride = sliding.strides[axis];
    Dim reach = (ceilDiv(extent, stride) - 1) * stride + sliding.span(axis);
    Dim total = maxOf(reach - extent, 0), half = floorDiv(total, 2);
    sliding.before[axis] = sliding.autoPad == "SAME_UPPER" ? half : total - half;
    sliding.after[axis] = total - sliding.before[axis];
  }
  // The last window is already the one that ceil_mode would keep.
  sliding.ceilMode = false;
}

std::optional<Sliding> readSliding(Node &node, ArrayRef<Dim> space, ArrayRef<Dim> window,
                                   SlidingAttributes attributes) {
  size_t rank = window.size();
  std::optional<Integers> strides = readPerAxis(node, "strides", rank, 1);
  std::optional<Integers> dilations =
      attributes.hasDilations ? readPerAxis(node, "dilations", rank, 1) : Integers(rank, 1);
  std::optional<Integers> pads = readPerAxis(node, "pads", 2 * rank, 0);
  if (!strides || !dilations || !pads)
    return std::nullopt;

  StringRef mode = attributes.hasAutoPad
                       ? node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})
                       : "NOTSET";
  if (mode != "NOTSET" && *pads != Integers(2 * rank, 0)) {
    node.fail("cannot have both 'pads' and auto_pad '{0}'", mode);
    return std::nullopt;
  }
  Sliding sliding{.space = Shape(space),
                  .window = Shape(window),
                  .strides = *strides,
                  .dilations = *dilations,
                  .before = Shape(ArrayRef(*pads).take_front(rank)),
                  .after = Shape(ArrayRef(*pads).take_back(rank)),
                  .autoPad = mode,
                  .ceilMode = attributes.hasCeilMode && node.flag("ceil_mode")};
  if (mode.starts_with("SAME"))
    padToSame(sliding);
  return sliding;
}

std::optional<Sliding> readFilterSliding(Node &node, Value filter, SlidingAttributes attributes) {
  Value x = node.input(0);
  if (!filter || !node.requireRank(x, 3))
    return std::nullopt;
  if (rankOf(filter) != rankOf(x)) {
    node.fail("the input is {0} and the filter {1}, but their ranks must be equal", typeOf(x).str(),
              typeOf(filter).str());
    return std::nullopt;
  }
  ArrayRef<Dim> window = shapeOf(filter).drop_front(2);
  auto agree = [&](int64_t size, const Dim &extent) {
    return node.checks().equal(size, extent, "the filter must match 'kernel_shape'");
  };
  std::optional<Integers> stated = node.integers("kernel_shape");
  if (stated && !std::ranges::equal(*stated, window, agree)) {
    node.fail("'kernel_shape' is {0}, but the filter is {1}",
              toString(Shape(stated->begin(), stated->end())), typeOf(filter).str());
    return std::nullopt;
  }
  return readSliding(node, shapeOf(x).drop_front(2), window, attributes);
}

std::optional<Sliding> readPoolSliding(Node &node, SlidingAttributes attributes) {
  Value x = node.input(0);
  if (!node.requireRank(x, 3) || !node.require("kernel_shape"))
    return std::nullopt;
  std::optional<Integers> window = readPerAxis(node, "kernel_shape", rankOf(x) - 2, 1);
  if (!window)
    return std::nullopt;
  return readSliding(node, shapeOf(x).drop_front(2), Shape(ArrayRef(*window)), attributes);
}

bool requireGroups(Node &node, const Dim &extent, int64_t groups, StringRef counted) {
  if (groups >= 1 && groups <= INT32_MAX &&
      node.checks().equal(mod(extent, groups), 0,
                          "the " + counted + " must divide into the groups"))
    return true;
  node.fail("{0} {1} do not divide into {2} groups", extent, counted, groups);
  return false;
}

Formula convolve(Node &node, Formula x, Value filter) {
  std::optional<Sliding> sliding = readFilterSliding(node, filter, {});
  if (!sliding)
    return {x.builder(), nullptr};
  return sliding->padDynamically(x, 0).apply<ConvOp>(
      filter, sliding->strides, sliding->dilations, sliding->staticPads(), node.integer("group", 1),
      /*channels_last=*/false);
}

Formula addChannelBias(Node &node, Formula x, Value bias) {
  if (!x || !bias)
    return x;
  return x + x.like(node.vector(bias, shapeOf(x)[1], "bias", "filters")).trail(rankOf(x) - 2);
}

} // namespace ingot::frontends::onnx
