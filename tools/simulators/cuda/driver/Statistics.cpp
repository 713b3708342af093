// The file that INGOT_SIM_STATS names. docs/simulator.md describes it.

#include "tools/simulators/cuda/driver/Driver.h"

#include <fstream>
#include <nlohmann/json.hpp>

namespace ingot::sim {

bool Statistics::write(const std::string &path) const {
  using Json = nlohmann::ordered_json;
  auto toJson = [](const Counters &counters) {
    Json json;
    for (size_t i = 0; i < counters.size(); ++i)
      json[kCounterNames[i]] = counters[i];
    return json;
  };
  Json json = {{"kernels", Json::object()}, {"calls", Json::object()}};
  for (const auto &[name, kernel] : kernels)
    json["kernels"][name] = {
        {"launches", kernel.launches},
        {"total", toJson(kernel.counters.sum())},
        {"main_loops", toJson(kernel.counters.sum(KernelCounters::kInMainLoop))},
        {"cp_async", toJson(kernel.counters.sum(KernelCounters::kAsyncCopy))}};
  for (const auto &[name, count] : calls)
    json["calls"][std::string(name)] = count;
  std::ofstream file(path);
  return static_cast<bool>(file << json.dump(2) << "\n" << std::flush);
}

} // namespace ingot::sim
