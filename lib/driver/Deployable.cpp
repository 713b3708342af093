// Hands the variants to the writer of the form that was asked for.

#include "lib/driver/Deployable.h"
#include "lib/driver/artifact/LibraryHeader.h"
#include "lib/driver/link/Library.h"

#include <filesystem>

namespace ingot::driver {
namespace fs = std::filesystem;

static std::string weightsPathOf(const CompileOptions &options) {
  if (!options.externalWeights)
    return "";
  return options.isLibrary()
             ? fs::path(options.output).replace_filename(options.name + ".weights").string()
             : options.output + ".weights";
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

llvm::Expected<Deployable> Deployable::prepare(const CompileOptions &options,
                                               const cpu::Machine &machine) {
  Deployable deployable(options);
  if (options.isLibrary())
    if (support::Failure problem =
            artifact::checkHeaderPath(artifact::headerPathOf(options.output, options.name)))
      return llvm::createStringError(*problem);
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
    return writeExecutable(bundle, kit->runner(), options.outputPath());
  // Loading must get as far as its check of the CPU on any machine.
  cpu::Machine baseline = variants.front().backends.host().machine;
  baseline.features.clear();
  return writeLibrary(library, bundle, *kit, baseline);
}

} // namespace ingot::driver
