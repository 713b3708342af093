// Finds the user's own line in a Python stack trace that an exporter recorded.

#ifndef INGOT_LIB_FRONTENDS_STACKTRACE_H
#define INGOT_LIB_FRONTENDS_STACKTRACE_H

#include "dialects/graph/Locations.h"

namespace ingot::frontends {

/// Sets the file and line of `origin` to the innermost frame outside installed packages, or failing
/// that, outside the framework. Text without frames changes nothing. Two forms are understood:
///
///   File "model.py", line 12, in forward      Python's, outermost frame first
///   model.py(12): forward                     TorchScript's, innermost frame first
void setSourceFromTrace(graph::Origin &origin, StringRef trace);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_STACKTRACE_H
