// Makes a model's own library: its code, its module and a copy of the runtime, in one object.
//
// For the name "resnet", the object defines resnet_load, and resnet_run and so on for ingot_run and
// the rest of the C API. Every other symbol is local, so any number of these, from any releases,
// link into one program.

#ifndef INGOT_LIB_DRIVER_LINK_LIBRARY_H
#define INGOT_LIB_DRIVER_LINK_LIBRARY_H

#include "lib/driver/artifact/ArtifactWriter.h"
#include "lib/driver/link/RuntimeKit.h"
#include "lib/targets/cpu/Machine.h"

namespace ingot::driver {

struct Library {
  std::string path;
  /// Starts every symbol, and names the header.
  std::string name;
  bool isStatic = false;
  /// The objects of each of the bundle's variants.
  std::vector<llvm::ArrayRef<std::string>> code;
};

/// Writes the library, its header and any weights file, all or none. `machine` is what the
/// function that loads it may use.
support::Failure writeLibrary(const Library &library, const artifact::Bundle &bundle,
                              const RuntimeKit &kit, const cpu::Machine &machine);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_LINK_LIBRARY_H
