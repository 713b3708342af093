// Rounds, reads the records of scales and biases, and applies the activation.

#include "tools/simulators/npu/Output.h"

#include <cstring>

namespace ingot::sim::npu {
namespace {

constexpr uint32_t kFirstTable = 16, kTableCount = 8;
constexpr int64_t kTableSlotBytes = 256;

uint64_t loadBytes(std::span<const std::byte> bytes, size_t offset, size_t count) {
  uint64_t value = 0;
  std::memcpy(&value, &bytes[offset], count);
  return value;
}

ElementType rangeOf(uint32_t activation, ElementType stored) {
  switch (uint32_t range = bitsOf(activation, 12, 3)) {
  case 0:
    return stored;
  case 2:
  case 3:
    return {8, range == 3};
  case 5:
    return {16, true};
  default:
    throw Finding("the activation has the unknown range ", range);
  }
}

} // namespace

Rounding roundingOf(uint32_t precision) {
  uint32_t mode = bitsOf(precision, 14, 2);
  if (mode > uint32_t(Rounding::Natural))
    throw Finding("the rounding mode ", mode, " is unknown");
  return Rounding(mode);
}

int64_t Scale::apply(int64_t value, Rounding rounding, int firstShift) const {
  using Wide = __int128;
  constexpr Wide kLimit = Wide{1} << 62;
  Wide product = Wide{value} * multiplier, unit = Wide{1} << shift;
  if (rounding == Rounding::TowardZero)
    product += value < 0 ? unit - 1 : 0;
  else
    product += unit >> 1;
  if (rounding == Rounding::Double && shift > firstShift)
    product += (value < 0 ? -1 : 1) * (int64_t{1} << (firstShift - 1));
  return int64_t(std::clamp(product >> shift, -kLimit, kLimit));
}

Output::Output(const Machine &machine)
    : map(machine, kOfm), shape(outputShape(machine)),
      rounding(roundingOf(machine[Code::OfmPrecision])), machine(machine),
      range(rangeOf(machine[Code::Activation], map.type)), least(range.least()), most(range.most()),
      results(shape) {
  uint32_t format = machine[Code::AccumulatorFormat];
  if (format > 1)
    throw Finding("the accumulator format ", format, " is not simulated");
  accumulatorBits = format == 0 ? 32 : 40;
  if (range.bits > map.type.bits)
    throw Finding("the activation's range is wider than the OFM's type");
  // The bounds have only 16 bits, and so do not apply to a wider range.
  if (range.bits <= 16) {
    least = std::max<int64_t>(least, range.fromRegister(machine[Code::ActivationMin]));
    most = std::min<int64_t>(most, range.fromRegister(machine[Code::ActivationMax]));
  }
  if (least > most)
    throw Finding("the activation's bounds are ", least, " and ", most);
}

/// A record has a bias of five bytes, a multiplier of four, and a shift.
std::vector<ChannelScale> Output::channelScales() const {
  constexpr int64_t kRecordBytes = 10;
  std::vector<ChannelScale> scales(shape.depth);
  if (bitsOf(machine[Code::OfmPrecision], 8, 1)) {
    std::ranges::fill(scales, ChannelScale{0, Scale::of(machine.setting(Code::OfmScale))});
    return scales;
  }
  int cores = machine.activeCores();
  for (int core = 0; core < cores && core < shape.depth; ++core) {
    Code base = core == 0 ? Code::ScaleBase : Code::Scale1Base;
    std::span records = machine.memory("scales", machine[Code::ScaleRegion], machine.address(base),
                                       machine.setting(base + 1).payload);
    for (int64_t channel = core; channel < shape.depth; channel += cores) {
      size_t offset = channel / cores * kRecordBytes;
      if (offset + kRecordBytes > records.size())
        throw Finding("the scales end before channel ", channel, " of ", shape.depth);
      scales[channel] = {signExtend(loadBytes(records, offset, 5), 40),
                         {uint32_t(loadBytes(records, offset + 5, 4)),
                          int(bitsOf(loadBytes(records, offset + 9, 1), 0, 6))}};
    }
  }
  return scales;
}

/// An index of 8 bits picks one of 256 results. One of 16 bits picks one of 512 pairs of a base and
/// a slope with its high bits, and interpolates with the other seven.
void Output::lookUp(int64_t offset) {
  if (range.bits == 8 && map.type.bits != 16) {
    size_t bytes = map.type.bits / 8;
    std::span table = machine.table(offset, 256 * bytes);
    for (int32_t &value : results.values)
      value = int32_t(loadBytes(table, (value - range.least()) * bytes, bytes));
  } else if (range.bits == 16 && range.isSigned && map.type.bits == 16) {
    std::span table = machine.table(offset, Machine::kTableBytes);
    for (int32_t &value : results.values) {
      int64_t index = value - range.least();
      uint64_t pair = loadBytes(table, index / 128 * 4, 4);
      int64_t step = (signExtend(pair >> 16, 16) * (index % 128) + 64) >> 7;
      value = int32_t(std::clamp(signExtend(pair, 16) + step, range.least(), range.most()));
    }
  } else {
    throw Finding("a table from ", range.bits, " to ", map.type.bits, " bits is unknown");
  }
}

void Output::finish() {
  uint32_t function = bitsOf(machine[Code::Activation], 0, 5);
  if (function >= kFirstTable && function < kFirstTable + kTableCount)
    lookUp((function - kFirstTable) * kTableSlotBytes);
  else if (function != 0)
    // That includes the built-in tanh and sigmoid, whose tables are not published.
    throw Finding("the activation function ", function, " is not simulated");
  map.write(results);
}

} // namespace ingot::sim::npu
