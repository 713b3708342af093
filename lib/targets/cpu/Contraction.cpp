// Matrix products and channels-last convolutions, as register tiles over packed panels.
//
//   for each task (batch, block of tiles, panel):
//     for each tile in the block:
//       for each tap of the window:                  a matmul has one
//         point at each row's channels, or at zeros where the tap falls in padding
//         accumulate along the channels
//       apply the epilogue to the tile's rows, and store them
//
// A row of a convolution is an output pixel, so tiles run across the ends of image rows and no
// im2col buffer exists. Panels vary fastest, so the block's rows stay in the cache.
//
// The epilogue is a loop that reads the finished accumulators back from one tile of scratch memory.
// That costs two cheap instructions for each, and in return its code exists once, whatever the
// tile's height, with every register free for it.

#include "lib/targets/common/Numbers.h"
#include "lib/targets/cpu/Tile.h"

namespace ingot::cpu {
using namespace graph;

namespace {
class Contraction {
public:
  explicit Contraction(Kernel &kernel)
      : kernel(kernel), e(kernel.e), schedule(kernel.schedule), sizes(kernel.anchor),
        lhs(kernel.anchor->getOperand(0)), rhs(kernel.anchor->getOperand(1)),
        panelSize(sizes.depth * schedule.width()), run(sizes.depth),
        finished(kernel.scratch(e.builder.getF32Type(), schedule.rows * schedule.width())) {
    if (isa<ConvOp>(kernel.anchor))
      prepareWindow();
  }

  LaunchShape generate() {
    Dim tiles = ceilDiv(sizes.rows, schedule.rows);
    Shape grid = sizes.batch;
    grid.append({ceilDiv(tiles, schedule.block), ceilDiv(sizes.columns, schedule.width())});
    int64_t work = schedule.block * schedule.rows * schedule.vectors * sizes.depth.estimate();
    return kernel.forEachTask(grid, work, [&](Shape index) {
      Dim panel = index.pop_back_val(), firstTile = index.pop_back_val() * schedule.block;
      Dim count = e.pin(minOf(tiles - firstTile, schedule.block));
      Task task{index, panel, findPanel(index, panel)};
      // The block's tiles share the fetching of the next panel, at most one cache line a turn.
      Dim fetchStep = e.pin(minOf(ceilDiv(Tile::kUnroll * schedule.width(), count), 16));
      e.loop(count, [&](const Dim &i) {
        task.fetchStep = fetchStep;
        task.fetch = e.advance(task.weights,
                               panelSize + i * fetchStep * floorDiv(sizes.depth, Tile::kUnroll));
        emitTile(task, firstTile + i);
      });
    });
  }

private:
  struct Task {
    Shape batch;
    Dim panel;
    Buffer weights;
    /// Where this tile starts to prefetch, and how far it moves with each turn.
    Buffer fetch;
    Dim fetchStep;
  };

  void prepareWindow() {
    window.emplace(kernel.anchor);
    taps = window->extents;
    run = shapeOf(rhs).end()[-2];
    if (window->isPadded()) {
      zeros = kernel.scratch(elementOf(lhs), run);
      Value zero = e.constant(e.builder.getF32FloatAttr(0));
      e.vectors(run, {schedule.lanes, 1}, [&](const Dim &i) { e.store(zeros, i, zero); });
    } else if (sizes.batch[0] == 1 && window->dilations.back() == 1) {
      // Neighbouring taps are neighbours in memory too, so a whole row of the window is one run.
      run = run * std::exchange(taps.back(), 1);
    }
  }

  Buffer findPanel(ArrayRef<Dim> batch, const Dim &panel) {
    UnpackOp unpack = findPanels(rhs);
    ArrayRef<Dim> outer = shapeOf(unpack.getInput()).take_front(unpack.getAxis());
    Dim matrix = linearize(codegen::broadcastIndex(batch, outer), outer);
    return e.advance(kernel.elements.memoryBehind(rhs),
                     (matrix * ceilDiv(sizes.columns, schedule.width()) + panel) * panelSize);
  }

  /// The run of the first operand that `row` reads at `tap`.
  Buffer findRun(ArrayRef<Dim> batch, const Dim &row, ArrayRef<Dim> tap) {
    Buffer memory = kernel.elements.memoryBehind(lhs);
    ArrayRef<Dim> shape = shapeOf(lhs);
    Shape position = delinearize(row, sizes.rowAxes);
    if (!window) {
      position.insert(position.begin(), batch.begin(), batch.end());
      Shape index = codegen::broadcastIndex(position, shape.drop_back());
      return e.advance(memory, linearize(index, shape.drop_back()) * shape.back());
    }
    Shape source = window->source(ArrayRef(position).drop_front(), tap);
    Dim channel = batch[0] * shapeOf(rhs).end()[-2];
    memory = e.advance(memory, linearize(window->assemble(position[0], channel, source), shape));
    if (window->isPadded())
      memory.address =
          e.select(e.isInside(source, window->space(shape)), memory.address, zeros.address);
    return memory;
  }

  void accumulate(const Task &task, ArrayRef<Dim> rows) {
    Tile tile(kernel, rows.size());
    Values sums = e.nest(taps, tile.zeros(), [&](const Shape &tap, Values acc) {
      auto runs =
          llvm::map_to_vector(rows, [&](const Dim &r) { return findRun(task.batch, r, tap); });
      Dim number = linearize(tap, taps);
      auto prefetch = [&](const Dim &turn) {
        if (schedule.prefetch)
          e.prefetch(task.fetch, (number * floorDiv(run, Tile::kUnroll) + turn) * task.fetchStep);
      };
      return tile.accumulate(
          std::move(acc), run,
          [&](int64_t row, const Dim &k) { return e.loadRepeated(runs[row], k, schedule.lanes); },
          e.advance(task.weights, number * run * schedule.width()), prefetch);
    });
    tile.store(finished, sums);
  }

  /// Computes a tile at one of two heights. A static shape fits them exactly; in a dynamic one, the
  /// last tile repeats its last row.
  void emitTile(const Task &task, const Dim &number) {
    Dim first = number * schedule.rows, height = minOf(sizes.rows - first, schedule.rows);
    int64_t shorter = llvm::divideCeilSigned(schedule.rows, 2);
    if (sizes.rows.isConstant()) {
      EvenTiles tiles(sizes.rows.constant(), schedule.rows);
      first = tiles.firstRow(number);
      height = tiles.tall == tiles.count ? tiles.height : tiles.firstRow(number + 1) - first;
      shorter = tiles.height - 1;
    }
    first = e.pin(first);
    height = e.pin(height);

    auto computeRows = [&](int64_t count) {
      Shape rows;
      for (int64_t i = 0; i < count; ++i)
        rows.push_back(sizes.rows.isConstant() ? first + i : e.pin(first + minOf(i, height - 1)));
      accumulate(task, rows);
      return Values();
    };
    Value isTall = height.isConstant()
                       ? Value()
                       : e.compare(arith::CmpIPredicate::sgt, e.value(height), e.value(shorter));
    e.choose(
        isTall, [&] { return computeRows(schedule.rows); }, [&] { return computeRows(shorter); });
    finishRows(task, first, height);
  }

  void finishRows(const Task &task, const Dim &first, const Dim &height) {
    Dim firstColumn = task.panel * schedule.width();
    Dim columns = e.pin(minOf(sizes.columns - firstColumn, schedule.width()));
    if (window)
      firstColumn = firstColumn + task.batch[0] * sizes.columns;
    e.loop(height, [&](const Dim &row) {
      e.vectors(columns, schedule.widths(), [&](const Dim &column) {
        Shape index = window ? Shape() : task.batch;
        llvm::append_range(index, delinearize(first + row, sizes.rowAxes));
        index.push_back(firstColumn + column);
        Value sum = e.load(finished, row * schedule.width() + column);
        kernel.elements.finish(index, codegen::roundTo(e, sum, elementOf(lhs)));
      });
    });
  }

  Kernel &kernel;
  Emitter &e;
  const Schedule &schedule;
  ContractionSizes sizes;
  Value lhs, rhs;
  Dim panelSize;
  /// The depth is cut into `taps`, each a run of neighbouring elements of the first operand.
  Shape taps;
  Dim run;
  std::optional<Window> window;
  Buffer finished, zeros;
};
} // namespace

LaunchShape generateContraction(Kernel &kernel) { return Contraction(kernel).generate(); }

} // namespace ingot::cpu
