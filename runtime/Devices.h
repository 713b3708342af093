// All the devices of one context, and what concerns more than one of them.

#ifndef INGOT_RUNTIME_DEVICES_H
#define INGOT_RUNTIME_DEVICES_H

#include "runtime/Device.h"
#include "runtime/Module.h"
#include "runtime/Timeline.h"

namespace ingot::runtime {

/// Memory on one of a module's logical devices.
struct Region {
  int64_t device = abi::kHostDevice;
  std::byte *data = nullptr;
  size_t size = 0;

  Bytes bytes() const { return {data, size}; }
};

/// Where a caller says that its memory lies.
enum class Space : uint8_t { Host, Device };

class Devices {
public:
  /// `programs` are those of one replica, or of all. They follow the host, in that order.
  Devices(const Module &module, DevicePrograms programs, int threads, int cores);

  int64_t size() const { return 1 + std::ssize(accelerators); }
  Device &operator[](int64_t device);
  Accelerator &accelerator(int64_t device) { return *accelerators[device - 1]; }
  bool isGpu(int64_t device) const;

  /// The logical device that holds all of `memory`. Throws if the caller is wrong about it.
  int64_t locate(Bytes memory, Space space) const;
  void setStream(void *stream);

  /// Spans a run. No work is left in any queue when it ends.
  class Run {
  public:
    Run(Devices &devices, bool followsCaller);
    Run(const Run &) = delete;
    Run &operator=(const Run &) = delete;
    ~Run() { leave(); }

    /// Waits for every device. A run that ends without this has failed.
    void finish();

  private:
    void leave();

    Devices &devices;
    size_t entered = 0;
    bool isFinished = false;
  };

  /// Copies `from.size` bytes. The host may use its side of the copy as soon as this returns.
  void transfer(const Region &to, const Region &from);
  /// Likewise, but the host's side is in use until the other device is waited for.
  void startTransfer(const Region &to, const Region &from);
  void wait();

  HostDevice host;
  /// With one, each copy is waited for and recorded.
  std::unique_ptr<Timeline> timeline;

private:
  void queueCopy(const Region &to, const Region &from);
  void timeCopy(const Region &to, const Region &from);
  std::string names() const;

  const Module &module;
  DevicePrograms programs;
  std::vector<std::unique_ptr<Accelerator>> accelerators;
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_DEVICES_H
