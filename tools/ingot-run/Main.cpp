// ingot-run. With a module appended to it, the same program is that model's standalone executable.

#include "absl/strings/str_format.h"
#include "ingot/runtime.h"
#include "lib/support/Printable.h"
#include "lib/support/Spelling.h"
#include "runtime/Error.h"
#include "runtime/Format.h"
#include "runtime/Paths.h"
#include "runtime/Reader.h"
#include "tools/ingot-run/Commands.h"
#include "tools/ingot-run/Status.h"

#include <algorithm>
#include <array>

using namespace ingot;
using namespace ingot::cli;

namespace {

constexpr const char *kHelp = R"(usage: ingot-run COMMAND MODULE [options]

Runs a model that 'ingot compile' has compiled.

  run       Run the model once
  bench     Time whole calls
  inspect   Check the module, and show what it holds

examples:
  ingot-run inspect model.ingot
  ingot-run run model.ingot --inputs in.npz --output out.npz

'ingot-run COMMAND --help' lists a command's options, and '--version' shows the release.
)";

/// The compiler changes this in its copy of the program.
[[gnu::used]] const volatile format::RunnerMark kMark;

struct Command {
  std::string_view name;
  int (*execute)(const Invocation &);
};

constexpr std::array<Command, 3> kCommands = {
    {{"run", runCommand}, {"bench", benchCommand}, {"inspect", inspectCommand}}};

const Command *findCommand(Arguments arguments) {
  const auto *found = std::find_if(kCommands.begin(), kCommands.end(), [&](const Command &command) {
    return !arguments.empty() && command.name == arguments.front();
  });
  return found == kCommands.end() ? nullptr : found;
}

int runStandalone(const std::string &program, Arguments arguments) {
  if (!arguments.empty() && arguments.front() == "--version") {
    absl::PrintF("%s, compiled by ingot %s\n", support::printable(program), ingot_version());
    return kExitSuccess;
  }
  const char *path = runtime::programPath();
  std::string signature;
  try {
    runtime::Mapping self = runtime::Mapping::ofFile(path);
    signature = describe(runtime::ArtifactReader(self.bytes()).manifest(0).signature);
  } catch (const runtime::Error &error) {
    return reportError(program, error.what());
  }

  if (const Command *command = findCommand(arguments))
    return command->execute(
        {program + " " + arguments.front(), arguments.subspan(1), path, signature});
  return runCommand(
      {program, arguments, path,
       signature +
           "\nWith 'bench' or 'inspect' as the first word, times or describes the model.\n"});
}

int runTool(Arguments arguments) {
  if (const Command *command = findCommand(arguments))
    return command->execute({"ingot-run " + arguments.front(), arguments.subspan(1)});

  std::string word = arguments.empty() ? "" : arguments.front();
  if (word == "--help" || word == "-h") {
    absl::PrintF("%s", kHelp);
    return kExitSuccess;
  }
  if (word == "--version") {
    absl::PrintF("ingot-run %s\n", ingot_version());
    return kExitSuccess;
  }
  std::vector<std::string> known{"--help", "--version"};
  for (const Command &command : kCommands)
    known.emplace_back(command.name);
  reportError("ingot-run", arguments.empty() ? "a command is missing"
                                             : absl::StrCat("unknown command '", word, "'",
                                                            support::suggest(word, known)));
  absl::FPrintF(stderr, "%s", kHelp);
  return kExitUsage;
}

} // namespace

int main(int argc, char **argv) {
  return runMain(argc, argv, [](Arguments arguments) {
    if (isArtifact(runtime::programPath()))
      return runStandalone(program_invocation_short_name, arguments);
    if (kMark.hasModule)
      return reportError(
          program_invocation_short_name,
          "this executable cannot read its model: it was stripped, cut short or made "
          "unreadable; copy or compile it again");
    return runTool(arguments);
  });
}
