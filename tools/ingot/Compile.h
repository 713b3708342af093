// The `compile` command.

#ifndef INGOT_TOOLS_INGOT_COMPILE_H
#define INGOT_TOOLS_INGOT_COMPILE_H

#include "tools/ingot-run/CommandLine.h"

namespace ingot::cli {

/// Returns the exit status.
int compileCommand(Arguments arguments);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_COMPILE_H
