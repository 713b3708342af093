// Loads a module's code without the system's loader, which can take it only from a path.
//
// It knows what the compiler writes and no more: no constructors, no thread-local storage, and
// imports from libc and libm alone. Debuggers and profilers do not see such code.

#ifndef INGOT_RUNTIME_ELFIMAGE_H
#define INGOT_RUNTIME_ELFIMAGE_H

#include "runtime/Memory.h"

namespace ingot::runtime {

class ElfImage {
public:
  /// Throws `Error`.
  explicit ElfImage(Bytes file);

  /// The address of `abi::kProgramSymbol`, or null.
  const void *program = nullptr;

private:
  struct Close {
    void operator()(void *library) const;
  };
  void link(size_t dynamicOffset);

  std::unique_ptr<void, Close> libm;
  Mapping pages;
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_ELFIMAGE_H
