// One context's share of an NPU.
//
// Vela decides where a program's inputs and outputs lie in its scratch region, so a launch copies
// them in and out, and is finished when it returns. All other memory is the host's.

#ifndef INGOT_RUNTIME_NPU_NPUDEVICE_H
#define INGOT_RUNTIME_NPU_NPUDEVICE_H

#include "runtime/npu/NpuModule.h"

namespace ingot::runtime::npu {

class NpuDevice final : public Accelerator {
public:
  explicit NpuDevice(const NpuModule &module);

  std::byte *arena(size_t slot, size_t bytes) override {
    return slotAt(arenas, slot).reserve(bytes);
  }
  std::byte *variable(size_t slot, size_t bytes) override {
    return slotAt(variables, slot).reserve(bytes);
  }
  Stage stage(size_t slot, size_t bytes, bool) override {
    return {slotAt(stages, slot).reserve(bytes)};
  }
  const std::byte *weights() const override { return module.weights; }
  void reset() override;

  void launch(const abi::Launch &launch) override;
  void copy(std::byte *to, const std::byte *from, size_t bytes) override;
  void wait() override {}

  void enter(bool) override { module.driver.checkProcess(); }
  void leave(bool) noexcept override {}
  bool adoptQueue(void *) override { return false; }
  size_t alignment() const override { return 1; }

  void startUpload(std::byte *to, const std::byte *from, size_t bytes) override {
    copy(to, from, bytes);
  }
  void startDownload(std::byte *to, const std::byte *from, size_t bytes) override {
    copy(to, from, bytes);
  }
  void upload(std::byte *to, const std::byte *from, size_t bytes) override {
    copy(to, from, bytes);
  }
  /// `Devices` takes its memory for the host's, so the source is never a GPU.
  void copyFromPeer(std::byte *to, Accelerator &, const std::byte *from, size_t bytes) override {
    copy(to, from, bytes);
  }

  /// A launch is one request to the driver already, so nothing is recorded.
  bool record(size_t, const std::function<void()> &) override { return false; }
  void replay(size_t) override {}
  int64_t generation() const override { return 0; }

private:
  void execute(int64_t index);

  const NpuModule &module;
  Driver::Object scratch, fastScratch;
  /// Whether a job that timed out may still be using them.
  bool isBusy = false;
  std::vector<Buffer> arenas, stages;
  std::vector<Variable> variables;
};

} // namespace ingot::runtime::npu

#endif // INGOT_RUNTIME_NPU_NPUDEVICE_H
