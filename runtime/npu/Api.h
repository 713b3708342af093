// The part of Linux's accel/ethosu interface that the runtime uses, laid out as the kernel's
// drm/ethosu_accel.h and drm/drm.h have it, and the functions of the simulator that stands in for
// it.

#ifndef INGOT_RUNTIME_NPU_API_H
#define INGOT_RUNTIME_NPU_API_H

#include <array>
#include <cstddef>
#include <cstdint>
#include <sys/ioctl.h>

namespace ingot::runtime::npu {

inline constexpr const char *kDriverName = "ethosu";

/// A command addresses memory by a region and an offset. Vela uses the first three regions.
inline constexpr size_t kRegionCount = 8;
inline constexpr size_t kConstantsRegion = 0, kScratchRegion = 1, kSramRegion = 2;

/// The texts are cut to their lengths, which come back as those of the whole texts.
struct VersionRequest {
  int major, minor, patch;
  size_t nameLength;
  char *name;
  size_t dateLength;
  char *date;
  size_t descriptionLength;
  char *description;
};

struct CloseRequest {
  uint32_t handle, pad;
};

/// The NPU's registers of these names, and the SRAM that the device tree gives it.
struct Information {
  uint32_t id, config, sramSize;
};

/// Type zero asks for `Information`.
struct QueryRequest {
  uint32_t type, size;
  uint64_t pointer;
};

/// The size comes back rounded up to whole pages.
struct CreateRequest {
  uint64_t size;
  uint32_t flags, handle;
};

/// Waits for the jobs that write a buffer, until a time of CLOCK_MONOTONIC.
struct WaitRequest {
  uint32_t handle, pad;
  int64_t deadlineNanoseconds;
};

/// Gives the offset at which to map the device's file.
struct OffsetRequest {
  uint32_t handle, pad;
  uint64_t offset;
};

/// Takes bare commands, with no header.
struct CommandsRequest {
  uint32_t size, flags;
  uint64_t data;
  uint32_t handle, pad;
};

/// Has a handle for exactly the regions that the commands use. The SRAM may stand for one of them.
struct Job {
  uint32_t commands, sramSize;
  std::array<uint32_t, kRegionCount> regions;
};

struct SubmitRequest {
  uint64_t jobs;
  uint32_t count, pad;
};

inline constexpr unsigned long kVersion = _IOWR('d', 0x00, VersionRequest);
inline constexpr unsigned long kClose = _IOW('d', 0x09, CloseRequest);
inline constexpr unsigned long kQuery = _IOWR('d', 0x40, QueryRequest);
inline constexpr unsigned long kCreate = _IOWR('d', 0x41, CreateRequest);
inline constexpr unsigned long kWait = _IOWR('d', 0x42, WaitRequest);
inline constexpr unsigned long kOffset = _IOWR('d', 0x43, OffsetRequest);
inline constexpr unsigned long kCreateCommands = _IOWR('d', 0x44, CommandsRequest);
inline constexpr unsigned long kSubmit = _IOWR('d', 0x45, SubmitRequest);

/// An open device of the simulator's.
struct SimulatedFile;

} // namespace ingot::runtime::npu

extern "C" {
/// Opens an NPU with these registers, and gives a descriptor through which to map its buffers. The
/// caller closes that after the file. Gives null on failure.
ingot::runtime::npu::SimulatedFile *ingotNpuOpen(uint32_t config, uint32_t id, int *descriptor);
void ingotNpuClose(ingot::runtime::npu::SimulatedFile *file);
/// Gives zero, or a value of `errno`.
int ingotNpuIoctl(ingot::runtime::npu::SimulatedFile *file, unsigned long request, void *argument);
/// Runs Vela's output, header and all, with no driver between. Gives zero on success.
int ingotNpuExecute(const void *payload, size_t size, const uint64_t *bases, const size_t *sizes,
                    size_t count);
/// What went wrong in the thread's last call, or in a job that it waited for. Null if nothing did.
const char *ingotSimulatorReport();
}

#endif // INGOT_RUNTIME_NPU_API_H
