// Describes each launch of a plan for profiles: the nodes that it computes, and its work.

#ifndef INGOT_LIB_DRIVER_SITES_H
#define INGOT_LIB_DRIVER_SITES_H

#include "dialects/graph/Locations.h"
#include "dialects/plan/PlanOps.h"
#include "runtime/Manifest.h"

namespace ingot::driver {

struct LaunchSite {
  plan::LaunchOp launch;
  plan::KernelOp kernel;
  /// For each op of the kernel, where in the model it came from in this launch.
  SmallVector<std::pair<Operation *, Location>> ops;
  /// The op that takes the time, first; then the others in order.
  SmallVector<graph::Origin> layers;
  /// As the kernel executes them: with any padding, and fewer by Winograd's method.
  Dim multiplyAdds;
  /// What it must read and write at least once, and how much of that is weights.
  Dim bytes, weightBytes;

  /// "f32[1, 56, 56, 64], f32[3, 3, 64, 64]": what its anchor reads, or else what it writes.
  std::string operands() const;
  artifact::Site toArtifact() const;
};

/// In the order of the plan's text, which is how the host program numbers them.
std::vector<LaunchSite> findSites(ModuleOp module);

/// "f32[batch, 3]"
std::string toString(graph::TensorType type);
/// "detector.py:294". The folder would mean nothing where the model runs.
std::string sourceLine(const graph::Origin &origin);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_SITES_H
