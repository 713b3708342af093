// A module's programs and their constants, resident on one NPU.

#ifndef INGOT_RUNTIME_NPU_NPUMODULE_H
#define INGOT_RUNTIME_NPU_NPUMODULE_H

#include "runtime/Device.h"
#include "runtime/Reader.h"
#include "runtime/npu/Driver.h"

namespace ingot::runtime::npu {

class NpuModule final : public DeviceProgram {
public:
  /// The driver reports no failure of a job: it resets the NPU, and calls the job finished. So each
  /// program is made to end by copying this many bytes at `markOffset` to just behind themselves.
  static constexpr size_t kMarkBytes = 16;

  struct Program {
    const artifact::NpuProgram *declared;
    Driver::Object commands, constants;
    /// Fast scratch memory lies either in this much of the SRAM, or in a buffer of the context's.
    uint32_t sramBytes = 0;
    bool needsFastBuffer = false;
  };

  /// `device` must outlive this, but `payload` need not. Throws `Error`.
  NpuModule(int ordinal, bool simulate, const artifact::Device &device, const Payload &payload);

  const DeviceIdentity &identity() const override { return who; }
  /// The plan's buffers are the host's memory, on whichever device it says that they lie.
  Whereabouts locate(const void *address) const override { return {}; }
  std::unique_ptr<Accelerator> open(const artifact::Manifest &manifest,
                                    bool isAlone) const override;

  const Driver driver;
  std::vector<Program> programs;
  std::byte *weights = nullptr;
  /// In the scratch region, past what any program uses.
  size_t markOffset = 0;
  /// The sizes of a context's buffers, which serve all programs.
  size_t scratchBytes = 0, fastBufferBytes = 0;

private:
  Program load(const artifact::NpuProgram &declared, const artifact::CodeUnit &unit);

  DeviceIdentity who;
  Buffer weightMemory;
};

} // namespace ingot::runtime::npu

#endif // INGOT_RUNTIME_NPU_NPUMODULE_H
