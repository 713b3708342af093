// How an importer takes the values of its parameters from the checkpoint of --weights.

#ifndef INGOT_LIB_FRONTENDS_CHECKPOINT_PARAMETERS_H
#define INGOT_LIB_FRONTENDS_CHECKPOINT_PARAMETERS_H

#include "lib/frontends/Frontend.h"

namespace ingot::frontends::checkpoint {

/// One stored value of a model.
struct Parameter {
  /// All that it is called, as a tied weight has several names. Messages show the first.
  SmallVector<std::string, 1> names;
  /// These two matter only if it is used.
  Type element;
  SmallVector<int64_t> shape;
  /// Whether the graph reads it. A checkpoint may hold or lack one that is not read.
  bool isUsed = true;
  /// Whether its framework saves it in checkpoints. One that is not keeps the model's own value, if
  /// there is one, even where the checkpoint has its name.
  bool isSaved = true;
  /// Whether the model's own files hold a value, for a partial load to fall back on.
  bool hasOwnValue = true;
};

/// The new value of each of `parameters`, in its type and shape. They must be all that the model
/// has, and are loaded before anything is imported, because importers read values too.
///
/// A value is null where the model keeps its own, so all are without --weights. Fails after
/// reported errors.
FailureOr<SmallVector<ElementsAttr>> loadParameters(Location model, const WeightsOptions &options,
                                                    ArrayRef<Parameter> parameters);

} // namespace ingot::frontends::checkpoint

#endif // INGOT_LIB_FRONTENDS_CHECKPOINT_PARAMETERS_H
