// Depthwise convolution: a thread takes a vector of channels, at a few neighbouring pixels.
//
// It is bound by memory and by latency. So the window is unrolled, and a tap in the padding loads
// the nearest pixel and drops it, which leaves no branch and lets all loads be under way at once.

#include "lib/targets/common/Numbers.h"
#include "lib/targets/common/Reductions.h"
#include "lib/targets/cuda/Kernel.h"

namespace ingot::cuda {
using namespace graph;

/// A larger window is unrolled along its last axis only.
constexpr int64_t kMaxUnrolledTaps = 25;

namespace {
class Depthwise {
public:
  explicit Depthwise(Kernel &kernel)
      : kernel(kernel), e(kernel.e), op(kernel.anchor), window(op), lanes(kernel.schedule.lanes),
        pixels(kernel.schedule.columns), space(window.space(shapeOf(op.getInput()))) {}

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
          e.isInside(Dim(0), product(space)), [&] { return accumulate(zeros); },
          [&] { return zeros; });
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

  Value read(ArrayRef<Dim> source) {
    Shape nearest;
    for (auto [i, extent] : llvm::zip_equal(source, space))
      nearest.push_back(minOf(maxOf(i, 0), extent - 1));
    Value x = kernel.elements.at(op.getInput(), window.assemble(first[0], first.back(), nearest));
    return e.select(e.isInside(source, space), x, e.number(0, x));
  }

  Values accumulate(const Values &zeros) {
    ArrayRef<Dim> taps = window.extents;
    ArrayRef<Dim> unrolled =
        provablyAtMost(product(taps), kMaxUnrolledTaps) && product(taps).isConstant()
            ? taps
            : taps.take_back();
    return e.nest(taps.drop_back(unrolled.size()), zeros, [&](const Shape &outer, Values sums) {
      for (int64_t number = 0; number < product(unrolled).constant(); ++number) {
        Shape tap = outer;
        llvm::append_range(tap, delinearize(number, unrolled));
        Shape place = tap;
        place.append({0, first.back()});
        Value weight = kernel.elements.at(op.getFilter(), place);
        for (auto [i, sum] : llvm::enumerate(sums))
          sum = e.fma(read(window.source(window.space(pixel(i)), tap)), weight, sum);
      }
      return sums;
    });
  }

  Kernel &kernel;
  Emitter &e;
  ConvOp op;
  Window window;
  int64_t lanes, pixels;
  ArrayRef<Dim> space;
  /// The index of this thread's first pixel.
  Shape first;
};
} // namespace

void generateDepthwise(Kernel &kernel) { Depthwise(kernel).generate(); }

} // namespace ingot::cuda
