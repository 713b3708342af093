// Memory on a model's GPUs, as an application that already works there would own it.

#ifndef INGOT_TOOLS_INGOT_RUN_DEVICEARRAYS_H
#define INGOT_TOOLS_INGOT_RUN_DEVICEARRAYS_H

#include "runtime/cuda/Gpu.h"
#include "tools/ingot-run/Model.h"

#include <map>

namespace ingot::cli {

class DeviceArrays {
public:
  /// `machine` is what `model` was loaded with.
  DeviceArrays(const Model &model, const Machine &machine) : model(model), machine(machine) {}

  /// A copy of `bytes`, which lives as long as this does, on the model's GPU numbered `device`.
  absl::StatusOr<std::span<std::byte>> copyTo(size_t device, std::span<const std::byte> bytes);

private:
  const Model &model;
  const Machine &machine;
  std::map<size_t, runtime::cuda::Gpu> gpus;
  std::vector<runtime::cuda::DeviceMemory> copies;
};

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_DEVICEARRAYS_H
