// Keeps the names of the model's nodes when one op comes to stand for several.

#ifndef INGOT_PASSES_PROVENANCE_H
#define INGOT_PASSES_PROVENANCE_H

#include "dialects/graph/Locations.h"

#include "mlir/IR/Operation.h"

namespace ingot {

/// Adds the names of `replaced` to the location of `heir`, whose own name and pin stay in force.
void inheritNames(Operation *heir, ArrayRef<Operation *> replaced);

/// Every node that `location` names, its own first.
SmallVector<graph::Origin> originsOf(Location location);

/// `location`, carrying a list that only `membersOf` sees. A launch so lists where each op of its
/// kernel came from, which the kernel cannot say because it is shared.
Location withMembers(Location location, ArrayRef<Location> members);
SmallVector<Location> membersOf(Location location);

} // namespace ingot

#endif // INGOT_PASSES_PROVENANCE_H
