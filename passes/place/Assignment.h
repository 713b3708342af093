// Gives each task a device, so that the tasks and the tensors that they share cost the least.
//
// A task has a price on each device. A tensor has a price for each device on which any of its tasks
// lies, however many those are, since one transfer serves all its readers. In
//
//   a = f(x);  b = g(a);  c = h(b)
//
// with `f` and `h` held to the host, `g` goes to a GPU only if it saves more than the GPU's prices
// of `a` and `b`.
//
// Each step finds, by a minimum cut, the best set of tasks to move to one device, and steps repeat
// until none gains (Boykov, Veksler and Zabih's expansion). With two devices the result is the
// optimum. With more, finding that is NP-hard, and the result is one that no such move improves.

#ifndef INGOT_PASSES_PLACE_ASSIGNMENT_H
#define INGOT_PASSES_PLACE_ASSIGNMENT_H

#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace ingot {

struct Assignment {
  /// One for each device. Their sum over the whole problem must stay below 2^61.
  using Prices = llvm::SmallVector<int64_t, 3>;
  /// The price of a device that a task cannot have.
  static constexpr int64_t kForbidden = INT64_MAX;

  struct Tensor {
    llvm::SmallVector<size_t, 2> tasks;
    Prices prices;
  };

  /// A device for each task. A task starts on `first` if it can, and moves only for a gain.
  std::vector<int64_t> solve(int64_t first) const;
  int64_t priceOf(const std::vector<int64_t> &devices) const;

  /// Each allows at least one device.
  std::vector<Prices> tasks;
  std::vector<Tensor> tensors;
};

} // namespace ingot

#endif // INGOT_PASSES_PLACE_ASSIGNMENT_H
