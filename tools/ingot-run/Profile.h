// Where a model's time goes: measured over warm calls, and shown as a table or as a trace.

#ifndef INGOT_TOOLS_INGOT_RUN_PROFILE_H
#define INGOT_TOOLS_INGOT_RUN_PROFILE_H

#include "tools/ingot-run/Model.h"
#include "tools/ingot-run/Npz.h"
#include "tools/ingot-run/ProfileLimits.h"

#include <map>

namespace ingot::cli {

struct Profile {
  /// A site, or the copies in one direction that follow it, summed over a call and its replicas.
  struct Row {
    /// Fit to print.
    std::string name, kernel;
    /// -1 for copies, and in a module that has no sites.
    int64_t site = -1;
    const ingot_site_info *info = nullptr;
    bool isCopy = false;
    /// The names of the devices that ran it.
    std::vector<std::string> devices;
    bool isOnCpu = false, isSimulated = false;
    int64_t calls = 0;
    /// The median over the timed calls.
    double seconds = 0;
    /// Negative if unknown.
    double multiplyAdds = 0, bytes = 0, weightBytes = 0;
  };
  struct Step {
    size_t replica, row;
    ingot_step measured;
  };
  struct Call {
    int64_t start, end;
    std::vector<Step> steps;

    double seconds() const { return static_cast<double>(end - start) / 1e9; }
  };

  /// A long loop would otherwise give a trace that nothing opens.
  static constexpr size_t kMostTracedSteps = 100'000;

  /// Calls `model` again and again. It must profile, and must have run on `inputs`.
  static absl::StatusOr<Profile> measure(Model &model, const Arrays &inputs);

  /// With at most so many rows, the slowest first.
  std::string table(size_t mostRows) const;
  /// In Chrome's trace event format.
  std::string trace() const;
  /// What a reader must know so as not to be misled.
  std::vector<std::string> notes() const;

  const Model &model;
  std::map<std::string, int64_t> dims;
  size_t timedCalls = 0;
  /// The one that took the median time.
  Call typical;
  /// In the order in which they first ran.
  std::vector<Row> rows;
  /// Of all the model's threads. Absent if no kernel ran on the CPU.
  std::optional<MachineLimits> limits;
};

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_PROFILE_H
