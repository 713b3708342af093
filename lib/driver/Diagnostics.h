// Prints the compiler's diagnostics in terms of the user's model.

#ifndef INGOT_LIB_DRIVER_DIAGNOSTICS_H
#define INGOT_LIB_DRIVER_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"

#include <string>

namespace ingot::driver {

/// "FILE:LINE:COLUMN: error: TEXT", then notes, each on a line of its own. A diagnostic that has no
/// source line names `modelPath`. Control characters in names are escaped.
std::string formatDiagnostic(const mlir::Diagnostic &diagnostic, const std::string &modelPath);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_DIAGNOSTICS_H
