// Integer formats, and the scale and zero point that lay one over a range of real numbers.

#ifndef INGOT_LIB_QUANTIZE_GRID_H
#define INGOT_LIB_QUANTIZE_GRID_H

#include <algorithm>
#include <cstdint>

namespace ingot::quantize {

struct Format {
  /// Zero for values that stay in float.
  int64_t bits = 0;
  bool isSigned = false;
  /// Whether the zero point is the middle of the range.
  bool symmetric = false;
  /// Whether the least integer is left out, as in -127..127.
  bool narrow = false;
  bool powerOfTwo = false;

  int32_t middle() const { return isSigned ? 0 : 1 << (bits - 1); }
  int32_t least() const { return middle() - (1 << (bits - 1)) + narrow; }
  int32_t most() const { return middle() + (1 << (bits - 1)) - 1; }
};

struct Range {
  float min = 0, max = 0;

  Range hull(Range other) const { return {std::min(min, other.min), std::max(max, other.max)}; }
  double width() const { return double(max) - min; }
};

struct Grid {
  /// The finest grid that covers `range` and holds 0 exactly, but none finer than `leastScale`. Its
  /// scale is positive for any finite range, and a product of two is still a normal f32.
  static Grid covering(Range range, const Format &format, double leastScale = 0);

  /// As `graph.quantize` does it.
  int32_t encode(float x, const Format &format) const {
    float steps = std::clamp(x / scale, float(format.least() - zero), float(format.most() - zero));
    // Near 1.5 * 2^23 an f32's last bit is worth 1.
    return int32_t((steps + 0x1.8p23F) - 0x1.8p23F) + zero;
  }
  float decode(int32_t code) const { return float(code - zero) * scale; }
  Range range(const Format &format) const {
    return {decode(format.least()), decode(format.most())};
  }

  float scale = 1;
  int32_t zero = 0;
};

} // namespace ingot::quantize

#endif // INGOT_LIB_QUANTIZE_GRID_H
