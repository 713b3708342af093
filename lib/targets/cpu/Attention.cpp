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
// A task with only a few queries takes them one at a time instead.

#include "lib/targets/common/Numbers.h"
#include "lib/targets/common/Reductions.h"
#include "lib/targets/cpu/LoneQuery.h"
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
        scores(scratchRows(schedule.block)),
        outputs(scratchRows(roundUp(valueWidth, schedule.lanes))), correction(scratchRows(1)) {
    if (LoneQuery::suits(kernel))
      lone.emplace(kernel);
  }

  LaunchShape generate() {
    Shape grid(shapeOf(op).drop_back(2));
    grid.push_back(ceilDiv(queryCount, width));
    int64_t work = (keyCount * (depth + valueWidth)).estimate() * schedule.vectors;
    return kernel.forEachTask(grid, work, [&](Shape index) {
      firstQuery = index.pop_back_val() * width;
      batch = index;
      Dim count = e.pin(minOf(queryCount - firstQuery, width), width + 1);
      auto together = [&] { return attendTogether(count), Values(); };
      auto inTurn = [&] {
        e.loop(count,
               [&](const Dim &i) { lone->attend(batch, e.pin(firstQuery + i, queryCount)); });
        return Values();
      };
      Dim few = width / 4, last = mod(queryCount - 1, width) + 1;
      if (!lone || provablyLess(few, last))
        together();
      else
        e.choose(provablyAtMost(queryCount, few) ? Value() : e.isInside(count, few + 1), inTurn,
                 together);
    });
  }

private:
  void attendTogether(const Dim &count) {
    packQueries();
    e.loop(valueWidth, [&](const Dim &d) { e.store(outputs, rowOf(d), number(0)); });
    Values start{e.splat(number(-HUGE_VAL), width), e.splat(number(0), width)};
    Values state =
        e.loop(ceilDiv(keyCount, schedule.block), start, [&](const Dim &block, Values running) {
          Dim first = block * schedule.block;
          Dim keys = e.pin(minOf(keyCount - first, schedule.block));
          computeScores(first, keys);
          addMask(first, keys);
          running = exponentiate(keys, running[0], running[1]);
          addValues(first, keys);
          return running;
        });
    finishQueries(count, state[1]);
  }

  Buffer scratchRows(const Dim &rows) {
    return kernel.scratch(e.builder.getF32Type(), rows * width);
  }
  Dim rowOf(const Dim &row) { return row * width + e.lane(width); }
  Value number(double value) { return e.constant(FloatAttr::get(e.builder.getF32Type(), value)); }
  /// Lanes past the last query repeat it, and their results are dropped.
  Dim query(const Dim &lane) const { return minOf(firstQuery + lane, queryCount - 1); }

  Value read(Value matrix, const Dim &row, const Dim &column) {
    return readInBatch(kernel, matrix, batch, row, column);
  }

  /// Reads `length` columns of the task's rows of `matrix`, from `first` on. `use` is given each as
  /// vectors with one query in each lane, and their place in a buffer that has a row for each
  /// column.
  void readColumns(Value matrix, const Dim &first, const Dim &length,
                   function_ref<void(Dim, Value)> use) {
    int64_t lanes = schedule.lanes;
    e.loop(schedule.vectors, [&](const Dim &vector) {
      auto rows = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
        return e.pin(query(vector * lanes + lane), queryCount);
      });
      auto across = [&](const Dim &column) {
        return llvm::map_to_vector(rows, [&](const Dim &row) {
          return e.splat(read(matrix, row, first + column), e.widthOf(column));
        });
      };
      auto place = [&](const Dim &column) {
        return column * width + vector * lanes + e.lane(lanes);
      };
      Dim squares = floorDiv(length, lanes);
      e.loop(squares, [&](const Dim &square) {
        for (auto [i, column] :
             llvm::enumerate(e.transpose(across(square * lanes + e.lane(lanes)))))
          use(place(square * lanes + int64_t(i)), column);
      });
      e.loop(length - squares * lanes, [&](const Dim &i) {
        use(place(squares * lanes + i), e.vectorOf(across(squares * lanes + i)));
      });
    });
  }

  void packQueries() {
    readColumns(op.getQuery(), 0, depth, [&](const Dim &place, Value x) {
      e.store(queries, place, e.mul(x, number(op.getScale().convertToDouble())));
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

  void addMask(const Dim &first, const Dim &count) {
    auto add = [&](const Dim &place, Value bias) {
      e.store(scores, place, e.add(e.load(scores, place), bias));
    };
    Value mask = op.getMask();
    if (mask && rankOf(mask) > 1 && shapeOf(mask).end()[-2] != 1)
      readColumns(mask, first, count, add);
    else if (mask)
      e.loop(count, [&](const Dim &key) { add(rowOf(key), read(mask, 0, first + key)); });
  }

  /// Turns the block's scores into weights, and gives the new maximum and sum.
  Values exponentiate(const Dim &count, Value oldMaximum, Value oldSum) {
    Value maximum = e.loop(count, {oldMaximum}, [&](const Dim &key, Values largest) {
      Value score = e.load(scores, rowOf(key));
      // A NaN is passed over here, and reaches the result through its own weight.
      return Values{
          e.select(e.compare(arith::CmpFPredicate::OGT, score, largest[0]), score, largest[0])};
    })[0];
    Value shift = codegen::shiftFor(e, maximum);
    Value factor = e.create<math::ExpOp>(e.sub(oldMaximum, shift));
    e.store(correction, rowOf(0), codegen::countedWeight(e, op, factor));
    Value sum = e.loop(count, {e.mul(oldSum, factor)}, [&](const Dim &key, Values total) {
      Value weight = e.create<math::ExpOp>(e.sub(e.load(scores, rowOf(key)), shift));
      e.store(scores, rowOf(key), codegen::countedWeight(e, op, weight));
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

  void finishQueries(const Dim &count, Value sum) {
    Value scale = codegen::inverseOfWeights(e, op, sum);
    e.loop(valueWidth, [&](const Dim &d) {
      e.store(outputs, rowOf(d), e.mul(e.load(outputs, rowOf(d)), scale));
    });
    // Each square of the outputs is transposed where it lies.
    int64_t lanes = schedule.lanes;
    auto inSquare = [&](const Dim &down, const Dim &across, const Dim &row) {
      return (down * lanes + row) * width + across * lanes;
    };
    e.nest({ceilDiv(valueWidth, lanes), schedule.vectors}, {},
           [&](const Shape &at, const Values &none) {
             auto place = [&](int64_t row) { return inSquare(at[0], at[1], row) + e.lane(lanes); };
             auto square = llvm::map_to_vector(
                 llvm::seq(lanes), [&](int64_t row) { return e.load(outputs, place(row)); });
             for (auto [row, vector] : llvm::enumerate(e.transpose(square)))
               e.store(outputs, place(int64_t(row)), vector);
             return none;
           });
    e.loop(count, [&](const Dim &lane) {
      Dim row = e.pin(firstQuery + lane, queryCount);
      e.vectors(valueWidth, {lanes, 1}, [&](const Dim &d) {
        Dim place =
            inSquare(floorDiv(d, lanes), floorDiv(lane, lanes), mod(lane, lanes)) + mod(d, lanes);
        kernel.elements.finish(indexInBatch(batch, row, d),
                               codegen::roundTo(e, e.load(outputs, place), elementOf(op)));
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
  std::optional<LoneQuery> lone;
  /// The task that is being emitted.
  Shape batch;
  Dim firstQuery;
};
} // namespace

LaunchShape generateAttention(Kernel &kernel) { return Attention(kernel).generate(); }

} // namespace ingot::cpu
