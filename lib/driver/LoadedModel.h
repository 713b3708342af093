// A module that the compiler builds and runs for its own needs, through the runtime like any other.

#ifndef INGOT_LIB_DRIVER_LOADEDMODEL_H
#define INGOT_LIB_DRIVER_LOADEDMODEL_H

#include "ingot/runtime.h"
#include "lib/driver/Backends.h"
#include "lib/support/Failure.h"
#include "runtime/Manifest.h"

#include <span>

namespace ingot::driver {

class LoadedModel {
public:
  /// `module` holds one function of fusions for the host, and is turned into a plan. An NPU is
  /// simulated.
  static FailureOr<LoadedModel> build(ModuleOp module, const Backends &backends);

  [[nodiscard]] support::Failure bindInput(size_t index, artifact::ElementType type,
                                           std::span<const int64_t> shape,
                                           std::span<const std::byte> bytes);
  [[nodiscard]] support::Failure bindOutput(size_t index, void *memory, size_t size);
  /// Starts with no state, unless it `continues` from the last run.
  [[nodiscard]] support::Failure run(bool continues = false);

  /// Of the last run, which succeeded.
  const ingot_tensor &result(size_t index) const { return *ingot_result_at(context.get(), index); }
  std::span<const float> floats(size_t index) const {
    return {static_cast<const float *>(result(index).data), result(index).bytes / sizeof(float)};
  }

private:
  explicit LoadedModel(ingot_context *context) : context(context, ingot_context_free) {}

  std::unique_ptr<ingot_context, decltype(&ingot_context_free)> context;
};

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_LOADEDMODEL_H
