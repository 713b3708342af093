// Runs a program on the NPU, and makes sure that it ran to its end.

#include "runtime/npu/NpuDevice.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ingot::runtime::npu {

NpuDevice::NpuDevice(const NpuModule &module)
    : module(module), scratch(module.driver.allocate(module.scratchBytes, "scratch memory")) {
  if (module.fastBufferBytes != 0)
    fastScratch = module.driver.allocate(module.fastBufferBytes, "fast scratch memory");
}

void NpuDevice::reset() {
  for (Variable &variable : variables)
    variable.clear();
}

void NpuDevice::copy(std::byte *to, const std::byte *from, size_t bytes) {
  if (bytes != 0)
    std::memmove(to, from, bytes);
}

void NpuDevice::launch(const abi::Launch &launch) {
  checkIndex("NPU program", launch.kernel, std::ssize(module.programs));
  const artifact::NpuProgram &declared = *module.programs[launch.kernel].declared;
  if (launch.wordCount != 1 + std::ssize(declared.inputs) + std::ssize(declared.outputs))
    throw malformed("gives ", launch.wordCount, " words to an NPU program with ",
                    declared.inputs.size(), " inputs and ", declared.outputs.size(), " outputs");
  if (launch.tasks == 0)
    return;
  if (isBusy)
    module.driver.wait(scratch);

  const int64_t *word = launch.words + 1;
  for (const artifact::NpuPort &port : declared.inputs)
    copy(scratch.data() + port.offset, std::bit_cast<const std::byte *>(*word++), port.size);
  execute(launch.kernel);
  for (const artifact::NpuPort &port : declared.outputs)
    copy(std::bit_cast<std::byte *>(*word++), scratch.data() + port.offset, port.size);
}

void NpuDevice::execute(int64_t index) {
  constexpr size_t kMarkBytes = NpuModule::kMarkBytes;
  constexpr std::byte kMark{0xe7};
  const NpuModule::Program &program = module.programs[index];
  std::byte *mark = scratch.data() + module.markOffset, *markCopy = mark + kMarkBytes;
  std::fill_n(mark, kMarkBytes, kMark);
  std::fill_n(markCopy, kMarkBytes, ~kMark);

  Job job{program.commands.handle(), program.sramBytes};
  job.regions[kConstantsRegion] = program.constants.handle();
  job.regions[kScratchRegion] = scratch.handle();
  job.regions[kSramRegion] = program.needsFastBuffer ? fastScratch.handle() : 0;
  module.driver.submit(job);
  isBusy = true;
  module.driver.wait(scratch);
  isBusy = false;

  if (std::count(markCopy, markCopy + kMarkBytes, kMark) != kMarkBytes)
    throw Error(INGOT_SYSTEM_ERROR, "the NPU stopped before the end of program ", index,
                module.driver.isSimulator() ? module.driver.report()
                                            : "; the kernel's log says why");
}

} // namespace ingot::runtime::npu
