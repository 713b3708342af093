// Which GPUs and which drivers can run a piece of PTX.

#ifndef INGOT_RUNTIME_CUDA_VERSIONS_H
#define INGOT_RUNTIME_CUDA_VERSIONS_H

#include "runtime/Memory.h"

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace ingot::runtime::cuda {

struct Version {
  int major = 0;
  int minor = 0;

  auto operator<=>(const Version &) const = default;
};

/// "8.0".
std::string toString(Version version);
/// "12.4" for the 12040 of cuDriverGetVersion.
std::string cudaVersionText(int driverVersion);

/// What the `.version` directive says, if the text starts with one.
std::optional<Version> ptxVersion(Bytes ptx);
/// The first driver that compiles that version of PTX, as cuDriverGetVersion counts.
int driverFor(Version ptx);

/// Whether PTX for `architecture`, such as "sm_80" or "sm_90a", runs on a GPU of `capability`.
bool runsOn(std::string_view architecture, Version capability);

} // namespace ingot::runtime::cuda

#endif // INGOT_RUNTIME_CUDA_VERSIONS_H
