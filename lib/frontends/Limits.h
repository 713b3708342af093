// Measures the shapes that a file asks for against the limits.

#ifndef INGOT_LIB_FRONTENDS_LIMITS_H
#define INGOT_LIB_FRONTENDS_LIMITS_H

#include "dialects/graph/GraphTypes.h"
#include "dialects/graph/ModelLimits.h"

namespace ingot::frontends {

/// Whether `dim` is no constant beyond kMaxExtent, of either sign. Sums of such do not overflow.
inline bool fitsExtent(const Dim &dim) {
  return !dim.isConstant() || (dim.constant() >= -kMaxExtent && dim.constant() <= kMaxExtent);
}

/// Whether `dim` is a short expression whose numbers are at most kMaxExtent, or any constant.
bool isTractable(const Dim &dim);

/// Which limit a tensor would exceed, worded to follow its name: "has 70 axes, ...".
std::optional<std::string> findExcess(ArrayRef<Dim> shape, Type element);
/// The same for a tensor that a file stores, whose extents may also be negative.
std::optional<std::string> findStoredExcess(ArrayRef<int64_t> extents, Type element);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_LIMITS_H
