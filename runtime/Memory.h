// Owners of what the runtime takes from the operating system: descriptors, mappings and buffers.

#ifndef INGOT_RUNTIME_MEMORY_H
#define INGOT_RUNTIME_MEMORY_H

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>
#include <utility>

namespace ingot::runtime {

using Bytes = std::span<const std::byte>;

/// Looks only at the addresses, so the memory may be a device's.
bool overlap(Bytes a, Bytes b);

class Descriptor {
public:
  Descriptor() = default;
  explicit Descriptor(int number) : number(number) {}
  Descriptor(Descriptor &&other) noexcept : number(other.release()) {}
  Descriptor &operator=(Descriptor &&other) noexcept {
    std::swap(number, other.number);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number >= 0; }
  int get() const { return number; }
  int release() { return std::exchange(number, -1); }

private:
  int number = -1;
};

/// Mapped pages. They start on a huge page if there are enough of them to fill one.
class Mapping {
public:
  Mapping() = default;
  /// A whole regular file, read-only.
  static Mapping ofFile(const char *path);
  static Mapping anonymous(size_t size);

  std::byte *data() const { return pages.get(); }
  Bytes bytes() const { return {pages.get(), pages.get_deleter().size}; }

private:
  struct Unmap {
    size_t size;
    void operator()(std::byte *address) const;
  };
  static Mapping reserve(size_t size);

  std::unique_ptr<std::byte, Unmap> pages{nullptr, Unmap{0}};
};

/// Memory aligned to `abi::kAlignment` that grows on demand and never shrinks.
class Buffer {
public:
  /// Gives at least `size` bytes, and never null. Growing loses the contents.
  std::byte *reserve(size_t size) { return memory && size <= capacity ? memory : grow(size); }
  Bytes bytes() const { return {memory, capacity}; }

private:
  struct Free {
    void operator()(void *address) const { std::free(address); }
  };
  std::byte *grow(size_t size);

  std::byte *memory = nullptr;
  size_t capacity = 0;
  std::unique_ptr<std::byte, Free> small;
  Mapping large;
};

/// A buffer that keeps its contents as it grows.
class Variable {
public:
  /// Gives at least `size` bytes. Those not asked for since the last `clear` are zero.
  std::byte *reserve(size_t size);
  void clear() { used = 0; }

private:
  Buffer buffer;
  size_t used = 0;
};

/// Brings part of a mapped file into memory, in huge pages where the kernel can, so that the first
/// run does not stop at every page.
void prefault(Bytes mapped);

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_MEMORY_H
