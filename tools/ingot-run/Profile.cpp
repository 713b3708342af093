// Times calls step by step, and sums the steps of each site.

#include "tools/ingot-run/Profile.h"

#include "lib/support/Printable.h"
#include "runtime/Cores.h"
#include "runtime/Error.h"
#include "runtime/Timeline.h"

#include <algorithm>
#include <array>

namespace ingot::cli {
namespace {

using runtime::Timeline;
using support::printable;

/// In nanoseconds. Warming up lets the caches, the clock speed and the threads' placement settle.
constexpr int64_t kWarmUp = 100'000'000, kDuration = 1'000'000'000;
constexpr size_t kFewestCalls = 3, kMostCalls = 101;
/// A long loop's steps would otherwise fill the memory.
constexpr size_t kMostSteps = 2'000'000;

/// "conv2d_1 (layer1.conv1)"
std::string nameOf(const ingot_site_info &site) {
  if (site.layer_count == 0)
    return printable(*site.module_path ? site.module_path
                     : *site.source    ? site.source
                                       : site.kernel);
  return printable(*site.module_path ? absl::StrCat(site.layers[0], " (", site.module_path, ")")
                                     : site.layers[0]);
}

class Recorder {
public:
  Recorder(Model &model, Profile &profile) : model(model), profile(profile) {}

  absl::StatusOr<Profile::Call> record() {
    Profile::Call call{Timeline::now()};
    INGOT_RETURN_IF_ERROR(model.run());
    call.end = Timeline::now();
    for (size_t replica = 0; replica < model.replicas(); ++replica) {
      int64_t lastSite = -1;
      for (size_t index = 0; const ingot_step *step = model.step(replica, index); ++index) {
        call.steps.push_back({replica, rowOf(*step, lastSite), *step});
        lastSite = step->kernel < 0 ? lastSite : step->site;
      }
    }
    return call;
  }

private:
  size_t rowOf(const ingot_step &step, int64_t lastSite) {
    int64_t site = step.kernel < 0 ? lastSite : step.site;
    auto [entry, isNew] =
        numbers.try_emplace({step.device, step.source_device, step.kernel, site}, numbers.size());
    if (!isNew)
      return entry->second;
    Profile::Row &row = profile.rows.emplace_back();
    row.site = step.site;
    row.info = ingot_module_site(model.module(), step.site);
    row.isCopy = step.kernel < 0;
    row.isOnCpu = step.device == 0;
    row.isSimulated =
        model.device(0, step.device).isSimulated || model.device(0, step.source_device).isSimulated;
    if (row.isCopy) {
      row.kernel = "copy";
      row.name = step.device == step.source_device
                     ? "copy"
                     : absl::StrCat("copy ", model.device(0, step.source_device).name, " to ",
                                    model.device(0, step.device).name);
      if (site >= 0)
        row.name += " after " + nameOf(*ingot_module_site(model.module(), site));
    } else if (row.info) {
      row.kernel = printable(row.info->kernel);
      row.name = nameOf(*row.info);
    } else {
      row.kernel = row.name = absl::StrCat("kernel ", step.kernel);
    }
    return entry->second;
  }

  Model &model;
  Profile &profile;
  std::map<std::array<int64_t, 4>, size_t> numbers;
};

void addUp(Profile &profile, const std::vector<Profile::Call> &calls) {
  std::vector seconds(profile.rows.size(), std::vector<double>(calls.size()));
  for (size_t call = 0; call < calls.size(); ++call)
    for (const auto &[replica, row, step] : calls[call].steps)
      seconds[row][call] += static_cast<double>(step.end_ns - step.start_ns) / 1e9;
  for (size_t row = 0; row < seconds.size(); ++row) {
    std::ranges::sort(seconds[row]);
    profile.rows[row].seconds = seconds[row][calls.size() / 2];
  }

  for (const auto &[replica, number, step] : profile.typical.steps) {
    Profile::Row &row = profile.rows[number];
    ++row.calls;
    row.multiplyAdds += step.multiply_adds;
    row.bytes += step.bytes;
    row.weightBytes += step.weight_bytes;
    const std::string &device =
        profile.model.device(replica, step.device ? step.device : step.source_device).name;
    if (std::ranges::find(row.devices, device) == row.devices.end())
      row.devices.push_back(device);
  }
}

absl::Status addLimits(Profile &profile) {
  double weights = 0, largest = -1;
  for (const Profile::Row &row : profile.rows)
    if (row.isOnCpu && row.site >= 0 && row.calls > 0) {
      weights += row.weightBytes / static_cast<double>(row.calls);
      largest = std::max({largest, weights, row.bytes / static_cast<double>(row.calls)});
    }
  int threads = std::min(static_cast<int>(profile.model.threads()), runtime::usableCores());
  try {
    if (largest >= 0)
      profile.limits = measureLimits(threads, largest);
  } catch (const runtime::Error &error) {
    return failure("cannot measure this machine's limits: ", error.what());
  }
  return absl::OkStatus();
}

} // namespace

absl::StatusOr<Profile> Profile::measure(Model &model, const Arrays &inputs) {
  Profile profile{model};
  const artifact::Signature &signature = model.signature();
  for (const artifact::Tensor &input : signature.inputs)
    for (size_t axis = 0; axis < input.shape.size(); ++axis)
      if (int32_t symbol = input.shape[axis].symbol; symbol >= 0)
        profile.dims[printable(signature.symbols[symbol].name)] =
            inputs.at(input.name).view().shape[axis];

  // A simulator is slow, and more of its times would mean no more.
  bool repeats = !model.isSimulated();
  for (int64_t start = Timeline::now(); repeats && Timeline::now() - start < kWarmUp;)
    INGOT_RETURN_IF_ERROR(model.run());
  Recorder recorder(model, profile);
  std::vector<Call> calls;
  do {
    absl::StatusOr<Call> call = recorder.record();
    INGOT_RETURN_IF_ERROR(call.status());
    calls.push_back(*std::move(call));
  } while (repeats && calls.size() < kMostCalls &&
           calls.size() * calls[0].steps.size() < kMostSteps &&
           (calls.size() < kFewestCalls || calls.back().end - calls[0].start < kDuration));

  std::ranges::sort(calls, {}, &Call::seconds);
  profile.timedCalls = calls.size();
  profile.typical = calls[calls.size() / 2];
  addUp(profile, calls);
  INGOT_RETURN_IF_ERROR(addLimits(profile));
  return profile;
}

std::vector<std::string> Profile::notes() const {
  std::vector<std::string> notes;
  for (const Model::Device &device : model.devices())
    if (device.isSimulated)
      notes.push_back(device.name + " was simulated: its times say nothing of real hardware");
  if (!model.isSimulated() && model.devices().size() > 1)
    notes.emplace_back("each step on another device than the CPU includes the wait for its end");
  if (model.replicas() > 1)
    notes.push_back(absl::StrCat("each row adds up ", model.replicas(),
                                 " replicas, which run at the same time"));
  if (std::ranges::any_of(rows, [](const Row &row) { return !row.isCopy && row.site < 0; }))
    notes.emplace_back("an earlier Ingot compiled this module, so its kernels have only numbers; "
                       "compile it again for the names of layers");
  // Timing a step takes far less than a microsecond.
  double rest = typical.seconds() - 1e-6 * static_cast<double>(typical.steps.size() + 100);
  for (const Row &row : rows)
    rest -= row.seconds;
  if (!model.isSimulated() && rest > typical.seconds() / 4)
    notes.emplace_back("a call takes much longer than its steps usually do, as on a machine that "
                       "is busy with other work");
  if (typical.steps.size() > kMostTracedSteps)
    notes.push_back(absl::StrCat("the trace's timeline has only the first ", kMostTracedSteps,
                                 " of ", typical.steps.size(),
                                 " steps; the table counts them all"));
  return notes;
}

} // namespace ingot::cli
