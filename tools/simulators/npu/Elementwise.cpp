// Elementwise operations. The IFM has the output's shape, and the IFM2 may be broadcast or a
// scalar.

#include "tools/simulators/npu/Output.h"

#include <bit>

namespace ingot::sim::npu {
namespace {

enum class Mode : uint8_t {
  Multiply,
  Add,
  Subtract,
  Minimum,
  Maximum,
  LeakyRelu,
  Absolute,
  LeadingZeros,
  ShiftRight,
  ShiftLeft
};

/// Bits of the register that describes the second input.
constexpr int kAlongHeight = 0, kAlongWidth = 1, kAlongDepth = 2, kIsFirstOperand = 6,
              kIsScalar = 7;

class Operation {
public:
  Operation(const Machine &machine, Output &output)
      : machine(machine), output(output), first(machine, kIfm) {}

  void run(Mode mode);

private:
  template <typename Function>
  void unary(Function function);
  template <typename Function>
  void binary(Function function);
  Volume<int32_t> readSecond() const;
  Scale resultScale() const;
  void addOrSubtract(int64_t sign);
  void runOnWords(Mode mode);

  const Machine &machine;
  Output &output;
  FeatureMap first;
};

template <typename Function>
void Operation::unary(Function function) {
  Volume<int32_t> input = first.read(output.shape);
  for (int64_t index = 0; index < std::ssize(input.values); ++index)
    output.set(index, function(input.values[index]));
}

Volume<int32_t> Operation::readSecond() const {
  FeatureMap second(machine, kIfm2);
  if (second.type.bits != first.type.bits)
    throw Finding("the inputs have elements of ", first.type.bits, " and ", second.type.bits,
                  " bits");
  uint32_t broadcast = machine[Code::Ifm2Broadcast];
  if (bitsOf(broadcast, kIsScalar, 1)) {
    Volume<int32_t> scalar({1, 1, 1});
    scalar.values[0] = second.type.fromRegister(machine[Code::Ifm2Scalar]) - second.zeroPoint;
    return scalar;
  }
  auto extent = [&](int bit, int64_t whole) { return bitsOf(broadcast, bit, 1) ? 1 : whole; };
  return second.read({extent(kAlongHeight, output.shape.height),
                      extent(kAlongWidth, output.shape.width),
                      extent(kAlongDepth, output.shape.depth)});
}

template <typename Function>
void Operation::binary(Function function) {
  const Shape &shape = output.shape;
  Volume<int32_t> whole = first.read(shape), other = readSecond();
  bool isSwapped = bitsOf(machine[Code::Ifm2Broadcast], kIsFirstOperand, 1);
  for (int64_t y = 0, index = 0; y < shape.height; ++y)
    for (int64_t x = 0; x < shape.width; ++x) {
      const int32_t *pixel = other.pixel(y % other.shape.height, x % other.shape.width);
      for (int64_t c = 0; c < shape.depth; ++c, ++index) {
        int64_t a = whole.values[index], b = pixel[other.shape.depth == 1 ? 0 : c];
        output.set(index, isSwapped ? function(b, a) : function(a, b));
      }
    }
}

/// Inputs of 32 bits leave no multiplier free for the result, which is only shifted.
Scale Operation::resultScale() const {
  if (!bitsOf(machine[Code::OfmPrecision], 8, 1))
    throw Finding("an elementwise operation with a scale for each channel is unknown");
  Scale scale = Scale::of(machine.setting(Code::OfmScale));
  if (first.type.bits == 32)
    return {1, scale.shift};
  if (output.map.type.bits == 32 && scale.multiplier != 1)
    throw Finding("a multiplier on a result that is widened to 32 bits is unknown");
  return scale;
}

/// Either each operand has a factor of 16 bits, or one has a whole scale and the other a fixed
/// shift.
void Operation::addOrSubtract(int64_t sign) {
  uint32_t precision = machine[Code::IfmPrecision], mode = bitsOf(precision, 8, 2);
  std::array<Scale, 2> scales = {Scale::of(machine.setting(Code::OperandAScale))};
  int headroom = first.type.bits == 8 ? 20 : 15;
  if (mode == 0)
    scales = {Scale{bitsOf(scales[0].multiplier, 0, 16)},
              Scale{bitsOf(machine.setting(Code::OperandBScale).payload, 0, 16)}};
  else
    scales[1] = {1U << (headroom - 1)};
  if (mode == 2)
    std::swap(scales[0], scales[1]);
  if (mode > 2 ||
      (first.type.bits == 32 && (scales[0].multiplier != 1 || scales[1].multiplier != 1)))
    throw Finding("the scaling of the operands is of an unknown kind");

  Rounding rounding = roundingOf(precision);
  Scale result = resultScale();
  binary([&](int64_t a, int64_t b) {
    int64_t sum = scales[0].apply(a, rounding, 31 - headroom) +
                  sign * scales[1].apply(b, rounding, 31 - headroom);
    return result.apply(sum, output.rounding);
  });
}

void Operation::runOnWords(Mode mode) {
  if (first.type.bits != 32)
    throw Finding("shifting or counting the bits of ", first.type.bits, "-bit elements is unknown");
  auto checked = [](int64_t count) {
    if (count < 0 || count > 31)
      throw Finding("a shift by ", count, " bits is unknown");
    return int(count);
  };
  if (mode == Mode::LeadingZeros)
    unary([](int32_t a) { return std::countl_zero(uint32_t(a)); });
  else if (mode == Mode::ShiftLeft)
    binary([&](int64_t a, int64_t b) { return signExtend(uint64_t(a) << checked(b), 32); });
  else
    binary([&](int64_t a, int64_t b) { return Scale{1, checked(b)}.apply(a, output.rounding); });
}

void Operation::run(Mode mode) {
  switch (Rounding rounding = output.rounding; mode) {
  case Mode::Multiply:
    return binary(
        [&, scale = resultScale()](int64_t a, int64_t b) { return scale.apply(a * b, rounding); });
  case Mode::Add:
  case Mode::Subtract:
    return addOrSubtract(mode == Mode::Add ? 1 : -1);
  case Mode::Minimum:
    return binary([](int64_t a, int64_t b) { return std::min(a, b); });
  case Mode::Maximum:
    return binary([](int64_t a, int64_t b) { return std::max(a, b); });
  case Mode::LeakyRelu:
    return unary(
        [&, scale = resultScale()](int64_t a) { return a < 0 ? scale.apply(a, rounding) : a; });
  case Mode::Absolute:
    return unary(
        [&, scale = resultScale()](int64_t a) { return scale.apply(std::abs(a), rounding); });
  case Mode::LeadingZeros:
  case Mode::ShiftRight:
  case Mode::ShiftLeft:
    return runOnWords(mode);
  }
  throw Finding("the elementwise mode ", int(mode), " is unknown");
}

} // namespace

void elementwise(const Machine &machine, uint32_t mode) {
  if (machine[Code::IfmUpscale] != 0)
    throw Finding("an elementwise operation with upscaling is unknown");
  Output output(machine);
  Operation(machine, output).run(Mode(mode));
  output.finish();
}

} // namespace ingot::sim::npu
