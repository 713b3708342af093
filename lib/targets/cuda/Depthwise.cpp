// Depthwise convolution: a thread takes a vector of channels, at a few neighbouring pixels.
//
// It is bound by memory and by latency. So the window is unrolled, and a tap in the padding loads
// the nearest pixel and drops it, which leaves no branch and lets all loads be under way at once.

#include "lib/targets/common/Numbers.h"
#include "lib/targets/common/Reductions.h"
#include "lib/targets/cuda/Kernel.h"

namespace ingot::cuda {
using namespace graph;

/// A window with more weights than this for each thread would fill the registers with loads, and is
/// unrolled along its last axis only.
constexpr int64_t kMaxUnrolledBytes = 256;

namespace {
class Depthwise {
public:
  explicit Depthwise(Kernel &kernel)
      : kernel(kernel), e(kernel.e), op(kernel.anchor), window(op), lanes(kernel.schedule.lanes),
        pixels(kernel.schedule.columns) {}

  void generate() {
    Shape grid(shapeOf(op));
    Dim width = grid.end()[-2];
    grid.end()[-2] = ceilDiv(width, pixels);
    grid.back() = floorDiv(grid.back(), lanes);
    kernel.forEachThread(grid, [&](const Shape &index) {
      first = index;
      first.end()[-2] = index.end()[-2] * pixels;
      first.back() = index.back() * lanes + e.lane(lanes);
      Values zeros(pixels, codegen::Combiner::of(op).identity(e, lanes));
      // An empty image has no nearest pixel.
      Values sums = e.choose(
          e.isInside(Dim(0), product(window.space(shapeOf(op.getInput())))),
          [&] { return accumulate(zeros, /*isEmpty=*/false); },
          [&] { return op.getFill() ? accumulate(zeros, /*isEmpty=*/true) : zeros; });
      for (int64_t i = 0; i < pixels; ++i)
        e.when(e.isInside(pixel(i).end()[-2], width), [&] {
          kernel.elements.finish(pixel(i), codegen::roundTo(e, sums[i], elementOf(op)));
        });
    });
  }

private:
  Shape pixel(int64_t number) const {
    Shape index = first;
    index.end()[-2] = index.end()[-2] + number;
    return index;
  }

  Values accumulate(const Values &zeros, bool isEmpty) {
    Value zero = e.constant(e.builder.getZeroAttr(codegen::registerType(elementOf(op.getInput()))));
    Value fill = e.number(double(int64_t(op.getFill())), zero);
    ArrayRef<Dim> taps = window.extents;
    Dim bytes = product(taps) * lanes * byteWidth(elementOf(op));
    ArrayRef<Dim> unrolled =
        bytes.asConstant().value_or(INT64_MAX) <= kMaxUnrolledBytes ? taps : taps.take_back();
    return e.nest(taps.drop_back(unrolled.size()), zeros, [&](const Shape &outer, Values sums) {
      for (int64_t number = 0; number < product(unrolled).constant(); ++number) {
        Shape tap = outer;
        llvm::append_range(tap, delinearize(number, unrolled));
        Shape place = tap;
        place.append({0, first.back()});
        Value weight =
            kernel.elements.widen(op, op.getFilter(), kernel.elements.at(op.getFilter(), place));
        for (auto [i, sum] : llvm::enumerate(sums)) {
          Shape source = window.source(window.space(pixel(i)), tap);
          Value x = isEmpty ? e.splat(fill, lanes)
                            : kernel.elements.atOrFill(op.getInput(), window, first, source, fill);
          sum = e.fma(kernel.elements.widen(op, op.getInput(), x), weight, sum);
        }
      }
      return sums;
    });
  }

  Kernel &kernel;
  Emitter &e;
  ConvOp op;
  Window window;
  int64_t lanes, pixels;
  /// The index of this thread's first pixel.
  Shape first;
};
} // namespace

void generateDepthwise(Kernel &kernel) { Depthwise(kernel).generate(); }

} // namespace ingot::cuda
