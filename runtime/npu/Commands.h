// The encoding of an Ethos-U's commands. Each sets a register, or starts an operation that the
// registers describe.

#ifndef INGOT_RUNTIME_NPU_COMMANDS_H
#define INGOT_RUNTIME_NPU_COMMANDS_H

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace ingot::runtime::npu {

/// Those of the U55 and U65. A register that holds a size holds one less than it.
enum class Code : uint16_t {
  Stop = 0x00,
  Interrupt,
  Convolve,
  Depthwise,
  Pool = 0x05,
  Elementwise,
  Resize, ///< Only the U85 has it.
  DmaStart = 0x10,
  DmaWait,
  KernelWait,
  CounterMask,

  PadTop = 0x100,
  PadLeft,
  PadRight,
  PadBottom,
  IfmDepth,
  IfmPrecision,
  IfmUpscale = 0x107,
  IfmBroadcast, ///< Only the U85 has it.
  IfmZeroPoint,
  IfmWidth0,
  IfmHeight0,
  IfmHeight1,
  IfmBufferEnd,
  IfmRegion = 0x10f,
  OfmWidth = 0x111,
  OfmHeight,
  OfmDepth,
  OfmPrecision,
  BlockWidth,
  BlockHeight,
  BlockDepth,
  OfmZeroPoint,
  OfmWidth0 = 0x11a,
  OfmHeight0,
  OfmHeight1,
  OfmRegion = 0x11f,
  KernelWidth,
  KernelHeight,
  KernelStride,
  ParallelMode,
  AccumulatorFormat,
  Activation,
  ActivationMin,
  ActivationMax,
  WeightRegion,
  ScaleRegion,
  AccumulatorStart = 0x12d,
  BlockDependency = 0x12f,
  DmaSourceRegion,
  DmaTargetRegion,
  DmaSize0,
  DmaSize1,
  Ifm2Broadcast = 0x180,
  Ifm2Scalar,
  Ifm2Precision = 0x185,
  Ifm2ZeroPoint = 0x189,
  Ifm2Width0,
  Ifm2Height0,
  Ifm2Height1,
  Ifm2BufferStart,
  Ifm2Region = 0x18f,

  /// A feature map has four bases, for its tiles, and then strides along x, y and the channels.
  IfmBase = 0x4000,
  OfmBase = 0x4010,
  WeightBase = 0x4020,
  WeightLength,
  ScaleBase,
  ScaleLength,
  OfmScale,
  OperandAScale,
  OperandBScale,
  DmaSource = 0x4030,
  DmaTarget,
  DmaLength,
  DmaSkip0,
  DmaSkip1,
  Ifm2Base = 0x4080,
  Weight1Base = 0x4090,
  Weight1Length,
  Scale1Base,
  Scale1Length,
};

constexpr Code operator+(Code code, int step) { return Code(int(code) + step); }

/// The registers that say where a feature map lies: an input (IFM, IFM2) or the output (OFM).
struct MapRegisters {
  const char *name;
  Code region, precision, zeroPoint, width0, height0, height1, base;

  constexpr Code strideX() const { return base + 4; }
  constexpr Code strideY() const { return base + 5; }
  constexpr Code strideC() const { return base + 6; }
};

inline constexpr MapRegisters kIfm = {
    "IFM",           Code::IfmRegion,  Code::IfmPrecision, Code::IfmZeroPoint,
    Code::IfmWidth0, Code::IfmHeight0, Code::IfmHeight1,   Code::IfmBase};
inline constexpr MapRegisters kIfm2 = {
    "IFM2",           Code::Ifm2Region,  Code::Ifm2Precision, Code::Ifm2ZeroPoint,
    Code::Ifm2Width0, Code::Ifm2Height0, Code::Ifm2Height1,   Code::Ifm2Base};
inline constexpr MapRegisters kOfm = {
    "OFM",           Code::OfmRegion,  Code::OfmPrecision, Code::OfmZeroPoint,
    Code::OfmWidth0, Code::OfmHeight0, Code::OfmHeight1,   Code::OfmBase};

constexpr uint32_t bitsOf(uint64_t word, int first, int count) {
  return (word >> first) & ((uint64_t{1} << count) - 1);
}

/// One word holds the code and the parameter. Codes from 0x4000 have a second, the payload.
struct Command {
  Code code;
  uint16_t parameter = 0;
  uint32_t payload = 0;

  bool hasPayload() const { return bitsOf(uint16_t(code), 14, 1); }
  bool setsRegister() const { return uint16_t(code) >= uint16_t(Code::PadTop); }
  uint32_t firstWord() const { return uint16_t(code) | uint32_t{parameter} << 16; }
  /// The payload, with eight more bits from the parameter.
  uint64_t address() const { return uint64_t{bitsOf(parameter, 0, 8)} << 32 | payload; }
};

/// Takes the first command off `words`. Gives nothing if there is no whole one.
inline std::optional<Command> takeCommand(std::span<const uint32_t> &words) {
  if (words.empty())
    return std::nullopt;
  Command command{Code(bitsOf(words[0], 0, 16)), uint16_t(words[0] >> 16)};
  if (command.hasPayload() && words.size() < 2)
    return std::nullopt;
  if (command.hasPayload())
    command.payload = words[1];
  words = words.subspan(command.hasPayload() ? 2 : 1);
  return command;
}

} // namespace ingot::runtime::npu

#endif // INGOT_RUNTIME_NPU_COMMANDS_H
