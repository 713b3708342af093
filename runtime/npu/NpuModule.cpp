// Checks a module against an NPU, and loads it there.

#include "runtime/npu/NpuModule.h"

#include "runtime/Format.h"
#include "runtime/npu/Extents.h"
#include "runtime/npu/NpuDevice.h"

#include <algorithm>

namespace ingot::runtime::npu {
namespace {

/// More than any buffer that the driver could allocate.
constexpr uint64_t kLargestRegion = uint64_t{1} << 32;

Configuration configurationOf(const Payload &payload) {
  if (payload.units.empty())
    throw malformed("uses an NPU, but has no program for it");
  return readStream(payload.units.front().commands).configuration;
}

void checkConfiguration(const Configuration &wanted, const Configuration &actual) {
  if (wanted.runsOn(actual))
    return;
  if (wanted.name() != actual.name())
    throw Error(INGOT_UNSUPPORTED, "the module was compiled for ", wanted.name(),
                ", but the NPU is ", actual.name(), "; compile it with --npu ", actual.name());
  throw Error(INGOT_UNSUPPORTED, "the module was compiled for ", wanted.describe(),
              ", but the NPU is ", actual.describe(),
              "; compile it with a Vela that knows this NPU");
}

/// Puts a copy of the mark at `offset` between the last operation and the stop.
void addMark(std::vector<uint32_t> &words, uint64_t offset) {
  std::span<const uint32_t> rest(words);
  std::optional<Command> last;
  while (std::optional<Command> command = takeCommand(rest))
    last = command;
  if (!rest.empty() || !last || last->code != Code::Stop)
    throw malformed("has NPU commands that do not end with a stop");
  words.pop_back();

  auto wide = [](Code code, uint64_t value) {
    return Command{code, uint16_t(value >> 32), uint32_t(value)};
  };
  for (const Command &command :
       {Command{Code::KernelWait}, Command{Code::DmaWait},
        Command{Code::DmaSourceRegion, kScratchRegion},
        Command{Code::DmaTargetRegion, kScratchRegion}, wide(Code::DmaSource, offset),
        wide(Code::DmaTarget, offset + NpuModule::kMarkBytes),
        wide(Code::DmaLength, NpuModule::kMarkBytes), Command{Code::DmaStart},
        Command{Code::DmaWait}, *last}) {
    words.push_back(command.firstWord());
    if (command.hasPayload())
      words.push_back(command.payload);
  }
}

Extents checkedExtents(const Stream &stream) {
  Extents extents = findExtents(stream.words, stream.configuration.product());
  if (std::ranges::max(extents.bytes) > kLargestRegion)
    extents.refusal = "it takes a region to be over 4 GiB, as it does where a stride is negative";
  if (extents.refusal)
    throw Error(INGOT_UNSUPPORTED,
                "Linux's NPU driver refuses the module's commands: ", *extents.refusal);
  for (size_t region = kSramRegion + 1; region < kRegionCount; ++region)
    if (extents.bytes[region] != 0)
      throw malformed("uses region ", region, " of the NPU");
  // All contexts share the constants.
  if (extents.isWritten[kConstantsRegion])
    throw malformed("has the NPU write to its constants");
  return extents;
}

} // namespace

NpuModule::NpuModule(int ordinal, bool simulate, const artifact::Device &device,
                     const Payload &payload)
    : driver(ordinal, simulate, configurationOf(payload)),
      who{concat("npu:", ordinal), driver.configuration().name(), ordinal, driver.isSimulator()} {
  for (const artifact::NpuProgram &declared : device.programs)
    markOffset = std::max<size_t>(markOffset, format::alignUp(declared.scratchBytes, kMarkBytes));
  for (size_t index = 0; index < device.programs.size(); ++index)
    programs.push_back(load(device.programs[index], payload.units[index]));
  weights = weightMemory.reserve(payload.weights.size());
  std::ranges::copy(payload.weights, weights);
}

NpuModule::Program NpuModule::load(const artifact::NpuProgram &declared,
                                   const artifact::CodeUnit &unit) {
  Stream stream = readStream(unit.commands);
  checkConfiguration(stream.configuration, driver.configuration());
  addMark(stream.words, markOffset);
  std::array<uint64_t, kRegionCount> extents = checkedExtents(stream).bytes;
  scratchBytes = std::max(scratchBytes, extents[kScratchRegion]);

  Program program{&declared, driver.upload(stream.words)};
  if (extents[kConstantsRegion] != 0) {
    program.constants =
        driver.allocate(std::max(extents[kConstantsRegion], unit.constants.size()), "the weights");
    std::ranges::copy(unit.constants, program.constants.data());
  }
  if (extents[kSramRegion] == 0)
    return program;

  if (declared.fastScratchBytes == 0)
    throw malformed("uses fast scratch memory on the NPU, but asks for none");
  if (driver.sramBytes() != 0 && declared.fastScratchBytes > driver.sramBytes())
    throw Error(INGOT_UNSUPPORTED, "the module needs ", declared.fastScratchBytes,
                " bytes of SRAM, but the NPU has ", driver.sramBytes(),
                "; compile it with --npu-sram ", driver.sramBytes());
  program.needsFastBuffer = extents[kSramRegion] > driver.sramBytes();
  if (program.needsFastBuffer)
    fastBufferBytes = std::max({fastBufferBytes, extents[kSramRegion], declared.fastScratchBytes});
  else
    program.sramBytes = declared.fastScratchBytes;
  return program;
}

std::unique_ptr<Accelerator> NpuModule::open(const artifact::Manifest &, bool) const {
  driver.checkProcess();
  return std::make_unique<NpuDevice>(*this);
}

} // namespace ingot::runtime::npu
