// What an importer needs of symbolic extents: proved where possible, else checked in each run.

#ifndef INGOT_LIB_FRONTENDS_CHECKS_H
#define INGOT_LIB_FRONTENDS_CHECKS_H

#include "dialects/graph/GraphOps.h"

namespace ingot::frontends {

/// Emits `graph.check` ops at the builder's insertion point.
class Checks {
public:
  Checks(OpBuilder &builder, Location location) : builder(builder), location(location) {}

  /// These return false, and report nothing, where the need can never be met. `what` states it.
  [[nodiscard]] bool equal(const Dim &a, const Dim &b, const Twine &what);
  [[nodiscard]] bool atMost(const Dim &a, const Dim &b, const Twine &what);

  /// Whether a <= b can be relied on: it is proved, or only an empty axis could break it, and such
  /// a run now fails. This gives `x[:, :1]` the extent 1, which broadcasts, and not min(seq, 1).
  /// Nothing is assumed of a size that comes from data, where finding nothing is common.
  bool assumeAtMost(const Dim &a, const Dim &b);
  /// These checks, assuming that of sizes from data too.
  Checks assumingOfData() const {
    Checks copy = *this;
    copy.assumesOfData = true;
    return copy;
  }
  /// The minimum and maximum, simplified by that assumption.
  Dim min(const Dim &a, const Dim &b);
  Dim max(const Dim &a, const Dim &b);

private:
  OpBuilder &builder;
  Location location;
  bool assumesOfData = false;
};

/// Whether `dim` holds a symbol that is bound during the run, and not by an input's shape.
bool isFromData(const Dim &dim);

/// 1 where a < b, and 0 elsewhere.
Dim isLess(const Dim &a, const Dim &b);
Dim isEqual(const Dim &a, const Dim &b);
/// As `minOf` and `maxOf`, but safe beside such a number as INT64_MAX.
Dim lesserOf(const Dim &a, const Dim &b);
Dim greaterOf(const Dim &a, const Dim &b);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_CHECKS_H
