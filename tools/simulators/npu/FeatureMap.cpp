// Finds the elements of a feature map. It has up to four tiles, so that it can wrap round a buffer:
//
//              width0
//   height0  | tile 0 | tile 1 |  height1
//            | tile 2 | tile 3 |

#include "tools/simulators/npu/FeatureMap.h"

#include <algorithm>
#include <cstring>

namespace ingot::sim::npu {
namespace {

constexpr int64_t kBlockDepth = 16;

/// Calls `body` with a value of the C++ type.
template <typename Body>
void withType(ElementType type, Body body) {
  if (type.bits == 32)
    return body(int32_t());
  if (type.bits == 16)
    return type.isSigned ? body(int16_t()) : body(uint16_t());
  return type.isSigned ? body(int8_t()) : body(uint8_t());
}

} // namespace

int64_t Shape::count() const {
  constexpr int64_t kMostElements = int64_t{1} << 28;
  if (height * width * depth > kMostElements)
    throw Finding(height, "x", width, "x", depth,
                  " elements are more than one operation may have here");
  return height * width * depth;
}

Shape outputShape(const Machine &machine) {
  return {machine.size(Code::OfmHeight), machine.size(Code::OfmWidth),
          machine.size(Code::OfmDepth)};
}

FeatureMap::FeatureMap(const Machine &machine, const MapRegisters &registers)
    : machine(machine), registers(registers) {
  uint32_t precision = machine[registers.precision], format = bitsOf(precision, 6, 2);
  type = {8 << bitsOf(precision, registers.precision == Code::OfmPrecision ? 1 : 2, 2),
          bitsOf(precision, 0, 1) != 0};
  if (type.bits > 32 || (type.bits == 32 && !type.isSigned))
    throw Finding("the ", registers.name,
                  " has elements of an unknown type: ", type.isSigned ? "int" : "uint", type.bits);
  if (format > 1)
    throw Finding("the ", registers.name, " has the unknown layout ", format);
  isBlocked = format == 1;
  zeroPoint = type.fromRegister(machine[registers.zeroPoint]);
}

template <typename Visit>
void FeatureMap::forEachRun(const Shape &shape, Visit visit) const {
  int64_t bytes = type.bits / 8, alignment = isBlocked ? 16 : bytes;
  int64_t runDepth = isBlocked ? kBlockDepth : shape.depth;
  int64_t strideY = machine.stride(registers.strideY());
  int64_t strideX = isBlocked ? kBlockDepth * bytes : machine.stride(registers.strideX());
  int64_t strideC = isBlocked ? machine.stride(registers.strideC()) : 0;
  int64_t width0 = std::min(machine.size(registers.width0), shape.width);
  uint32_t region = machine[registers.region];

  for (int tile = 0; tile < 4; ++tile) {
    bool isRight = tile & 1, isLower = tile & 2;
    int64_t left = isRight ? width0 : 0, right = isRight ? shape.width : width0;
    if (left == right)
      continue;
    int64_t split =
        std::min(machine.size(isRight ? registers.height1 : registers.height0), shape.height);
    int64_t top = isLower ? split : 0, bottom = isLower ? shape.height : split;
    int64_t base = top == bottom ? 0 : machine.address(registers.base + tile);
    for (int64_t y = top; y < bottom; ++y)
      for (int64_t x = left; x < right; ++x)
        for (int64_t c = 0; c < shape.depth; c += runDepth) {
          int64_t offset =
              base + (y - top) * strideY + (x - left) * strideX + c / kBlockDepth * strideC;
          if (offset & (alignment - 1))
            throw Finding("the ", registers.name, " has elements at offset ", offset,
                          ", which is not a multiple of ", alignment);
          int64_t count = std::min(runDepth, shape.depth - c);
          visit(machine.memory(registers.name, region, offset, count * bytes),
                shape.index(y, x, c));
        }
  }
}

Volume<int32_t> FeatureMap::read(const Shape &shape) const {
  if (type.bits == 32 && zeroPoint != 0)
    throw Finding("the ", registers.name, " has 32 bits and a zero point");
  Volume<int32_t> volume(shape);
  withType(type, [&, zero = zeroPoint](auto element) {
    forEachRun(shape, [&](std::span<const std::byte> run, int64_t first) {
      int32_t *values = &volume.values[first];
      for (size_t index = 0; index < run.size() / sizeof element; ++index) {
        decltype(element) stored;
        std::memcpy(&stored, &run[index * sizeof stored], sizeof stored);
        values[index] = stored - zero;
      }
    });
  });
  return volume;
}

void FeatureMap::write(const Volume<int32_t> &volume) const {
  withType(type, [&](auto element) {
    forEachRun(volume.shape, [&](std::span<std::byte> run, int64_t first) {
      const int32_t *values = &volume.values[first];
      for (size_t index = 0; index < run.size() / sizeof element; ++index) {
        auto stored = decltype(element)(values[index]);
        std::memcpy(&run[index * sizeof stored], &stored, sizeof stored);
      }
    });
  });
}

} // namespace ingot::sim::npu
