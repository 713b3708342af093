// Softmax, norms and reductions. The threads that share a row take its vectors in turn, and combine
// their results by shuffles, and then through shared memory where they span several warps.
//
// Those threads are neighbours if the row's elements are. Otherwise neighbouring threads take
// neighbouring rows. Either way a warp reads memory in whole sectors.
//
// A thread with no row or no vector of its own repeats the last one, so that no load or shuffle
// stands behind a branch. It may store again what another thread stores.

#include "lib/targets/common/Geometry.h"
#include "lib/targets/common/Numbers.h"
#include "lib/targets/common/Reductions.h"
#include "lib/targets/cuda/Kernel.h"

namespace ingot::cuda {
using namespace graph;
using codegen::Combiner;
using codegen::ElementMap;

/// A thread keeps up to this many of a row's elements in registers. Longer rows are read again.
constexpr int64_t kMaxHeld = 32;

namespace {
class Rows : codegen::Row {
public:
  explicit Rows(Kernel &kernel)
      : kernel(kernel), e(kernel.e), schedule(kernel.schedule), op(kernel.anchor),
        input(op->getOperand(0)), axes(getRowAxes(op)),
        rowShape(codegen::extentsOn(shapeOf(input), axes)),
        across(schedule.threads / schedule.along),
        stride(codegen::reducesInnermost(op) ? 1 : across),
        member(e.pin(mod(floorDiv(kernel.thread, stride), schedule.along), schedule.along)) {}

  void generate() {
    Shape rows = codegen::indexInRow(shapeOf(input), axes, Shape(axes.size(), 1));
    Dim blocks = ceilDiv(product(rows), across);
    part = kernel.partOf(blocks, schedule.splitsFor(blocks));
    Dim own = stride == 1 ? floorDiv(kernel.thread, schedule.along) : mod(kernel.thread, across);
    outer =
        e.pinAxes(e.pin(minOf(part.sum * across + own, product(rows) - 1), product(rows)), rows);
    if (op->hasTrait<Reduction>())
      finishReduction();
    else
      finishRow();
  }

private:
  Dim length() const override { return product(rowShape); }

  Value reduce(Combiner combiner, const ElementMap &map, bool keep) override {
    auto visit = [&](const Shape &index, Value isOwn, Values sum) {
      Value x = e.select(isOwn, map(read(index)), combiner.identity(e));
      return Values{combiner.combine(e, sum[0], x)};
    };
    Value own = forEachVector({combiner.identity(e, schedule.lanes)}, visit)[0];
    if (keep)
      kept.push_back(map);
    return combineThreads(combiner, combiner.acrossLanes(e, own));
  }

  void finishReduction() {
    Combiner combiner = Combiner::of(op);
    Value total = reduce(combiner, [](Value x) { return x; }, /*keep=*/false);
    auto merge = [&](const Values &a, const Values &b) {
      return Values{combiner.combine(e, a[0], b[0])};
    };
    kernel.mergeParts(part, {total}, merge, [&](const Values &merged) {
      e.when(e.isInside(member, Dim(1)), [&] {
        Value count = e.value(length());
        kernel.elements.finish(outer, codegen::finishReduction(e, op, merged[0], count));
      });
    });
  }

  void finishRow() {
    ElementMap normalize = codegen::normalizeRow(e, op, *this);
    forEachVector({}, [&](const Shape &index, Value, const Values &none) {
      kernel.elements.finish(index, normalize(read(index)));
      return none;
    });
  }

  /// Where the row is held, this is code that was emitted before, and LLVM keeps only the first.
  Value read(ArrayRef<Dim> index) {
    Value x = kernel.elements.at(input, index);
    for (const ElementMap &map : kept)
      x = map(x);
    return x;
  }

  /// `visit` is told whether the vector is this thread's own, or null if it must be.
  Values forEachVector(Values carried, function_ref<Values(Shape, Value, Values)> visit) {
    Dim vectors = floorDiv(length(), schedule.lanes), step = part.splits * schedule.along;
    auto turn = [&](const Dim &number, Values values) {
      Dim vector = number * step + part.split * schedule.along + member;
      Dim start = minOf(vector, vectors - 1) * schedule.lanes;
      Shape inner = delinearize(start + e.lane(schedule.lanes), rowShape);
      return visit(codegen::indexInRow(outer, axes, inner), e.isInside(vector, vectors),
                   std::move(values));
    };
    Dim turns = ceilDiv(vectors, step);
    if (turns.isConstant() && turns.constant() * schedule.lanes <= kMaxHeld) {
      for (int64_t i = 0; i < turns.constant(); ++i)
        carried = turn(i, std::move(carried));
      return carried;
    }
    // Several loads are under way at once.
    constexpr int64_t kUnroll = 4;
    return e.loop(ceilDiv(turns, kUnroll), carried, [&](const Dim &number, Values values) {
      for (int64_t i = 0; i < kUnroll; ++i)
        values = turn(number * kUnroll + i, std::move(values));
      return values;
    });
  }

  /// Gives every thread of a row the same total. Their numbers differ in the bits from `stride` up.
  Value combineThreads(Combiner combiner, Value value) {
    int64_t end = stride * schedule.along;
    for (int64_t bit = stride; bit < std::min(end, kWarpSize); bit *= 2)
      value = combiner.combine(e, value, shuffle(e, Shuffle::Xor, value, bit));
    int64_t step = std::max(stride, kWarpSize);
    if (end <= step)
      return value;
    Buffer totals = kernel.shared(codegen::registerType(combiner.element), schedule.threads);
    e.store(totals, kernel.thread, value);
    barrier(e);
    Dim first = e.pin(kernel.thread - member * stride);
    value = e.load(totals, first);
    for (int64_t offset = step; offset < end; offset += step)
      value = combiner.combine(e, value, e.load(totals, first + offset));
    return value;
  }

  Kernel &kernel;
  Emitter &e;
  const Schedule &schedule;
  Operation *op;
  Value input;
  SmallVector<int64_t> axes;
  Shape rowShape;
  /// The rows of one block, and the distance between the threads of one row.
  int64_t across, stride;
  /// This thread's place among those of its row, and that row.
  Dim member;
  Shape outer;
  Kernel::Part part;
  SmallVector<ElementMap> kept;
};
} // namespace

void generateRows(Kernel &kernel) { Rows(kernel).generate(); }

} // namespace ingot::cuda
