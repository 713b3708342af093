// A module's host code, loaded from memory by the system's dynamic loader.

#ifndef INGOT_RUNTIME_HOSTCODE_H
#define INGOT_RUNTIME_HOSTCODE_H

#include "runtime/Abi.h"
#include "runtime/ElfImage.h"

#include <optional>
#include <string>

namespace ingot::runtime {

class HostCode {
public:
  /// `image` is an ELF shared object. Throws `Error`.
  /// Code that is `linked` into the process already needs none.
  HostCode(Bytes image, const abi::Program *linked);

  const abi::Program &program() const { return *entry; }

private:
  /// The loader knows a library by its path, which here is a descriptor's number. If that number
  /// were reused while the library is loaded, opening the next module would give this one's code.
  struct Library {
    Library() = default;
    Library(const Library &) = delete;
    Library &operator=(const Library &) = delete;
    ~Library();

    Descriptor file;
    std::string path;
    void *handle = nullptr;
  };

  void openLibrary(Bytes image);

  Library library;
  /// In its place, where /proc is not mounted.
  std::optional<ElfImage> copy;
  const abi::Program *entry = nullptr;
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_HOSTCODE_H
