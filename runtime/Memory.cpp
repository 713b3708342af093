// Mappings and buffers, placed so that the kernel can back the large ones with huge pages.

#include "runtime/Memory.h"

#include "runtime/Abi.h"
#include "runtime/Error.h"
#include "runtime/Format.h"

#include <algorithm>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ingot::runtime {

using format::alignUp;
using format::kHugePageSize;

static size_t pageSize() { return sysconf(_SC_PAGESIZE); }

static Error outOfMemory(size_t size) {
  return Error(INGOT_OUT_OF_MEMORY, "out of memory: cannot allocate ", size, " bytes");
}

bool overlap(Bytes a, Bytes b) {
  auto start = [](Bytes bytes) { return reinterpret_cast<uintptr_t>(bytes.data()); };
  return !a.empty() && !b.empty() &&
         (start(a) - start(b) < b.size() || start(b) - start(a) < a.size());
}

Descriptor::~Descriptor() {
  if (number >= 0)
    close(number);
}

void Mapping::Unmap::operator()(std::byte *address) const { munmap(address, size); }

/// Takes address space with no memory behind it: more than is needed, then trimmed to alignment.
Mapping Mapping::reserve(size_t size) {
  if (size > PTRDIFF_MAX)
    throw outOfMemory(size);
  size_t alignment = size >= kHugePageSize ? kHugePageSize : pageSize();
  size_t length = alignUp(size, pageSize());
  size_t slack = alignment - pageSize();
  void *area = mmap(nullptr, length + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED)
    throw outOfMemory(size);

  auto address = reinterpret_cast<uintptr_t>(area);
  size_t before = alignUp(address, alignment) - address;
  std::byte *start = static_cast<std::byte *>(area) + before;
  if (before > 0)
    munmap(area, before);
  if (slack > before)
    munmap(start + length, slack - before);

  Mapping mapping;
  mapping.pages = {start, Unmap{size}};
  return mapping;
}

Mapping Mapping::ofFile(const char *path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Descriptor file(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status;
  if (!file || fstat(file.get(), &status) != 0)
    throw systemError(errno, "cannot open '", path, "'");
  if (!S_ISREG(status.st_mode))
    throw Error(INGOT_INVALID_MODULE, "not an Ingot module: it is ",
                S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  if (status.st_size == 0)
    return {};

  Mapping mapping = reserve(status.st_size);
  if (mmap(mapping.data(), status.st_size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file.get(), 0) ==
      MAP_FAILED)
    throw systemError(errno, "cannot map '", path, "'");
  return mapping;
}

Mapping Mapping::anonymous(size_t size) {
  Mapping mapping = reserve(size);
  if (mprotect(mapping.data(), size, PROT_READ | PROT_WRITE) != 0)
    throw outOfMemory(size);
  madvise(mapping.data(), size, MADV_HUGEPAGE);
  return mapping;
}

std::byte *Variable::reserve(size_t size) {
  if (size > buffer.bytes().size() && used > 0) {
    // Doubling makes the copies cost a constant for each byte that is ever appended.
    Buffer larger;
    std::memcpy(larger.reserve(std::max(size, 2 * used)), buffer.bytes().data(), used);
    buffer = std::move(larger);
  }
  std::byte *memory = buffer.reserve(size);
  if (size > used)
    std::memset(memory + used, 0, size - used);
  used = std::max(used, size);
  return memory;
}

std::byte *Buffer::grow(size_t size) {
  if (size > PTRDIFF_MAX)
    throw outOfMemory(size);
  // Geometric growth spares a model whose sequence gets longer an allocation in every run.
  size = std::max({size, capacity + capacity / 2, size_t{1}});
  *this = Buffer();

  if (size >= kHugePageSize / 2) {
    size = alignUp(size, kHugePageSize);
    large = Mapping::anonymous(size);
    memory = large.data();
  } else {
    size = alignUp(size, abi::kAlignment);
    small.reset(static_cast<std::byte *>(std::aligned_alloc(abi::kAlignment, size)));
    if (!small)
      throw outOfMemory(size);
    memory = small.get();
  }
  capacity = size;
  return memory;
}

void prefault(Bytes mapped) {
  if (mapped.empty())
    return;
  size_t page = pageSize();
  size_t lead = reinterpret_cast<uintptr_t>(mapped.data()) % page;
  auto *start = const_cast<std::byte *>(mapped.data() - lead);
  size_t length = lead + mapped.size();
  if (mapped.size() >= kHugePageSize)
    madvise(start, length, MADV_HUGEPAGE);

#ifdef MADV_POPULATE_READ
  // EINVAL is how a kernel before 5.14 says that it does not know this advice.
  if (madvise(start, length, MADV_POPULATE_READ) == 0)
    return;
  if (errno == EFAULT)
    throw systemError(EIO, "cannot read the weights");
  if (errno != EINVAL)
    return;
#endif
  for (size_t offset = 0; offset < length; offset += page)
    (void)static_cast<const volatile std::byte *>(start)[offset];
}

} // namespace ingot::runtime
