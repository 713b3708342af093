// The most that this machine's CPU can do, measured in a tenth of a second or so.

#ifndef INGOT_TOOLS_INGOT_RUN_PROFILELIMITS_H
#define INGOT_TOOLS_INGOT_RUN_PROFILELIMITS_H

#include <cstddef>
#include <vector>

namespace ingot::cli {

/// Rates are for a second, and are the best of a few tries.
struct MachineLimits {
  struct Bandwidth {
    /// The size of the data that is read again and again, which decides the cache that holds it.
    size_t footprint;
    double bytes;
  };

  /// Of f32, and of 8-bit integers. The second is zero where it cannot be measured.
  double multiplyAdds = 0, byteMultiplyAdds = 0;
  /// For ever larger footprints.
  std::vector<Bandwidth> bandwidths;
};

/// Of so many threads together, with footprints up to `largest`. Throws if it lacks the memory.
MachineLimits measureLimits(int threads, double largest);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_PROFILELIMITS_H
