// The options of `ingot compile` that concern quantization.

#ifndef INGOT_TOOLS_INGOT_QUANTIZE_H
#define INGOT_TOOLS_INGOT_QUANTIZE_H

#include "lib/driver/Compiler.h"
#include "tools/ingot-run/CommandLine.h"

namespace ingot::cli {

void addQuantizeOptions(CommandLine &line, driver::QuantizeOptions &options);
/// Finds an option that would have no effect without another, or that would overwrite a file in
/// use.
absl::Status checkQuantizeOptions(const driver::CompileOptions &all);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_QUANTIZE_H
