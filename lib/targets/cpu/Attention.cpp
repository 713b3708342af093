// Attention in blocks of keys, with a running maximum, so that the score matrix is never stored.
//
// A task takes as many queries as a tile is wide, and keeps one query in each lane:
//
//   scores[key]    = sum over d   of K[key, d] * queries[d]
//   outputs[d]    += sum over key of V[key, d] * exp(scores[key] - maximum)
//
// Softmax then runs down the columns, with no work across lanes. Keys and values are only ever
// broadcast, so they are read where they lie, through any views, and nothing but the task's own
// queries is packed.
//
// Limit: with fewer queries than lanes, as in decoding, the other lanes are wasted.

#include "lib/targets/common/Numbers.h"
#include "lib/targets/cpu/Tile.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace ingot::cpu {
using namespace graph;

namespace {
class Attention {
public:
  explicit Attention(Kernel &kernel)
      : kernel(kernel), e(kernel.e), schedule(kernel.schedule), op(kernel.anchor),
        width(schedule.width()), queryCount(shapeOf(op).end()[-2]),
        keyCount(shapeOf(op.getKey()).end()[-2]), depth(shapeOf(op.getKey()).back()),
        valueWidth(shapeOf(op).back().constant()), queries(scratchRows(depth)),
        scores(scratchRows(schedule.block)), outputs(scratchRows(valueWidth)),
        correction(scratchRows(1)) {}

  LaunchShape generate() {
    Shape grid(shapeOf(op).drop_back(2));
    grid.push_back(ceilDiv(queryCount, width));
    int64_t work = (keyCount * (depth + valueWidth)).estimate() * schedule.vectors;
    return kernel.forEachTask(grid, work, [&](Shape index) {
      firstQuery = index.pop_back_val() * width;
      batch = index;
      packQueries();
      e.loop(valueWidth, [&](const Dim &d) { e.store(outputs, rowOf(d), number(0)); });
      Values start{e.splat(number(-HUGE_VAL), width), e.splat(number(0), width)};
      Values state =
          e.loop(ceilDiv(keyCount, schedule.block), start, [&](const Dim &block, Values running) {
            Dim first = block * schedule.block;
            Dim count = e.pin(minOf(keyCount - first, schedule.block));
            computeScores(first, count);
            running = exponentiate(first, count, running[0], running[1]);
            addValues(first, count);
            return running;
          });
      finishQueries(state[1]);
    });
  }

private:
  Buffer scratchRows(const Dim &rows) {
    return kernel.scratch(e.builder.getF32Type(), rows * width);
  }
  Dim rowOf(const Dim &row) { return row * width + e.lane(width); }
  Value number(double value) { return e.constant(FloatAttr::get(e.builder.getF32Type(), value)); }
  /// Lanes past the last query repeat it, and their results are dropped.
  Dim query(const Dim &lane) const { return minOf(firstQuery + lane, queryCount - 1); }

  Shape inBatch(const Dim &row, const Dim &column) const {
    Shape index = batch;
    index.append({row, column});
    return index;
  }
  Value read(Value matrix, const Dim &row, const Dim &column) {
    return kernel.elements.at(matrix,
                              codegen::broadcastIndex(inBatch(row, column), shapeOf(matrix)));
  }

  void packQueries() {
    e.loop(width, [&](const Dim &lane) {
      Dim row = e.pin(query(lane), queryCount);
      e.loop(depth, [&](const Dim &d) {
        Value x = read(op.getQuery(), row, d);
        e.store(queries, d * width + lane, e.mul(x, number(op.getScale().convertToDouble())));
      });
    });
  }

  void computeScores(const Dim &first, const Dim &count) {
    Tile tile(kernel, schedule.rows);
    e.loop(ceilDiv(count, schedule.rows), [&](const Dim &number) {
      Dim row = number * schedule.rows;
      auto keys = llvm::map_to_vector(llvm::seq(schedule.rows), [&](int64_t i) {
        return e.pin(minOf(first + row + i, keyCount - 1), keyCount);
      });
      auto key = [&](int64_t i, const Dim &d) { return read(op.getKey(), keys[i], d); };
      tile.store(e.advance(scores, row * width),
                 tile.accumulate(tile.zeros(), depth, key, queries));
    });
  }

  /// Turns the block's scores into weights, and gives the new maximum and sum.
  Values exponentiate(const Dim &first, const Dim &count, Value oldMaximum, Value oldSum) {
    Value maximum = e.loop(count, {oldMaximum}, [&](const Dim &key, Values largest) {
      Value score = e.load(scores, rowOf(key));
      if (op.getMask()) {
        score = e.add(score, read(op.getMask(), query(e.lane(width)), first + key));
        e.store(scores, rowOf(key), score);
      }
      // A NaN is passed over here, and reaches the result through its own weight.
      return Values{
          e.select(e.compare(arith::CmpFPredicate::OGT, score, largest[0]), score, largest[0])};
    })[0];
    // While every key so far is masked, the weights must be 0 and not exp(-inf + inf).
    Value isEmpty = e.compare(arith::CmpFPredicate::OEQ, maximum, number(-HUGE_VAL));
    Value shift = e.select(isEmpty, number(0), maximum);
    Value factor = e.create<math::ExpOp>(e.sub(oldMaximum, shift));
    e.store(correction, rowOf(0), factor);
    Value sum = e.loop(count, {e.mul(oldSum, factor)}, [&](const Dim &key, Values total) {
      Value weight = e.create<math::ExpOp>(e.sub(e.load(scores, rowOf(key)), shift));
      e.store(scores, rowOf(key), weight);
      return Values{e.add(total[0], weight)};
    })[0];
    return {maximum, sum};
  }

  void addValues(const Dim &first, const Dim &count) {
    auto addColumns = [&](int64_t tiles, int64_t height, int64_t start) {
      Tile tile(kernel, height);
      e.loop(tiles, [&](const Dim &number) {
        Dim column = start + number * height;
        Buffer memory = e.advance(outputs, column * width);
        Values sums = tile.load(memory), factors = Tile(kernel, 1).load(correction);
        for (auto [i, sum] : llvm::enumerate(sums))
          sum = e.mul(sum, factors[i % factors.size()]);
        auto value = [&](int64_t i, const Dim &key) {
          return read(op.getValue(), first + key, column + i);
        };
        tile.store(memory, tile.accumulate(sums, count, value, scores));
      });
    };
    EvenTiles tiles(valueWidth, schedule.rows);
    addColumns(tiles.tall, tiles.height, 0);
    addColumns(tiles.count - tiles.tall, tiles.height - 1, tiles.tall * tiles.height);
  }

  void finishQueries(Value sum) {
    // With no keys at all, the result is an empty sum and not 0/0. Otherwise a query's weights are
    // NaN exactly if their sum is 0 or NaN.
    Value counts = op.getZeroNans() ? e.compare(arith::CmpFPredicate::OGT, sum, number(0))
                                    : e.isInside(Dim(0), keyCount);
    Value scale = e.div(number(1), sum);
    e.loop(valueWidth, [&](const Dim &d) {
      e.store(outputs, rowOf(d),
              e.select(counts, e.mul(e.load(outputs, rowOf(d)), scale), number(0)));
    });
    e.loop(minOf(queryCount - firstQuery, width), [&](const Dim &lane) {
      Dim row = e.pin(firstQuery + lane, queryCount);
      e.vectors(valueWidth, {schedule.lanes, 1}, [&](const Dim &d) {
        Value result = codegen::roundTo(e, e.load(outputs, d * width + lane), elementOf(op));
        kernel.elements.finish(inBatch(row, d), result);
      });
    });
  }

  Kernel &kernel;
  Emitter &e;
  const Schedule &schedule;
  AttentionOp op;
  int64_t width;
  Dim queryCount, keyCount, depth;
  int64_t valueWidth;
  /// Each holds rows with one lane for each query.
  Buffer queries, scores, outputs, correction;
  /// The task that is being emitted.
  Shape batch;
  Dim firstQuery;
};
} // namespace

LaunchShape generateAttention(Kernel &kernel) { return Attention(kernel).generate(); }

} // namespace ingot::cpu
