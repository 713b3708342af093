// Decodes commands, keeps the registers, and makes the copies of the DMA engine.

#include "tools/simulators/npu/Machine.h"

#include <algorithm>
#include <charconv>

namespace ingot::sim::npu {
namespace {

/// Codes from `first` to `last`, and the bits of the parameter that they define.
struct Encoding {
  Code first, last;
  uint16_t bits;
};

constexpr Encoding kEncodings[] = {
    {Code::Stop, Code::Interrupt, 0xffff},
    {Code::Convolve, Code::Depthwise, 0},
    {Code::Pool, Code::Pool, 0x7},
    {Code::Elementwise, Code::Elementwise, 0x3f},
    {Code::DmaStart, Code::DmaStart, 0},
    {Code::DmaWait, Code::DmaWait, 0x1},
    {Code::KernelWait, Code::KernelWait, 0x3},
    {Code::CounterMask, Code::CounterMask, 0x1},
    {Code::PadTop, Code::PadLeft, 0x7f},
    {Code::PadRight, Code::PadBottom, 0xff},
    {Code::IfmDepth, Code::IfmDepth, 0xffff},
    {Code::IfmPrecision, Code::IfmPrecision, 0xc3cd},
    {Code::IfmUpscale, Code::IfmUpscale, 0x3},
    {Code::IfmZeroPoint, Code::IfmHeight1, 0xffff},
    {Code::IfmBufferEnd, Code::IfmBufferEnd, 0x3f},
    {Code::IfmRegion, Code::IfmRegion, 0x7},
    {Code::OfmWidth, Code::OfmDepth, 0xffff},
    {Code::OfmPrecision, Code::OfmPrecision, 0xc1c7},
    {Code::BlockWidth, Code::BlockWidth, 0x3f},
    {Code::BlockHeight, Code::BlockHeight, 0x1f},
    {Code::BlockDepth, Code::BlockDepth, 0x7f},
    {Code::OfmZeroPoint, Code::OfmZeroPoint, 0xffff},
    {Code::OfmWidth0, Code::OfmHeight1, 0xffff},
    {Code::OfmRegion, Code::OfmRegion, 0x7},
    {Code::KernelWidth, Code::KernelHeight, 0xffff},
    {Code::KernelStride, Code::KernelStride, 0x27f},
    {Code::ParallelMode, Code::ParallelMode, 0x1},
    {Code::AccumulatorFormat, Code::AccumulatorFormat, 0x3},
    {Code::Activation, Code::Activation, 0x701f},
    {Code::ActivationMin, Code::ActivationMax, 0xffff},
    {Code::WeightRegion, Code::ScaleRegion, 0x7},
    {Code::AccumulatorStart, Code::AccumulatorStart, 0x3f},
    {Code::BlockDependency, Code::BlockDependency, 0x3},
    {Code::DmaSourceRegion, Code::DmaTargetRegion, 0x707},
    {Code::DmaSize0, Code::DmaSize1, 0xffff},
    {Code::Ifm2Broadcast, Code::Ifm2Broadcast, 0xc7},
    {Code::Ifm2Scalar, Code::Ifm2Scalar, 0xffff},
    {Code::Ifm2Precision, Code::Ifm2Precision, 0xcd},
    {Code::Ifm2ZeroPoint, Code::Ifm2Height1, 0xffff},
    {Code::Ifm2BufferStart, Code::Ifm2BufferStart, 0x3f},
    {Code::Ifm2Region, Code::Ifm2Region, 0x7},
    {Code::IfmBase, kIfm.strideC(), 0xff},
    {Code::OfmBase, kOfm.strideC(), 0xff},
    {Code::WeightBase, Code::ScaleLength, 0xff},
    {Code::OfmScale, Code::OperandAScale, 0x3f},
    {Code::OperandBScale, Code::OperandBScale, 0},
    {Code::DmaSource, Code::DmaSkip1, 0xff},
    {Code::Ifm2Base, kIfm2.strideC(), 0xff},
    {Code::Weight1Base, Code::Scale1Length, 0xff},
};

void checkEncoding(const Command &command) {
  const Encoding *known = std::ranges::find_if(kEncodings, [&](const Encoding &encoding) {
    return encoding.first <= command.code && command.code <= encoding.last;
  });
  if (known == std::end(kEncodings))
    throw Finding("the command is unknown");
  if (command.parameter & ~known->bits)
    throw Finding("the parameter ", hex(command.parameter), " has bits that are reserved");
}

/// Bounds the simulator's own memory, and is far more than any NPU's.
constexpr int64_t kLargestCopy = int64_t{1} << 30;

} // namespace

std::string hex(uint64_t number) {
  std::array<char, 16> digits{};
  return concat("0x", std::string(digits.data(),
                                  std::to_chars(digits.begin(), digits.end(), number, 16).ptr));
}

Model::Model(const Configuration &configuration) {
  int macs = configuration.macs();
  bool isU55 = configuration.product() == Product::U55 && macs >= 32 && macs <= 256;
  bool isU65 = configuration.product() == Product::U65 && (macs == 256 || macs == 512);
  if (!isU55 && !isU65)
    throw Finding("it knows the commands of the Ethos-U55 and U65, and not those of ",
                  configuration.name());
  addressBits = isU55 ? 32 : 40;
  cores = macs == 512 ? 2 : 1;
  microblockDepth = macs == 32 ? 4 : 8;
  sharedBytes = (macs <= 64 ? 16 : macs == 128 ? 24 : 48) << 10;
}

void Machine::run(std::span<const uint32_t> words) {
  for (std::span<const uint32_t> rest = words;;) {
    size_t position = words.size() - rest.size();
    std::optional<Command> command = takeCommand(rest);
    if (!command)
      throw Finding("the commands end without a stop");
    try {
      checkEncoding(*command);
      if (command->code == Code::Stop)
        return;
      execute(*command);
    } catch (const Finding &finding) {
      throw Finding("command ", hex(uint16_t(command->code)), " at byte ",
                    hex(position * sizeof(uint32_t)), ": ", finding.what());
    }
  }
}

void Machine::execute(const Command &command) {
  switch (command.code) {
  case Code::Convolve:
  case Code::Depthwise:
    convolve(*this, command.code == Code::Depthwise);
    break;
  case Code::Pool:
    pool(*this, command.parameter);
    break;
  case Code::Elementwise:
    elementwise(*this, command.parameter);
    break;
  case Code::DmaStart:
    return copy();
  default:
    // What is left only waits, or signals.
    if (command.setsRegister())
      registers.insert_or_assign(command.code, command);
    return;
  }
  // The smallest NPUs use the tables' memory for an operation that needs no table.
  constexpr uint32_t kTableBit = 4;
  if (model.sharedBytes <= 16 << 10 && !bitsOf((*this)[Code::Activation], kTableBit, 1))
    isLoaded.reset();
}

const Command &Machine::setting(Code code) const {
  auto found = registers.find(code);
  if (found == registers.end())
    throw Finding("it uses register ", hex(uint16_t(code)), ", which nothing has set");
  return found->second;
}

int64_t Machine::address(Code code) const {
  return setting(code).address() & ((uint64_t{1} << model.addressBits) - 1);
}

int Machine::activeCores() const {
  bool isParallel = registers.contains(Code::ParallelMode) && (*this)[Code::ParallelMode];
  if (isParallel && model.cores == 1)
    throw Finding("it uses two cores, but the NPU has one");
  return isParallel ? 2 : 1;
}

std::span<std::byte> Machine::memory(const char *what, uint32_t region, int64_t offset,
                                     int64_t bytes) const {
  int64_t size = std::ssize(regions[region]);
  if (offset < 0 || bytes < 0 || offset > size || bytes > size - offset)
    throw Finding("out of bounds: ", bytes, " bytes of the ", what, " at offset ", offset,
                  " of region ", region, ", which has ", size);
  return regions[region].subspan(offset, bytes);
}

std::span<const std::byte> Machine::table(int64_t offset, int64_t bytes) const {
  for (int64_t index = offset; index < offset + bytes; ++index)
    if (index >= kTableBytes || !isLoaded[index])
      throw Finding("it uses a lookup table of ", bytes, " bytes at offset ", offset,
                    ", which is not loaded");
  return std::span(tables).subspan(offset, bytes);
}

template <typename Visit>
void Machine::forEachRun(Code region, Code start, int64_t runs, Visit visit) const {
  int64_t skip = bitsOf((*this)[region], 9, 2) == 0 ? 0 : stride(Code::DmaSkip0);
  for (int64_t run = 0; run < runs; ++run)
    visit(address(start) + run * (address(Code::DmaLength) + skip));
}

/// On a U65 one side may skip bytes between its runs. Vela shows nothing of a third axis.
void Machine::copy() {
  uint32_t source = (*this)[Code::DmaSourceRegion], target = (*this)[Code::DmaTargetRegion];
  uint32_t skips = bitsOf(source, 9, 2) + bitsOf(target, 9, 2);
  if (skips > (model.addressBits == 32 ? 0 : 1))
    throw Finding("the strides of the copy are of an unknown kind");
  if (bitsOf(source, 8, 1))
    throw Finding("a copy from the NPU's internal memory is unknown");
  int64_t length = address(Code::DmaLength), runs = skips == 0 ? 1 : (*this)[Code::DmaSize0];
  if (runs == 0 || length == 0 || length > kLargestCopy / runs)
    throw Finding("it copies ", runs, " times ", length, " bytes");
  if (model.addressBits == 32 &&
      (address(Code::DmaSource) | address(Code::DmaTarget) | length) % 16 != 0)
    throw Finding("the U55 copies only multiples of 16 bytes, between multiples of 16");

  std::vector<std::byte> bytes;
  forEachRun(Code::DmaSourceRegion, Code::DmaSource, runs, [&](int64_t offset) {
    std::span run = memory("copy's source", bitsOf(source, 0, 3), offset, length);
    bytes.insert(bytes.end(), run.begin(), run.end());
  });
  const std::byte *next = bytes.data();
  forEachRun(Code::DmaTargetRegion, Code::DmaTarget, runs, [&](int64_t offset) {
    if (bitsOf(target, 8, 1)) {
      int64_t first = offset - (model.sharedBytes - kTableBytes);
      if (first < 0 || first + length > kTableBytes)
        throw Finding("it copies ", length, " bytes to offset ", offset,
                      " of the NPU's internal memory, outside the lookup tables");
      std::copy_n(next, length, tables.begin() + first);
      for (int64_t index = first; index < first + length; ++index)
        isLoaded[index] = true;
    } else {
      std::copy_n(next, length,
                  memory("copy's target", bitsOf(target, 0, 3), offset, length).data());
    }
    next += length;
  });
}

} // namespace ingot::sim::npu
