// Matrix products and channels-last convolutions, as one implicit GEMM.
//
// A row of a convolution is an output pixel, and its depth runs over taps and channels. Each chunk
// of a tile is copied straight from the image, or is filled with zeros where it lies in padding or
// past an edge, so no im2col buffer exists and no size has to fit a tile. A chunk of any other
// fill, or of weights that have to be decoded, is stored from registers instead.
//
//   start the copies of the first stages
//   for each stage along this block's part of the depth:
//     start the copies into the stage that was read last
//     for each step in the stage:
//       load the next step's fragments, past a wait and a barrier if they are the next stage's
//       multiply this step's
//   (a shallow product is a single stage, and has no loop)
//   merge the parts of a split depth
//   pass the sums through shared memory, so that the epilogue reads and writes whole rows

#include "lib/targets/common/Numbers.h"
#include "lib/targets/cuda/Fragments.h"

namespace ingot::cuda {
using namespace graph;

/// Blocks that run together cover this many tiles of rows, and so share more of the cache.
constexpr int64_t kGroupedTiles = 8;

namespace {
class Gemm {
public:
  explicit Gemm(Kernel &kernel)
      : kernel(kernel), e(kernel.e), s(kernel.schedule), sizes(kernel.anchor),
        lhs(kernel.anchor->getOperand(0)), rhs(kernel.anchor->getOperand(1)),
        left(kernel, elementOf(lhs), s.rows, s.chunks, s.stages),
        right(kernel, elementOf(rhs), s.columns, s.chunks, s.stages),
        tile(kernel, elementOf(lhs), elementOf(rhs), s.warpRows, s.warpColumns()),
        stageDepth(s.chunks * left.chunkElements()),
        warpRow(floorDiv(kernel.warp, s.columns / s.warpColumns()) * s.warpRows),
        warpColumn(mod(kernel.warp, s.columns / s.warpColumns()) * s.warpColumns()) {
    if (isa<ConvOp>(kernel.anchor))
      window.emplace(kernel.anchor);
  }

  void generate() {
    findTile();
    findRows();
    findColumns();
    Values sums = s.stages == 1 ? multiplyAtOnce() : accumulate();
    // The last copies only wrote zeros, but they must land before their memory is used again.
    waitForCopies(e, 0);
    barrier(e);
    kernel.releaseShared();
    auto add = [&](Values totals, const Values &more) {
      for (auto [total, next] : llvm::zip_equal(totals, more))
        total = e.add(total, next);
      return totals;
    };
    kernel.mergeParts(part, sums, add, [&](const Values &totals) { finish(totals); });
  }

private:
  /// A row of one of the tiles, of which this thread copies one chunk in each stage.
  struct Source {
    SharedTile::Share share;
    /// Where its depth starts in the operand.
    Dim start;
    Value isValid;
    /// The output pixel, for a convolution's input.
    Shape pixel;
  };

  void findTile() {
    Dim rowTiles = ceilDiv(sizes.rows, s.rows), columnTiles = ceilDiv(sizes.columns, s.columns);
    int64_t grouped = columnTiles == 1 ? 1 : lanesDividing(rowTiles, kGroupedTiles);
    Shape tiles = sizes.batch;
    tiles.append({floorDiv(rowTiles, grouped), columnTiles, grouped});
    part = kernel.partOf(product(tiles), s.splitsFor(product(tiles)));
    batch = e.pinAxes(part.sum, tiles);
    Dim inGroup = batch.pop_back_val();
    firstColumn = batch.pop_back_val() * s.columns;
    firstRow = (batch.pop_back_val() * grouped + inGroup) * s.rows;

    stagesToDo = ceilDiv(ceilDiv(sizes.depth, stageDepth), part.splits);
    firstDepth = e.pin(part.split * stagesToDo) * stageDepth;
    depthEnd = part.splits == 1 ? sizes.depth
                                : e.pin(minOf(sizes.depth, firstDepth + stagesToDo * stageDepth));
  }

  /// Whether each row of a convolution is just the channels of the pixel with its number.
  bool isPointwise() const {
    return product(window->extents) == 1 && !window->isPadded() &&
           window->space(shapeOf(lhs)) == ArrayRef(sizes.rowAxes).drop_front();
  }

  void findRows() {
    ArrayRef<Dim> shape = shapeOf(lhs);
    for (const SharedTile::Share &share : left.shares()) {
      Dim row = firstRow + share.row;
      Source &source = rows.emplace_back(Source{share, 0, e.isInside(row, sizes.rows)});
      if (!window) {
        Shape index = batch;
        llvm::append_range(index, delinearize(row, sizes.rowAxes));
        index = codegen::broadcastIndex(index, shape.drop_back());
        source.start = linearize(index, shape.drop_back()) * shape.back();
        continue;
      }
      Dim channel = batch[0] * shapeOf(rhs).end()[-2];
      if (isPointwise()) {
        source.start = row * shape.back() + channel;
        continue;
      }
      Shape position = e.pinAxes(minOf(row, sizes.rows - 1), sizes.rowAxes);
      source.pixel = Shape(ArrayRef(position).drop_front());
      // The padding is taken off after pinning, because what is pinned cannot be negative.
      Shape corner = window->source(source.pixel, Shape(source.pixel.size(), 0));
      Shape origin = window->source(Shape(corner.size(), 0), Shape(corner.size(), 0));
      Dim padding = linearize(window->assemble(0, 0, origin), shape);
      source.start =
          e.pin(linearize(window->assemble(position[0], channel, corner), shape) - padding) +
          padding;
    }
  }

  void findColumns() {
    UnpackOp unpack = codegen::findPanels(rhs);
    if (!unpack)
      return;
    ArrayRef<Dim> outer = shapeOf(unpack.getInput()).take_front(unpack.getAxis());
    Dim matrix = linearize(codegen::broadcastIndex(batch, outer), outer);
    for (const SharedTile::Share &share : right.shares()) {
      Dim column = firstColumn + share.row;
      columns.push_back({share, (matrix * sizes.columns + column) * sizes.depth,
                         e.isInside(column, sizes.columns)});
    }
  }

  /// Where a chunk at depth `k` lies from the start of its row of the first operand.
  struct Reach {
    Dim k, offset;
    Shape tap;
  };

  Reach reachOf(const Dim &depth) {
    Reach reach{e.pin(depth)};
    reach.offset = reach.k;
    if (!window || isPointwise())
      return reach;
    // Past the depth's end the taps go on, so they promise no extent.
    for (const Dim &i : delinearize(reach.k, shapeOf(rhs).drop_back()))
      reach.tap.push_back(e.pin(i));
    Dim channel = reach.tap.pop_back_val();
    Shape distance = reach.tap;
    for (auto [i, dilation] : llvm::zip_equal(distance, window->dilations))
      i = i * dilation;
    reach.offset = e.pin(linearize(window->assemble(0, channel, distance), shapeOf(lhs)));
    return reach;
  }

  /// Starts to fill `stage` with the operands of this block's stage `number`.
  void startCopies(const Dim &number, const Dim &stage) {
    // Where the threads divide evenly among a row's chunks, each copies the same one of every row.
    std::map<Dim, Reach, DimOrder> reaches;
    auto copyAll = [&](const SharedTile &to, ArrayRef<Source> sources, bool isLeft) {
      for (const auto &[share, start, isValid, pixel] : sources) {
        auto [known, isNew] = reaches.try_emplace(share.chunk);
        Reach &reach = known->second;
        if (isNew)
          reach = reachOf(firstDepth + number * stageDepth + share.chunk * left.chunkElements());
        Value reads = e.both(isValid, e.isInside(reach.k, depthEnd)), inImage;
        if (isLeft && window && window->isPadded())
          inImage = e.isInside(window->source(pixel, reach.tap), window->space(shapeOf(lhs)));
        Buffer row = e.advance(kernel.elements.memoryBehind(isLeft ? lhs : rhs), start);
        Buffer from = e.advance(row, isLeft ? reach.offset : reach.k);
        e.when(share.exists, [&] {
          copyOrFill(to.chunk(share.row, share.chunk), from, e.both(reads, inImage), inImage);
        });
      }
    };
    copyAll(left.stage(stage), rows, /*isLeft=*/true);
    copyAll(right.stage(stage), columns, /*isLeft=*/false);
    if (columns.empty())
      decode(right.stage(stage), firstDepth + number * stageDepth);
    commitCopies(e);
  }

  /// Past the depth's end the weights are zeros, so any fill does no harm there.
  void copyOrFill(Buffer to, Buffer from, Value reads, Value inImage) {
    auto fill = inImage ? int64_t(cast<ConvOp>(kernel.anchor).getFill()) : 0;
    auto storeFill = [&] {
      Buffer words{to.address, e.builder.getI32Type(), kChunkBytes};
      e.store(words, e.lane(4), e.integer(int32_t(uint8_t(fill) * 0x01010101U), words.element));
      return Values();
    };
    e.choose(
        fill ? inImage : Value(), [&] { return copyAsync(e, to, from, reads), Values(); },
        storeFill);
  }

  void decode(const SharedTile &to, const Dim &depth) {
    ArrayRef<Dim> inner = shapeOf(rhs).drop_back();
    int64_t lanes = to.chunkElements();
    for (const SharedTile::Share &share : to.shares()) {
      Dim column = firstColumn + share.row, k = depth + share.chunk * lanes;
      auto read = [&] {
        Dim first = e.pin(floorDiv(k, lanes), floorDiv(sizes.depth, lanes)) * lanes;
        Shape index =
            window ? delinearize(first, inner) : codegen::broadcastIndex(batch, inner.drop_back());
        if (!window)
          index.push_back(first);
        index.back() = index.back() + e.lane(lanes);
        index.push_back(e.pin(column, sizes.columns) + (window ? batch[0] * sizes.columns : 0));
        return Values{kernel.elements.at(rhs, index)};
      };
      auto zeros = [&] {
        return Values{e.splat(
            e.constant(e.builder.getZeroAttr(codegen::registerType(elementOf(rhs)))), lanes)};
      };
      e.when(share.exists, [&] {
        Value chunk = e.choose(e.isInside({column, k}, {sizes.columns, depthEnd}), read, zeros)[0];
        e.store(to.chunk(share.row, share.chunk), e.lane(lanes), chunk);
      });
    }
  }

  Values loadFragments(const Dim &stage, int64_t step) {
    SharedTile leftStage = left.stage(stage);
    return tile.load(leftStage, warpRow, right.stage(stage), warpColumn, step);
  }

  /// Waits for the oldest stage that is under way. Past the barrier, nobody reads the one before.
  Values enterStage(const Dim &stage) {
    waitForCopies(e, s.stages - 2);
    barrier(e);
    return loadFragments(stage, 0);
  }

  Values multiplyAtOnce() {
    startCopies(0, 0);
    waitForCopies(e, 0);
    barrier(e);
    Values sums = tile.zeros();
    for (int64_t step = 0; step < s.chunks / tile.stepChunks(); ++step)
      tile.multiply(loadFragments(0, step), sums);
    return sums;
  }

  /// The loop carries the sums, the next fragments, and the numbers of two stages.
  Values accumulate() {
    e.loop(s.stages - 1, [&](const Dim &stage) { startCopies(stage, stage); });
    Values carried = tile.zeros();
    size_t count = carried.size();
    llvm::append_range(carried, enterStage(0));
    Type i32 = e.builder.getI32Type();
    carried.append({e.integer(s.stages - 1, i32), e.integer(0, i32)});
    carried = e.loop(stagesToDo, carried, [&](const Dim &number, Values sums) {
      Value current = sums.pop_back_val(), previous = sums.pop_back_val();
      Value wraps = e.compare(arith::CmpIPredicate::eq, current, e.number(s.stages - 1, current));
      Value following = e.add(current, e.number(1, current));
      following = e.select(wraps, e.number(0, current), following);
      Values fragments(sums.begin() + count, sums.end());
      sums.truncate(count);
      startCopies(number + (s.stages - 1), e.variable(previous, s.stages));
      Dim stage = e.variable(current, s.stages);
      int64_t steps = s.chunks / tile.stepChunks();
      for (int64_t step = 1; step <= steps; ++step) {
        Values next =
            step < steps ? loadFragments(stage, step) : enterStage(e.variable(following, s.stages));
        tile.multiply(std::exchange(fragments, next), sums);
      }
      llvm::append_range(sums, fragments);
      sums.append({current, following});
      return sums;
    });
    carried.truncate(count);
    return carried;
  }

  void finish(const Values &sums) {
    // The padding spreads the rows that a warp stores at once over all the banks.
    int64_t pitch = s.columns + kPieceColumns, height = s.rows;
    while (height * pitch * 4 > kMaxSharedBytes)
      height /= 2;
    Buffer staged = kernel.shared(tile.sumType(), height * pitch);
    Dim validRows = e.pin(minOf(sizes.rows - firstRow, s.rows), s.rows + 1);
    Dim passes = height == s.rows ? 1 : ceilDiv(validRows, height);
    e.loop(passes, [&](const Dim &pass) {
      Dim top = pass * height;
      e.when(e.isInside(warpRow - top, Dim(height)), [&] {
        for (size_t i = 0; i < sums.size(); i += 2) {
          Dim row = warpRow - top + tile.rowOf(i), column = warpColumn + tile.columnOf(i);
          e.store(staged, row * pitch + column + e.lane(2), e.vectorOf(ArrayRef(sums).slice(i, 2)));
        }
      });
      barrier(e);
      finishRows(staged, pitch, firstRow + top, minOf(validRows - top, height));
      if (passes != 1)
        barrier(e);
    });
  }

  /// A thread past an edge repeats the last row or column, so that no load of the epilogue stands
  /// behind a branch, and those of several rows are under way at once.
  void finishRows(Buffer staged, int64_t pitch, const Dim &top, const Dim &count) {
    int64_t vectors = s.columns / s.lanes, together = std::max<int64_t>(s.threads / vectors, 1);
    int64_t unroll = std::clamp<int64_t>(s.rows / together, 1, 4);
    Dim lastVector = floorDiv(sizes.columns - firstColumn, s.lanes) - 1;
    Dim groupColumn = window ? batch[0] * sizes.columns : 0;
    Type element = elementOf(kernel.elements.leader());
    auto finishVector = [&](const Dim &wanted, const Dim &vector) {
      Dim row = e.pin(minOf(wanted, count - 1)), column = vector * s.lanes + e.lane(s.lanes);
      Shape index = window ? Shape() : batch;
      llvm::append_range(index, delinearize(top + row, sizes.rowAxes));
      index.push_back(groupColumn + firstColumn + column);
      Value sum = e.load(staged, row * pitch + column);
      kernel.elements.finish(index, codegen::roundTo(e, sum, element));
    };
    e.loop(ceilDiv(vectors, s.threads), [&](const Dim &turn) {
      Dim vector = e.pin(minOf(turn * s.threads + mod(kernel.thread, vectors), lastVector));
      e.loop(ceilDiv(count, together * unroll), [&](const Dim &number) {
        for (int64_t i = 0; i < unroll; ++i)
          finishVector((number * unroll + i) * together + floorDiv(kernel.thread, vectors), vector);
      });
    });
  }

  Kernel &kernel;
  Emitter &e;
  const Schedule &s;
  codegen::ContractionSizes sizes;
  std::optional<Window> window;
  Value lhs, rhs;
  SharedTile left, right;
  WarpTile tile;
  int64_t stageDepth;
  /// Where this warp's part of the tile starts.
  Dim warpRow, warpColumn;

  /// This block's tile, and its part of the depth.
  Kernel::Part part;
  Shape batch;
  Dim firstRow, firstColumn, firstDepth, depthEnd, stagesToDo;
  SmallVector<Source> rows, columns;
};
} // namespace

void generateGemm(Kernel &kernel) { Gemm(kernel).generate(); }

} // namespace ingot::cuda
