// Reads a list of devices, and deals its entries out to replicas.

#include "runtime/DeviceList.h"

#include "runtime/Error.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace ingot::runtime {
namespace {

using artifact::DeviceKind;

/// The devices of one kind.
struct Group {
  size_t logical = 0;
  std::vector<int> named;

  size_t replicas() const { return named.empty() ? 1 : named.size() / logical; }
};

const char *nounFor(DeviceKind kind) { return kind == DeviceKind::Npu ? "NPU" : "GPU"; }

template <typename... Parts>
Error invalid(const Parts &...parts) {
  return Error(INGOT_INVALID_ARGUMENT, parts...);
}

NamedDevice parseDevice(std::string_view name) {
  if (name == "cpu")
    return {DeviceKind::Cpu};
  NamedDevice device{name.starts_with("npu") ? DeviceKind::Npu : DeviceKind::Cuda, -1};
  std::string prefix = concat(toString(device.kind), ":");
  const char *end = name.data() + name.size();
  if (!name.starts_with(prefix) ||
      std::from_chars(name.data() + prefix.size(), end, device.ordinal).ptr != end ||
      device.ordinal < 0)
    throw invalid("'", name, "' is not ", device.kind == DeviceKind::Npu ? "an NPU" : "a GPU",
                  "; name one as ", prefix, "0, and several as ", prefix, "0,", prefix, "1");
  return device;
}

} // namespace

std::vector<NamedDevice> parseDeviceList(std::string_view list) {
  std::vector<NamedDevice> devices;
  for (size_t start = 0; start <= list.size();) {
    std::string_view name = list.substr(start, list.find(',', start) - start);
    devices.push_back(parseDevice(name));
    start += name.size() + 1;
  }
  if (devices.size() > INGOT_MAX_THREADS)
    throw invalid("cannot use ", devices.size(), " devices: the most is ", INGOT_MAX_THREADS);
  return devices;
}

DeviceChoice chooseDevices(std::string_view list, std::span<const artifact::Device> devices) {
  std::array<Group, artifact::kDeviceKindCount> groups;
  auto groupOf = [&](DeviceKind kind) -> Group & { return groups[static_cast<size_t>(kind)]; };
  groupOf(DeviceKind::Cpu).logical = devices.empty();
  for (const artifact::Device &device : devices)
    ++groupOf(device.kind).logical;

  for (auto [kind, ordinal] : list.empty() ? std::vector<NamedDevice>() : parseDeviceList(list)) {
    Group &group = groupOf(kind);
    if (group.logical == 0 && kind == DeviceKind::Cpu)
      throw invalid("cannot use ", list, ": 'cpu' is not ",
                    devices.front().kind == DeviceKind::Npu ? "an NPU" : "a GPU",
                    ", which the module needs; name only those, or compile it with --target cpu");
    if (group.logical == 0)
      throw invalid("cannot use ", list, ": the module runs only on the CPU",
                    devices.empty() ? "" : concat(" and the ", nounFor(devices.front().kind)),
                    "; compile it with --target ", toString(kind));
    group.named.push_back(ordinal);
  }

  DeviceChoice choice;
  for (DeviceKind kind : {DeviceKind::Cpu, DeviceKind::Cuda, DeviceKind::Npu}) {
    const Group &group = groupOf(kind);
    if (!group.named.empty() && group.named.size() % group.logical != 0)
      throw invalid("the module uses ", group.logical, " ", nounFor(kind), "s, but '", list,
                    "' names ", group.named.size(),
                    "; name one for each, or that many for each replica");
    if (group.replicas() > 1 && choice.replicas > 1 && group.replicas() != choice.replicas)
      throw invalid("'", list, "' names GPUs for ", choice.replicas, " replicas, but NPUs for ",
                    group.replicas());
    choice.replicas = std::max(choice.replicas, group.replicas());
  }

  // Replicas share the devices of a kind of which only one set is named.
  for (size_t replica = 0; replica < choice.replicas; ++replica)
    for (DeviceKind kind : {DeviceKind::Cuda, DeviceKind::Npu}) {
      const auto &[logical, named] = groupOf(kind);
      for (size_t index = 0; index < logical; ++index)
        choice.ordinals.push_back(named.empty()
                                      ? static_cast<int>(index)
                                      : named[(replica * logical + index) % named.size()]);
    }
  return choice;
}

} // namespace ingot::runtime
