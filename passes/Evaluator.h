// Computes constant ops on the build machine, so that folding needs no second definition of any op.

#ifndef INGOT_PASSES_EVALUATOR_H
#define INGOT_PASSES_EVALUATOR_H

#include "dialects/graph/GraphOps.h"

namespace ingot {

class Evaluator {
public:
  virtual ~Evaluator() = default;

  /// Gives the values of `results`, or reports why there are none. `ops` are in order, have static
  /// shapes, and use only constants and each other.
  virtual FailureOr<SmallVector<ElementsAttr>> evaluate(ArrayRef<Operation *> ops,
                                                        ArrayRef<Value> results) const = 0;
};

} // namespace ingot

#endif // INGOT_PASSES_EVALUATOR_H
