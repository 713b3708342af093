// Flash attention. A block takes 16 queries for each warp, and runs through the keys a tile at a
// time with a running maximum, so the scores never leave their registers.
//
// The next tile of keys and values is copied while this one is in use. Operands are read through
// their views, which is all there is to grouped heads. A warp skips a tile that its mask hides, as
// a causal mask does with half of them.
//
// Where there are too few queries to fill the chip, as in decoding, blocks split the keys.
//
// Limit: a NaN under a skipped tile does not reach the result.

#include "lib/targets/common/Numbers.h"
#include "lib/targets/common/Reductions.h"
#include "lib/targets/cuda/Fragments.h"

#include <numbers>

namespace ingot::cuda {
using namespace graph;
using arith::CmpFPredicate;

/// Fewer than this would not pay for merging the parts.
constexpr int64_t kMinTilesInPart = 4;

/// Tiles are a whole number of pieces wide and of steps deep. The rest is zeros.
static int64_t paddedWidth(Value matrix) {
  return roundUp(shapeOf(matrix).back(), kPieceRows).constant();
}

static SharedTile tileFor(Kernel &kernel, Value matrix, int64_t rows, int64_t stages) {
  int64_t chunks = paddedWidth(matrix) * byteWidth(elementOf(matrix)) / kChunkBytes;
  return {kernel, elementOf(matrix), rows, chunks, stages};
}

namespace {
class Attention {
public:
  explicit Attention(Kernel &kernel)
      : kernel(kernel), e(kernel.e), s(kernel.schedule), op(kernel.anchor), element(elementOf(op)),
        queryCount(shapeOf(op).end()[-2]), keyCount(shapeOf(op.getKey()).end()[-2]),
        queries(tileFor(kernel, op.getQuery(), s.rows, 1)),
        keys(tileFor(kernel, op.getKey(), s.columns, 2)),
        values(tileFor(kernel, op.getValue(), s.columns, 2)),
        scores(kernel, element, element, kPieceRows, s.columns),
        outputs(kernel, element, element, kPieceRows, paddedWidth(op)) {}

  void generate() {
    Shape grid(shapeOf(op).drop_back(2));
    grid.push_back(ceilDiv(queryCount, s.rows));
    Dim tiles = ceilDiv(keyCount, s.columns);
    Kernel::Part part =
        kernel.partOf(product(grid), minOf(s.splitsFor(product(grid)),
                                           maxOf(floorDiv(tiles, kMinTilesInPart), 1)));
    batch = e.pinAxes(part.sum, grid);
    Dim firstQuery = batch.pop_back_val() * s.rows;
    warpQuery = firstQuery + kernel.warp * kPieceRows;
    part.counts = e.isInside(warpQuery, queryCount);
    auto startOf = [&](const Dim &split) { return e.pin(floorDiv(split * tiles, part.splits)); };
    Dim first = startOf(part.split), count = e.pin(startOf(part.split + 1) - first);

    copyRows(queries, op.getQuery(), firstQuery);
    startCopies(first);
    Values state{number(-HUGE_VAL), number(-HUGE_VAL), number(0), number(0)};
    llvm::append_range(state, outputs.zeros());
    state = e.loop(count, state, [&](const Dim &turn, Values running) {
      Dim tile = first + turn;
      waitForCopies(e, 0);
      barrier(e);
      e.when(e.isInside(turn + 1, count), [&] { startCopies(tile + 1); });
      Values mask = readMask(tile * s.columns);
      return e.choose(
          e.both(part.counts, isAnyVisible(mask, running)),
          [&] { return addTile(tile, mask, running); }, [&] { return running; });
    });
    waitForCopies(e, 0);
    kernel.mergeParts(
        part, state, [&](const Values &a, const Values &b) { return merge(a, b); },
        [&](const Values &merged) { finish(merged); });
  }

private:
  /// A lane's state: for each of its two queries the maximum, then its share of each one's sum of
  /// weights, then the outputs.
  enum State : uint8_t { Maxima = 0, Totals = 2, Outputs = 4 };
  static size_t queryOf(size_t sum) { return sum / 2 % 2; }

  Value number(double value) { return e.constant(FloatAttr::get(e.builder.getF32Type(), value)); }

  Shape indexIn(Value matrix, const Dim &row, const Dim &column) const {
    Shape index = batch;
    index.append({row, column});
    return codegen::broadcastIndex(index, shapeOf(matrix));
  }

  void copyChunk(Buffer to, Value matrix, const Dim &row, const Dim &first) {
    int64_t count = queries.chunkElements();
    ArrayRef<Dim> limits = shapeOf(matrix).take_back(2);
    std::optional<Buffer> from =
        kernel.elements.locate(matrix, indexIn(matrix, row, first + e.lane(count)));
    if (from && from->alignment >= kChunkBytes && mod(limits[1], count) == 0)
      return copyAsync(e, to, *from, e.isInside({row, first}, limits));
    e.loop(count, [&](const Dim &i) {
      auto read = [&] {
        return Values{kernel.elements.at(matrix, indexIn(matrix, row, first + i))};
      };
      Value isInside = e.isInside({row, first + i}, limits);
      e.store(to, i, e.choose(isInside, read, [&] { return Values{number(0)}; })[0]);
    });
  }

  void copyRows(const SharedTile &tile, Value matrix, const Dim &first) {
    for (const SharedTile::Share &share : tile.shares())
      e.when(share.exists, [&] {
        copyChunk(tile.chunk(share.row, share.chunk), matrix, first + share.row,
                  share.chunk * tile.chunkElements());
      });
  }

  void startCopies(const Dim &tile) {
    copyRows(keys.stage(mod(tile, 2)), op.getKey(), tile * s.columns);
    copyRows(values.stage(mod(tile, 2)), op.getValue(), tile * s.columns);
    commitCopies(e);
  }

  /// The mask at each of this lane's scores. Past the last query or key, it repeats that one's.
  Values readMask(const Dim &firstKey) {
    Values mask;
    int64_t lanes = lanesDividing(keyCount, 2);
    for (int64_t i = 0; op.getMask() && i < s.columns / 2; i += lanes) {
      Dim query = minOf(warpQuery + scores.rowOf(i), queryCount - 1);
      Dim key =
          minOf(floorDiv(firstKey + scores.columnOf(i), lanes), floorDiv(keyCount, lanes) - 1);
      Shape index = indexIn(op.getMask(), query, key * lanes + e.lane(lanes));
      llvm::append_range(mask, e.lanesOf(e.splat(kernel.elements.at(op.getMask(), index), lanes)));
    }
    return mask;
  }

  /// A key is hidden if its weight must be 0: its mask is as low as masks go, and its query has
  /// seen a key that is not masked. Null without a mask.
  Value isAnyVisible(const Values &mask, const Values &state) {
    if (mask.empty())
      return {};
    double lowest = element.isF16() ? -65504 : -1e30;
    Value isHidden;
    for (Value x : mask)
      isHidden = e.both(isHidden, e.compare(CmpFPredicate::OLE, x, number(lowest)));
    for (Value maximum : {state[Maxima], state[Maxima + 1]})
      isHidden = e.both(isHidden, e.compare(CmpFPredicate::OGT, maximum, number(lowest / 2)));
    return e.compare(arith::CmpIPredicate::eq, allLanes(e, isHidden), e.number(0, isHidden));
  }

  Values computeScores(const Dim &tile, const Values &mask) {
    Values sums = scores.zeros();
    SharedTile stage = keys.stage(mod(tile, 2));
    int64_t chunks = paddedWidth(op.getKey()) / keys.chunkElements();
    for (int64_t step = 0; step < chunks / scores.stepChunks(); ++step)
      scores.multiply(scores.load(queries, kernel.warp * kPieceRows, stage, 0, step), sums);
    Value scale = number(op.getScale().convertToDouble());
    for (auto [i, sum] : llvm::enumerate(sums)) {
      sum = mask.empty() ? e.mul(sum, scale) : e.fma(sum, scale, mask[i]);
      Value isKey = e.isInside(tile * s.columns + scores.columnOf(i), keyCount);
      sum = e.select(isKey, sum, number(-HUGE_VAL));
    }
    return sums;
  }

  /// Combines the four lanes that share a query.
  template <typename Op>
  Value acrossQuery(Value value) {
    for (int64_t bit : {1, 2})
      value = e.binary<Op>(value, shuffle(e, Shuffle::Xor, value, bit));
    return value;
  }

  /// The difference comes first, because a score with the lowest mask would overflow if scaled.
  Value weigh(Value score, Value shift) {
    Value difference = e.sub(score, shift);
    return fastExp2(e, e.mul(difference, number(std::numbers::log2e)));
  }

  /// The same state, with its weights taken against higher maxima.
  Values raise(Values state, ArrayRef<Value> maxima) {
    Values factors;
    for (auto [query, maximum] : llvm::enumerate(maxima)) {
      Value factor =
          weigh(std::exchange(state[Maxima + query], maximum), codegen::shiftFor(e, maximum));
      state[Totals + query] = e.mul(state[Totals + query], factor);
      factors.push_back(codegen::countedWeight(e, op, factor));
    }
    for (size_t i = Outputs; i < state.size(); ++i)
      state[i] = e.mul(state[i], factors[queryOf(i - Outputs)]);
    return state;
  }

  Values addTile(const Dim &tile, const Values &mask, const Values &state) {
    Values weights = computeScores(tile, mask), maxima{state[Maxima], state[Maxima + 1]};
    // A NaN is passed over here, and reaches the result through its own weight.
    for (auto [i, score] : llvm::enumerate(weights))
      maxima[queryOf(i)] = e.binary<arith::MaxNumFOp>(maxima[queryOf(i)], score);
    for (Value &maximum : maxima)
      maximum = acrossQuery<arith::MaxNumFOp>(maximum);
    Values next = raise(state, maxima),
           shifts{codegen::shiftFor(e, maxima[0]), codegen::shiftFor(e, maxima[1])};
    for (auto [i, weight] : llvm::enumerate(weights)) {
      weight = weigh(weight, shifts[queryOf(i)]);
      next[Totals + queryOf(i)] = e.add(next[Totals + queryOf(i)], weight);
      weight = codegen::countedWeight(e, op, weight);
    }
    outputs.multiplySums(weights, values.stage(mod(tile, 2)),
                         MutableArrayRef(next).drop_front(Outputs));
    return next;
  }

  Values merge(const Values &a, const Values &b) {
    Values maxima;
    for (size_t query : {0, 1})
      maxima.push_back(e.binary<arith::MaxNumFOp>(a[Maxima + query], b[Maxima + query]));
    Values merged = raise(a, maxima), more = raise(b, maxima);
    for (size_t i = Totals; i < merged.size(); ++i)
      merged[i] = e.add(merged[i], more[i]);
    return merged;
  }

  void finish(const Values &state) {
    Values scales;
    for (size_t query : {0, 1})
      scales.push_back(
          codegen::inverseOfWeights(e, op, acrossQuery<arith::AddFOp>(state[Totals + query])));
    ArrayRef<Value> sums = ArrayRef(state).drop_front(Outputs);
    Dim width = shapeOf(op).back();
    int64_t lanes = lanesDividing(width, 2);
    for (size_t i = 0; i < sums.size(); i += lanes) {
      Shape place{warpQuery + outputs.rowOf(i), outputs.columnOf(i)};
      e.when(e.isInside(place, {queryCount, width}), [&] {
        Value mean = e.mul(e.vectorOf(sums.slice(i, lanes)), scales[queryOf(i)]);
        Value result = codegen::roundTo(e, mean, element);
        kernel.elements.finish(indexIn(op, place[0], place[1] + e.lane(lanes)), result);
      });
    }
  }

  Kernel &kernel;
  Emitter &e;
  const Schedule &s;
  AttentionOp op;
  Type element;
  Dim queryCount, keyCount;
  SharedTile queries, keys, values;
  WarpTile scores, outputs;
  /// This block's index in the batch, and this warp's first query.
  Shape batch;
  Dim warpQuery;
};
} // namespace

void generateAttention(Kernel &kernel) { Attention(kernel).generate(); }

} // namespace ingot::cuda
