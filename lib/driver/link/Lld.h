// LLD, inside this process and with no files.

#ifndef INGOT_LIB_DRIVER_LINK_LLD_H
#define INGOT_LIB_DRIVER_LINK_LLD_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace ingot::driver {

/// Gives the linked file. `inputs` are the contents of objects, archives, libraries or scripts.
llvm::Expected<std::string> runLld(llvm::ArrayRef<llvm::StringRef> inputs,
                                   std::vector<std::string> arguments);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_LINK_LLD_H
