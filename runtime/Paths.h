// Finds files that lie near a program or a library.

#ifndef INGOT_RUNTIME_PATHS_H
#define INGOT_RUNTIME_PATHS_H

#include <string>

namespace ingot::runtime {

/// A path at which this program's own file can be opened.
const char *programPath();

/// The folder of the file at `path`, with links followed and a slash at its end.
std::string folderOf(const char *path);

/// Likewise for the program or the shared library that holds the constant at `address`.
std::string folderHolding(const void *address);

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_PATHS_H
