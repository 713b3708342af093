// A thread for each vector of a kernel's result.

#include "lib/targets/cuda/Kernel.h"

namespace ingot::cuda {
using namespace graph;

void generateElements(Kernel &kernel) {
  Emitter &e = kernel.e;
  Value leader = kernel.elements.leader();
  int64_t lanes = kernel.schedule.lanes;
  ArrayRef<Dim> inner =
      shapeOf(leader).take_back(codegen::countInnerAxes(*leader.getParentBlock()));
  Dim length = product(inner);
  Shape grid(shapeOf(leader).drop_back(inner.size()));
  grid.push_back(ceilDiv(length, lanes));

  kernel.forEachThread(grid, [&](Shape outer) {
    Dim start = outer.pop_back_val() * lanes;
    auto compute = [&](const Dim &i) {
      Shape index = outer;
      llvm::append_range(index, delinearize(start + i, inner));
      kernel.elements.finish(index, kernel.elements.at(leader, index));
      return Values();
    };
    auto raggedEnd = [&] {
      e.loop(mod(length, lanes), [&](const Dim &i) { compute(i); });
      return Values();
    };
    Value isWhole = mod(length, lanes) == 0 ? Value() : e.isInside(start + lanes - 1, length);
    e.choose(isWhole, [&] { return compute(e.lane(lanes)); }, raggedEnd);
  });
}

} // namespace ingot::cuda
