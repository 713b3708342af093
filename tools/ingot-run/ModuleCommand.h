// The command line of a command that works on a module, which is either named or embedded.

#ifndef INGOT_TOOLS_INGOT_RUN_MODULECOMMAND_H
#define INGOT_TOOLS_INGOT_RUN_MODULECOMMAND_H

#include "tools/ingot-run/Commands.h"
#include "tools/ingot-run/Status.h"

namespace ingot::cli {

struct ModuleCommand {
  ModuleCommand(const Invocation &invocation, std::string summary)
      : invocation(invocation), line(invocation.command, std::move(summary)),
        path(invocation.embeddedModule) {
    if (path.empty())
      line.positional("MODULE", "A compiled model: a .ingot file or a standalone executable", path);
    line.epilogue(invocation.epilogue);
  }
  ModuleCommand(const ModuleCommand &) = delete;
  ModuleCommand &operator=(const ModuleCommand &) = delete;

  void example(const std::string &words) {
    line.example(invocation.embeddedModule.empty() ? "model.ingot " + words : words);
  }

  /// Parses the arguments, then calls `body` for a status, and gives the exit status.
  template <typename Body>
  int execute(Body body) {
    if (std::optional<int> exitStatus = line.parse(invocation.arguments))
      return *exitStatus;
    absl::Status status = body();
    if (status.ok())
      return kExitSuccess;
    return reportError(invocation.embeddedModule.empty() ? path : invocation.command,
                       messageOf(status));
  }

  const Invocation &invocation;
  CommandLine line;
  std::string path;
};

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_MODULECOMMAND_H
