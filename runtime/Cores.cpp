// Reads the affinity mask and the cgroup files. A file that is absent or odd means no limit.

#include "runtime/Cores.h"

#include "runtime/Memory.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <fcntl.h>
#include <sched.h>
#include <string_view>
#include <unistd.h>
#include <vector>

namespace ingot::runtime {
namespace {

enum class Version : uint8_t { V1, V2 };

std::string readText(const std::string &path) {
  std::string text;
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> block;
  for (ssize_t count; file && (count = read(file.get(), block.data(), block.size())) > 0;)
    text.append(block.data(), count);
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (size_t end; (end = text.find(separator)) != text.npos; text.remove_prefix(end + 1))
    fields.push_back(text.substr(0, end));
  fields.push_back(text);
  return fields;
}

bool listsCpu(std::string_view controllers) {
  std::vector<std::string_view> names = split(controllers, ',');
  return std::find(names.begin(), names.end(), "cpu") != names.end();
}

/// Zero for what is not a number, such as "max".
int64_t leadingNumber(std::string_view text, int base = 10) {
  int64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, base);
  return value;
}

/// mountinfo writes a space in a path as \040.
std::string unescape(std::string_view path) {
  std::string plain;
  while (!path.empty()) {
    bool escaped = path.front() == '\\' && path.size() >= 4;
    plain += escaped ? static_cast<char>(leadingNumber(path.substr(1, 3), 8)) : path.front();
    path.remove_prefix(escaped ? 4 : 1);
  }
  return plain;
}

/// The process's group. Each line of /proc/self/cgroup is "ID:CONTROLLERS:PATH".
std::optional<std::string_view> findGroup(std::string_view memberships, Version version) {
  for (std::string_view line : split(memberships, '\n')) {
    std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() >= 3 && (version == Version::V1 ? listsCpu(fields[1]) : fields[1].empty()))
      return line.substr(fields[0].size() + fields[1].size() + 2);
  }
  return std::nullopt;
}

struct Mount {
  Version version;
  std::string group; ///< The group that appears at `folder`.
  std::string folder;
};

/// Each line of mountinfo is "ID PARENT DEVICE ROOT FOLDER OPTIONS TAG... - TYPE SOURCE OPTIONS".
std::optional<Mount> parseMount(std::string_view line) {
  size_t dash = line.find(" - ");
  if (dash == line.npos)
    return std::nullopt;
  std::vector<std::string_view> place = split(line.substr(0, dash), ' ');
  std::vector<std::string_view> kind = split(line.substr(dash + 3), ' ');
  if (place.size() < 5 || kind.size() < 3)
    return std::nullopt;
  if (kind[0] != "cgroup2" && !(kind[0] == "cgroup" && listsCpu(kind[2])))
    return std::nullopt;
  return Mount{kind[0] == "cgroup" ? Version::V1 : Version::V2, unescape(place[3]),
               unescape(place[4])};
}

/// Where `group` lies below the mount's folder. Where it lies elsewhere, as it seems to from inside
/// some containers, the folder itself is the best guess.
std::string_view pathBelow(const Mount &mount, std::string_view group) {
  std::string top = mount.group == "/" ? "" : mount.group;
  if (!group.starts_with(top + "/") || group.starts_with("/.."))
    return {};
  return group.substr(top.size());
}

std::optional<double> readQuota(const std::string &folder, Version version) {
  int64_t quota, period;
  if (version == Version::V1) {
    quota = leadingNumber(readText(folder + "/cpu.cfs_quota_us"));
    period = leadingNumber(readText(folder + "/cpu.cfs_period_us"));
  } else {
    std::string limit = readText(folder + "/cpu.max");
    std::vector<std::string_view> fields = split(limit, ' ');
    quota = leadingNumber(fields.front());
    period = fields.size() == 2 ? leadingNumber(fields.back()) : 0;
  }
  if (quota <= 0 || period <= 0)
    return std::nullopt;
  return static_cast<double>(quota) / static_cast<double>(period);
}

int affinityCores() {
  // Room for 8,192 CPUs, the most that a kernel can be built for.
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) == 0)
    return CPU_COUNT_S(sizeof mask, mask.data());
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

} // namespace

std::optional<double> cgroupQuota(const std::string &root) {
  std::string memberships = readText(root + "/proc/self/cgroup");
  std::string mounts = readText(root + "/proc/self/mountinfo");
  std::optional<double> tightest;
  for (std::string_view line : split(mounts, '\n')) {
    std::optional<Mount> mount = parseMount(line);
    std::optional<std::string_view> group =
        mount ? findGroup(memberships, mount->version) : std::nullopt;
    if (!group)
      continue;
    std::string folder = root + mount->folder;
    for (std::string_view name : split(pathBelow(*mount, *group), '/')) {
      folder.append("/").append(name);
      if (std::optional<double> quota = readQuota(folder, mount->version))
        tightest = std::min(*quota, tightest.value_or(*quota));
    }
  }
  return tightest;
}

int usableCores(const std::string &root) {
  double cores = affinityCores();
  // Rounding down: two busy threads on a quota of 1.5 would be frozen for a quarter of each period.
  return std::max(1, static_cast<int>(std::min(cores, cgroupQuota(root).value_or(cores))));
}

} // namespace ingot::runtime
