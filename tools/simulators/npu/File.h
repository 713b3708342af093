// An open /dev/accel device: its buffers, its queue of jobs, and the driver's rules for both.

#ifndef INGOT_TOOLS_SIMULATORS_NPU_FILE_H
#define INGOT_TOOLS_SIMULATORS_NPU_FILE_H

#include "runtime/npu/Extents.h"
#include "tools/simulators/npu/Machine.h"

#include <list>
#include <mutex>

namespace ingot::sim::npu {

/// A request that the driver would fail, with this value of `errno`.
class Refusal : public Finding {
public:
  template <typename... Parts>
  explicit Refusal(int number, const Parts &...parts) : Finding(parts...), number(number) {}

  int number;
};

/// The NPU that the environment names, or else `wanted`.
Configuration chooseHardware(const Configuration &wanted);

class File {
public:
  explicit File(const Configuration &hardware);

  /// The file that holds the buffers, which the caller maps as it would the device.
  int descriptor() const { return memory.get(); }
  /// Throws `Refusal`. A job that fails throws `Finding` from the wait, which has then succeeded.
  void serve(unsigned long request, void *argument);

private:
  /// Has either memory or commands. Jobs keep theirs alive.
  struct Object {
    Object() = default;
    Object(const Object &) = delete;
    Object &operator=(const Object &) = delete;
    ~Object();

    std::span<std::byte> bytes;
    uint64_t offset = 0;
    /// What was asked for, which bounds the NPU more tightly than whole pages do.
    uint64_t requested = 0;
    std::vector<uint32_t> words;
    Extents extents;
  };
  using Reference = std::shared_ptr<const Object>;

  struct Queued {
    Reference commands;
    std::array<Reference, kRegionCount> regions;
    uint32_t sramSize;
  };

  void query(QueryRequest &request) const;
  void create(CreateRequest &request);
  void createCommands(CommandsRequest &request);
  void submit(const Job &job);
  void wait(const WaitRequest &request);
  void run(const Queued &job) const;
  const Reference &find(uint32_t handle) const;

  const Configuration hardware;
  const Model model;
  const uint64_t sramSize, memorySize;
  const bool isStuck;
  runtime::Descriptor memory;

  std::mutex mutex;
  /// Neither handles nor offsets are used again.
  uint32_t lastHandle = 0;
  uint64_t fileSize = 0;
  std::map<uint32_t, Reference> objects;
  std::list<Queued> queue;
};

} // namespace ingot::sim::npu

#endif // INGOT_TOOLS_SIMULATORS_NPU_FILE_H
