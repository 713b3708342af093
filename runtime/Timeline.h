// What a profiling context records of a run: its launches and its copies, in order.

#ifndef INGOT_RUNTIME_TIMELINE_H
#define INGOT_RUNTIME_TIMELINE_H

#include "ingot/runtime.h"
#include "runtime/Abi.h"
#include "runtime/Manifest.h"

namespace ingot::runtime {

class Timeline {
public:
  explicit Timeline(std::span<const artifact::Site> sites) : sites(sites) {}

  /// In nanoseconds, on the system's monotonic clock.
  static int64_t now();

  void clear();
  /// Each has just ended.
  void addLaunch(const abi::Launch &launch, int64_t start);
  void addCopy(int64_t toDevice, int64_t fromDevice, size_t bytes, int64_t start);

  std::vector<ingot_launch> launches;
  std::vector<ingot_step> steps;

private:
  std::span<const artifact::Site> sites;
};

/// The value of `formula` for a launch with these words, or -1 if this runtime cannot tell.
double evaluate(const artifact::Formula &formula, std::span<const int64_t> words);

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_TIMELINE_H
