// Connects a target to libFuzzer and the sanitizers. Only the fuzzing build links this file.

#include "test/fuzz/Input.h"
#include "test/fuzz/Mutator.h"

#include <cstdlib>
#include <sanitizer/allocator_interface.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace ingot::fuzz;

// NOLINTBEGIN(readability-identifier-naming): libFuzzer, the sanitizers and --wrap give the names.
extern "C" {

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  read(split({reinterpret_cast<const char *>(data), size}));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  static Mutator mutator([](std::string &bytes) {
    size_t length = bytes.size();
    bytes.resize(length + 64);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(bytes.data()), length, bytes.size()));
  });
  char *text = reinterpret_cast<char *>(data);
  return mutator.mutate({text, size}, seed).copy(text, capacity);
}

/// libMLIR is not instrumented, so it never lifts the poison that LLVM's inlined allocators lay.
const char *__asan_default_options() { return "allow_user_poisoning=0"; }
const char *__ubsan_default_options() { return "halt_on_error=1:print_stacktrace=1"; }

// AddressSanitizer sees no read past the end of a mapped file, so files are put on the heap.

void *__real_mmap(void *, size_t, int, int, int, off_t);
int __real_munmap(void *, size_t);

void *__wrap_mmap(void *start, size_t size, int access, int flags, int file, off_t offset) {
  if (file < 0 || start)
    return __real_mmap(start, size, access, flags, file, offset);
  void *copy = std::malloc(size);
  require(pread(file, copy, size, offset) == ssize_t(size), "a file can be read");
  return copy;
}

int __wrap_munmap(void *start, size_t size) {
  if (!__sanitizer_get_ownership(start))
    return __real_munmap(start, size);
  std::free(start);
  return 0;
}

int __wrap_madvise(void *, size_t, int) { return 0; }
}
// NOLINTEND(readability-identifier-naming)
