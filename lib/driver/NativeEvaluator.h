// Folds constants by compiling them for the build machine and running them.

#ifndef INGOT_LIB_DRIVER_NATIVEEVALUATOR_H
#define INGOT_LIB_DRIVER_NATIVEEVALUATOR_H

#include "passes/Evaluator.h"

namespace ingot::driver {

/// Runs the reference path's loops, for the architecture's baseline, so that a folded value is the
/// same on every build machine.
class NativeEvaluator : public Evaluator {
public:
  FailureOr<SmallVector<ElementsAttr>> evaluate(ArrayRef<Operation *> ops,
                                                ArrayRef<Value> results) const override;
};

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_NATIVEEVALUATOR_H
