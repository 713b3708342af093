// Limits on the shapes that a file may ask for. Real models stay far below them; they keep a
// damaged one from overflowing sizes, or from making symbolic arithmetic take exponential time.

#ifndef INGOT_LIB_FRONTENDS_LIMITS_H
#define INGOT_LIB_FRONTENDS_LIMITS_H

#include "dialects/graph/GraphTypes.h"

namespace ingot::frontends {

/// No tensor has more bytes than this, so no extent is greater.
constexpr int64_t kMaxExtent = int64_t(1) << 48;

/// Whether `dim` is no constant beyond kMaxExtent, of either sign. Sums of such do not overflow.
inline bool fitsExtent(const Dim &dim) {
  return !dim.isConstant() || (dim.constant() >= -kMaxExtent && dim.constant() <= kMaxExtent);
}

/// Whether `dim` is a short expression whose numbers are at most kMaxExtent, or any constant.
bool isTractable(const Dim &dim);

/// Which limit a tensor would exceed, worded to follow its name: "has 70 axes, ...".
std::optional<std::string> findExcess(ArrayRef<Dim> shape, Type element);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_LIMITS_H
