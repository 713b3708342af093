// The floating-point formats, and rounding to them.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_INSTRUCTIONS_FORMATS_H
#define INGOT_TOOLS_SIMULATORS_CUDA_INSTRUCTIONS_FORMATS_H

#include "tools/simulators/cuda/ptx/Program.h"

#include <cmath>

namespace ingot::sim {

/// The only NaN that a GPU's f32 arithmetic makes. Its top half serves f16 and bf16.
inline constexpr uint32_t kCanonicalNan = 0x7fffffff;

[[gnu::always_inline]] inline float canonical(float value) {
  return std::isnan(value) ? std::bit_cast<float>(kCanonicalNan) : value;
}
[[gnu::always_inline]] inline double canonical(double value) { return value; }

template <typename T>
[[gnu::always_inline]] inline T flushIf(bool flush, T value) {
  return flush && std::abs(value) < std::numeric_limits<T>::min() ? std::copysign(T{}, value)
                                                                  : value;
}

/// Clamps to [0, 1], with NaN giving 0.
template <typename T>
[[gnu::always_inline]] inline T saturateIf(bool saturate, T value) {
  return !saturate ? value : value > 0 ? std::min<T>(value, 1) : 0;
}

// These four have no branches, so that loops over them vectorise. Each reads the low 16 bits.

[[gnu::always_inline]] inline float fromBf16(uint32_t bits) {
  return std::bit_cast<float>(bits << 16);
}

[[gnu::always_inline]] inline float fromF16(uint32_t bits) {
  uint32_t magnitude = bits & 0x7fff;
  uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 224 << 23 : 112 << 23);
  auto subnormal =
      std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  return std::bit_cast<float>((magnitude < 0x400 ? subnormal : normal) | (bits & 0x8000) << 16);
}

[[gnu::always_inline]] inline uint32_t nearestBf16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? kCanonicalNan >> 16 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

[[gnu::always_inline]] inline uint32_t nearestF16(float value) {
  float magnitude = std::min(std::abs(value), 65536.F);
  auto bits = std::bit_cast<uint32_t>(magnitude);
  uint32_t normal = (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  // The last place of one half is that of f16's subnormal numbers.
  uint32_t subnormal = std::bit_cast<uint32_t>(magnitude + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  return std::isnan(value) ? kCanonicalNan >> 16
                           : sign | (magnitude < 0x1p-14F ? subnormal : normal);
}

// These take a scalar floating-point type.

double toDouble(Type type, uint64_t bits);
/// Rounds `significand` * 2^`exponent`.
uint64_t roundTo(Type type, Rounding rounding, bool negative, uint64_t significand, int exponent);
uint64_t roundTo(Type type, Rounding rounding, double value);
double largestFinite(Type type);

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_INSTRUCTIONS_FORMATS_H
