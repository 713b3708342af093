// Links object files into the shared object that an artifact carries, with no tool on the machine.

#ifndef INGOT_LIB_DRIVER_LINKER_H
#define INGOT_LIB_DRIVER_LINKER_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace ingot::driver {

/// Fails if the code imports anything beyond a fixed list from libc and libm, which a machine that
/// runs it might lack.
llvm::Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_LINKER_H
