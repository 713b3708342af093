// Chooses each tensor's route, and makes the copies along it.

#include "runtime/Staging.h"

#include <bit>

namespace ingot::runtime {

using abi::kHostDevice;

/// A mirror spares a copy the driver's fixed costs, and lets it be recorded. For more than this
/// those hardly count, the driver overlaps the two steps, and pinned memory is scarce.
constexpr size_t kLargestMirror = size_t{4} << 20;

Staging::Staging(const artifact::Signature &signature, Devices &devices)
    : devices(devices), inputCount(signature.inputs.size()) {
  for (const auto *tensors : {&signature.inputs, &signature.outputs})
    for (const artifact::Tensor &tensor : *tensors)
      routes.push_back({.code = {tensor.device}});
}

bool Staging::isUsableInPlace(Route &route, Mode mode) {
  const Region &caller = route.caller;
  if (caller.device != route.code.device)
    return false;
  if (caller.device == kHostDevice)
    return true;
  if (std::bit_cast<uintptr_t>(caller.data) % devices.accelerator(caller.device).alignment() != 0)
    return false;
  if (mode == Mode::Direct)
    return true;
  route.wanders |= route.recorded && route.recorded != caller.data;
  route.recorded = caller.data;
  return !route.wanders;
}

std::byte *Staging::place(size_t slot, const Region &caller, Mode mode) {
  Route &route = routes[slot];
  route.caller = caller;
  Device::Stage stage{caller.data};
  if (!isUsableInPlace(route, mode)) {
    bool isMirrored = caller.device == kHostDevice && caller.size <= kLargestMirror;
    stage = devices[route.code.device].stage(slot, caller.size, isMirrored);
  }
  route.code = {route.code.device, stage.address, caller.size};
  route.mirror = {kHostDevice, stage.mirror, caller.size};
  return stage.address;
}

std::byte *Staging::placeInput(size_t index, const Region &caller, Mode mode) {
  return place(index, caller, mode);
}

std::byte *Staging::placeOutput(size_t index, const Region &caller, Mode mode) {
  return place(inputCount + index, caller, mode);
}

void Staging::appendAddresses(std::vector<int64_t> &words) const {
  for (const Route &route : routes) {
    // A run that can be recorded touches nothing that the code keeps on the host.
    words.push_back(route.code.device == kHostDevice ? 0 : std::bit_cast<int64_t>(route.code.data));
    words.push_back(std::bit_cast<int64_t>(route.mirror.data));
  }
}

void Staging::takeInputs() {
  for (const Route &route : inputs()) {
    if (route.mirror.data)
      devices.transfer(route.mirror, route.caller);
    else if (route.isCopied() && route.code.device == kHostDevice)
      devices.transfer(route.code, route.caller);
    else if (route.isCopied())
      devices.startTransfer(route.code, route.caller);
  }
}

void Staging::uploadMirrors() {
  for (const Route &route : inputs())
    if (route.mirror.data)
      devices.startTransfer(route.code, route.mirror);
}

void Staging::downloadMirrors() {
  for (const Route &route : outputs())
    if (route.mirror.data)
      devices.startTransfer(route.mirror, route.code);
}

void Staging::startDelivery() {
  for (const Route &route : outputs())
    if (route.isCopied())
      devices.startTransfer(route.caller, route.code);
}

void Staging::finishDelivery() {
  for (const Route &route : outputs())
    if (route.mirror.data)
      devices.transfer(route.caller, route.mirror);
}

} // namespace ingot::runtime
