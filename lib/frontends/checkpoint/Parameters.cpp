// Takes a model's parameters from a checkpoint.

#include "lib/frontends/checkpoint/Parameters.h"

#include "mlir/IR/Diagnostics.h"

namespace ingot::frontends::checkpoint {

FailureOr<SmallVector<ElementsAttr>> loadParameters(Location model, const WeightsOptions &options,
                                                    ArrayRef<Parameter> parameters) {
  if (!options.path.empty())
    return emitError(model) << "no format of checkpoint can be read yet";
  return SmallVector<ElementsAttr>(parameters.size());
}

} // namespace ingot::frontends::checkpoint
