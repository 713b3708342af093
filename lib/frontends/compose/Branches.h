// Conditions, and choosing between two branches by one.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_BRANCHES_H
#define INGOT_LIB_FRONTENDS_COMPOSE_BRANCHES_H

#include "lib/frontends/compose/Parts.h"

namespace ingot::frontends {

/// `condition`, which must be one bool, with rank 0.
Value readCondition(Site &site, graph::Builder &b, Value condition, StringRef role);
/// The value of one bool, if that is the same in every run.
std::optional<bool> decide(Site &site, Value condition);

/// Builds the branch for a condition that `holds` or not, and gives its results.
using BranchBuilder = function_ref<FailureOr<SmallVector<Value>>(bool holds)>;
/// Where the condition is decided, the other branch is not built, and so need not be valid.
FailureOr<SmallVector<Value>> choose(Site &site, graph::Builder &b, Value condition,
                                     BranchBuilder branch);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_BRANCHES_H
