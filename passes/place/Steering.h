// The few numbers that only steer the host, such as a size or a loop's counter. They are computed
// and kept there, so that the host does not wait for another device to read them back.

#ifndef INGOT_PASSES_PLACE_STEERING_H
#define INGOT_PASSES_PLACE_STEERING_H

#include "dialects/graph/GraphOps.h"

namespace ingot {

/// Whether a value that crosses a branch, a round or a call is kept on the host.
bool isCounter(Value value);

/// The ops under `root` whose small results reach only sizes, conditions and counters.
DenseSet<Operation *> findSteering(Operation *root);

} // namespace ingot

#endif // INGOT_PASSES_PLACE_STEERING_H
