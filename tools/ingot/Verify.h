// The `verify` command.

#ifndef INGOT_TOOLS_INGOT_VERIFY_H
#define INGOT_TOOLS_INGOT_VERIFY_H

#include "tools/ingot-run/CommandLine.h"

namespace ingot::cli {

/// Returns the exit status.
int verifyCommand(Arguments arguments);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_VERIFY_H
