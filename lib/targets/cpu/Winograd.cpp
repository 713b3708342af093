// 3x3 convolutions with a quarter of the multiplications, or 4/9 of them.
//
// The result is cut into patches of 4x4 or 2x2 pixels. Transformed, a patch has 36 or 16 points,
// and each point is a product of its own along the channels, whose rows are patches:
//
//   for each task (block of patches, panel):
//     transform the block's input, unless the task before had the same block
//     for each point: sums[point] = inputs[point] * panel[point], in register tiles
//     for each patch: transform its sums to pixels, apply the epilogue, and store them
//
// Both transforms work in place, down the columns of a patch and then along its rows, with one
// channel in each lane. Nothing but the result leaves the thread's cache.
//
// Limit: a patch's inputs are mixed, so an infinity or a NaN reaches all of its pixels.

#include "dialects/graph/Winograd.h"
#include "lib/targets/cpu/Tile.h"

namespace ingot::cpu {
using namespace graph;

/// The sum of every other value from `first`, weighted by the coefficients of the polynomial in x^2
/// whose roots are `points` and their negatives.
static Value applyPolynomial(Emitter &e, ArrayRef<double> points, ArrayRef<Value> x, size_t first) {
  SmallVector<double> coefficients{1};
  for (double point : points) {
    coefficients.insert(coefficients.begin(), 0);
    for (size_t i = 0; i + 1 < coefficients.size(); ++i)
      coefficients[i] -= point * point * coefficients[i + 1];
  }
  Value sum = x[first + 2 * points.size()];
  for (size_t i = 0; i < points.size(); ++i)
    sum = e.fma(x[first + 2 * i], e.number(coefficients[i], sum), sum);
  return sum;
}

static Values transformInputs(Emitter &e, ArrayRef<Value> x) {
  SmallVector<double, 2> points = winogradPoints(x.size());
  Values result{applyPolynomial(e, points, x, 0)};
  for (double point : points) {
    auto others = llvm::filter_to_vector(points, [&](double other) { return other != point; });
    Value even = applyPolynomial(e, others, x, 2), odd = applyPolynomial(e, others, x, 1);
    for (double factor : {point, -point})
      result.push_back(e.fma(odd, e.number(factor, odd), even));
  }
  result.push_back(applyPolynomial(e, points, x, 1));
  return result;
}

/// Pixel k is the sum of point^k times that point's value.
static Values transformSums(Emitter &e, ArrayRef<Value> sums) {
  Values pixels(sums.size() - 2);
  pixels.front() = sums.front();
  pixels.back() = sums.back();
  for (auto [i, point] : llvm::enumerate(winogradPoints(sums.size()))) {
    Value plus = sums[1 + 2 * i], minus = sums[2 + 2 * i];
    Value byParity[] = {e.add(plus, minus), e.sub(plus, minus)};
    for (auto [k, pixel] : llvm::enumerate(pixels)) {
      Value factor = e.number(std::pow(point, k), plus), part = byParity[k % 2];
      pixel = pixel ? e.fma(part, factor, pixel) : e.mul(part, factor);
    }
  }
  return pixels;
}

namespace {
class Winograd {
public:
  explicit Winograd(Kernel &kernel)
      : kernel(kernel), e(kernel.e), schedule(kernel.schedule), op(kernel.anchor),
        size(shapeOf(op.getFilter())[0].constant()), side(size - 2), width(schedule.width()),
        channels(shapeOf(op.getFilter())[2]), columns(shapeOf(op)[3]),
        patchAxes{shapeOf(op)[0], ceilDiv(shapeOf(op)[1], side), ceilDiv(shapeOf(op)[2], side)},
        tiles(e, product(patchAxes), schedule.rows), inputs(allocate(channels)),
        sums(allocate(width)) {}

  LaunchShape generate() {
    Shape grid{ceilDiv(tiles.count, schedule.block), ceilDiv(columns, width)};
    int64_t work = size * size * schedule.block * schedule.rows * channels.estimate();
    LaunchShape shape = kernel.forEachTask(grid, work * schedule.vectors, [&](const Shape &index) {
      // There may be few blocks, so they are about equally large.
      auto startOf = [&](const Dim &block) { return floorDiv(block * tiles.count, grid[0]); };
      Dim firstTile = e.pin(startOf(index[0])), panel = index[1];
      Dim count = e.pin(startOf(index[0] + 1) - firstTile);
      Dim first = e.pin(tiles.firstRow(firstTile));
      Dim patches = e.pin(tiles.firstRow(firstTile + count) - first);
      e.when(kernel.startsRow(panel),
             [&] { e.loop(patches, [&](const Dim &i) { readPatch(first + i, i); }); });
      e.loop(size * size,
             [&](const Dim &point) { multiply(point, panel, firstTile, count, first); });
      withPanelColumns(e, columns, width, panel, [&](const Dim &used) {
        e.loop(patches, [&](const Dim &i) { finishPatch(first + i, i, panel * width, used); });
      });
    });
    shape.series = grid.back();
    return shape;
  }

private:
  /// A matrix for each point, with a row for each patch of the block.
  struct Points {
    Buffer memory;
    Dim rowLength, pitch;
  };

  Points allocate(const Dim &rowLength) {
    // A spare cache line keeps the points of one patch out of one set of the cache.
    Dim pitch = roundUp(rowLength * schedule.block * schedule.rows, 32) + 16;
    return {kernel.scratch(e.builder.getF32Type(), pitch * size * size), rowLength, pitch};
  }
  Buffer rowOf(const Points &points, const Dim &point, const Dim &patch) {
    return e.advance(points.memory, point * points.pitch + patch * points.rowLength);
  }

  /// Transforms one line of a patch, which begins at `point` and has `step` between its points.
  void transformLine(const Points &points, const Dim &patch, const Dim &point, int64_t step,
                     const Dim &length, Values (*transform)(Emitter &, ArrayRef<Value>),
                     function_ref<Value(int64_t, Dim)> read = nullptr) {
    Buffer line = rowOf(points, point, patch);
    e.vectors(length, vectorWidths(length), [&](const Dim &channel) {
      auto place = [&](int64_t i) { return points.pitch * step * i + channel; };
      auto values = llvm::map_to_vector(llvm::seq(size), [&](int64_t i) {
        return read ? read(i, channel) : e.load(line, place(i));
      });
      for (auto [i, value] : llvm::enumerate(transform(e, values)))
        e.store(line, place(i), value);
    });
  }
  SmallVector<int64_t> vectorWidths(const Dim &length) const {
    return Schedule{.lanes = schedule.lanes}.widths(length);
  }

  void readPatch(const Dim &number, const Dim &patch) {
    Shape place = e.pinAxes(number, patchAxes);
    ArrayRef<Dim> image = shapeOf(op.getInput());
    // Padding is the nearest pixel, dropped after it is loaded.
    struct Source {
      Dim nearest;
      Value isInside;
    };
    auto locate = [&](int64_t axis, const Dim &offset) {
      Dim wanted = place[axis] * side + offset - op.getPads()[axis - 1];
      return Source{e.pin(minOf(maxOf(wanted, 0), image[axis] - 1), image[axis]),
                    e.isInside(wanted, image[axis])};
    };
    auto ys = llvm::map_to_vector(llvm::seq(size), [&](int64_t y) { return locate(1, y); });
    Value zero = e.constant(e.builder.getF32FloatAttr(0));
    e.loop(size, [&](const Dim &column) {
      Source x = locate(2, column);
      auto read = [&](int64_t y, const Dim &channel) {
        return kernel.elements.at(op.getInput(), {place[0], ys[y].nearest, x.nearest, channel});
      };
      auto readPadded = [&](int64_t y, const Dim &channel) {
        return e.select(e.both(ys[y].isInside, x.isInside), read(y, channel), zero);
      };
      auto emit = [&](function_ref<Value(int64_t, Dim)> source) {
        transformLine(inputs, patch, column, size, channels, transformInputs, source);
        return Values();
      };
      e.choose(
          e.both(x.isInside, e.both(ys.front().isInside, ys.back().isInside)),
          [&] { return emit(read); }, [&] { return emit(readPadded); });
    });
    e.loop(size, [&](const Dim &row) {
      transformLine(inputs, patch, row * size, 1, channels, transformInputs);
    });
  }

  void multiply(const Dim &point, const Dim &panel, const Dim &firstTile, const Dim &count,
                const Dim &firstPatch) {
    Dim matrixSize = channels * width;
    Buffer weights = e.advance(kernel.elements.memoryBehind(op.getFilter()),
                               (panel * size * size + point) * matrixSize);
    e.loop(count, [&](const Dim &i) {
      Prefetcher ahead(kernel, e.advance(weights, matrixSize), channels, i);
      tiles.emit(firstTile + i, [&](ArrayRef<Dim> patches) {
        Tile tile(kernel, patches.size());
        auto rows = llvm::map_to_vector(
            patches, [&](const Dim &patch) { return rowOf(inputs, point, patch - firstPatch); });
        auto scalar = [&](int64_t row, const Dim &k) {
          return e.loadRepeated(rows[row], k, schedule.lanes);
        };
        tile.store(rowOf(sums, point, patches.front() - firstPatch),
                   tile.accumulate(tile.zeros(), channels, scalar, weights, ahead));
      });
    });
  }

  void finishPatch(const Dim &number, const Dim &patch, const Dim &firstColumn, const Dim &used) {
    Shape place = e.pinAxes(number, patchAxes);
    Dim top = place[1] * side, left = place[2] * side;
    Dim whole = used.isConstant() ? roundUp(used, schedule.lanes) : Dim(width);
    e.loop(size, [&](const Dim &x) { transformLine(sums, patch, x, size, whole, transformSums); });
    e.loop(e.pin(minOf(shapeOf(op)[1] - top, side), side + 1), [&](const Dim &y) {
      transformLine(sums, patch, y * size, 1, whole, transformSums);
      e.loop(e.pin(minOf(shapeOf(op)[2] - left, side), side + 1), [&](const Dim &x) {
        Buffer pixel = rowOf(sums, y * size + x, patch);
        e.vectors(used, schedule.widths(used), [&](const Dim &column) {
          kernel.elements.finish({place[0], top + y, left + x, firstColumn + column},
                                 e.load(pixel, column));
        });
      });
    });
  }

  Kernel &kernel;
  Emitter &e;
  const Schedule &schedule;
  WinogradOp op;
  /// The points along one axis of a patch, and its pixels.
  int64_t size, side;
  int64_t width;
  Dim channels, columns;
  Shape patchAxes;
  RowTiles tiles;
  Points inputs, sums;
};
} // namespace

LaunchShape generateWinograd(Kernel &kernel) { return Winograd(kernel).generate(); }

} // namespace ingot::cpu
