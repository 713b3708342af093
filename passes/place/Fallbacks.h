// Reports the ops that stay on the host though another device is preferred.

#ifndef INGOT_PASSES_PLACE_FALLBACKS_H
#define INGOT_PASSES_PLACE_FALLBACKS_H

#include "lib/targets/Target.h"

#include <map>

namespace ingot {

class Fallbacks {
public:
  /// Takes ops last to first.
  void add(Operation *op, const std::string &reason);
  /// Warns once for each kind of op and reason, at the first of them, and records that on
  /// `function`. With `strict` these are errors.
  LogicalResult report(Operation *function, const Target &preferred, bool strict) const;

private:
  std::map<std::pair<StringRef, std::string>, SmallVector<Location>> places;
};

} // namespace ingot

#endif // INGOT_PASSES_PLACE_FALLBACKS_H
