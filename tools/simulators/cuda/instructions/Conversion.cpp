// cvt: one general handler that defines every conversion, and fast ones for the common cases.

#include "tools/simulators/cuda/instructions/Formats.h"
#include "tools/simulators/cuda/instructions/Lanes.h"

namespace ingot::sim {
namespace {

using enum Type;
using Wide = __int128;

/// Flags in `mode`.
enum Flag : uint8_t { ToWholeNumber = 1, KeepFinite = 2 };

Type scalarOf(Type type) { return type == F16x2 ? F16 : type == BF16x2 ? BF16 : type; }

uint64_t clampTo(Type type, Wide value) {
  Wide limit = Wide{1} << (bitsOf(type) - isSigned(type));
  return std::clamp<Wide>(value, isSigned(type) ? -limit : 0, limit - 1);
}

double roundToWholeNumber(double value, Rounding rounding) {
  return rounding == Rounding::Zero   ? std::trunc(value)
         : rounding == Rounding::Down ? std::floor(value)
         : rounding == Rounding::Up   ? std::ceil(value)
                                      : std::nearbyint(value);
}

uint64_t convertInteger(const Instruction &inst, uint64_t bits) {
  Type to = inst.type, from = inst.sourceType;
  bits = extend(bits, bitsOf(from), isSigned(from));
  Wide value = isSigned(from) ? Wide{static_cast<int64_t>(bits)} : Wide{bits};
  if (!isFloat(to))
    return inst.saturate ? clampTo(to, value) : extend(bits, bitsOf(to), isSigned(to));
  value = inst.saturate ? value > 0 : value;
  return roundTo(to, inst.rounding, value < 0, value < 0 ? -value : value, 0);
}

uint64_t convertFloat(const Instruction &inst, uint64_t bits) {
  Type to = scalarOf(inst.type), from = inst.sourceType;
  auto flush = [&](Type type, uint64_t x) {
    return inst.ftz && type == F32 && !(x & 0x7f800000) ? x & 0x80000000 : x;
  };
  double value = toDouble(from, flush(from, bits));
  if (inst.mode & ToWholeNumber)
    value = roundToWholeNumber(value, inst.rounding);
  if (!isFloat(to)) {
    if (!std::isnan(value))
      return clampTo(to, static_cast<Wide>(std::clamp(value, -0x1p64, 0x1p64)));
    // NaN gives zero only if neither type has 64 bits.
    uint64_t top = uint64_t{from == F64 || bitsOf(to) == 64} << (bitsOf(to) - 1);
    return extend(top, bitsOf(to), isSigned(to));
  }
  value = saturateIf(inst.saturate, inst.relu && value <= 0 ? 0 : value);
  if (inst.mode & KeepFinite)
    value = std::clamp(value, -largestFinite(to), largestFinite(to));
  return flush(to, roundTo(to, inst.rounding, value));
}

void convert(Warp &warp, const Instruction &inst, Mask active) {
  auto *one = isFloat(inst.sourceType) ? convertFloat : convertInteger;
  forEachLane(active, [&](unsigned lane) {
    uint64_t result = one(inst, warp.get(inst, 1, lane));
    if (inst.count == 2)
      result = result << 16 | one(inst, warp.get(inst, 2, lane));
    warp.set(inst, 0, lane, result);
  });
}

/// Truncates to the narrower type, and extends as first the source and then the result says.
template <typename To, typename From>
void resizeIntegers(Decoder &d) {
  runLanewise(d, [](From a, const Instruction &inst) {
    auto resize = [](To x, Type type) {
      To top = To{1} << (std::min<unsigned>(bitsOf(type), 8 * sizeof(To)) - 1);
      To sign = isSigned(type) ? top : 0;
      return ((x & (2 * top - 1)) ^ sign) - sign;
    };
    return resize(resize(a, inst.sourceType), inst.type);
  });
}

void chooseFastHandler(Decoder &d) {
  const Instruction &inst = d.inst;
  Type to = inst.type, from = inst.sourceType;
  if (inst.ftz || inst.relu || (inst.mode & KeepFinite))
    return;
  if (to == F32 && from == F32 && !inst.mode && inst.saturate && !inst.wide)
    return runLanewise(d, [](float a) { return saturateIf(true, a); });
  if (inst.saturate)
    return;
  if (!isFloat(to) && !isFloat(from)) {
    constexpr std::array kBySize = {
        resizeIntegers<uint32_t, uint32_t>, resizeIntegers<uint64_t, uint32_t>,
        resizeIntegers<uint32_t, uint64_t>, resizeIntegers<uint64_t, uint64_t>};
    return kBySize[inst.wide](d);
  }
  if (inst.wide || inst.rounding != Rounding::Nearest)
    return;
  if (to == F32 && from == S32)
    runLanewise(d, [](int32_t a) { return static_cast<float>(a); });
  else if (to == F32 && from == F16)
    runLanewise(d, [](uint32_t a) { return canonical(fromF16(a)); });
  else if (to == F32 && from == BF16)
    runLanewise(d, [](uint32_t a) { return fromBf16(a); });
  else if (to == F32 && from == F32 && inst.mode)
    runLanewise(d, [](float a) { return canonical(std::nearbyint(a)); });
  else if (to == F16 && from == F32)
    runLanewise(d, [](float a) { return nearestF16(a); });
  else if (to == BF16 && from == F32)
    runLanewise(d, [](float a) { return nearestBf16(a); });
  else if (to == F16x2)
    runLanewise(d, [](float a, float b) { return nearestF16(a) << 16 | nearestF16(b); });
  else if (to == BF16x2)
    runLanewise(d, [](float a, float b) { return nearestBf16(a) << 16 | nearestBf16(b); });
}

void takeRounding(Decoder &d, Type to, Type from) {
  std::optional<unsigned> rounding;
  if (isFloat(from) && (to == from || !isFloat(to))) {
    rounding = to == from ? d.takeOneOf({"rni", "rzi", "rmi", "rpi"})
                          : d.requireOneOf({"rni", "rzi", "rmi", "rpi"});
    d.inst.mode = rounding ? ToWholeNumber : 0;
  } else if (to == TF32 && d.take("rna")) {
    rounding = static_cast<unsigned>(Rounding::NearestAway);
  } else if (to == TF32 || d.inst.count == 2) {
    rounding = d.requireOneOf({"rn", "rz"});
  } else if (isFloat(to) && isFloat(from) && bitsOf(to) == bitsOf(from)) {
    rounding = d.takeOneOf({"rn", "rz", "rm", "rp"});
  } else if (isFloat(to) && (!isFloat(from) || bitsOf(to) < bitsOf(from))) {
    rounding = d.requireOneOf({"rn", "rz", "rm", "rp"});
  }
  d.inst.rounding = static_cast<Rounding>(rounding.value_or(0));
}

void checkTarget(const Decoder &d, Type to, Type from) {
  const Instruction &inst = d.inst;
  if (inst.count == 2 || inst.relu || to == TF32 || to == BF16)
    d.needs(80, 70);
  if (from == BF16)
    d.needs(80, 71);
  if (inst.mode & KeepFinite)
    to == TF32 &&inst.rounding != Rounding::NearestAway ? d.needs(100, 86) : d.needs(0, 81);
  if ((to == BF16 && (from != F32 || inst.ftz || inst.rounding > Rounding::Zero)) ||
      (from == BF16 && (to != F32 || inst.ftz)) ||
      (to == TF32 && inst.rounding != Rounding::NearestAway))
    d.needs(90, 78);
}

void decodeCvt(Decoder &d) {
  Instruction &inst = d.inst;
  Type to = inst.type =
      d.type({U8, U16, U32, U64, S8, S16, S32, S64, F16, F16x2, BF16, BF16x2, TF32, F32, F64});
  inst.count = to == scalarOf(to) ? 1 : 2;
  Type from = inst.sourceType =
      inst.count == 2 || to == TF32
          ? d.type({F32})
          : d.type({U8, U16, U32, U64, S8, S16, S32, S64, F16, BF16, F32, F64});
  takeRounding(d, to, from);
  inst.ftz = (to == F32 || from == F32) && d.take("ftz");
  inst.saturate = d.take("sat");
  if (from == F32 && isFloat(to) && to < F32) {
    inst.relu = d.take("relu");
    inst.mode |= d.take("satfinite") ? KeepFinite : 0;
  }
  checkTarget(d, to, from);
  d.result(to, Decoder::OrWider);
  for (unsigned i = 0; i < inst.count; ++i)
    d.source(from, Decoder::OrWider);
  inst.run = convert;
  chooseFastHandler(d);
}

} // namespace

void addConversionOpcodes(Opcodes &opcodes) { opcodes.insert({"cvt", decodeCvt}); }

} // namespace ingot::sim
