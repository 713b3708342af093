// The options that say how a model is compiled, which `compile` and `verify` share.

#ifndef INGOT_TOOLS_INGOT_MODELOPTIONS_H
#define INGOT_TOOLS_INGOT_MODELOPTIONS_H

#include "lib/driver/Compiler.h"
#include "tools/ingot-run/CommandLine.h"

namespace ingot::cli {

struct ModelOptions {
  /// Adds MODEL too.
  void addTo(CommandLine &line);
  /// Completes `options` after parsing, or finds an option that needs another.
  absl::Status finish();

  driver::CompileOptions options;
  /// The last option that needs each target.
  std::string needsCuda, needsNpu;
  bool reference = false;
};

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_MODELOPTIONS_H
