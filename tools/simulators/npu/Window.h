// The kernel that a convolution or a pool slides over its input, and that input as the kernel sees
// it.

#ifndef INGOT_TOOLS_SIMULATORS_NPU_WINDOW_H
#define INGOT_TOOLS_SIMULATORS_NPU_WINDOW_H

#include "tools/simulators/npu/FeatureMap.h"

namespace ingot::sim::npu {

struct Window {
  struct Axis {
    int64_t taps, stride, dilation;
    /// Padding.
    int64_t before, after;
    /// The positions that the kernel covers, with the padding. No register has the input's own
    /// size.
    int64_t extent;

    int64_t position(int64_t output, int64_t tap) const { return output * stride + tap * dilation; }
    bool isPadding(int64_t position) const {
      return position < before || position >= extent - after;
    }
  };

  explicit Window(const Machine &machine);

  bool isPadded() const { return y.before + y.after + x.before + x.after > 0; }

  Axis y, x;
};

/// The first `depth` channels of the IFM, less its zero point, upscaled, and padded with zeros.
Volume<int32_t> readPadded(const Machine &machine, const Window &window, int64_t depth);

} // namespace ingot::sim::npu

#endif // INGOT_TOOLS_SIMULATORS_NPU_WINDOW_H
