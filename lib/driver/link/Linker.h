// Links object files into the shared object that an artifact carries, with no tool on the machine.

#ifndef INGOT_LIB_DRIVER_LINK_LINKER_H
#define INGOT_LIB_DRIVER_LINK_LINKER_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace ingot::driver {

/// All that generated code may import.
std::vector<std::string> libcImports();
std::vector<std::string> libmImports();

/// Fails if the code imports anything else, which a machine that runs it might lack.
llvm::Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_LINK_LINKER_H
