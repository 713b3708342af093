// Fits a scale and a zero point to a range.

#include "lib/quantize/Grid.h"

#include <cmath>

namespace ingot::quantize {

Grid Grid::covering(Range range, const Format &format, double leastScale) {
  range = range.hull({});
  int32_t least = format.least(), most = format.most(), middle = format.middle();
  double scale = format.symmetric ? std::max(double(range.min) / (least - middle),
                                             double(range.max) / (most - middle))
                                  : range.width() / (most - least);
  scale = std::max(scale, leastScale);
  scale = scale == 0 ? 1 : std::clamp(scale, 0x1p-60, 0x1p127);
  if (format.powerOfTwo)
    scale = std::exp2(std::ceil(std::log2(scale)));
  if (format.symmetric)
    return {float(scale), middle};
  return {float(scale), std::clamp(least - int32_t(std::lround(range.min / scale)), least, most)};
}

} // namespace ingot::quantize
