// Follows the registers through a stream, and notes the last byte of each operation's operands.

#include "runtime/npu/Extents.h"

#include "runtime/Error.h"

#include <algorithm>
#include <map>

namespace ingot::runtime::npu {
namespace {

class Survey {
public:
  explicit Survey(Product product) : isU85(product >= Product::U85) {}

  void follow(const Command &command);

  Extents extents;

private:
  /// The driver starts with every bit set.
  uint32_t operator[](Code code) const { return isSet(code) ? set.at(code).parameter : 0xffff; }
  uint64_t address(Code code) const { return isSet(code) ? set.at(code).address() : ~uint64_t{0}; }
  bool isSet(Code code) const { return set.contains(code); }
  void require(bool holds, const char *reason) {
    if (!holds && !extents.refusal)
      extents.refusal = reason;
  }

  void reach(Code region, uint64_t end);
  void reachElement(const MapRegisters &map, uint32_t x, uint32_t y, uint32_t c);
  void reachRange(Code region, Code base, Code length);
  void reachOutput();
  void window(bool readsIfm, bool readsIfm2, bool readsWeights);
  void elementwise(uint32_t mode);
  void transfer(Code region, Code start, Code strides);

  bool isU85;
  std::map<Code, Command> set;
};

void Survey::reach(Code region, uint64_t end) {
  require(isSet(region), "an operation uses a region that was never set");
  uint64_t &bytes = extents.bytes[bitsOf((*this)[region], 0, 3)];
  bytes = std::max(bytes, end);
}

void Survey::reachElement(const MapRegisters &map, uint32_t x, uint32_t y, uint32_t c) {
  const Survey &value = *this;
  uint32_t precision = value[map.precision];
  int tile = 0;
  auto pass = [&](uint32_t &position, Code size, int tiles) {
    bool isPast = position > value[size];
    position -= isPast ? value[size] + 1 : 0;
    tile += isPast ? tiles : 0;
    return isPast;
  };
  // These bits are the arrangement of tiles on a U85, but the rounding mode on the others.
  if (uint32_t storage = bitsOf(precision, 14, 2); storage == 0) {
    pass(x, map.width0, 1);
    pass(y, tile == 0 ? map.height0 : map.height1, 2);
  } else if (storage == 1 && !pass(y, map.height1, 2)) {
    pass(y, map.height0, 1);
  }
  require(isSet(map.base + tile), "an operation uses a tile whose address was never set");

  uint64_t last = address(map.base + tile) + y * address(map.strideY());
  if (uint32_t format = bitsOf(precision, 6, 2); format == 0)
    last += x * address(map.strideX()) + c;
  else if (format == 1)
    last += c / 16 * address(map.strideC()) + ((16 * x + c % 16) << bitsOf(precision, 1, 2));
  reach(map.region, last + 1);
}

void Survey::reachRange(Code region, Code base, Code length) {
  require(isSet(base) && isSet(length), "an operation uses weights or scales that were never set");
  reach(region, address(base) + uint32_t(address(length)));
}

void Survey::reachOutput() {
  const Survey &value = *this;
  reachElement(kOfm, value[Code::OfmWidth], value[Code::OfmHeight], value[Code::OfmDepth]);
  extents.isWritten[bitsOf(value[Code::OfmRegion], 0, 3)] = true;
}

void Survey::window(bool readsIfm, bool readsIfm2, bool readsWeights) {
  const Survey &value = *this;
  if (readsIfm) {
    require(isSet(Code::KernelStride), "an operation uses a stride that was never set");
    auto last = [&](Code size, int lowBit, int highBit, Code kernel, Code before, Code after) {
      uint32_t strides = value[Code::KernelStride];
      int64_t stride = 1 + bitsOf(strides, lowBit, 1) + 2 * bitsOf(strides, highBit, 1);
      return value[size] * stride + value[kernel] - bitsOf(value[before], 0, 7) -
             bitsOf(value[after], 0, 8);
    };
    int64_t x = last(Code::OfmWidth, 0, 6, Code::KernelWidth, Code::PadLeft, Code::PadRight);
    int64_t y = last(Code::OfmHeight, 1, 9, Code::KernelHeight, Code::PadTop, Code::PadBottom);
    require(x >= 0 && y >= 0, "an operation reads nothing but padding");
    reachElement(kIfm, x, y, value[Code::IfmDepth]);
  }
  if (readsIfm2)
    reachElement(kIfm2, value[Code::IfmDepth], 0, value[Code::OfmDepth]);
  if (readsWeights)
    reachRange(Code::WeightRegion, Code::WeightBase, Code::WeightLength);
  if (!bitsOf(value[Code::OfmPrecision], 8, 1))
    reachRange(Code::ScaleRegion, Code::ScaleBase, Code::ScaleLength);
  reachOutput();
}

void Survey::elementwise(uint32_t mode) {
  constexpr uint32_t kU85Scalar = 8;
  constexpr std::array<uint32_t, 4> kUnaryModes = {5, 6, 7, 0x24};
  const Survey &value = *this;
  auto reachInput = [&](const MapRegisters &map, uint32_t broadcast) {
    auto last = [&](Code size, int bit) { return bitsOf(broadcast, bit, 1) ? 0 : value[size]; };
    reachElement(map, last(Code::OfmWidth, 1), last(Code::OfmHeight, 0), last(Code::OfmDepth, 2));
  };
  uint32_t first = bitsOf(value[Code::IfmBroadcast], 0, 8);
  uint32_t second = bitsOf(value[Code::Ifm2Broadcast], 0, 8);
  if (first != kU85Scalar)
    reachInput(kIfm, first);
  bool isScalar = isU85 ? second == kU85Scalar : bitsOf(second, 7, 1);
  if (!isScalar && std::ranges::count(kUnaryModes, mode) == 0)
    reachInput(kIfm2, second);
  reachOutput();
}

/// The source's number of axes counts for the target too.
void Survey::transfer(Code region, Code start, Code strides) {
  const Survey &value = *this;
  require(isSet(Code::DmaLength), "a copy has a length that was never set");
  uint32_t mode = isSet(Code::DmaSourceRegion) ? bitsOf(value[Code::DmaSourceRegion], 9, 2) : 0;
  uint64_t length = address(Code::DmaLength);
  for (int axis = 0; axis < (mode == 2 ? 2 : mode > 0); ++axis) {
    int64_t stride = int64_t(address(strides + axis) << 24) >> 24;
    require(int64_t(length) + stride >= 0 &&
                !__builtin_mul_overflow(length + stride, value[Code::DmaSize0 + axis], &length),
            "a copy has an impossible stride");
  }
  if (bitsOf(value[region], 8, 1))
    return; // The NPU's own memory.
  require(isSet(start), "a copy has an address that was never set");
  reach(region, address(start) + length);
  extents.isWritten[bitsOf(value[region], 0, 3)] |= region == Code::DmaTargetRegion;
}

void Survey::follow(const Command &command) {
  constexpr uint32_t kU85PoolWithoutInput = 4;
  if (command.setsRegister()) {
    set.insert_or_assign(command.code, command);
  } else if (command.code == Code::Convolve || command.code == Code::Depthwise) {
    bool areWeightsInIfm2 = bitsOf(command.parameter, 0, 1);
    window(true, areWeightsInIfm2, !areWeightsInIfm2);
  } else if (command.code == Code::Pool) {
    window(command.parameter != kU85PoolWithoutInput, false, false);
  } else if (command.code == Code::Elementwise) {
    elementwise(command.parameter);
  } else if (command.code == Code::DmaStart) {
    transfer(Code::DmaSourceRegion, Code::DmaSource, Code::DmaSkip0);
    transfer(Code::DmaTargetRegion, Code::DmaTarget, Code::DmaSkip0 + 2);
  }
  require(command.code != Code::Resize, "it does not take the U85's resize operation");
}

} // namespace

Extents findExtents(std::span<const uint32_t> words, Product product) {
  Survey survey(product);
  while (std::optional<Command> command = takeCommand(words))
    survey.follow(*command);
  if (!words.empty())
    survey.extents.refusal = "the last command is cut short";
  return survey.extents;
}

} // namespace ingot::runtime::npu
