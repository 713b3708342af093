// The anchors whose every step depends on the last: running sums, sorts and scatters.

#include "lib/targets/common/Elementwise.h"
#include "lib/targets/common/Geometry.h"
#include "lib/targets/common/Numbers.h"
#include "lib/targets/common/Reductions.h"
#include "lib/targets/cpu/Kernel.h"

namespace ingot::cpu {
using namespace graph;
using arith::CmpIPredicate;
using codegen::Combiner;

/// One task for each row along the anchor's axis. `body` is given the index of each element.
static LaunchShape forEachRow(Kernel &kernel, int64_t workPerElement,
                              function_ref<void(function_ref<Shape(Dim)>)> body) {
  SmallVector<int64_t> axis = getRowAxes(kernel.anchor);
  ArrayRef<Dim> shape = shapeOf(kernel.anchor->getOperand(0));
  return kernel.forEachTask(
      codegen::indexInRow(shape, axis, Dim(1)), shape[axis[0]].estimate() * workPerElement,
      [&](const Shape &outer) {
        body([&](const Dim &i) { return codegen::indexInRow(outer, axis, i); });
      });
}

static LaunchShape generateCumulate(Kernel &kernel, CumulateOp op) {
  Emitter &e = kernel.e;
  Combiner combiner = Combiner::of(op);
  return forEachRow(kernel, 4, [&](function_ref<Shape(Dim)> indexOf) {
    e.loop(shapeOf(op)[op.getAxis()], {combiner.identity(e)}, [&](const Dim &i, Values sum) {
      sum[0] = combiner.combine(e, sum[0], kernel.elements.at(op.getInput(), indexOf(i)));
      kernel.elements.finish(indexOf(i), codegen::roundTo(e, sum[0], elementOf(op)));
      return sum;
    });
  });
}

/// Merges the sorted runs [low, middle) and [middle, high) of `from` into `to`.
static void merge(Emitter &e, Buffer from, Buffer to, const Dim &low, const Dim &middle,
                  const Dim &high, function_ref<Value(Value, Value)> comesBefore) {
  e.loop(high - low, {e.value(low), e.value(middle)}, [&](const Dim &k, Values next) {
    // The left run's cursor is at most `middle`, so only the last element can be overrun.
    auto head = [&](Value cursor) { return e.load(from, minOf(e.variable(cursor), high - 1)); };
    Value left = head(next[0]), right = head(next[1]);
    Value takesRight =
        e.both(e.compare(CmpIPredicate::slt, next[1], e.value(high)),
               e.binary<arith::OrIOp>(e.compare(CmpIPredicate::sge, next[0], e.value(middle)),
                                      comesBefore(right, left)));
    e.store(to, low + k, e.select(takesRight, right, left));
    return Values{e.select(takesRight, next[0], e.add(next[0], e.value(1))),
                  e.select(takesRight, e.add(next[1], e.value(1)), next[1])};
  });
}

/// A merge sort from the bottom up, which is stable, between two halves of scratch memory.
static LaunchShape generateSort(Kernel &kernel, ArgSortOp op) {
  Emitter &e = kernel.e;
  Type element = elementOf(op.getInput());
  Dim length = shapeOf(op)[op.getAxis()];
  Buffer keys = kernel.scratch(element, length), orders = kernel.scratch(elementOf(op), length * 2);
  auto comesBefore = [&](Value first, Value second) {
    Value a = e.load(keys, e.variable(first)), b = e.load(keys, e.variable(second));
    return codegen::sortsBefore(e, element, op.getDescending(), a, b);
  };
  return forEachRow(kernel, 64, [&](function_ref<Shape(Dim)> indexOf) {
    e.loop(length, [&](const Dim &i) {
      e.store(keys, i, kernel.elements.at(op.getInput(), indexOf(i)));
      e.store(orders, i, e.value(i));
    });
    Dim passes = codegen::countMergePasses(e, length);
    auto half = [&](const Dim &pass) { return e.advance(orders, mod(pass, 2) * length); };
    e.loop(passes, [&](const Dim &pass) {
      Dim run = e.variable(e.binary<arith::ShLIOp>(e.value(1), e.value(pass)));
      e.loop(ceilDiv(length, run * 2), [&](const Dim &pair) {
        Dim low = e.pin(pair * run * 2);
        merge(e, half(pass), half(pass + 1), low, e.pin(minOf(low + run, length)),
              e.pin(minOf(low + run * 2, length)), comesBefore);
      });
    });
    Buffer sorted = half(passes);
    e.loop(length, [&](const Dim &i) { kernel.elements.finish(indexOf(i), e.load(sorted, i)); });
  });
}

/// One task, because any two updates may meet. A scatter is always the last op of its kernel.
static LaunchShape generateScatter(Kernel &kernel, ScatterOp op) {
  Emitter &e = kernel.e;
  ArrayRef<Dim> shape = shapeOf(op), slice = shape.drop_front();
  Buffer output = kernel.elements.outputMemory();
  return kernel.forEachTask({}, 1, [&](const Shape &) {
    e.vectors(product(shape), kernel.schedule.widths(product(shape)), [&](const Dim &i) {
      e.store(output, i, kernel.elements.at(op.getInput(), delinearize(i, shape)));
    });
    e.loop(shapeOf(op.getIndices())[0], [&](const Dim &update) {
      Dim row = e.variable(kernel.elements.checkedIndex(op, op.getIndices(), update, shape[0]));
      e.vectors(product(slice), kernel.schedule.widths(product(slice)), [&](const Dim &i) {
        Shape index = delinearize(i, slice);
        index.insert(index.begin(), update);
        Value value = kernel.elements.at(op.getUpdates(), index);
        Dim place = row * product(slice) + i;
        if (op.getCombine() != "replace")
          value = Combiner::of(op).combine(e, e.load(output, place), value);
        e.store(output, place, value);
      });
    });
  });
}

LaunchShape generateSequential(Kernel &kernel) {
  if (auto cumulate = dyn_cast<CumulateOp>(kernel.anchor))
    return generateCumulate(kernel, cumulate);
  if (auto sort = dyn_cast<ArgSortOp>(kernel.anchor))
    return generateSort(kernel, sort);
  return generateScatter(kernel, cast<ScatterOp>(kernel.anchor));
}

} // namespace ingot::cpu
