// One task for each row of a softmax, a norm or a reduction, with vectors along the row.

#include "lib/targets/common/Geometry.h"
#include "lib/targets/common/Numbers.h"
#include "lib/targets/cpu/Kernel.h"

namespace ingot::cpu {
using namespace graph;
using codegen::Combiner;

namespace {
/// A row in scratch memory, so that whatever is fused before the anchor runs once.
struct StoredRow : codegen::Row {
  StoredRow(Kernel &kernel, Buffer buffer, Dim extent)
      : kernel(kernel), buffer(buffer), extent(std::move(extent)) {}

  Dim length() const override { return extent; }

  Value reduce(Combiner combiner, const codegen::ElementMap &map, bool keep) override {
    return kernel.reduceAlong(extent, combiner, [&](const Dim &i) {
      Value mapped = map(kernel.e.load(buffer, i));
      if (keep)
        kernel.e.store(buffer, i, mapped);
      return mapped;
    });
  }

  Kernel &kernel;
  Buffer buffer;
  Dim extent;
};
} // namespace

LaunchShape generateRows(Kernel &kernel) {
  Emitter &e = kernel.e;
  Operation *op = kernel.anchor;
  Value input = op->getOperand(0);
  SmallVector<int64_t> axes = getRowAxes(op);
  Shape rowShape = codegen::extentsOn(shapeOf(input), axes);
  Shape grid = codegen::indexInRow(shapeOf(input), axes, Shape(axes.size(), 1));
  Dim length = product(rowShape);
  bool reduces = op->hasTrait<Reduction>();
  StoredRow row(kernel,
                kernel.scratch(codegen::registerType(elementOf(input)), reduces ? 0 : length),
                length);

  int64_t work = length.estimate() * (reduces ? 2 : 16) / kernel.schedule.lanes;
  return kernel.forEachTask(grid, work, [&](const Shape &outer) {
    auto indexOf = [&](const Dim &i) {
      return codegen::indexInRow(outer, axes, delinearize(i, rowShape));
    };
    auto read = [&](const Dim &i) { return kernel.elements.at(input, indexOf(i)); };
    if (reduces) {
      Value total = kernel.reduceAlong(length, Combiner::of(op), read);
      kernel.elements.finish(outer, codegen::finishReduction(e, op, total, e.value(length)));
      return;
    }
    e.vectors(length, kernel.schedule.widths(length),
              [&](const Dim &i) { e.store(row.buffer, i, read(i)); });
    codegen::ElementMap normalize = codegen::normalizeRow(e, op, row);
    e.vectors(length, kernel.schedule.widths(length), [&](const Dim &i) {
      kernel.elements.finish(indexOf(i), normalize(e.load(row.buffer, i)));
    });
  });
}

} // namespace ingot::cpu
