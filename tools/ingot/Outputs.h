// Checks what `ingot compile` is asked to write against itself, and against what it reads.

#ifndef INGOT_TOOLS_INGOT_OUTPUTS_H
#define INGOT_TOOLS_INGOT_OUTPUTS_H

#include "lib/driver/Compiler.h"
#include "tools/ingot-run/Status.h"

namespace ingot::cli {

/// Also settles which kind of `--emit static` is meant, and a library's name. `emit` is as typed.
absl::Status finishOutputs(driver::CompileOptions &options, const std::string &emit);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_OUTPUTS_H
