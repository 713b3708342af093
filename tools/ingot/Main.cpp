// The `ingot` program: chooses a command.

#include "ingot/runtime.h"
#include "lib/driver/Compiler.h"
#include "lib/support/Printable.h"
#include "lib/support/Spelling.h"
#include "tools/ingot-run/Commands.h"
#include "tools/ingot/Compile.h"
#include "tools/ingot/Verify.h"

#include "llvm/Support/ErrorHandling.h"

#include <cstdio>

namespace ingot::cli {

constexpr const char *kUsage = R"(Usage: ingot COMMAND [options]

Commands:
  compile   Compile a model to a module, an executable or a library
  run       Run a module on arrays from .npy or .npz files
  bench     Time a module
  verify    Check a build against the reference path, and find what breaks it
  inspect   Show the inputs and outputs of a model or a module

Examples:
  ingot compile resnet.onnx --emit exe -o resnet
  ./resnet --input image=cat.npy

'ingot COMMAND --help' lists a command's options, and 'ingot --version' the release.
)";

static int inspect(Arguments arguments) {
  std::string path;
  bool json = false;
  CommandLine line("ingot inspect", "Shows the inputs and outputs of a model or a module.");
  line.positional("MODEL|MODULE", "A model, or a compiled one", path);
  line.flag("--json", "Print JSON", json);
  line.example("resnet.onnx");
  line.example("resnet.ingot --json");
  if (std::optional<int> status = line.parse(arguments))
    return *status;
  if (isArtifact(path))
    return inspectCommand({"ingot inspect", arguments});
  std::optional<artifact::Manifest> model = driver::inspectModel(path);
  if (!model)
    return kExitFailure;
  std::fputs(describe(*model, json ? Format::Json : Format::Text).c_str(), stdout);
  return kExitSuccess;
}

static int dispatch(Arguments arguments) {
  std::string command = arguments.empty() ? "" : arguments[0];
  Arguments rest = arguments.subspan(arguments.empty() ? 0 : 1);
  if (command == "compile")
    return compileCommand(rest);
  if (command == "run")
    return runCommand({"ingot run", rest});
  if (command == "bench")
    return benchCommand({"ingot bench", rest});
  if (command == "verify")
    return verifyCommand(rest);
  if (command == "inspect")
    return inspect(rest);
  if (command == "--help" || command == "-h") {
    std::fputs(kUsage, stdout);
    return kExitSuccess;
  }
  if (command == "--version") {
    std::printf("ingot %s\n", ingot_version());
    return kExitSuccess;
  }
  std::vector<std::string> known{"compile", "run",    "bench",    "verify",
                                 "inspect", "--help", "--version"};
  if (!arguments.empty())
    reportError("ingot", "unknown command '" + support::printable(command) + "'" +
                             support::suggest(command, known));
  std::fputs(kUsage, stderr);
  return kExitUsage;
}

/// LLVM would abort. Outputs are written atomically, so nothing needs undoing.
static void exitWithError(void *, const char *reason, bool) {
  std::fprintf(stderr, "ingot: error: %s\n", reason);
  std::_Exit(kExitFailure);
}

} // namespace ingot::cli

int main(int argc, char **argv) {
  llvm::install_fatal_error_handler(ingot::cli::exitWithError);
  llvm::install_bad_alloc_error_handler(ingot::cli::exitWithError);
  std::set_new_handler([] { ingot::cli::exitWithError(nullptr, "out of memory", false); });
  return ingot::cli::runMain(argc, argv, ingot::cli::dispatch);
}
