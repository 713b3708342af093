// The commands that work on a compiled module, shared by `ingot`, `ingot-run` and standalone
// executables. Each returns its exit status.

#ifndef INGOT_TOOLS_INGOT_RUN_COMMANDS_H
#define INGOT_TOOLS_INGOT_RUN_COMMANDS_H

#include "runtime/Manifest.h"
#include "tools/ingot-run/CommandLine.h"

#include <string>

namespace ingot::cli {

struct Invocation {
  /// How the user called the command, such as "ingot run".
  std::string command;
  Arguments arguments;
  /// The path of the module, where that is not among the arguments.
  std::string embeddedModule;
  /// Text for the end of `--help`.
  std::string epilogue;
};

int runCommand(const Invocation &invocation);
int benchCommand(const Invocation &invocation);
int inspectCommand(const Invocation &invocation);

/// Whether `path` is meant as a module or a standalone executable, be it sound or damaged.
bool isArtifact(const std::string &path);

enum class Format : uint8_t { Text, Json };

/// The inputs, outputs and symbols, as text.
std::string describe(const artifact::Signature &signature);

/// What `inspect` prints: the signature and the fingerprint, then any devices and metadata. A model
/// that is not compiled yet leaves those empty.
std::string describe(const artifact::Manifest &manifest, Format format);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_COMMANDS_H
