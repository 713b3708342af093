// Matrix products and channels-last convolutions, as register tiles over packed panels.
//
//   for each task (batch, block of tiles, panel):
//     for each tile in the block:
//       for each tap of the window:                  a matmul has one
//         point at each row's channels, or at the fill where the tap falls in padding
//         accumulate along the channels
//       apply the epilogue to the tile's rows, and store them
//
// A row of a convolution is an output pixel, so tiles run across the ends of image rows and no
// im2col buffer exists. Panels vary fastest, so the block's rows stay in the cache.
//
// Bytes are counted in words of four, which makes their loops those of f32. Weights that are
// stored in fewer bits are decoded one panel at a time; floats that a single tile or row reads, in
// registers.
//
// The epilogue is a loop that reads the finished accumulators back from one tile of scratch memory.
// That costs two cheap instructions for each, and in return its code exists once, whatever the
// tile's height, with every register free for it.

#include "lib/targets/common/Numbers.h"
#include "lib/targets/cpu/ScaledRow.h"
#include "lib/targets/cpu/Tile.h"

namespace ingot::cpu {
using namespace graph;

namespace {
class Contraction {
public:
  explicit Contraction(Kernel &kernel)
      : kernel(kernel), e(kernel.e), schedule(kernel.schedule), sizes(kernel.anchor),
        tiles(e, sizes.rows, schedule.rows), lhs(kernel.anchor->getOperand(0)),
        rhs(kernel.anchor->getOperand(1)),
        sumType(schedule.dot ? elementOf(kernel.anchor->getResult(0)) : e.builder.getF32Type()),
        depth(inSteps(sizes.depth)), panelSize(depth * schedule.width()), run(depth),
        finished(kernel.scratch(sumType, schedule.rows * schedule.width())) {
    if (isa<ConvOp>(kernel.anchor))
      prepareWindow();
    if (codegen::isDecoded(rhs))
      unpacked = kernel.scratch(sumType, panelSize);
  }

  LaunchShape generate() {
    Shape grid = sizes.batch;
    grid.append({ceilDiv(tiles.count, schedule.block), ceilDiv(sizes.columns, schedule.width())});
    int64_t work = schedule.block * schedule.rows * schedule.vectors * depth.estimate();
    return kernel.forEachTask(grid, work, [&](Shape index) {
      Dim panel = index.pop_back_val(), firstTile = index.pop_back_val() * schedule.block;
      Dim count = e.pin(minOf(tiles.count - firstTile, schedule.block));
      if (unpacked)
        return emitDecoding({index, panel}, firstTile, count);
      Task task{index, panel, findPanel(index, panel)};
      e.loop(count, [&](const Dim &i) {
        task.ahead.emplace(kernel, e.advance(task.weights, panelSize), depth, i);
        emitTile(task, firstTile + i);
      });
    });
  }

private:
  struct Task {
    Shape batch;
    Dim panel;
    /// Has no address if the weights are decoded in registers.
    Buffer weights;
    std::optional<Prefetcher> ahead;
  };

  Dim inSteps(const Dim &elements) const {
    return schedule.dot ? floorDiv(elements, kBytesPerLane) : elements;
  }
  Buffer inSteps(Buffer memory) const {
    return schedule.dot ? Buffer{memory.address, sumType} : memory;
  }

  void prepareWindow() {
    window.emplace(kernel.anchor);
    taps = window->extents;
    run = inSteps(shapeOf(rhs).end()[-2]);
    if (window->isPadded()) {
      Dim channels = shapeOf(rhs).end()[-2];
      padding = kernel.scratch(elementOf(lhs), channels);
      Value zero = e.constant(e.builder.getZeroAttr(codegen::registerType(elementOf(lhs))));
      Value fill = e.number(double(int64_t(cast<ConvOp>(kernel.anchor).getFill())), zero);
      e.vectors(channels, {schedule.lanes, 1}, [&](const Dim &i) { e.store(padding, i, fill); });
    } else if (sizes.batch[0] == 1 && window->dilations.back() == 1) {
      // Neighbouring taps are neighbours in memory too, so a whole row of the window is one run.
      run = run * std::exchange(taps.back(), 1);
    }
  }

  Buffer findPanel(ArrayRef<Dim> batch, const Dim &panel) {
    UnpackOp unpack = findPanels(rhs);
    ArrayRef<Dim> outer = shapeOf(unpack.getInput()).take_front(unpack.getAxis());
    Dim matrix = linearize(codegen::broadcastIndex(batch, outer), outer);
    return e.advance(inSteps(kernel.elements.memoryBehind(rhs)),
                     (matrix * ceilDiv(sizes.columns, schedule.width()) + panel) * panelSize);
  }

  Dim firstColumnOf(const Task &task) const {
    return task.panel * schedule.width() + (window ? task.batch[0] * sizes.columns : 0);
  }

  /// The weight at step `k` of the depth, and `byte` within that step.
  Value decode(const Task &task, const Dim &k, const Dim &column, const Dim &byte = 0) {
    Shape inner(shapeOf(rhs).drop_back()), index;
    inner.back() = inSteps(inner.back());
    if (window) {
      index = delinearize(k, inner);
    } else {
      index = codegen::broadcastIndex(task.batch, ArrayRef(inner).drop_back());
      index.push_back(k);
    }
    if (schedule.dot)
      index.back() = index.back() * kBytesPerLane + byte;
    index.push_back(firstColumnOf(task) + column);
    return kernel.elements.at(rhs, index);
  }

  void decodeRow(const Task &task, const Dim &k, const Dim &columns) {
    Buffer row = e.advance(*unpacked, k * schedule.width());
    // Whatever lay past the last column could be a subnormal number, which is slow.
    if (!schedule.dot && columns != schedule.width())
      e.store(row, e.lane(schedule.width()), e.constant(e.builder.getF32FloatAttr(0)));
    if (!schedule.dot)
      return e.vectors(columns, schedule.widths(columns),
                       [&](const Dim &column) { e.store(row, column, decode(task, k, column)); });
    e.vectors(columns * kBytesPerLane, {schedule.lanes * kBytesPerLane, kBytesPerLane, 1},
              [&](const Dim &i) {
                e.store({row.address, elementOf(rhs)}, i,
                        decode(task, k, floorDiv(i, kBytesPerLane), mod(i, kBytesPerLane)));
              });
  }

  void emitDecoding(Task task, const Dim &firstTile, const Dim &count) {
    auto throughScratch = [&] {
      withColumns(task, [&](const Dim &columns) {
        e.loop(depth, [&](const Dim &k) { decodeRow(task, k, columns); });
      });
      task.weights = *unpacked;
      e.loop(count, [&](const Dim &i) { emitTile(task, firstTile + i); });
      return Values();
    };
    Dim whole = floorDiv(sizes.columns, schedule.width());
    if (window || schedule.dot || whole == 0 || provablyLess(schedule.rows, sizes.rows)) {
      throughScratch();
      return;
    }
    Value isAlone = e.isInside({sizes.rows, task.panel}, {schedule.rows + 1, whole});
    auto inRegisters = [&] { return emitTile(task, 0), Values(); };
    DequantizeOp groups = provablyLess(1, sizes.rows) ? nullptr : findScaledGroups(rhs);
    auto asRow = [&] {
      Buffer row = kernel.elements.memoryBehind(lhs);
      Tile(kernel, 1).store(finished, multiplyScaledRow(kernel, groups, row, firstColumnOf(task)));
      return finishRows(task, 0, 1, schedule.width()), Values();
    };
    e.choose(
        isAlone,
        [&] {
          return groups ? e.choose(e.isInside(sizes.rows, Dim(2)), asRow, inRegisters)
                        : inRegisters();
        },
        throughScratch);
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
          e.select(e.isInside(source, window->space(shape)), memory.address, padding.address);
    return memory;
  }

  void accumulate(const Task &task, ArrayRef<Dim> rows) {
    Tile tile(kernel, rows.size());
    Values sums = e.nest(taps, tile.zeros(), [&](const Shape &tap, Values acc) {
      auto runs = llvm::map_to_vector(
          rows, [&](const Dim &r) { return inSteps(findRun(task.batch, r, tap)); });
      Dim number = linearize(tap, taps);
      auto prefetch = [&](const Dim &turn) {
        if (task.ahead)
          (*task.ahead)(number *floorDiv(run, unroll) + turn);
      };
      auto scalar = [&](int64_t row, const Dim &k) {
        return e.loadRepeated(runs[row], k, schedule.lanes);
      };
      if (!task.weights.address)
        return tile.accumulate(std::move(acc), run, scalar, [&](const Dim &k, const Dim &columns) {
          return decode(task, k, columns);
        });
      return tile.accumulate(std::move(acc), run, scalar,
                             e.advance(task.weights, number * run * schedule.width()), prefetch);
    });
    tile.store(finished, sums);
  }

  void emitTile(const Task &task, const Dim &number) {
    RowTiles::Extent tile = tiles.emit(number, [&](ArrayRef<Dim> rows) { accumulate(task, rows); });
    withColumns(task,
                [&](const Dim &columns) { finishRows(task, tile.first, tile.height, columns); });
  }

  void withColumns(const Task &task, function_ref<void(Dim)> body) {
    withPanelColumns(e, sizes.columns, schedule.width(), task.panel, body);
  }

  void finishRows(const Task &task, const Dim &first, const Dim &height, const Dim &columns) {
    Dim firstColumn = firstColumnOf(task);
    e.loop(height, [&](const Dim &row) {
      e.vectors(columns, schedule.widths(columns), [&](const Dim &column) {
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
  RowTiles tiles;
  Value lhs, rhs;
  int64_t unroll = Tile::stepsPerTurn(schedule);
  Type sumType;
  /// These and `run` count steps of a tile.
  Dim depth, panelSize;
  /// The depth is cut into `taps`, each a run of neighbouring elements of the first operand.
  Shape taps;
  Dim run;
  std::optional<Window> window;
  Buffer finished, padding;
  std::optional<Buffer> unpacked;
};
} // namespace

LaunchShape generateContraction(Kernel &kernel) { return Contraction(kernel).generate(); }

} // namespace ingot::cpu
