// Pairs the entries of a checkpoint with the parameters of a model, by their names.
//
// The names may differ by a prefix on either side, and by wrappers anywhere:
//
//   checkpoint   state_dict.net. module.     fc.weight
//   model                        _orig_mod.  fc.weight
//
// Each pair of prefixes under which some names meet is a reading of the checkpoint. One that holds
// `model` and `ema` has two that are equally good, and it is for the caller to refuse to guess.

#ifndef INGOT_LIB_FRONTENDS_CHECKPOINT_MATCHING_H
#define INGOT_LIB_FRONTENDS_CHECKPOINT_MATCHING_H

#include "lib/frontends/checkpoint/Checkpoint.h"
#include "lib/frontends/checkpoint/Parameters.h"

#include <map>

namespace ingot::frontends::checkpoint {

struct Reading {
  /// Of the entries, and of the parameters. Each is empty, or ends in a dot.
  std::string prefix, modelPrefix;
  /// By the parameter's position. Several entries are those of a tied weight.
  std::map<size_t, SmallVector<const Entry *, 1>> matches;
  /// How many of the wanted parameters have an entry of their shape.
  size_t fitting = 0;
  /// How many entries start with the prefix.
  size_t available = 0;
};

/// The readings of the entries that start with `prefix`, the best first.
std::vector<Reading> findReadings(ArrayRef<Entry> entries, ArrayRef<Parameter> parameters,
                                  StringRef prefix);

/// Whether the checkpoint is to give the parameter's value.
inline bool isWanted(const Parameter &parameter) {
  return parameter.isUsed && (parameter.isSaved || !parameter.hasOwnValue);
}

/// Whether the shapes agree. Frameworks have stored a scalar both as [] and as [1].
bool fits(const Entry &entry, const Parameter &parameter);

/// "module.a._orig_mod.b" gives "a.b".
std::string withoutWrappers(StringRef name);

} // namespace ingot::frontends::checkpoint

#endif // INGOT_LIB_FRONTENDS_CHECKPOINT_MATCHING_H
