// The last steps of every operation: scaling with a rounding, the zero point, the clamp and the
// table.

#ifndef INGOT_TOOLS_SIMULATORS_NPU_OUTPUT_H
#define INGOT_TOOLS_SIMULATORS_NPU_OUTPUT_H

#include "tools/simulators/npu/FeatureMap.h"

#include <algorithm>

namespace ingot::sim::npu {

enum class Rounding : uint8_t {
  /// To 31 bits and then to the result, as TensorFlow Lite does. With fewer bits it is `Natural`.
  Double,
  TowardZero,
  /// To the nearest, and halves upwards.
  Natural,
};

/// The mode in a precision register.
Rounding roundingOf(uint32_t precision);

/// Multiplies by `multiplier / 2^shift`.
struct Scale {
  uint32_t multiplier = 1;
  int shift = 0;

  static Scale of(const Command &setting) { return {setting.payload, setting.parameter}; }
  /// A double rounding first rounds off `firstShift` bits. A huge result is limited to 62 bits.
  int64_t apply(int64_t value, Rounding rounding, int firstShift = 31) const;
};

struct ChannelScale {
  int64_t bias = 0;
  Scale scale;
};

class Output {
public:
  explicit Output(const Machine &machine);

  /// For each channel, its record in memory, or else the one scale of the registers.
  std::vector<ChannelScale> channelScales() const;
  /// The value of a sum in the accumulators, which wrap.
  int64_t accumulated(int64_t sum) const { return signExtend(sum, accumulatorBits); }

  /// Takes a value that is scaled already.
  void set(int64_t index, int64_t value) {
    results.values[index] = int32_t(std::clamp(value + map.zeroPoint, least, most));
  }
  void set(int64_t index, int64_t sum, const ChannelScale &channel) {
    set(index, channel.scale.apply(accumulated(sum) + channel.bias, rounding));
  }
  /// Looks the values up, if there is a table, and writes them.
  void finish();

  const FeatureMap map;
  const Shape shape;
  const Rounding rounding;

private:
  void lookUp(int64_t offset);

  const Machine &machine;
  int accumulatorBits;
  /// The type to which values are clamped, and so that of a table's index.
  ElementType range;
  int64_t least, most;
  Volume<int32_t> results;
};

} // namespace ingot::sim::npu

#endif // INGOT_TOOLS_SIMULATORS_NPU_OUTPUT_H
