// The text keeps each op's origin, so that the reproducer names the same nodes and lines.

#include "tools/ingot/verify/Reproducer.h"
#include "dialects/graph/Devices.h"
#include "dialects/graph/Locations.h"
#include "dialects/graph/Signature.h"
#include "lib/support/AtomicFile.h"
#include "lib/support/Printable.h"
#include "passes/NamePattern.h"
#include "tools/ingot-run/Npz.h"
#include "tools/ingot/verify/Rewrites.h"

#include "absl/strings/str_replace.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace ingot::cli::verify {

std::string inputsPathOf(const std::string &path) {
  SmallString<128> inputs(path);
  llvm::sys::path::replace_extension(inputs, ".npz");
  return std::string(inputs);
}

static std::string quote(const std::string &word) {
  auto isPlain = [](char c) { return llvm::isAlnum(c) || StringRef("-_./:,=+").contains(c); };
  return llvm::all_of(word, isPlain) ? word
                                     : "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

static bool matchesAnyOp(StringRef pin, ModuleOp module) {
  NamePattern pattern(pin.rsplit('=').first);
  auto find = [&](Operation *op) {
    graph::Origin origin = graph::Origin::of(op->getLoc());
    return pinOf(op) && pattern.matches(origin.node, origin.modulePath) ? WalkResult::interrupt()
                                                                        : WalkResult::advance();
  };
  return module.walk(find).wasInterrupted();
}

/// A pin that matches nothing is an error, and so is an option for a device that is not used.
static void dropUnused(Words &options, ModuleOp module) {
  std::erase_if(options, [&](const auto &option) {
    return option.first == "--place" && !matchesAnyOp(option.second, module);
  });
  driver::TargetOptions targets;
  for (const auto &[name, value] : options)
    if (name == "--target")
      targets.target = value;
    else if (name == "--place")
      targets.pins.push_back(value);
  std::erase_if(options, [&](const auto &option) {
    const auto &[name, value] = option;
    if (name.starts_with("--cuda") || value == "tf32")
      return !targets.uses("cuda");
    return (name.starts_with("--npu") || name == "--vela") && !targets.uses("npu");
  });
}

absl::StatusOr<std::string> writeReproducer(const Case &subject, const std::string &path,
                                            Words options) {
  dropUnused(options, *subject.module);
  std::string dash = path.starts_with('-') ? "./" : "";
  std::string command = "ingot verify " + quote(dash + path);
  options.emplace_back("--inputs", dash + inputsPathOf(path));
  for (const auto &[name, value] : options)
    absl::StrAppend(&command, " ", name, value.empty() ? "" : " " + quote(value));
  command = support::printable(command);

  std::vector<NamedView> inputs;
  for (auto [port, data] :
       llvm::zip_equal(graph::Signature(functionOf(*subject.module)).inputs, subject.inputs))
    inputs.push_back({port.name, data->view()});
  INGOT_RETURN_IF_ERROR(writeNpz(inputsPathOf(path), inputs));

  // Only a module that stands alone is printed with its weights.
  OwningOpRef<ModuleOp> alone = ModuleOp(*subject.module).clone();
  std::string text = "// " + command + "\n";
  llvm::raw_string_ostream stream(text);
  alone->print(stream, OpPrintingFlags().enableDebugInfo());
  if (support::Failure problem = support::writeFileAtomically(path, text))
    return failure(*problem);
  return command;
}

} // namespace ingot::cli::verify
