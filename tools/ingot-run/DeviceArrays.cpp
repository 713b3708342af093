// Allocates through the same driver, and in the same primary context, as the runtime.

#include "tools/ingot-run/DeviceArrays.h"

#include "runtime/DeviceList.h"

namespace ingot::cli {

absl::StatusOr<std::span<std::byte>> DeviceArrays::copyTo(size_t device,
                                                          std::span<const std::byte> bytes) {
  using namespace runtime;
  try {
    if (!gpus.contains(device))
      gpus.try_emplace(device, cuda::Driver(machine.cudaLibrary, machine.simulate),
                       parseDeviceList(model.devices()[device].name).front().ordinal);
    const cuda::Gpu &gpu = gpus.at(device);
    cuda::Gpu::Current current(gpu);
    copies.push_back(gpu.copyOf(bytes, "an input or an output"));
    return std::span(copies.back().get(), bytes.size());
  } catch (const Error &error) {
    return failure(error.what());
  }
}

} // namespace ingot::cli
