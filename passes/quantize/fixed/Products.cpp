// Folds the layers that sum over many elements: products, average pools and means.

#include "dialects/graph/Constants.h"
#include "passes/quantize/fixed/Arithmetic.h"

#include <cmath>

namespace ingot::fixed {
using namespace graph;
using graph::Builder;

/// Half of what si32 holds, which leaves the other half to the products.
constexpr double kMaxBias = 0x1p30;

/// Lays `extent` values along one axis of a tensor of `rank`.
static Shape alongAxis(int64_t rank, int64_t axis, const Dim &extent) {
  Shape shape(rank, 1);
  shape[axis] = extent;
  return shape;
}

//===----------------------------------------------------------------------===//
// Numbers for each channel
//===----------------------------------------------------------------------===//

namespace {
/// A constant that broadcasts to a tensor and varies along at most one axis. It can be followed
/// through views: place `i` of `axis` has the number `(i / run) % numbers.size()`.
struct Stripes {
  /// `tensor` is what `constant` broadcasts to.
  static std::optional<Stripes> of(Value constant, Value tensor);
  /// From one side of a view, or of a pad, to the other.
  bool follow(Operation *op, bool isForwards);
  std::optional<std::vector<double>> along(int64_t channelAxis, int64_t channels) const;

  std::vector<double> numbers;
  int64_t axis = 0, run = 1;
};
} // namespace

std::optional<Stripes> Stripes::of(Value constant, Value tensor) {
  if (std::optional<double> number = matchNumber(constant))
    return Stripes{{*number}};
  std::optional<Literal> literal = Literal::of(constant);
  for (int64_t fromEnd = 0; literal && fromEnd < rankOf(constant); ++fromEnd)
    if (auto numbers = literal->along(fromEnd, literal->size()))
      return Stripes{std::move(*numbers), rankOf(tensor) - 1 - fromEnd};
  return std::nullopt;
}

bool Stripes::follow(Operation *op, bool isForwards) {
  ArrayRef<Dim> from = shapeOf(op->getOperand(0)), to = shapeOf(op->getResult(0));
  if (!isForwards)
    std::swap(from, to);
  if (numbers.size() == 1)
    return true;
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    ArrayRef<int64_t> order = transpose.getOrder();
    axis = isForwards ? llvm::find(order, axis) - order.begin() : order[axis];
    return true;
  }
  if (auto slice = dyn_cast<SliceOp>(op))
    return slice.getSteps()[axis] == 1 && from[axis] == to[axis];
  if (auto pad = dyn_cast<PadOp>(op))
    return pad.getBefore()[axis] == 0 && pad.getAfter()[axis] == 0;
  Dim stride = product(from.drop_front(axis + 1)) * run;
  for (size_t i = 0; isa<ReshapeOp>(op) && i < to.size(); ++i) {
    Dim inner = product(to.drop_front(i + 1));
    if (!stride.isConstant() || !inner.isConstant() || inner == 0 || mod(stride, inner) != 0 ||
        mod(to[i] * inner, stride * int64_t(numbers.size())) != 0)
      continue;
    axis = int64_t(i);
    run = stride.constant() / inner.constant();
    return true;
  }
  return false;
}

std::optional<std::vector<double>> Stripes::along(int64_t channelAxis, int64_t channels) const {
  if (numbers.size() > 1 && axis != channelAxis)
    return std::nullopt;
  std::vector<double> spread(channels);
  for (int64_t i = 0; i < channels; ++i)
    spread[i] = numbers[i / run % numbers.size()];
  return spread;
}

/// `view` over integers. A pad adds zeros.
static Value recreateView(Builder &b, Operation *view, Value steps) {
  return isa<PadOp>(view) ? b.recreate(view, {steps, b.constant(0, elementOf(steps))})
                          : b.recreate(view, steps);
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

namespace {
struct Weights {
  /// Less their zero point: si8 where that is 0, and si32 otherwise.
  Value steps;
  /// For each output channel.
  std::vector<double> scales;
};
} // namespace

static bool isViewOfWeights(Operation *op) {
  auto pad = dyn_cast_or_null<PadOp>(op);
  return pad ? getUniformValue(pad.getFill()) == 0.0 : op && op->hasTrait<View>();
}

/// Matches views of a dequantized constant whose scale varies at most along `outputAxis`.
static std::optional<Weights> matchWeights(Builder &b, Value real, int64_t outputAxis) {
  if (!typeOf(real).isStatic() || typeOf(real).getNumElements() == 0)
    return std::nullopt;
  int64_t channels = shapeOf(real)[outputAxis].constant();
  SmallVector<Operation *> views;
  while (isViewOfWeights(real.getDefiningOp()))
    real = views.emplace_back(real.getDefiningOp())->getOperand(0);
  auto op = real.getDefiningOp<DequantizeOp>();
  if (!op || !elementOf(op.getInput()).isInteger(8) || !foldsToConstant(op.getInput()) ||
      shapeOf(op.getInput()) != shapeOf(real))
    return std::nullopt;
  std::optional<Stripes> scale = Stripes::of(op.getScale(), real);
  std::optional<double> zero = readUniform(op.getZero());
  auto follow = [&](Operation *view) { return scale->follow(view, /*isForwards=*/true); };
  if (!scale || !zero || !llvm::all_of(llvm::reverse(views), follow))
    return std::nullopt;
  std::optional<std::vector<double>> scales = scale->along(outputAxis, channels);
  if (!scales)
    return std::nullopt;

  Activation stored{toSigned(b, op.getInput())};
  stored.grid.zero = int64_t(*zero) + (stored.bytes == op.getInput() ? 0 : kByteRange.least);
  Value steps = stored.grid.zero == 0 ? stored.bytes : centre(b, stored);
  for (Operation *view : llvm::reverse(views))
    steps = recreateView(b, view, steps);
  return Weights{steps, std::move(*scales)};
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

namespace {
/// For each channel, the value is `sum * unit + offset`.
struct Channels {
  /// Follows a sum with, or a product by, a constant that varies only along the channels.
  bool apply(Operation *op, const Stripes &constant, int64_t axis) {
    std::optional<std::vector<double>> numbers = constant.along(axis, int64_t(units.size()));
    if (!numbers)
      return false;
    for (auto [unit, offset, number] : llvm::zip_equal(units, offsets, *numbers)) {
      double factor = isa<MulOp>(op) ? number : isa<DivOp>(op) ? 1 / number : 1;
      unit *= factor;
      offset = offset * factor + (isa<AddOp>(op) ? number : isa<SubOp>(op) ? -number : 0);
    }
    return true;
  }

  /// A multiplier is positive, and a bias must fit. A channel for which that fails, as with tiny
  /// weights, gets a larger unit. Gives what the weights of each must then be multiplied by.
  std::vector<double> makeRoom() {
    std::vector<double> ratios;
    for (auto [unit, offset] : llvm::zip_equal(units, offsets)) {
      double roomy = std::max({std::abs(unit), std::abs(offset) / kMaxBias, 0x1p-200});
      ratios.push_back(unit / roomy);
      unit = roomy;
    }
    return ratios;
  }

  std::vector<double> units, offsets;
};

/// The constant sums and products that follow a product, last to first. Views may stand before
/// them, as in a transposed convolution.
struct Epilogue {
  /// Gives the op that it starts from.
  Operation *peel(Value real) {
    while (Value earlier = peelOne(real.getDefiningOp()))
      real = earlier;
    return real.getDefiningOp();
  }

  SmallVector<std::pair<Operation *, Stripes>> steps;
  SmallVector<Operation *> views;

private:
  Value peelOne(Operation *op) {
    if (isa_and_nonnull<AddOp, SubOp, MulOp, DivOp>(op))
      for (int side = 1; side >= (isa<AddOp, MulOp>(op) ? 0 : 1); --side) {
        Value rest = op->getOperand(1 - side);
        std::optional<Stripes> constant = Stripes::of(op->getOperand(side), rest);
        if (constant && rest.getType() == op->getResult(0).getType()) {
          steps.emplace_back(op, std::move(*constant));
          return rest;
        }
      }
    auto pad = dyn_cast_or_null<PadOp>(op);
    bool onlyCuts =
        pad && llvm::all_of(llvm::concat<const Dim>(pad.getBefore(), pad.getAfter()),
                            [](const Dim &amount) { return provablyAtMost(amount, 0); });
    auto follow = [&](auto &step) { return step.second.follow(op, /*isForwards=*/false); };
    if (steps.empty() || !(onlyCuts || isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp>(op)) ||
        !llvm::all_of(steps, follow))
      return {};
    return views.emplace_back(op)->getOperand(0);
  }
};
} // namespace

/// The si32 sums of `x`, which is padded with its zero point, times `steps`.
static Value multiply(Builder &b, Operation *op, const Activation &x, Value steps) {
  bool isNarrow = elementOf(steps).isInteger(8);
  Value input = isNarrow ? x.bytes : centre(b, x);
  auto type = graph::TensorType::get({}, wordType(b));
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv)
    return b.createWithType<MatMulOp>(type, input, steps);
  return b.createWithType<ConvOp>(type, input, steps, conv.getStrides(), conv.getDilations(),
                                  conv.getPads(), conv.getGroups(), conv.getChannelsLast(),
                                  uint64_t(isNarrow ? x.grid.zero : 0));
}

Value foldProduct(Builder &b, Value real, const Grid &grid) {
  Epilogue epilogue;
  Operation *op = epilogue.peel(real);
  if (!isa_and_nonnull<ConvOp, MatMulOp>(op))
    return {};
  b.setLocation(op->getLoc());
  auto conv = dyn_cast<ConvOp>(op);
  Value filter = op->getOperand(1);
  int64_t rank = rankOf(op->getResult(0)), filterRank = rankOf(filter);
  int64_t axis = conv ? Window(op).channelAxis() : rank - 1;
  int64_t filterAxis = conv && !conv.getChannelsLast() ? 0 : filterRank - 1;
  if (!conv && product(shapeOf(filter).drop_back(2)) != 1)
    return {};
  std::optional<Activation> x = matchActivation(b, op->getOperand(0));
  std::optional<Weights> weights = x ? matchWeights(b, filter, filterAxis) : std::nullopt;
  if (!weights)
    return {};

  auto count = int64_t(weights->scales.size());
  Channels channels{weights->scales, std::vector<double>(count)};
  for (double &unit : channels.units)
    unit *= x->grid.scale;
  for (const auto &[step, constant] : llvm::reverse(epilogue.steps))
    if (!channels.apply(step, constant, axis))
      return {};
  if (!llvm::all_of(llvm::concat<double>(channels.units, channels.offsets),
                    [](double number) { return std::isfinite(number); }))
    return {};

  Value steps = weights->steps;
  std::vector<double> ratios = channels.makeRoom();
  if (llvm::count(ratios, 1.0) != count) {
    Value ratio =
        makeConstant(b, ratios, alongAxis(filterRank, filterAxis, count), elementOf(real));
    steps =
        b.cast(b.create<RoundOp>(b.mul(b.cast(steps, elementOf(real)), ratio)), elementOf(steps));
  }

  Shape shape = alongAxis(rank, axis, count);
  for (auto [offset, unit] : llvm::zip_equal(channels.offsets, channels.units))
    offset = std::nearbyint(offset / unit);
  // A sum that could leave si32 would wrap around.
  double largestSum = double(typeOf(filter).getNumElements().constant()) / double(count) * 255 *
                      (elementOf(steps).isInteger(8) ? 128 : 255);
  if (llvm::any_of(channels.offsets,
                   [&](double offset) { return largestSum + std::abs(offset) > INT32_MAX; }))
    return {};
  Value bias = makeConstant(b, channels.offsets, shape, wordType(b));
  if (elementOf(steps).isInteger(8) && x->grid.zero != 0) {
    auto summed = llvm::to_vector(llvm::seq(filterRank));
    summed.erase(summed.begin() + filterAxis);
    Value totals = b.create<ReduceSumOp>(b.cast(steps, wordType(b)), ArrayRef(summed));
    totals = b.reshape(totals, shape);
    bias = b.sub(bias, b.mul(totals, b.constant(double(x->grid.zero), wordType(b))));
  }
  Value bytes = requantize(b, b.add(multiply(b, op, *x, steps), bias), grid, channels.units, shape);
  for (Operation *view : llvm::reverse(epilogue.views))
    bytes = recreateView(b, view, bytes);
  return bytes;
}

//===----------------------------------------------------------------------===//
// Averages
//===----------------------------------------------------------------------===//

/// How many cells each window along one spatial axis is divided by.
static SmallVector<int64_t> countCells(AvgPoolOp op, int64_t axis) {
  Window window(op);
  int64_t size = window.space(shapeOf(op.getInput()))[axis].constant();
  int64_t before = window.pads[axis], after = window.pads[window.spatialRank() + axis];
  int64_t first = op.getCountPadding() ? -before : 0,
          end = op.getCountPadding() ? size + after : size;
  return llvm::map_to_vector(llvm::seq(window.space(shapeOf(op))[axis].constant()), [&](int64_t i) {
    return int64_t(llvm::count_if(llvm::seq(window.extents[axis].constant()), [&](int64_t tap) {
      int64_t place = i * window.strides[axis] + tap * window.dilations[axis] - before;
      return first <= place && place < end;
    }));
  });
}

/// A depthwise convolution by ones, whose multiplier holds each window's divisor.
static Value foldPool(Builder &b, AvgPoolOp op, const Activation &x, const Grid &grid) {
  Window window(op);
  int64_t rank = window.spatialRank();
  if (!product(shapeOf(x.bytes).drop_front()).isConstant() ||
      product(shapeOf(op).drop_front()) == 0)
    return {};
  Dim channels = shapeOf(op)[window.channelAxis()];
  auto pads = llvm::to_vector(window.pads);
  std::vector<double> units{x.grid.scale};
  for (int64_t axis = 0; axis < rank; ++axis) {
    // The last window of `ceil_mode` overhangs the padding.
    Dim reach = (window.space(shapeOf(op))[axis] - 1) * window.strides[axis] +
                (window.extents[axis] - 1) * window.dilations[axis] + 1;
    pads[rank + axis] = std::max<int64_t>(
        0, (reach - pads[axis] - window.space(shapeOf(x.bytes))[axis]).constant());
    SmallVector<int64_t> counts = countCells(op, axis);
    if (llvm::is_contained(counts, 0))
      return {};
    std::vector<double> divided;
    for (double unit : units)
      for (int64_t count : counts)
        divided.push_back(unit / double(count));
    units = std::move(divided);
  }

  Shape filter = window.extents;
  if (window.channelsLast)
    filter.append({1, channels});
  else
    filter.insert(filter.begin(), {channels, 1});
  Value sums = b.createWithType<ConvOp>(
      graph::TensorType::get({}, wordType(b)), x.bytes,
      b.broadcast(b.constant(1, byteType(b)), filter), window.strides, window.dilations,
      ArrayRef(pads), uint64_t(channels.constant()), window.channelsLast, uint64_t(x.grid.zero));
  sums = b.add(sums,
               b.constant(double(-x.grid.zero * product(window.extents).constant()), wordType(b)));
  return requantize(b, sums, grid, units, window.assemble(1, 1, window.space(shapeOf(op))),
                    Shifts::Common);
}

Value foldAverage(Builder &b, Value real, const Grid &grid) {
  // A sum of this many bytes, less their zero point, fits si32.
  constexpr int64_t kMaxTerms = 1 << 23;
  auto [base, factor] = matchScaled(real);
  Operation *op = base.getDefiningOp();
  if (!isa_and_nonnull<AvgPoolOp, ReduceMeanOp, ReduceSumOp>(op) || factor <= 0)
    return {};
  b.setLocation(op->getLoc());
  std::optional<Activation> x = matchActivation(b, op->getOperand(0));
  if (!x)
    return {};
  x->grid.scale *= factor;
  if (auto pool = dyn_cast<AvgPoolOp>(op))
    return product(Window(op).extents).constant() <= kMaxTerms ? foldPool(b, pool, *x, grid)
                                                               : Value();
  SmallVector<int64_t> axes = getRowAxes(op);
  Dim terms = product(llvm::map_to_vector(axes, [&](int64_t a) { return shapeOf(x->bytes)[a]; }));
  if (!terms.isConstant() || terms == 0 || terms.constant() > kMaxTerms)
    return {};
  double unit = x->grid.scale / double(isa<ReduceMeanOp>(op) ? terms.constant() : 1);
  return requantize(b, b.create<ReduceSumOp>(centre(b, *x), ArrayRef(axes)), grid, unit);
}

} // namespace ingot::fixed
