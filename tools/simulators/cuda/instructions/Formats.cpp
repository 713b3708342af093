// Rounding in software, to any format and in any direction.

#include "tools/simulators/cuda/instructions/Formats.h"

namespace ingot::sim {
namespace {

struct Format {
  int exponentBits, fractionBits;
  int padding = 0; ///< Zeros below the fraction.

  int bias() const { return (1 << (exponentBits - 1)) - 1; }
  uint64_t infinity() const { return ((uint64_t{1} << exponentBits) - 1) << fractionBits; }
  uint64_t pack(bool negative, uint64_t magnitude) const {
    return (uint64_t{negative} << (exponentBits + fractionBits) | magnitude) << padding;
  }
};

Format formatOf(Type type) {
  switch (type) {
  case Type::F16:
    return {5, 10};
  case Type::BF16:
    return {8, 7};
  case Type::TF32:
    return {8, 10, 13};
  case Type::F32:
    return {8, 23};
  default:
    return {11, 52};
  }
}

} // namespace

double toDouble(Type type, uint64_t bits) {
  if (type == Type::F64)
    return std::bit_cast<double>(bits);
  auto low = static_cast<uint32_t>(bits);
  return type == Type::F16    ? fromF16(low)
         : type == Type::BF16 ? fromBf16(low)
                              : std::bit_cast<float>(low);
}

double largestFinite(Type type) {
  Format format = formatOf(type);
  return toDouble(type, format.pack(false, format.infinity() - 1));
}

uint64_t roundTo(Type type, Rounding rounding, bool negative, uint64_t significand, int exponent) {
  Format format = formatOf(type);
  if (significand == 0)
    return format.pack(negative, 0);
  int leading = std::max<int>(exponent + std::bit_width(significand) - 1, 1 - format.bias());
  int dropped = std::min(leading - format.fractionBits - exponent, 65);

  // Fixed point, with the result's last place at bit 65.
  using Wide = unsigned __int128;
  constexpr Wide kHalf = Wide{1} << 64;
  Wide scaled = Wide{significand} << (65 - dropped), rest = scaled & (2 * kHalf - 1);
  auto kept = static_cast<uint64_t>(scaled >> 65);
  bool nearest = rounding == Rounding::Nearest || rounding == Rounding::NearestAway;
  bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
  bool tieGoesOut = rounding == Rounding::NearestAway || (kept & 1);
  kept += nearest ? rest > kHalf || (rest == kHalf && tieGoesOut) : outward && rest;

  // The leading bit of `kept`, and a carry out of it, add to the exponent.
  uint64_t exponentField = leading + format.bias() - 1;
  uint64_t magnitude = (exponentField << format.fractionBits) + kept;
  return format.pack(negative, std::min(magnitude, format.infinity() - !(nearest || outward)));
}

uint64_t roundTo(Type type, Rounding rounding, double value) {
  auto bits = std::bit_cast<uint64_t>(value);
  if (type == Type::F64)
    return bits;
  Format format = formatOf(type);
  if (std::isnan(value))
    return format.pack(false, (uint64_t{1} << (format.exponentBits + format.fractionBits)) - 1);
  if (std::isinf(value))
    return format.pack(value < 0, format.infinity());
  int biased = bits >> 52 & 0x7ff;
  uint64_t significand = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{biased != 0} << 52;
  return roundTo(type, rounding, bits >> 63, significand, std::max(biased, 1) - 1075);
}

} // namespace ingot::sim
