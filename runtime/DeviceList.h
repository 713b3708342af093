// Binds a module's logical devices to the real ones that a list such as "cuda:0,cuda:1" names.

#ifndef INGOT_RUNTIME_DEVICELIST_H
#define INGOT_RUNTIME_DEVICELIST_H

#include "runtime/Manifest.h"

#include <string_view>

namespace ingot::runtime {

struct NamedDevice {
  artifact::DeviceKind kind;
  int ordinal = 0;
};

/// Reads a list of "cpu", "cuda:N" and "npu:N". Throws `Error`.
std::vector<NamedDevice> parseDeviceList(std::string_view list);

struct DeviceChoice {
  size_t replicas = 1;
  /// For each replica in turn, the real device of each logical one.
  std::vector<int> ordinals;
};

/// `devices` are the module's, without the host. Each kind is bound by itself: a list that names n
/// times as many as the module has makes n replicas, and a kind that it leaves out gets the
/// machine's first. Throws `Error`.
DeviceChoice chooseDevices(std::string_view list, std::span<const artifact::Device> devices);

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_DEVICELIST_H
