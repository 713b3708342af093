// Lowers convolutions, matmuls, pools and means, and rewrites those that exceed the NPU's limits.
//
// All but maxima become convolutions, whose sums are exact; the NPU's own average pool rounds in a
// way of its own. No rewrite changes a bit of the result.

#include "lib/targets/npu/Lowering.h"

#include <numeric>

namespace ingot::npu {
using namespace graph;

// The limits of the U55 and the U65, which serve the U85 too.
constexpr int64_t kMaxStride = 3, kMaxDilation = 2, kMaxPadding = 127, kMaxChannels = 65536;
constexpr int64_t kMaxFilterHeight = 64, kMaxFilterArea = 4096, kMaxPoolExtent = 256;
constexpr int64_t kMaxWeightSum = 127 * 65536;
// Each group of a convolution is an operation of its own, and so is each part of a large pool.
constexpr int64_t kMaxGroups = 256, kMaxChainedPool = 4096;

namespace {
/// Window `i` of `outputs` starts at `i * stride - before`.
struct Axis {
  int64_t span() const { return (taps - 1) * dilation + 1; }
  int64_t reach() const { return (outputs - 1) * stride + span(); }

  int64_t outputs = 1, taps = 1, stride = 1, dilation = 1, before = 0;
};

/// An image of rank 4, and the windows over its height and width.
struct Frame {
  Value image;
  /// What lies around the image.
  int64_t fill = 0;
  std::array<Axis, 2> axes;
};

struct Convolution {
  int64_t channels() const { return sizesOf(frame.image).back(); }

  /// Its fill is the input's zero point.
  Frame frame;
  /// Less its zero point. A depthwise filter has one input.
  std::function<int64_t(int64_t output, int64_t y, int64_t x, int64_t input)> weight;
  int64_t weightZero = 0;
  /// For each output channel.
  std::vector<int32_t> bias;
  bool isDepthwise = false;
};
} // namespace

//===----------------------------------------------------------------------===//
// Frames
//===----------------------------------------------------------------------===//

/// A 1-D window moves along the width.
static Frame frameOf(Lowering &lowering, Operation *op, Value bytes, int64_t fill) {
  Window window(op);
  Sizes sizes = staticSizes(bytes), results = staticSizes(op->getResult(0));
  int64_t missing = 2 - window.spatialRank();
  sizes.insert(sizes.begin() + 1, missing, 1);
  Frame frame{lowering.t.reshape(lowering.tensor(bytes), sizes), fill};
  for (int64_t i = 0; i < window.spatialRank(); ++i) {
    int64_t outputs = results[1 + i], taps = window.extents[i].constant();
    frame.axes[missing + i] = {outputs, taps, outputs == 1 ? 1 : window.strides[i],
                               taps == 1 ? 1 : window.dilations[i], window.pads[i]};
  }
  return frame;
}

static bool fitsFrame(Lowering &lowering, Operation *op) {
  Window window(op);
  if (window.spatialRank() > 2)
    lowering.refuse("its window has {0} axes, and the limit is 2", window.spatialRank());
  else if (!window.channelsLast)
    lowering.refuse("the NPU needs the channels on the last axis");
  return window.spatialRank() <= 2 && window.channelsLast;
}

/// Pads or cuts the image to `extents`, from the first window's start.
static Value cutOut(TosaBuilder &t, const Frame &frame, std::array<int64_t, 2> extents) {
  Sizes before(4, 0), after(4, 0);
  for (size_t i : {0, 1}) {
    before[1 + i] = frame.axes[i].before;
    after[1 + i] = extents[i] - frame.axes[i].before - sizesOf(frame.image)[1 + i];
  }
  return t.pad(frame.image, before, after, frame.fill);
}

/// TOSA wants an image that the windows cover exactly. Padding is stored only where a window could
/// lie wholly in it, or where it is too wide for the NPU's registers.
static std::pair<Value, Sliding> settle(TosaBuilder &t, Frame frame) {
  Sliding sliding;
  std::array<int64_t, 2> extents{};
  for (auto [i, axis] : llvm::enumerate(frame.axes)) {
    int64_t before = std::max<int64_t>(axis.before, 0);
    int64_t after = std::max<int64_t>(axis.reach() - axis.before - sizesOf(frame.image)[1 + i], 0);
    if (std::max(before, after) >= std::min(axis.span(), kMaxPadding + 1))
      before = after = 0;
    sliding.pads[2 * i] = before;
    sliding.pads[2 * i + 1] = after;
    sliding.taps[i] = axis.taps;
    sliding.strides[i] = axis.stride;
    sliding.dilations[i] = axis.dilation;
    extents[i] = axis.reach() - before - after;
    axis.before -= before;
  }
  return {cutOut(t, frame, extents), sliding};
}

/// Lowers each stride that is too long to a divisor of it, and gives the steps that then pick the
/// wanted results.
static std::array<int64_t, 2> shortenStrides(Frame &frame) {
  std::array<int64_t, 2> steps{};
  for (auto [axis, step] : llvm::zip_equal(frame.axes, steps)) {
    int64_t stride = kMaxStride;
    while (axis.stride % stride != 0)
      --stride;
    step = axis.stride / stride;
    axis.stride = stride;
    axis.outputs = (axis.outputs - 1) * step + 1;
  }
  return steps;
}

static Value pick(Lowering &lowering, Value image, std::array<int64_t, 2> steps) {
  return lowering.subsample(lowering.subsample(image, 1, steps[0]), 2, steps[1]);
}

/// The windows of a reduction over neighbouring axes.
static std::optional<Frame> frameOfRows(Lowering &lowering, Operation *op, Value bytes) {
  Sizes sizes = staticSizes(bytes), results = staticSizes(op->getResult(0));
  Sizes image(4, 1);
  for (auto [size, result] : llvm::zip_equal(sizes, results)) {
    if (size == result) {
      image[image[2] == 1 ? 0 : 3] *= size;
    } else if (image[3] == 1) {
      image[1] *= std::exchange(image[2], size);
    } else {
      lowering.refuse("the NPU reduces only over neighbouring axes");
      return std::nullopt;
    }
  }
  // Rows that would each be an image of their own are stacked in one.
  bool stacks = image[0] > 1;
  if (stacks)
    image = {1, image[0], image[1] * image[2], image[3]};
  return Frame{lowering.t.reshape(lowering.tensor(bytes), image),
               0,
               {stacks ? Axis{.outputs = image[1]} : Axis{.taps = image[1]}, {.taps = image[2]}}};
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

/// Makes each stride of pixels one pixel with more channels, so that no result is computed in vain.
static Convolution foldStrides(TosaBuilder &t, const Convolution &conv) {
  Convolution folded = conv;
  auto [down, across] = conv.frame.axes;
  std::array<int64_t, 2> pixels{};
  for (auto [axis, count] : llvm::zip_equal(folded.frame.axes, pixels)) {
    axis = {axis.outputs, llvm::divideCeilSigned(axis.taps, axis.stride)};
    count = axis.reach();
  }
  Value image = cutOut(t, conv.frame, {pixels[0] * down.stride, pixels[1] * across.stride});
  int64_t batch = sizesOf(image)[0], channels = conv.channels(), row = across.stride * channels;
  if (down.stride > 1)
    image = t.transpose(t.reshape(image, {batch * pixels[0], down.stride, pixels[1], row}),
                        {0, 2, 1, 3});
  folded.frame.image = t.reshape(image, {batch, pixels[0], pixels[1], down.stride * row});
  folded.weight = [=, weight = conv.weight](int64_t output, int64_t y, int64_t x, int64_t input) {
    y = y * down.stride + input / row;
    x = x * across.stride + input % row / channels;
    return y < down.taps && x < across.taps ? weight(output, y, x, input % channels) : 0;
  };
  return folded;
}

/// Puts zeros between the taps of a filter whose dilation is a little too wide.
static Convolution fillGaps(Convolution conv) {
  constexpr int64_t kMaxGap = 3;
  std::array<int64_t, 2> gaps{};
  for (auto [axis, gap] : llvm::zip_equal(conv.frame.axes, gaps)) {
    int64_t kept = std::gcd(axis.dilation, kMaxDilation);
    if (axis.dilation > kept * kMaxGap)
      kept = axis.dilation;
    gap = axis.dilation / kept;
    axis.taps = (axis.taps - 1) * gap + 1;
    axis.dilation = kept;
  }
  conv.weight = [gaps, weight = conv.weight](int64_t output, int64_t y, int64_t x, int64_t input) {
    return y % gaps[0] || x % gaps[1] ? 0 : weight(output, y / gaps[0], x / gaps[1], input);
  };
  return conv;
}

/// The sums over `rows` by `columns` taps of the filter, from (`top`, `left`) on.
static Value sumPiece(TosaBuilder &t, const Convolution &conv, int64_t top, int64_t left,
                      int64_t rows, int64_t columns) {
  Frame frame = conv.frame;
  frame.axes[0].taps = rows;
  frame.axes[1].taps = columns;
  frame.axes[0].before -= top * frame.axes[0].dilation;
  frame.axes[1].before -= left * frame.axes[1].dilation;
  for (Axis &axis : frame.axes)
    axis.dilation = axis.taps == 1 ? 1 : axis.dilation;
  auto outputs = int64_t(conv.bias.size());
  int64_t inputs = conv.isDepthwise ? 1 : conv.channels(), area = rows * columns;
  std::vector<int8_t> filter(outputs * area * inputs);
  for (int64_t tap = 0; tap < area; ++tap)
    for (int64_t input = 0; input < inputs; ++input)
      for (int64_t output = 0; output < outputs; ++output)
        filter[conv.isDepthwise ? tap * outputs + output : (output * area + tap) * inputs + input] =
            int8_t(conv.weight(output, top + tap / columns, left + tap % columns, input) +
                   conv.weightZero);

  auto [image, sliding] = settle(t, frame);
  Value weights = t.constant(
      filter, conv.isDepthwise ? Sizes{rows, columns, conv.channels(), outputs / conv.channels()}
                               : Sizes{outputs, rows, columns, inputs});
  Value bias = t.constant(top + left == 0 ? conv.bias : std::vector<int32_t>(outputs), outputs);
  return t.conv(image, frame.fill, weights, conv.weightZero, bias, sliding, conv.isDepthwise);
}

/// A filter that is too large, or whose taps lie far apart, is cut into pieces, whose sums are
/// added.
static Value sum(TosaBuilder &t, const Convolution &conv) {
  auto [down, across] = conv.frame.axes;
  int64_t columns = across.dilation > kMaxDilation ? 1 : std::min(across.taps, kMaxFilterArea);
  int64_t rows = down.dilation > kMaxDilation
                     ? 1
                     : std::min({down.taps, kMaxFilterHeight, kMaxFilterArea / columns});
  Value total;
  for (int64_t top = 0; top < down.taps; top += rows)
    for (int64_t left = 0; left < across.taps; left += columns) {
      Value part = sumPiece(t, conv, top, left, std::min(rows, down.taps - top),
                            std::min(columns, across.taps - left));
      total = total ? t.binary(TosaBuilder::Binary::Add, total, part) : part;
    }
  return total;
}

/// `first` is the place of `conv`'s output channels among those of `end`.
static Value convolve(Lowering &lowering, Convolution conv, const Requantization &end,
                      int64_t first = 0) {
  auto [down, across] = conv.frame.axes;
  if (std::max(down.stride, across.stride) > kMaxStride && !conv.isDepthwise &&
      down.dilation * across.dilation == 1 &&
      conv.channels() * down.stride * across.stride <= kMaxChannels)
    conv = foldStrides(lowering.t, conv);
  if (std::max(down.dilation, across.dilation) > kMaxDilation)
    conv = fillGaps(conv);
  if (int64_t most = std::max(conv.channels(), int64_t(conv.bias.size())); most > kMaxChannels)
    return lowering.refuse("it has {0} channels, and the limit is {1}", most, kMaxChannels);
  std::array<int64_t, 2> steps = shortenStrides(conv.frame);
  Value sums = sum(lowering.t, conv);
  // A rescale that follows its convolution directly costs nothing.
  return end.isPerChannel() ? pick(lowering, lowering.finish(sums, end, first), steps)
                            : lowering.finish(pick(lowering, sums, steps), end);
}

static Value convolveGroups(Lowering &lowering, const Convolution &whole, int64_t groups,
                            const Requantization &end) {
  if (groups > kMaxGroups || !end.isPerChannel())
    return lowering.refuse("it has {0} groups and is not depthwise, and the limit is {1}", groups,
                           end.isPerChannel() ? kMaxGroups : 1);
  int64_t inputs = whole.channels() / groups, outputs = int64_t(whole.bias.size()) / groups;
  SmallVector<Value> parts;
  for (int64_t group = 0; group < groups; ++group) {
    int64_t first = group * outputs;
    Convolution conv = whole;
    conv.frame.image = lowering.t.slice(whole.frame.image, 3, group * inputs, inputs);
    conv.bias = ArrayRef(whole.bias).slice(first, outputs);
    conv.weight = [&](int64_t output, int64_t y, int64_t x, int64_t input) {
      return whole.weight(first + output, y, x, input);
    };
    if (!parts.emplace_back(convolve(lowering, conv, end, first)))
      return {};
  }
  return lowering.t.concat(parts, 3);
}

Value lowerProduct(Lowering &lowering, Operation *op, Value bias, const Requantization &end) {
  auto conv = dyn_cast<ConvOp>(op);
  if (conv && !fitsFrame(lowering, op))
    return {};
  std::optional<Literal> filter = Literal::of(op->getOperand(1));
  Sizes filterSizes = staticSizes(op->getOperand(1));
  int64_t outputs = filterSizes.back(), inputs = filterSizes.end()[-2];
  if (!filter || (!conv && filter->size() != inputs * outputs))
    return lowering.refuse("the NPU multiplies only by one constant matrix or filter");
  auto [least, most] = filter->bounds();
  // Weights around a zero point may lie anywhere in 9 bits, if they span only 8.
  double weightZero = std::max(INT8_MIN - least, std::min(0.0, INT8_MAX - most));
  std::optional<Centred> x =
      isByteProduct(op) ? Centred{op->getOperand(0), 0} : Centred::match(op->getOperand(0));
  auto biases = bias ? Literal::of(bias)->along(0, outputs) : std::vector<double>(outputs);
  if (!x || !biases || most + weightZero > INT8_MAX || std::abs(weightZero + 0.5) > 128)
    return lowering.refuse("the NPU multiplies only 8-bit values, with one bias for each channel");

  // The NPU takes the padding's value off every input, which the bias makes up for.
  int64_t fill = conv ? int64_t(conv.getFill()) : 0;
  Convolution plan{.weightZero = int64_t(weightZero)};
  std::vector<int64_t> totals(outputs), magnitudes(outputs);
  for (int64_t i = 0; i < filter->size(); ++i) {
    auto weight = int64_t((*filter)[i]);
    totals[i % outputs] += weight;
    magnitudes[i % outputs] += std::abs(weight);
  }
  if (int64_t largest = std::ranges::max(magnitudes); largest > kMaxWeightSum)
    return lowering.refuse("the magnitudes of a channel's weights sum to {0}, and the limit is {1}",
                           largest, kMaxWeightSum);
  for (auto [term, total] : llvm::zip_equal(*biases, totals))
    plan.bias.push_back(int32_t(int64_t(term) + fill * total));

  if (conv) {
    plan.frame = frameOf(lowering, op, x->bytes, x->zero + fill);
  } else {
    int64_t rows = llvm::product_of(staticSizes(x->bytes)) / inputs;
    plan.frame = {lowering.t.reshape(lowering.tensor(x->bytes), {1, rows, 1, inputs}),
                  x->zero,
                  {Axis{.outputs = rows}, Axis()}};
  }
  plan.weight = [&, width = plan.frame.axes[1].taps](int64_t output, int64_t y, int64_t column,
                                                     int64_t input) {
    return int64_t((*filter)[((y * width + column) * inputs + input) * outputs + output]);
  };
  int64_t groups = conv ? int64_t(conv.getGroups()) : 1;
  plan.isDepthwise = groups > 1 && inputs == 1;
  return groups == 1 || plan.isDepthwise ? convolve(lowering, plan, end)
                                         : convolveGroups(lowering, plan, groups, end);
}

Value lowerSum(Lowering &lowering, ReduceSumOp op, const Requantization &end) {
  std::optional<Centred> x = Centred::match(op.getInput());
  if (!x || !end.isPerChannel() || end.scaling.multipliers.size() > 1)
    return lowering.refuse("the NPU sums only 8-bit values, with one scale");
  std::optional<Frame> frame = frameOfRows(lowering, op, x->bytes);
  if (!frame)
    return {};
  frame->fill = x->zero;
  Convolution conv{*frame, [](auto...) { return 1; }};
  conv.bias.resize(conv.channels());
  conv.isDepthwise = true;
  return convolve(lowering, conv, end);
}

//===----------------------------------------------------------------------===//
// Maxima
//===----------------------------------------------------------------------===//

static Value pool(Lowering &lowering, Frame frame) {
  frame.fill = INT8_MIN;
  if (int64_t taps = std::max(frame.axes[0].taps, frame.axes[1].taps); taps > kMaxChainedPool)
    return lowering.refuse("its window has an extent of {0}, and the limit is {1}", taps,
                           kMaxChainedPool);
  // The maxima over `a` cells, and then over `b` of those, are the maxima over `a + b - 1`.
  for (size_t i : {0, 1})
    while (frame.axes[i].taps > kMaxPoolExtent) {
      Frame first = frame;
      first.axes[1 - i] = {.outputs = sizesOf(frame.image)[2 - i]};
      frame.axes[i].taps -= kMaxPoolExtent - 1;
      first.axes[i] = {frame.axes[i].reach(), kMaxPoolExtent, 1, 1, frame.axes[i].before};
      frame.axes[i].before = 0;
      frame.image = pool(lowering, first);
    }
  std::array<int64_t, 2> steps = shortenStrides(frame);
  auto [image, sliding] = settle(lowering.t, frame);
  return pick(lowering, lowering.t.maxPool(image, sliding), steps);
}

Value lowerMaxPool(Lowering &lowering, MaxPoolOp op) {
  if (!fitsFrame(lowering, op))
    return {};
  Frame frame = frameOf(lowering, op, op.getInput(), 0);
  if (int64_t dilation = std::max(frame.axes[0].dilation, frame.axes[1].dilation); dilation > 1)
    return lowering.refuse("it has a dilation of {0}, and the limit for pools is 1", dilation);
  return pool(lowering, frame);
}

Value lowerMaximum(Lowering &lowering, ReduceMaxOp op) {
  std::optional<Frame> frame = frameOfRows(lowering, op, op.getInput());
  return frame ? pool(lowering, *frame) : Value();
}

} // namespace ingot::npu
