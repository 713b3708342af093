// An open NPU, under Linux's driver or the simulator that stands in for it, and its buffers.

#ifndef INGOT_RUNTIME_NPU_DRIVER_H
#define INGOT_RUNTIME_NPU_DRIVER_H

#include "runtime/Error.h"
#include "runtime/npu/Api.h"
#include "runtime/npu/Stream.h"

#include <sys/types.h>

namespace ingot::runtime::npu {

/// Any thread may use it. The methods throw `Error`.
class Driver {
public:
  /// Memory that the NPU can reach. The driver must outlive it.
  class Object {
  public:
    Object() = default;
    Object(Object &&other) noexcept { *this = std::move(other); }
    Object &operator=(Object &&other) noexcept;
    ~Object();

    /// Zero for none.
    uint32_t handle() const { return number; }
    /// Null for commands.
    std::byte *data() const { return mapped.data(); }

  private:
    friend Driver;
    const Driver *driver = nullptr;
    uint32_t number = 0;
    std::span<std::byte> mapped;
  };

  /// Opens the machine's Ethos-U numbered `ordinal`, or a simulated one that is as `wanted`.
  Driver(int ordinal, bool simulate, const Configuration &wanted);
  Driver(const Driver &) = delete;
  Driver &operator=(const Driver &) = delete;
  ~Driver();

  bool isSimulator() const { return simulated != nullptr; }
  Configuration configuration() const { return {information.config, information.id}; }
  size_t sramBytes() const { return information.sramSize; }
  /// A forked child shares the parent's handles and buffers, so it must leave them alone.
  void checkProcess() const;

  /// Holds zeros.
  Object allocate(size_t bytes, const char *purpose) const;
  Object upload(std::span<const uint32_t> commands) const;
  void submit(const Job &job) const;
  /// Waits for the jobs that write `object`. One that the driver gave up on counts as finished.
  void wait(const Object &object) const;
  /// The simulator's words on what has just gone wrong, as the end of a message.
  std::string report() const;

private:
  void openDevice(int ordinal);
  void openSimulator(int ordinal, const Configuration &wanted);
  bool isEthosU() const;
  /// Gives zero, or a value of `errno`.
  int call(unsigned long request, void *argument) const;
  void check(int number, const char *action) const;

  pid_t process;
  Descriptor descriptor;
  std::unique_ptr<SimulatedFile, decltype(&ingotNpuClose)> simulated{nullptr, nullptr};
  decltype(&ingotNpuIoctl) simulatedIoctl = nullptr;
  decltype(&ingotSimulatorReport) simulatorReport = nullptr;
  Information information{};
};

} // namespace ingot::runtime::npu

#endif // INGOT_RUNTIME_NPU_DRIVER_H
