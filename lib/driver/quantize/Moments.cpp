// Gathers the second moments of layers' inputs, for error-compensated rounding.
//
// A layer of depth k needs the sum of x x^T over the rows x that it multiplies: k*k numbers, and by
// far the most arithmetic in quantizing. So rows are thinned out where there are plenty, the
// product is a kernel of Ingot's own, and layers take turns when their sums outgrow a fixed budget.

#include "lib/driver/quantize/Calibration.h"

#include "mlir/IR/Threading.h"

#include <numbers>

namespace ingot::driver {
using namespace graph;
using namespace quantize;

constexpr int64_t kMomentBytes = int64_t(1) << 30;
constexpr int64_t kRowsPerProduct = 1024;

/// A model that gives `x^T x` for any matrix.
static FailureOr<LoadedModel> buildSquarer(const Workbench &bench) {
  Variant variant(bench.function);
  func::FuncOp function = variant.function;
  Location location = function.getLoc();
  auto type = graph::TensorType::get({Dim::symbol("rows"), Dim::symbol("depth")},
                                     Float32Type::get(function.getContext()));
  auto insertion = OpBuilder::atBlockEnd(variant.module->getBody());
  function.erase();
  function =
      func::FuncOp::create(insertion, location, "square", insertion.getFunctionType(type, {}));
  insertion.setInsertionPointToEnd(function.addEntryBlock());
  graph::Builder b(insertion, location);
  Value x = function.getArgument(0), square = b.create<MatMulOp>(b.transposeMatrix(x), x);
  func::ReturnOp::create(insertion, location, square);
  function.setType(insertion.getFunctionType(type, square.getType()));
  return bench.buildInFloat(variant);
}

namespace {
class Moments {
public:
  Moments(const Mapping &mapping, const Layer &layer, size_t samples)
      : layer(&layer), smoothing(mapping.smoothingOf(mapping.inputOf(layer))),
        depth(layer.shape.columns()),
        wanted(double(std::max<int64_t>(8 * depth, 1 << 14)) / double(samples)),
        sums(depth * depth) {}

  /// `input` has its channels last.
  support::Failure observe(const ingot_tensor &input, LoadedModel &squarer);
  support::Failure flush(LoadedModel &squarer);

  const Layer *layer;

private:
  void addRow(const float *input, ArrayRef<int64_t> extents, ArrayRef<int64_t> places, int64_t row);

  ArrayRef<float> smoothing;
  int64_t depth;
  /// Rows from each sample.
  double wanted;
  /// Steps of the golden ratio pick rows evenly, and never in time with an image's width.
  double phase = 0;
  std::vector<float> pending;

public:
  std::vector<float> sums;
};
} // namespace

/// `extents` and `places` are the spatial sizes of a convolution's input and result.
void Moments::addRow(const float *input, ArrayRef<int64_t> extents, ArrayRef<int64_t> places,
                     int64_t row) {
  int64_t channels = layer->shape.channels;
  std::optional<Window> window;
  if (!extents.empty())
    window.emplace(layer->op);
  for (int64_t tap = 0; tap < layer->shape.taps; ++tap) {
    int64_t pixel = 0, stride = 1, image = row, rest = tap;
    bool isInside = true;
    for (int64_t axis = extents.size(); axis-- > 0; stride *= extents[axis]) {
      int64_t taps = window->extents[axis].constant();
      int64_t source = image % places[axis] * window->strides[axis] +
                       rest % taps * window->dilations[axis] - window->pads[axis];
      isInside &= 0 <= source && source < extents[axis];
      pixel += source * stride;
      image /= places[axis];
      rest /= taps;
    }
    for (int64_t c = 0; c < channels; ++c)
      pending.push_back(!isInside ? 0
                                  : input[(image * stride + pixel) * channels + c] /
                                        (smoothing.empty() ? 1 : smoothing[c]));
  }
}

support::Failure Moments::observe(const ingot_tensor &input, LoadedModel &squarer) {
  ArrayRef<int64_t> outer(input.shape, input.rank - 1), extents;
  SmallVector<int64_t> places;
  int64_t rows = llvm::product_of(outer, int64_t(1));
  if (isa<ConvOp>(layer->op)) {
    Window window(layer->op);
    extents = outer.drop_front();
    for (auto [axis, extent] : llvm::enumerate(extents)) {
      int64_t padded = extent + window.pads[axis] + window.pads[extents.size() + axis];
      int64_t reach = (window.extents[axis].constant() - 1) * window.dilations[axis];
      places.push_back((padded - reach - 1) / window.strides[axis] + 1);
    }
    rows = llvm::product_of(places, outer[0]);
  }
  for (int64_t row = 0; row < rows; ++row) {
    phase = std::fmod(phase + std::numbers::phi, 1);
    if (phase * double(rows) < wanted)
      addRow(static_cast<const float *>(input.data), extents, places, row);
  }
  return int64_t(pending.size()) >= kRowsPerProduct * depth ? flush(squarer) : std::nullopt;
}

support::Failure Moments::flush(LoadedModel &squarer) {
  std::array<int64_t, 2> shape{int64_t(pending.size()) / depth, depth};
  support::Failure problem =
      squarer.bindInput(0, artifact::ElementType::F32, shape, std::as_bytes(std::span(pending)));
  problem = problem ? problem : squarer.run();
  if (problem)
    return problem;
  std::ranges::transform(sums, squarer.floats(0), sums.begin(), std::plus());
  pending.clear();
  return std::nullopt;
}

bool canCompensate(const Mapping &mapping, const Layer &layer) {
  return mapping.inputOf(layer) && layer.shape.groups == 1 && !layer.sharesWeights;
}

static LogicalResult gather(const Workbench &bench, LoadedModel &squarer,
                            std::vector<Moments> &batch) {
  SmallVector<Value> inputs;
  SmallVector<int64_t> axes;
  for (const Moments &moments : batch) {
    inputs.push_back(moments.layer->input().get());
    axes.push_back(moments.layer->channelAxis(rankOf(inputs.back())));
  }
  FailureOr<LoadedModel> model = bench.buildObserver(inputs, axes);
  auto forEachLayer = [&](function_ref<support::Failure(size_t)> step) -> LogicalResult {
    for (size_t i = 0; i < batch.size(); ++i)
      if (support::Failure problem = step(i))
        return emitError(batch[i].layer->op->getLoc(), "cannot round by GPTQ: ") << *problem;
    return success();
  };
  auto observe = [&](const Sample &sample) {
    return failed(bench.run(*model, sample)) ? failure() : forEachLayer([&](size_t i) {
      return batch[i].observe(model->result(i), squarer);
    });
  };
  if (failed(model) || failed(bench.forEachSample("gathering moments", observe)))
    return failure();
  return forEachLayer([&](size_t i) { return batch[i].flush(squarer); });
}

FailureOr<std::vector<RoundedLayer>>
roundWithMoments(const Workbench &bench, const Mapping &mapping, ArrayRef<const Layer *> layers) {
  FailureOr<LoadedModel> squarer = buildSquarer(bench);
  if (failed(squarer))
    return failure();
  std::vector<RoundedLayer> results(layers.size());
  for (size_t done = 0; done < layers.size();) {
    std::vector<Moments> batch;
    int64_t bytes = 0;
    for (const Layer *layer : layers.drop_front(done)) {
      int64_t depth = layer->shape.columns();
      bytes += int64_t(sizeof(float)) * depth * (depth + kRowsPerProduct);
      if (bytes > kMomentBytes && !batch.empty())
        break;
      batch.emplace_back(mapping, *layer, bench.samples.size());
    }
    if (failed(gather(bench, *squarer, batch)))
      return failure();
    bench.progress.stage("rounding weights", batch.size());
    parallelFor(bench.function->getContext(), 0, batch.size(), [&](size_t i) {
      results[done + i] = mapping.round(*batch[i].layer, batch[i].sums);
      bench.progress.advance();
    });
    done += batch.size();
  }
  return results;
}

} // namespace ingot::driver
