// How many cores this process may use. A container often sees every core of its host but may run on
// only a few at once, and threads beyond its quota get the whole process throttled.

#ifndef INGOT_RUNTIME_CORES_H
#define INGOT_RUNTIME_CORES_H

#include <optional>
#include <string>

namespace ingot::runtime {

/// The tightest CPU quota, in cores, of the process's cgroup and its ancestors, in either version.
/// /proc and /sys are looked up under `root`.
std::optional<double> cgroupQuota(const std::string &root = "");

/// The cores in the calling thread's affinity mask, limited by the quota; at least one.
int usableCores(const std::string &root = "");

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_CORES_H
