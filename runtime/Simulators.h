// Finds the library that stands in for a device's driver.

#ifndef INGOT_RUNTIME_SIMULATORS_H
#define INGOT_RUNTIME_SIMULATORS_H

#include <string>

namespace ingot::runtime {

/// The path in the environment's `variable`, or else that of the file `name` near the program, or
/// near the shared library that holds the runtime if one does. Throws `Error`.
std::string findSimulator(const char *name, const char *variable);

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_SIMULATORS_H
