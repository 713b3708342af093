// The logical devices of a compilation: the host, then any GPUs, then perhaps a device of regions.

#ifndef INGOT_LIB_TARGETS_TARGETS_H
#define INGOT_LIB_TARGETS_TARGETS_H

#include "lib/targets/Target.h"

namespace ingot {

struct LogicalDevice {
  /// As the command line spells it: "cuda:1".
  std::string name;
  const Target *target;
};

/// A view of devices that lie elsewhere.
class Targets {
public:
  Targets(ArrayRef<LogicalDevice> devices, int64_t preferred)
      : devices(devices), preferredDevice(preferred) {}

  size_t size() const { return devices.size(); }
  const Target &operator[](size_t device) const { return *devices[device].target; }
  const std::string &nameOf(size_t device) const { return devices[device].name; }
  /// A target's name alone stands for the first device of that kind.
  std::optional<int64_t> find(StringRef name) const {
    for (auto [number, device] : llvm::enumerate(devices))
      if (name == device.name || name == device.target->name())
        return number;
    return std::nullopt;
  }

  int64_t preferred() const { return preferredDevice; }
  /// The target of the last device, if that takes regions.
  const RegionTarget *regionTarget() const { return devices.back().target->takesRegions(); }
  /// How many devices come before that. They take one fusion at a time.
  size_t kernelDevices() const { return size() - (regionTarget() ? 1 : 0); }
  /// For what lies in no region.
  int64_t preferredForKernels() const {
    return size_t(preferredDevice) < kernelDevices() ? preferredDevice : 0;
  }

private:
  ArrayRef<LogicalDevice> devices;
  int64_t preferredDevice;
};

} // namespace ingot

#endif // INGOT_LIB_TARGETS_TARGETS_H
