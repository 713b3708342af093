// Depthwise convolution of images, with one channel in each lane.
//
//   for each task (batch, block of output rows, vector of channels):
//     copy the window's weights, and the input rows with their padding, into scratch memory as f32
//     for each output row:
//       accumulate a few neighbouring pixels at a time, which share their loads
//       apply the epilogue to the row
//
// So each input is converted once, and no tap is tested for padding. Bytes are multiplied in f32
// too, which takes one instruction on any CPU, and is exact while sums stay below 2^24.

#include "lib/targets/common/Numbers.h"
#include "lib/targets/cpu/Kernel.h"

namespace ingot::cpu {
using namespace graph;

namespace {
class Depthwise {
public:
  explicit Depthwise(Kernel &kernel)
      : kernel(kernel), e(kernel.e), op(kernel.anchor), window(op), real(e.builder.getF32Type()),
        lanes(kernel.schedule.lanes), pixels(kernel.schedule.rows), block(kernel.schedule.block),
        height(shapeOf(op)[1]), width(shapeOf(op)[2]), pitch(spanOf(1, roundUp(width, pixels))),
        weights(scratchVectors(product(window.extents))),
        image(scratchVectors(spanOf(0, block) * pitch)),
        finished(scratchVectors(roundUp(width, pixels))) {}

  LaunchShape generate() {
    Dim channels = shapeOf(op)[3];
    Shape grid{shapeOf(op)[0], ceilDiv(height, block), ceilDiv(channels, lanes)};
    int64_t work = (width * product(window.extents)).estimate() * block;
    return kernel.forEachTask(grid, work, [&](const Shape &index) {
      batch = index[0];
      // The last vector overlaps the one before it, and stores the same values there.
      channel =
          e.pin(minOf(index[2] * lanes, channels - lanes), channels - lanes + 1) + e.lane(lanes);
      Dim top = index[1] * block, rows = e.pin(minOf(height - top, block), block + 1);
      copyWeights();
      e.loop(e.pin(spanOf(0, rows)),
             [&](const Dim &row) { copyRow(row, top * window.strides[0] + row - window.pads[0]); });
      e.loop(rows, [&](const Dim &row) {
        e.loop(ceilDiv(width, pixels), [&](const Dim &tile) { accumulate(row, tile * pixels); });
        finishRow(top + row);
      });
    });
  }

private:
  /// The input pixels along `axis` that `outputs` neighbouring windows cover.
  Dim spanOf(int64_t axis, const Dim &outputs) const {
    return (outputs - 1) * window.strides[axis] +
           (window.extents[axis] - 1) * window.dilations[axis] + 1;
  }
  Buffer scratchVectors(const Dim &count) { return kernel.scratch(real, count * lanes); }
  Dim vectorAt(const Dim &number) { return number * lanes + e.lane(lanes); }

  Value read(Value tensor, ArrayRef<Dim> index) {
    Value element = kernel.elements.widen(op, tensor, kernel.elements.at(tensor, index));
    return isByteProduct(op) ? codegen::convert(e, element, elementOf(op), real) : element;
  }

  void copyWeights() {
    e.nest(window.extents, {}, [&](const Shape &tap, const Values &none) {
      e.store(weights, vectorAt(linearize(tap, window.extents)),
              read(op.getFilter(), {tap[0], tap[1], 0, channel}));
      return none;
    });
  }

  void copyRow(const Dim &row, const Dim &source) {
    ArrayRef<Dim> input = shapeOf(op.getInput());
    Buffer to = e.advance(image, row * pitch * lanes);
    auto fill = [&](const Dim &start, const Dim &end) {
      Value padding = e.constant(FloatAttr::get(real, double(int64_t(op.getFill()))));
      e.loop(end - start, [&](const Dim &x) { e.store(to, vectorAt(start + x), padding); });
      return Values();
    };
    auto copy = [&] {
      Dim start = minOf(window.pads[1], pitch), count = minOf(input[2], pitch - start);
      fill(0, start);
      e.loop(count, [&](const Dim &x) {
        e.store(to, vectorAt(start + x), read(op.getInput(), {batch, source, x, channel}));
      });
      return fill(start + count, pitch);
    };
    e.choose(e.isInside(source, input[1]), copy, [&] { return fill(0, pitch); });
  }

  void accumulate(const Dim &row, const Dim &first) {
    int64_t columns = window.extents[1].constant();
    Values zeros(pixels, e.splat(e.constant(FloatAttr::get(real, 0)), lanes));
    Values sums = e.loop(window.extents[0], zeros, [&](const Dim &y, Values acc) {
      Dim line = row * window.strides[0] + y * window.dilations[0];
      Buffer inputs = e.advance(image, (line * pitch + first * window.strides[1]) * lanes);
      auto factors = llvm::map_to_vector(llvm::seq(columns), [&](int64_t x) {
        return e.load(weights, vectorAt(y * columns + x));
      });
      // In the order of the inputs, so that each is dead before the next is loaded.
      for (int64_t place = 0; place < spanOf(1, pixels).constant(); ++place) {
        Value input;
        for (auto [x, factor] : llvm::enumerate(factors)) {
          auto [pixel, rest] =
              std::div(place - int64_t(x) * window.dilations[1], window.strides[1]);
          if (rest != 0 || pixel < 0 || pixel >= pixels)
            continue;
          input = input ? input : e.load(inputs, vectorAt(place));
          acc[pixel] = e.fma(input, factor, acc[pixel]);
        }
      }
      return acc;
    });
    for (auto [i, sum] : llvm::enumerate(sums))
      e.store(finished, vectorAt(first + int64_t(i)), sum);
  }

  void finishRow(const Dim &row) {
    e.loop(width, [&](const Dim &x) {
      Value sum = e.load(finished, vectorAt(x));
      // A cast would also clamp, which these sums do not need.
      if (isByteProduct(op))
        sum = e.create<arith::FPToSIOp>(Emitter::shapedLike(e.builder.getI32Type(), sum), sum);
      kernel.elements.finish({batch, row, x, channel}, codegen::roundTo(e, sum, elementOf(op)));
    });
  }

  Kernel &kernel;
  Emitter &e;
  ConvOp op;
  Window window;
  Type real;
  int64_t lanes, pixels, block;
  /// Of the result, and of a row of `image`.
  Dim height, width, pitch;
  Buffer weights, image, finished;
  /// The task that is being emitted.
  Dim batch, channel;
};
} // namespace

LaunchShape generateDepthwise(Kernel &kernel) { return Depthwise(kernel).generate(); }

} // namespace ingot::cpu
