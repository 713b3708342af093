// What a context asks of a logical device, and the two kinds that there are: the host, and
// accelerators, which have memory of their own and work on while the host does.

#ifndef INGOT_RUNTIME_DEVICE_H
#define INGOT_RUNTIME_DEVICE_H

#include "runtime/Abi.h"
#include "runtime/Error.h"
#include "runtime/Manifest.h"
#include "runtime/ThreadPool.h"

#include <functional>

namespace ingot::runtime {

/// One context's share of a device. The methods mean what those of `abi::Services` do, take
/// arguments that are already checked, and throw `Error`.
class Device {
public:
  /// Where the code finds a tensor that it cannot use where the caller keeps it.
  struct Stage {
    std::byte *address = nullptr;
    /// Host memory of the same size that the device reaches quickly. May be null.
    std::byte *mirror = nullptr;
  };

  virtual ~Device() = default;

  virtual std::byte *arena(size_t slot, size_t bytes) = 0;
  virtual std::byte *variable(size_t slot, size_t bytes) = 0;
  virtual Stage stage(size_t slot, size_t bytes, bool isMirrored) = 0;
  virtual const std::byte *weights() const = 0;
  /// Forgets the variables' contents.
  virtual void reset() = 0;

  virtual void launch(const abi::Launch &launch) = 0;
  virtual void copy(std::byte *to, const std::byte *from, size_t bytes) = 0;
  virtual void wait() = 0;
};

class HostDevice final : public Device {
public:
  HostDevice(const artifact::Manifest &manifest, const abi::Program &program,
             const std::byte *weights, int threads, int cores)
      : pool(threads, cores), manifest(manifest), program(program), weightBytes(weights) {}

  std::byte *arena(size_t slot, size_t bytes) override;
  std::byte *variable(size_t slot, size_t bytes) override;
  Stage stage(size_t slot, size_t bytes, bool isMirrored) override;
  const std::byte *weights() const override { return weightBytes; }
  void reset() override;

  void launch(const abi::Launch &launch) override;
  void copy(std::byte *to, const std::byte *from, size_t bytes) override;
  /// The work is finished, and its faults reported, by the time that `launch` returns.
  void wait() override {}

  ThreadPool pool;

private:
  const artifact::Manifest &manifest;
  const abi::Program &program;
  const std::byte *weightBytes;
  std::vector<Buffer> arenas, stages;
  std::vector<Variable> variables;
};

/// A device with a queue of work. What `Device` declares, the copies and the recordings may be used
/// only between `enter` and `leave`.
class Accelerator : public Device {
public:
  /// Starts a run. If it uses device memory of the caller's, it follows the caller's work.
  virtual void enter(bool followsCaller) = 0;
  /// Ends a run. After a failure, it lets the queue drain and makes ready for another run.
  virtual void leave(bool hasFailed) noexcept = 0;
  /// Gives false, and changes nothing, for a queue of another device.
  virtual bool adoptQueue(void *queue) = 0;
  /// What code for this device takes for granted of inputs and outputs.
  virtual size_t alignment() const = 0;

  /// Both use the host's memory until the next `wait`.
  virtual void startUpload(std::byte *to, const std::byte *from, size_t bytes) = 0;
  virtual void startDownload(std::byte *to, const std::byte *from, size_t bytes) = 0;
  /// Is done with the host's memory when it returns.
  virtual void upload(std::byte *to, const std::byte *from, size_t bytes) = 0;
  /// Is done with the source when it returns.
  virtual void copyFromPeer(std::byte *to, Accelerator &source, const std::byte *from,
                            size_t bytes) = 0;

  /// Keeps, in `slot`, the work that `body` would queue. `body` must need no more memory than the
  /// device has given before. Gives false if the device could not record just now.
  virtual bool record(size_t slot, const std::function<void()> &body) = 0;
  virtual void replay(size_t slot) = 0;
  /// Changes whenever memory moves, which makes earlier recordings useless.
  virtual int64_t generation() const = 0;
};

struct DeviceIdentity {
  /// As the command line spells it, such as "cuda:1".
  std::string name;
  std::string model;
  /// The number in the name.
  int ordinal = 0;
  bool isSimulated = false;
};

/// What a driver knows about an address.
struct Whereabouts {
  bool isHostAccessible = true;
  /// The number of the device that holds it, or -1 if none does.
  int ordinal = -1;
  /// The bytes from it to the end of its allocation on that device.
  size_t room = 0;
};

/// A module's code and weights, resident on an accelerator. Contexts on any threads share it.
class DeviceProgram {
public:
  virtual ~DeviceProgram() = default;

  virtual const DeviceIdentity &identity() const = 0;
  virtual Whereabouts locate(const void *address) const = 0;
  /// `manifest` is the whole module's. It and this program must outlive the result. `isAlone` says
  /// that no other accelerator is entered along with it.
  virtual std::unique_ptr<Accelerator> open(const artifact::Manifest &manifest,
                                            bool isAlone) const = 0;
};

/// The failure of a run that the manifest's message numbered `message` describes.
Error runFailure(const artifact::Manifest &manifest, int64_t message,
                 std::span<const int64_t> values);
/// Throws the failure that a kernel has recorded, if one has.
void checkFault(const artifact::Manifest &manifest, const abi::Fault &fault);

/// `slots[slot]`, which is added if need be.
template <typename Slot>
Slot &slotAt(std::vector<Slot> &slots, size_t slot) {
  if (slot >= slots.size())
    slots.resize(slot + 1);
  return slots[slot];
}

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_DEVICE_H
