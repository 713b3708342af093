// Reports the ops that do not run where the user wanted them.

#ifndef INGOT_PASSES_PLACE_FALLBACKS_H
#define INGOT_PASSES_PLACE_FALLBACKS_H

#include "lib/targets/Targets.h"

#include <map>

namespace ingot {

class Fallbacks {
public:
  Fallbacks(Targets targets, bool strict) : strict(strict), targets(targets) {}

  /// `device` cannot run `op`. That is an error if it is pinned there, or with `strict`.
  void addRefusal(Operation *op, int64_t device, const std::string &reason);
  /// `device` could run `op`, but its transfers would cost more than it saves.
  void addSaving(Operation *op, int64_t device);

  /// Reports each kind of op and reason once, at the first of them that was added, and records the
  /// warnings on `function`.
  LogicalResult report(Operation *function) const;

  const bool strict;

private:
  struct Finding {
    /// The name of the op, and the text that follows it.
    std::string name, text;
    bool isError;
    auto operator<=>(const Finding &) const = default;
  };

  void add(Operation *op, const Twine &text, bool isError);

  Targets targets;
  std::map<Finding, SmallVector<Location>> places;
};

} // namespace ingot

#endif // INGOT_PASSES_PLACE_FALLBACKS_H
