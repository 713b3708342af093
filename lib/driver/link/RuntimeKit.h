// The prebuilt runtime of one architecture, from which executables and libraries are made.

#ifndef INGOT_LIB_DRIVER_LINK_RUNTIMEKIT_H
#define INGOT_LIB_DRIVER_LINK_RUNTIMEKIT_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/TargetParser/Triple.h"

#include <string>
#include <vector>

namespace ingot::driver {

/// An installation of the runtime. That of the compiler's own architecture shares its prefix, and
/// another lies in lib/ingot/ARCHITECTURE there.
class RuntimeKit {
public:
  static llvm::Expected<RuntimeKit> find(const llvm::Triple &triple, bool isNative);

  llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> archive() const;

  struct Interface {
    /// The functions of the C API.
    std::vector<std::string> exports;
    /// Libraries that hold only the names and versions of what the runtime and generated code take
    /// from the system's. Linking needs no more, and this machine may lack the real ones.
    std::vector<std::string> standIns;
  };
  llvm::Expected<Interface> interface() const;

  llvm::Triple triple;
  std::string prefix, runner;
};

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_LINK_RUNTIMEKIT_H
