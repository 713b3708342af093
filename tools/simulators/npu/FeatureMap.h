// An operation's input or output in memory: its element type, its tiles and its layout.

#ifndef INGOT_TOOLS_SIMULATORS_NPU_FEATUREMAP_H
#define INGOT_TOOLS_SIMULATORS_NPU_FEATUREMAP_H

#include "tools/simulators/npu/Machine.h"

namespace ingot::sim::npu {

struct Shape {
  int64_t height, width, depth;

  /// Throws if there are more elements than the simulator should hold.
  int64_t count() const;
  int64_t index(int64_t y, int64_t x, int64_t c = 0) const { return (y * width + x) * depth + c; }
};

/// Dense and channels-last.
template <typename Element>
struct Volume {
  explicit Volume(const Shape &shape) : shape(shape), values(shape.count()) {}

  Element *pixel(int64_t y, int64_t x) { return &values[shape.index(y, x)]; }
  const Element *pixel(int64_t y, int64_t x) const { return &values[shape.index(y, x)]; }

  Shape shape;
  std::vector<Element> values;
};

struct ElementType {
  int bits;
  bool isSigned;

  int64_t least() const { return isSigned ? -(int64_t{1} << (bits - 1)) : 0; }
  int64_t most() const { return (int64_t{1} << (bits - isSigned)) - 1; }
  /// The meaning of a register of 16 bits that holds a value of this type.
  int32_t fromRegister(uint32_t value) const { return isSigned ? signExtend(value, 16) : value; }
};

class FeatureMap {
public:
  FeatureMap(const Machine &machine, const MapRegisters &registers);

  /// The elements, less the zero point.
  Volume<int32_t> read(const Shape &shape) const;
  /// Stores the low bits of each value.
  void write(const Volume<int32_t> &volume) const;

  ElementType type;
  int32_t zeroPoint;

private:
  /// Calls `visit` with each run of adjacent channels, as its memory and its first index.
  template <typename Visit>
  void forEachRun(const Shape &shape, Visit visit) const;

  const Machine &machine;
  const MapRegisters &registers;
  /// NHCWB16 keeps 16 channels of a pixel together, and NHWC all of them.
  bool isBlocked;
};

Shape outputShape(const Machine &machine);

} // namespace ingot::sim::npu

#endif // INGOT_TOOLS_SIMULATORS_NPU_FEATUREMAP_H
