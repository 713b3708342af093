// The anchors that a CPU computes step by step: running sums, sorts and scatters.

#include "lib/targets/common/Elementwise.h"
#include "lib/targets/common/Geometry.h"
#include "lib/targets/common/Numbers.h"
#include "lib/targets/common/Reductions.h"
#include "lib/targets/cuda/Kernel.h"

namespace ingot::cuda {
using namespace graph;
using arith::CmpIPredicate;
using codegen::Combiner;

/// The shape of the anchor's input, with its rows cut to one element.
static Shape rowsOf(Operation *op) {
  return codegen::indexInRow(shapeOf(op->getOperand(0)), getRowAxes(op), Dim(1));
}

/// A warp, or a single thread, takes each row a piece at a time and carries the total along.
void generateScan(Kernel &kernel) {
  Emitter &e = kernel.e;
  auto op = cast<CumulateOp>(kernel.anchor);
  Combiner combiner = Combiner::of(op);
  int64_t along = kernel.schedule.along;
  Dim length = shapeOf(op)[op.getAxis()];
  Shape grid = rowsOf(op);
  grid.push_back(along);
  kernel.forEachThread(grid, [&](Shape index) {
    Dim member = index.pop_back_val();
    e.loop(ceilDiv(length, along), {combiner.identity(e)}, [&](const Dim &piece, Values carry) {
      Dim position = piece * along + member;
      index[op.getAxis()] = minOf(position, length - 1);
      Value sum = kernel.elements.at(op.getInput(), index);
      for (int64_t distance = 1; distance < along; distance *= 2) {
        Value longer = combiner.combine(e, shuffle(e, Shuffle::Up, sum, distance), sum);
        sum = e.select(e.isInside(member, Dim(distance)), sum, longer);
      }
      sum = combiner.combine(e, carry[0], sum);
      e.when(e.isInside(position, length),
             [&] { kernel.elements.finish(index, codegen::roundTo(e, sum, elementOf(op))); });
      return Values{along == 1 ? sum : shuffle(e, Shuffle::Index, sum, along - 1)};
    });
  });
}

/// How many of the `count` entries from `first` on are `ahead`, which holds for a prefix of them.
/// `count` is at most 2 to the power of `bits`.
static Value countAhead(Emitter &e, const Dim &first, const Dim &count, const Dim &bits,
                        function_ref<Value(const Dim &)> ahead) {
  return e.loop(bits + 1, {e.value(0)}, [&](const Dim &step, Values known) {
    Value more = e.add(known[0], e.binary<arith::ShLIOp>(e.value(1), e.value(bits - step)));
    auto probe = [&] {
      return Values{e.select(ahead(first + e.variable(more) - 1), more, known[0])};
    };
    return e.choose(e.compare(CmpIPredicate::sle, more, e.value(count)), probe,
                    [&] { return known; });
  })[0];
}

/// A block sorts each row, by merging runs of twice the length in each pass. Every element finds
/// its own place, by a binary search in the other run, with ties going to the earlier one.
void generateSort(Kernel &kernel) {
  Emitter &e = kernel.e;
  auto op = cast<ArgSortOp>(kernel.anchor);
  Type element = elementOf(op.getInput());
  Dim length = shapeOf(op)[op.getAxis()], all = typeOf(op).getNumElements();
  Shape outer = kernel.blockIn(rowsOf(op));
  Dim start = linearize(outer, rowsOf(op)) * length;
  Buffer keys = e.advance(kernel.scratch(element, all), start);
  Buffer orders = e.advance(kernel.scratch(elementOf(op), all * 2), start * 2);
  auto indexOf = [&](const Dim &i) { return codegen::indexInRow(outer, getRowAxes(op), i); };
  auto forEachElement = [&](function_ref<void(const Dim &)> body) {
    int64_t threads = kernel.schedule.threads;
    e.loop(ceilDiv(length, threads), [&](const Dim &turn) {
      Dim i = turn * threads + kernel.thread;
      e.when(e.isInside(i, length), [&] { body(e.pin(i, length)); });
    });
    barrier(e);
  };
  auto comesBefore = [&](Value a, Value b) {
    return codegen::sortsBefore(e, element, op.getDescending(), a, b);
  };

  forEachElement([&](const Dim &i) {
    e.store(keys, i, kernel.elements.at(op.getInput(), indexOf(i)));
    e.store(orders, i, e.value(i));
  });
  Dim passes = codegen::countMergePasses(e, length);
  auto half = [&](const Dim &pass) { return e.advance(orders, mod(pass, 2) * length); };
  e.loop(passes, [&](const Dim &pass) {
    Dim run = e.variable(e.binary<arith::ShLIOp>(e.value(1), e.value(pass)));
    Buffer from = half(pass), to = half(pass + 1);
    forEachElement([&](const Dim &i) {
      Dim number = e.variable(e.binary<arith::ShRUIOp>(e.value(i), e.value(pass)));
      Dim isLater = mod(number, 2), other = e.pin((number + 1 - isLater * 2) * run);
      Value own = e.load(from, i), key = e.load(keys, e.variable(own));
      Value isEarlier = e.isInside(isLater, Dim(1));
      Value ahead = countAhead(e, other, minOf(length - other, run), pass, [&](const Dim &j) {
        Value rival = e.load(keys, e.variable(e.load(from, j)));
        Value yields = comesBefore(key, rival);
        Value holds = e.compare(CmpIPredicate::eq, yields, e.number(0, yields));
        return e.select(isEarlier, comesBefore(rival, key), holds);
      });
      e.store(to, i - isLater * run + e.variable(ahead), own);
    });
  });
  Buffer sorted = half(passes);
  forEachElement([&](const Dim &i) { kernel.elements.finish(indexOf(i), e.load(sorted, i)); });
}

/// Each element of the result belongs to one thread, which reads all the indices and applies the
/// updates that meet it, in their order. So the time grows with the number of updates.
void generateScatter(Kernel &kernel) {
  constexpr int64_t kEnoughThreads = 1 << 13;
  Emitter &e = kernel.e;
  auto op = cast<ScatterOp>(kernel.anchor);
  ArrayRef<Dim> shape = shapeOf(op), slice = shape.drop_front();
  Dim columns = product(slice);
  // A power of two, so that finding a row's owner is cheap.
  int64_t owners = llvm::bit_floor<uint64_t>(
      std::clamp<int64_t>(kEnoughThreads / std::max<int64_t>(columns.estimate(), 1), 1,
                          std::max<int64_t>(shape[0].estimate(), 1)));
  Buffer output = kernel.elements.outputMemory();
  kernel.forEachThread({owners, columns}, [&](const Shape &own) {
    auto read = [&](Value tensor, const Dim &row) {
      Shape index{row};
      llvm::append_range(index, delinearize(own[1], slice));
      return kernel.elements.at(tensor, index);
    };
    e.loop(ceilDiv(shape[0] - own[0], owners), [&](const Dim &turn) {
      Dim row = turn * owners + own[0];
      e.store(output, row * columns + own[1], read(op.getInput(), row));
    });
    e.loop(shapeOf(op.getIndices())[0], [&](const Dim &update) {
      Dim row = e.variable(kernel.elements.checkedIndex(op, op.getIndices(), update, shape[0]));
      e.when(e.compare(CmpIPredicate::eq, e.value(mod(row, owners)), e.value(own[0])), [&] {
        Value value = read(op.getUpdates(), update);
        Dim place = row * columns + own[1];
        if (op.getCombine() != "replace")
          value = Combiner::of(op).combine(e, e.load(output, place), value);
        e.store(output, place, value);
      });
    });
  });
}

} // namespace ingot::cuda
