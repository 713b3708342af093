// A model that is ready to run on this machine. It never changes, so threads share it freely.

#ifndef INGOT_RUNTIME_MODULE_H
#define INGOT_RUNTIME_MODULE_H

#include "runtime/HostCode.h"
#include "runtime/Reader.h"

#include <memory>

namespace ingot::runtime {

class Module {
public:
  enum class Ownership : uint8_t { Copy, Borrow };

  /// Both throw `Error`.
  static std::shared_ptr<const Module> loadFile(const char *path, Verify verify);
  static std::shared_ptr<const Module> loadMemory(Bytes bytes, Verify verify, Ownership ownership);

  /// `storage` holds the weights, unless they are borrowed.
  Module(Contents contents, Mapping storage);

  const artifact::Manifest &manifest() const { return description; }
  const artifact::Signature &signature() const { return description.signature; }
  const abi::Program &program() const { return code.program(); }
  const std::byte *weights() const { return weightBytes.data(); }

private:
  artifact::Manifest description;
  Mapping storage;
  Bytes weightBytes;
  HostCode code;
};

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_MODULE_H
