// One check for the output itself, one for the files beside it, and one for the report.

#include "tools/ingot/Outputs.h"
#include "lib/driver/Deployable.h"
#include "lib/driver/artifact/LibraryHeader.h"
#include "lib/support/SameFile.h"

#include "llvm/Support/FileSystem.h"

namespace ingot::cli {
using driver::Emit;

static absl::Status finishDeployable(driver::CompileOptions &options, const std::string &emit) {
  if (options.emit == Emit::Static && options.targets.uses("npu") &&
      !options.output.ends_with(".a"))
    options.emit = Emit::BareMetal;
  if (options.emit == Emit::Static && options.output.ends_with(".c"))
    return failure(
        "--emit static needs --target npu to write C source; name a library as in libmodel.a");
  if (options.emit == Emit::BareMetal)
    if (support::Failure problem = artifact::checkBareMetalPath(options.output))
      return failure(*problem);
  if (options.emit >= Emit::Fused && options.emit < Emit::Module &&
      StringRef(options.targets.cpu).contains(','))
    return failure("--emit ", emit, " shows the code for one CPU, so --cpu cannot list several");
  if (options.externalWeights && !options.isLibrary() && options.emit != Emit::Executable)
    return failure(
        "--external-weights needs an executable or a library for Linux, from --emit exe, "
        "shared or static");
  if (!options.name.empty() && !options.isLibrary())
    return failure("--name needs a library for Linux, from --emit shared or static");
  if ((options.isLibrary() || options.externalWeights) &&
      (options.output == "-" ||
       (llvm::sys::fs::exists(options.output) && !llvm::sys::fs::is_regular_file(options.output))))
    return failure("this writes several files side by side, so -o needs the name of a plain file");
  if (!options.isLibrary())
    return absl::OkStatus();
  if (options.name.empty())
    options.name = artifact::libraryNameOf(options.output);
  support::Failure problem = artifact::checkLibraryName(options.name);
  return problem ? failure(*problem) : absl::OkStatus();
}

/// The files that go beside the output must be neither each other nor anything that is read.
static absl::Status checkCompanions(const driver::CompileOptions &options) {
  const driver::QuantizeOptions &quantization = options.quantization;
  std::vector<std::string> files = filesOf(options);
  for (const std::string &file : llvm::drop_begin(files))
    for (const std::string &other :
         {files.front(), options.report, options.profile, quantization.ranges,
          quantization.saveRanges, quantization.samples ? quantization.samples->source() : ""})
      if (support::isSameFile(file, other))
        return failure("a file that goes beside the output would replace '", other, "'");
  return absl::OkStatus();
}

static absl::Status checkReport(const driver::CompileOptions &options) {
  if (options.report.empty())
    return options.profile.empty() ? absl::OkStatus() : failure("--profile needs --report");
  if (options.emit < Emit::Module)
    return failure("--report needs --emit module, exe, shared or static");
  const driver::QuantizeOptions &quantization = options.quantization;
  for (const std::string &other :
       {options.model, options.output, options.profile, options.inputs.weights.path,
        quantization.ranges, quantization.saveRanges,
        quantization.samples ? quantization.samples->source() : ""})
    if (support::isSameFile(options.report, other))
      return failure("--report would replace '", other, "'");
  for (const std::string &written : {options.output, quantization.saveRanges})
    if (support::isSameFile(written, options.profile))
      return failure("the output would replace '", options.profile, "'");
  return absl::OkStatus();
}

absl::Status finishOutputs(driver::CompileOptions &options, const std::string &emit) {
  absl::Status status = finishDeployable(options, emit);
  accumulate(status, checkReport(options));
  accumulate(status, checkCompanions(options));
  return status;
}

} // namespace ingot::cli
