// Hands the variants to the writer of the form that was asked for.

#include "lib/driver/Deployable.h"
#include "lib/driver/artifact/LibraryHeader.h"
#include "lib/driver/link/Library.h"
#include "lib/support/AtomicFile.h"
#include "lib/support/Contents.h"
#include "lib/support/Printable.h"
#include "runtime/Format.h"

#include <filesystem>
#include <fstream>

namespace ingot::driver {
namespace fs = std::filesystem;

static std::string weightsPathOf(const CompileOptions &options) {
  if (!options.externalWeights)
    return "";
  fs::path binary = options.output;
  std::string name = options.isLibrary() ? options.name : binary.filename().string();
  // The binary is written through a link, and looks beside itself.
  support::followLinks(binary);
  return binary.replace_filename(name + ".weights");
}

std::vector<std::string> filesOf(const CompileOptions &options) {
  if (options.emit == Emit::BareMetal)
    return {fs::path(options.output).replace_extension(".c"),
            fs::path(options.output).replace_extension(".h")};
  std::vector<std::string> files{options.output};
  if (options.isLibrary())
    files.push_back(artifact::headerPathOf(options.output, options.name));
  if (options.externalWeights)
    files.push_back(weightsPathOf(options));
  return files;
}

/// The user did not name the files beside the output, so only our own, which have `mark` in their
/// start, may be replaced.
static llvm::Error checkIsOurs(const std::string &path, std::string_view mark, const char *role) {
  std::error_code error;
  if (!fs::is_regular_file(path, error) || fs::is_empty(path, error))
    return llvm::Error::success();
  std::string start(support::kTellingBytes, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  if (start.find(mark) != std::string::npos)
    return llvm::Error::success();
  return llvm::createStringError(llvm::Twine(role) + " would replace '" + support::printable(path) +
                                 "', which Ingot did not write; choose another name or folder");
}

llvm::Expected<Deployable> Deployable::prepare(const CompileOptions &options,
                                               const cpu::Machine &machine) {
  Deployable deployable(options);
  if (options.isLibrary())
    if (llvm::Error error = checkIsOurs(artifact::headerPathOf(options.output, options.name),
                                        artifact::kGeneratedMark, "the library's header"))
      return error;
  if (options.externalWeights)
    if (llvm::Error error =
            checkIsOurs(weightsPathOf(options),
                        {format::kWeightsMagic.data(), sizeof(format::Magic)}, "the weights"))
      return error;
  if (options.isLibrary() || options.emit == Emit::Executable)
    if (llvm::Error error = RuntimeKit::find(machine.triple, machine.isNativeArchitecture())
                                .moveInto(deployable.kit))
      return error;
  return deployable;
}

support::Failure Deployable::write(const std::deque<Variant> &variants) const {
  std::vector<artifact::Artifact> artifacts;
  Library library{options.output, options.name, options.emit == Emit::Static};
  for (const Variant &variant : variants) {
    artifacts.push_back(variant.package->artifact);
    library.code.emplace_back(variant.code.objects);
  }
  artifact::Bundle bundle(artifacts, weightsPathOf(options));
  if (options.emit == Emit::BareMetal)
    return writeBareMetal(artifacts.front(), variants.front().compilation.handovers,
                          options.output);
  if (options.emit == Emit::Module)
    return writeModule(bundle, options.outputPath());
  if (options.emit == Emit::Executable)
    return writeExecutable(bundle, kit->runner, options.outputPath());
  // Loading must get as far as its check of the CPU on any machine.
  cpu::Machine baseline = variants.front().backends.host().machine;
  baseline.features.clear();
  return writeLibrary(library, bundle, *kit, baseline);
}

} // namespace ingot::driver
