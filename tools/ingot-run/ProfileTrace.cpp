// Writes a profile in Chrome's trace event format. docs/profiling.md lists what "otherData" adds.

#include "absl/strings/str_join.h"
#include "lib/support/Printable.h"
#include "tools/ingot-run/Json.h"
#include "tools/ingot-run/Profile.h"

namespace ingot::cli {

using support::printable;

/// An amount that may be unknown.
static Json known(double amount) { return amount < 0 ? Json() : Json(amount); }

static void describeSite(const Profile::Row &row, Json &json) {
  json["kernel"] = row.kernel;
  if (!row.info)
    return;
  const ingot_site_info &site = *row.info;
  json["site"] = row.site;
  json["operands"] = printable(site.operands);
  Json &layers = json["layers"] = Json::array();
  for (const char *layer : std::span(site.layers, site.layer_count))
    layers.push_back(printable(layer));
  if (*site.module_path)
    json["module"] = printable(site.module_path);
  if (*site.source)
    json["source"] = printable(site.source);
}

/// The call has the first track, and each device of each replica one of its own.
static Json listEvents(const Profile &profile) {
  constexpr int kProcess = 1, kCallTrack = 1;
  const Model &model = profile.model;
  const Profile::Call &call = profile.typical;
  auto label = [&](const char *what, int64_t track, const std::string &name) -> Json {
    return {
        {"name", what}, {"ph", "M"}, {"pid", kProcess}, {"tid", track}, {"args", {{"name", name}}}};
  };
  auto span = [&](const std::string &name, const char *category, int64_t track, int64_t start,
                  int64_t end) -> Json {
    return {{"name", name},
            {"cat", category},
            {"ph", "X"},
            {"ts", static_cast<double>(start - call.start) / 1e3},
            {"dur", static_cast<double>(end - start) / 1e3},
            {"pid", kProcess},
            {"tid", track}};
  };
  Json events = Json::array({label("process_name", kCallTrack, "Ingot"),
                             label("thread_name", kCallTrack, "whole call"),
                             span("call", "call", kCallTrack, call.start, call.end)});

  std::vector<bool> isLabelled(model.replicas() * model.devices().size());
  for (const auto &[replica, number, step] :
       std::span(call.steps).first(std::min(call.steps.size(), Profile::kMostTracedSteps))) {
    const Profile::Row &row = profile.rows[number];
    int64_t logical = step.device ? step.device : step.source_device;
    size_t place = replica * model.devices().size() + logical;
    auto track = static_cast<int64_t>(kCallTrack + 1 + place);
    if (const Model::Device &device = model.device(replica, logical); !isLabelled[place])
      events.push_back(
          label("thread_name", track,
                absl::StrCat(model.replicas() > 1 ? absl::StrCat("replica ", replica, ": ") : "",
                             device.name, device.isSimulated ? " (simulated)" : "")));
    isLabelled[place] = true;

    Json event = span(row.name, row.isCopy ? "copy" : "kernel", track, step.start_ns, step.end_ns);
    Json &arguments = event["args"];
    describeSite(row, arguments);
    if (step.multiply_adds > 0)
      arguments["multiply_adds"] = step.multiply_adds;
    if (step.bytes >= 0)
      arguments["bytes"] = step.bytes;
    events.push_back(std::move(event));
  }
  return events;
}

static Json describe(const MachineLimits &limits) {
  Json bandwidths = Json::array();
  for (auto [footprint, bytes] : limits.bandwidths)
    bandwidths.push_back({{"footprint", footprint}, {"bytes", bytes}});
  return {
      {"multiply_adds", limits.multiplyAdds},
      {"int8_multiply_adds", limits.byteMultiplyAdds > 0 ? Json(limits.byteMultiplyAdds) : Json()},
      {"bandwidths", bandwidths}};
}

std::string Profile::trace() const {
  Json devices = Json::array(), metadata = Json::array(), table = Json::array();
  for (const Model::Device &device : model.devices())
    devices.push_back({{"name", device.name},
                       {"model", printable(device.model)},
                       {"simulated", device.isSimulated}});
  const ingot_module *module = model.module();
  for (size_t index = 0; const char *key = ingot_module_metadata_key(module, index); ++index)
    if (std::string_view(key) != "structure")
      metadata.push_back(
          Json::array({printable(key), printable(ingot_module_metadata_value(module, index))}));
  for (const Row &row : rows) {
    Json entry{{"name", row.name},
               {"device", absl::StrJoin(row.devices, ",")},
               {"simulated", row.isSimulated},
               {"calls", row.calls},
               {"seconds", row.seconds},
               {"multiply_adds", known(row.multiplyAdds)},
               {"bytes", known(row.bytes)},
               {"weight_bytes", known(row.weightBytes)}};
    describeSite(row, entry);
    table.push_back(std::move(entry));
  }
  Json summary{{"ingot_profile", 1},
               {"fingerprint", printable(ingot_module_fingerprint(module))},
               {"metadata", std::move(metadata)},
               {"devices", std::move(devices)},
               {"threads", model.threads()},
               {"replicas", model.replicas()},
               {"dims", dims},
               {"timed_calls", timedCalls},
               {"seconds", typical.seconds()},
               {"limits", limits ? describe(*limits) : Json()},
               {"notes", notes()},
               {"rows", std::move(table)}};
  // Some readers stop at the first key that they do not know.
  return Json{{"traceEvents", listEvents(*this)}, {"otherData", std::move(summary)}}.dump() + "\n";
}

} // namespace ingot::cli
