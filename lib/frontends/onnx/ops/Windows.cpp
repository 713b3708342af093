// Convolution and pooling.

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

namespace {
/// How a window slides over the spatial axes.
struct Sliding {
  Integers strides, dilations, pads;
  /// What auto_pad adds to each axis of the input where that depends on dynamic extents, which the
  /// `pads` of an op cannot. Otherwise empty.
  Shape before, after;

  bool hasDynamicPads() const { return !before.empty(); }
};
} // namespace

/// An attribute with `count` values, none below `least`, which is also their default.
static std::optional<Integers> readPerAxis(Node &node, StringRef name, size_t count,
                                           int64_t least) {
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

/// Pads so that each axis gives ceil(extent / stride) results. An odd cell goes last if `upper`.
static void padToSame(Sliding &sliding, ArrayRef<Dim> space, ArrayRef<Dim> window, bool upper) {
  Shape before, after;
  for (auto [extent, size, stride, dilation] :
       llvm::zip_equal(space, window, sliding.strides, sliding.dilations)) {
    Dim reach = (ceilDiv(extent, stride) - 1) * stride + (size - 1) * dilation + 1;
    Dim total = maxOf(reach - extent, 0), half = floorDiv(total, 2);
    before.push_back(upper ? half : total - half);
    after.push_back(total - before.back());
  }
  Shape pads = llvm::to_vector<4>(llvm::concat<Dim>(before, after));
  if (llvm::all_of(pads, std::mem_fn(&Dim::isConstant))) {
    sliding.pads = llvm::map_to_vector(pads, std::mem_fn(&Dim::constant));
    return;
  }
  sliding.before = sliding.after = {0, 0};
  sliding.before.append(before);
  sliding.after.append(after);
}

static std::optional<Sliding> readSliding(Node &node, ArrayRef<Dim> window, bool hasDilations) {
  size_t rank = window.size();
  std::optional<Integers> strides = readPerAxis(node, "strides", rank, 1);
  std::optional<Integers> dilations =
      hasDilations ? readPerAxis(node, "dilations", rank, 1) : Integers(rank, 1);
  std::optional<Integers> pads = readPerAxis(node, "pads", 2 * rank, 0);
  if (!strides || !dilations || !pads)
    return std::nullopt;

  Sliding sliding{*strides, *dilations, *pads};
  StringRef mode = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (mode != "NOTSET" && *pads != Integers(2 * rank, 0)) {
    node.fail("cannot have both 'pads' and auto_pad '{0}'", mode);
    return std::nullopt;
  }
  if (mode.starts_with("SAME"))
    padToSame(sliding, shapeOf(node.input(0)).drop_front(2), window, mode == "SAME_UPPER");
  return sliding;
}

static Value importConv(Node &node, Builder &b) {
  Value x = node.input(0), filter = node.input(1), bias = node.input(2);
  if (!node.requireRank(x, 3))
    return {};
  if (rankOf(filter) != rankOf(x))
    return node.fail("the input is {0} and the filter {1}, but their ranks must be equal",
                     typeOf(x).str(), typeOf(filter).str());
  ArrayRef<Dim> window = shapeOf(filter).drop_front(2);
  if (std::optional<Integers> stated = node.integers("kernel_shape")) {
    auto agree = [&](int64_t size, const Dim &extent) {
      return node.checks().equal(size, extent, "the filter must match 'kernel_shape'");
    };
    if (!std::ranges::equal(*stated, window, agree))
      return node.fail("'kernel_shape' is {0}, but the filter is {1}",
                       toString(Shape(stated->begin(), stated->end())), typeOf(filter).str());
  }
  std::optional<Sliding> sliding = readSliding(node, window, /*hasDilations=*/true);
  if (!sliding)
    return {};
  if (sliding->hasDynamicPads())
    x = b.pad(x, b.weakInt(0), sliding->before, sliding->after);

  Value result = b.create<ConvOp>(x, filter, sliding->strides, sliding->dilations, sliding->pads,
                                  node.integer("group", 1), /*channels_last=*/false);
  if (!bias)
    return result;
  bias = node.vector(bias, shapeOf(filter)[0], "bias", "filters");
  return b.add(result, alongAxis(b, bias, 1, rankOf(filter)));
}

static std::optional<Integers> readPoolWindow(Node &node) {
  if (!node.requireRank(node.input(0), 3) || !node.require("kernel_shape"))
    return std::nullopt;
  return readPerAxis(node, "kernel_shape", rankOf(node.input(0)) - 2, 1);
}

static bool readCeilMode(Node &node, const Sliding &sliding) {
  // The last window of auto_pad is already the one that ceil_mode would keep.
  return node.opset() >= 10 && node.flag("ceil_mode") && !sliding.hasDynamicPads();
}

static Value leastValue(Builder &b, Type element) {
  if (isFloat(element))
    return b.weakFloat(-INFINITY);
  return b.weakInt(element.isSignedInteger() ? llvm::minIntN(element.getIntOrFloatBitWidth()) : 0);
}

static Value importMaxPool(Node &node, Builder &b) {
  std::optional<Integers> window = readPoolWindow(node);
  if (!window)
    return {};
  std::optional<Sliding> sliding =
      readSliding(node, Shape(window->begin(), window->end()), node.opset() >= 10);
  if (!sliding)
    return {};
  // This orders only the output of indices, which is refused where it is used.
  node.dismiss("storage_order");
  Value x = node.input(0);
  if (sliding->hasDynamicPads())
    x = b.pad(x, leastValue(b, elementOf(x)), sliding->before, sliding->after);
  return b.create<MaxPoolOp>(x, *window, sliding->strides, sliding->dilations, sliding->pads,
                             readCeilMode(node, *sliding), /*channels_last=*/false);
}

static Value importAveragePool(Node &node, Builder &b) {
  std::optional<Integers> window = readPoolWindow(node);
  if (!window)
    return {};
  std::optional<Sliding> sliding =
      readSliding(node, Shape(window->begin(), window->end()), node.opset() >= 19);
  if (!sliding)
    return {};
  bool countsPadding = node.flag("count_include_pad"), ceilMode = readCeilMode(node, *sliding);
  auto pool = [&](Value input) {
    if (sliding->hasDynamicPads())
      input = b.pad(input, b.weakInt(0), sliding->before, sliding->after);
    return b.create<AvgPoolOp>(input, *window, sliding->strides, sliding->dilations, sliding->pads,
                               ceilMode, /*channels_last=*/false, countsPadding);
  };
  Value x = node.input(0), mean = pool(x);
  if (!sliding->hasDynamicPads() || countsPadding)
    return mean;
  // The pool cannot tell this padding from data, so divide by the share of each window that is
  // data.
  Shape plane(shapeOf(x));
  plane[0] = plane[1] = 1;
  return b.div(mean, pool(b.broadcast(b.constant(1, elementOf(x)), plane)));
}

template <typename Reduce>
static Value importGlobalPool(Node &node, Builder &b) {
  Value x = node.input(0);
  return node.requireRank(x, 3) ? b.create<Reduce>(x, axesFrom(2, x)) : nullptr;
}

static constexpr Operator kOperators[] = {
    {"AveragePool", 1, 1, Floats, importAveragePool},
    {"Conv", 1, {2, 3}, Floats, importConv},
    {"GlobalAveragePool", 1, 1, Floats, importGlobalPool<ReduceMeanOp>},
    {"GlobalMaxPool", 1, 1, Floats, importGlobalPool<ReduceMaxOp>},
    {"MaxPool", 1, 1, Numbers, importMaxPool, {1, 2}},
};

ArrayRef<Operator> windowOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
