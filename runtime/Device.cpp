// The host as a device, and the failures that code on any device reports.

#include "runtime/Device.h"

#include <cstring>

namespace ingot::runtime {

Error runFailure(const artifact::Manifest &manifest, int64_t message,
                 std::span<const int64_t> values) {
  checkIndex("message", message, std::ssize(manifest.messages));
  const std::vector<std::string> &pieces = manifest.messages[message].pieces;
  std::string text;
  for (size_t piece = 0; piece < pieces.size(); ++piece) {
    if (piece > 0)
      text += piece <= values.size() ? std::to_string(values[piece - 1]) : "?";
    text += pieces[piece];
  }
  return Error(INGOT_RUN_FAILED, text);
}

void checkFault(const artifact::Manifest &manifest, const abi::Fault &fault) {
  if (fault.message != 0)
    throw runFailure(manifest, fault.message - 1, {&fault.value, 1});
}

std::byte *HostDevice::arena(size_t slot, size_t bytes) {
  return slotAt(arenas, slot).reserve(bytes);
}

std::byte *HostDevice::variable(size_t slot, size_t bytes) {
  return slotAt(variables, slot).reserve(bytes);
}

Device::Stage HostDevice::stage(size_t slot, size_t bytes, bool) {
  return {slotAt(stages, slot).reserve(bytes)};
}

void HostDevice::reset() {
  for (Variable &variable : variables)
    variable.clear();
}

void HostDevice::launch(const abi::Launch &launch) {
  checkIndex("kernel", launch.kernel, program.kernelCount);
  abi::Fault fault{};
  pool.launch(program.kernels[launch.kernel], launch, fault);
  checkFault(manifest, fault);
}

void HostDevice::copy(std::byte *to, const std::byte *from, size_t bytes) {
  std::memmove(to, from, bytes);
}

} // namespace ingot::runtime
