// Allocations and their shadow state, in pages that the host commits when they are first written.

#include "tools/simulators/cuda/machine/GlobalMemory.h"

#include "tools/simulators/cuda/Failure.h"

#include <algorithm>
#include <cstring>
#include <sys/mman.h>

namespace ingot::sim {
namespace {

constexpr uint64_t kGap = uint64_t{1} << 24;
constexpr size_t kFreedRemembered = 1 << 16;

} // namespace

Allocation::Allocation(Kind kind, int device, uint64_t address, uint64_t bytes)
    : kind(kind), device(device), address(address), bytes(bytes) {
  void *pages = bytes >> kWindowShift ? MAP_FAILED
                                      : mmap(nullptr, 2 * bytes, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED)
    fail(CUDA_ERROR_OUT_OF_MEMORY, "the host has no room to simulate ", bytes, " bytes");
  data = static_cast<uint8_t *>(pages);
  shadow = data + bytes;
  if (kind == Pinned) {
    this->address = reinterpret_cast<uintptr_t>(pages);
    writtenPrefix = bytes; // The host's stores cannot be seen.
  }
}

Allocation::~Allocation() { munmap(data, 2 * bytes); }

void Allocation::markWritten(uint64_t offset, uint64_t length) {
  if (offset <= writtenPrefix)
    writtenPrefix = std::max(writtenPrefix, offset + length);
  else
    std::memset(shadow + offset, kWritten, length);
}

void Allocation::write(uint64_t offset, std::span<const uint8_t> from) {
  std::ranges::copy(from, data + offset);
  markWritten(offset, from.size());
}

void Allocation::fill(uint64_t offset, uint64_t length, uint8_t value) {
  std::memset(data + offset, value, length);
  markWritten(offset, length);
}

void Allocation::read(uint64_t offset, std::span<uint8_t> to) const {
  std::memcpy(to.data(), data + offset, to.size());
  for (uint64_t i = std::max(offset, writtenPrefix); i < offset + to.size(); ++i)
    to[i - offset] |= shadow[i] == kNeverWritten ? 0xff : 0;
}

void Allocation::copy(uint64_t offset, const Allocation &from, uint64_t fromOffset,
                      uint64_t length) {
  std::memmove(data + offset, from.data + fromOffset, length);
  uint64_t known = std::clamp(from.writtenPrefix, fromOffset, fromOffset + length) - fromOffset;
  if (kind == Pinned || !std::memchr(from.shadow + fromOffset + known, 0, length - known))
    return markWritten(offset, length);
  if (writtenPrefix > offset) {
    std::memset(shadow + offset, kWritten, writtenPrefix - offset);
    writtenPrefix = offset;
  }
  for (uint64_t i = 0; i < length; ++i)
    shadow[offset + i] = i < known || from.shadow[fromOffset + i] ? kWritten : kNeverWritten;
}

Allocation &GlobalMemory::allocate(Allocation::Kind kind, int device, uint64_t bytes,
                                   uint64_t alignment) {
  if (kind == Allocation::Pinned) {
    // Its address is known only once it exists.
    auto node = live.extract(live.try_emplace(0, kind, device, 0, bytes).first);
    node.key() = node.mapped().address;
    return live.insert(std::move(node)).position->second;
  }
  // No better aligned than was promised.
  uint64_t offset = nextOffset + kGap + std::max<uint64_t>(alignment, 256);
  if ((offset + bytes) >> kWindowShift)
    fail(CUDA_ERROR_OUT_OF_MEMORY, "the simulator has used up its device addresses");
  uint64_t address = (kFirstDeviceWindow + device) << kWindowShift | offset;
  Allocation &allocation = live.try_emplace(address, kind, device, address, bytes).first->second;
  nextOffset = ((offset + bytes) / kGap + 1) * kGap;
  return allocation;
}

void GlobalMemory::release(uint64_t address) {
  auto node = live.extract(address);
  if (freed.size() == kFreedRemembered)
    freed.erase(freed.begin());
  if (node.mapped().kind != Allocation::Pinned)
    freed[address] = node.mapped().bytes;
}

void GlobalMemory::releaseAllOf(int device) {
  for (auto next = live.begin(); next != live.end();)
    if (const auto &[address, allocation] = *next++; allocation.device == device)
      release(address);
}

uint64_t GlobalMemory::bytesInUse(int device) const {
  uint64_t bytes = 0;
  for (const auto &[address, allocation] : live)
    if (allocation.device == device && allocation.kind != Allocation::Pinned)
      bytes += allocation.bytes;
  return bytes;
}

Allocation *GlobalMemory::find(uint64_t address) {
  auto after = live.upper_bound(address);
  if (after == live.begin())
    return nullptr;
  Allocation &allocation = std::prev(after)->second;
  return allocation.holds(address, 1) ? &allocation : nullptr;
}

std::string GlobalMemory::explain(uint64_t address, uint64_t length, int device) const {
  if (auto after = freed.upper_bound(address); after != freed.begin())
    if (auto [start, bytes] = *std::prev(after); address - start < bytes)
      return concat("it lies in ", bytes, " bytes at ", Hex{start}, " that were freed");

  // An address in a gap belongs to the nearer neighbour.
  uint64_t reach = isDeviceAddress(address) ? kGap / 2 : 0;
  if (auto after = live.upper_bound(address + reach); after != live.begin()) {
    const Allocation &near = std::prev(after)->second;
    if (near.holds(address, length) && near.device != device)
      return concat("it is memory of device ", near.device, ", not of device ", device);
    if (address < near.address + near.bytes + reach)
      return concat("it is out of bounds, at offset ", static_cast<int64_t>(address - near.address),
                    " of the ", near.bytes, " bytes at ", Hex{near.address});
  }
  if (address < 4096)
    return "it is a null pointer";
  return address >> kWindowShift ? "it is out of bounds of every allocation"
                                 : "it is a host pointer, or no pointer at all";
}

uint8_t GlobalMemory::nextLaunchMark() {
  if (launchMark == UINT8_MAX) {
    launchMark = Allocation::kWritten;
    for (auto &[address, allocation] : live)
      if (allocation.writtenByKernel.exchange(false))
        for (uint8_t &mark : std::span(allocation.shadow, allocation.bytes))
          if (mark > Allocation::kWritten) // Untouched pages stay uncommitted.
            mark = Allocation::kWritten;
  }
  return ++launchMark;
}

} // namespace ingot::sim
