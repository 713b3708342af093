// Loops over the elements of a kernel, with vectors along its last axes.

#include "lib/targets/cpu/Kernel.h"

namespace ingot::cpu {
using namespace graph;

/// An inner loop longer than this is cut into tasks.
constexpr int64_t kMaxRun = 4096;

/// Roughly the operations behind one element of the leader.
static int64_t workPerElement(Operation *anchor) {
  constexpr int64_t kAroundTheAnchor = 4;
  Dim steps = 0;
  if (isa_and_nonnull<MatMulOp, ConvOp>(anchor))
    steps = ContractionSizes(anchor).depth;
  else if (isa_and_nonnull<MaxPoolOp, AvgPoolOp>(anchor))
    steps = product(Window(anchor).extents);
  else if (anchor)
    steps = floorDiv(typeOf(anchor->getOperand(0)).getNumElements().estimate(),
                     typeOf(anchor->getResult(0)).getNumElements().estimate());
  return steps.estimate() + kAroundTheAnchor;
}

LaunchShape generateLoops(Kernel &kernel) {
  Emitter &e = kernel.e;
  Value leader = kernel.elements.leader();
  ArrayRef<Dim> inner = shapeOf(leader).take_back(kernel.schedule.innerAxes);
  int64_t most = llvm::alignDown(kMaxRun, kernel.schedule.width());
  Dim length = product(inner), runs = ceilDiv(length, most);
  Shape grid(shapeOf(leader).drop_back(inner.size()));
  grid.push_back(runs);

  int64_t work = std::min(length.estimate(), most) * workPerElement(kernel.anchor);
  return kernel.forEachTask(grid, work / kernel.schedule.lanes, [&](Shape outer) {
    Dim start = outer.pop_back_val() * most;
    Dim run = e.pin(minOf(length - start, most), most + 1);
    e.vectors(run, kernel.schedule.widths(run), [&](const Dim &i) {
      Shape index = outer;
      llvm::append_range(index, delinearize(start + i, inner));
      kernel.elements.finish(index, kernel.elements.at(leader, index));
    });
  });
}

} // namespace ingot::cpu
