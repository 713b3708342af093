// The memory of all devices, and pinned host memory, in one address space.
//
// Device addresses lie above what a host process can map, so the host cannot read them by
// accident. They are never reused and have wide gaps between them, so a stale or overrunning
// pointer cannot land in another allocation.

#ifndef INGOT_TOOLS_SIMULATORS_CUDA_MACHINE_GLOBALMEMORY_H
#define INGOT_TOOLS_SIMULATORS_CUDA_MACHINE_GLOBALMEMORY_H

#include <atomic>
#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace ingot::sim {

/// The top 16 bits of a generic address tell what it points to.
inline constexpr unsigned kWindowShift = 48;
inline constexpr uint64_t kSharedWindow = 0x30, kLocalWindow = 0x31, kParamWindow = 0x32,
                          kFirstDeviceWindow = 0x40;
inline constexpr int kMaxDevices = 64;

inline bool isDeviceAddress(uint64_t address) {
  return (address >> kWindowShift) - kFirstDeviceWindow < kMaxDevices;
}

class Allocation {
public:
  enum Kind : uint8_t { Device, Variable, Pinned };
  /// Values of `shadow`. Greater ones name the launch that wrote the byte.
  static constexpr uint8_t kNeverWritten = 0, kWritten = 1;

  /// The address of pinned memory is that of its data.
  Allocation(Kind kind, int device, uint64_t address, uint64_t bytes);
  Allocation(const Allocation &) = delete;
  ~Allocation();

  bool holds(uint64_t start, uint64_t length) const {
    return start - address < bytes && length <= bytes - (start - address);
  }

  void write(uint64_t offset, std::span<const uint8_t> from);
  void fill(uint64_t offset, uint64_t length, uint8_t value);
  /// Bytes that were never written arrive as 0xff, which is NaN in every floating-point type.
  void read(uint64_t offset, std::span<uint8_t> to) const;
  /// Bytes that were never written stay so in their new place.
  void copy(uint64_t offset, const Allocation &from, uint64_t fromOffset, uint64_t length);

  Kind kind;
  int device;
  uint64_t address, bytes;
  uint8_t *data, *shadow;
  /// Bytes below this are written whatever `shadow` says, so weights need no pages of shadow.
  uint64_t writtenPrefix = 0;
  std::atomic<bool> writtenByKernel = false;

private:
  void markWritten(uint64_t offset, uint64_t length);
};

class GlobalMemory {
public:
  Allocation &allocate(Allocation::Kind kind, int device, uint64_t bytes, uint64_t alignment = 256);
  void release(uint64_t address);
  void releaseAllOf(int device);
  uint64_t bytesInUse(int device) const;

  /// The allocation that holds this byte, or null.
  Allocation *find(uint64_t address);
  /// Says where an address lies that is not good for `length` bytes on `device`.
  std::string explain(uint64_t address, uint64_t length, int device) const;

  /// The value that a new launch leaves in `shadow`, and that no byte has yet.
  uint8_t nextLaunchMark();

private:
  std::map<uint64_t, Allocation> live;
  std::map<uint64_t, uint64_t> freed; ///< The sizes of the latest ones, by address.
  uint64_t nextOffset = 0;
  uint8_t launchMark = Allocation::kWritten;
};

} // namespace ingot::sim

#endif // INGOT_TOOLS_SIMULATORS_CUDA_MACHINE_GLOBALMEMORY_H
