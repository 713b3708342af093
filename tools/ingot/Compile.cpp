// The options of `ingot compile` that say what is written.

#include "tools/ingot/Compile.h"
#include "lib/driver/artifact/BareMetal.h"
#include "lib/support/SameFile.h"
#include "tools/ingot-run/Status.h"
#include "tools/ingot/ModelOptions.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace ingot::cli {
using driver::Emit;

static constexpr std::pair<StringLiteral, Emit> kEmitNames[] = {
    {"module", Emit::Module}, {"exe", Emit::Executable}, {"imported", Emit::Imported},
    {"graph", Emit::Graph},   {"fused", Emit::Fused},    {"plan", Emit::Plan},
    {"loops", Emit::Loops},   {"llvm", Emit::Llvm},      {"asm", Emit::Asm},
    {"ptx", Emit::Ptx},       {"tosa", Emit::Tosa},      {"onnx", Emit::Onnx},
    {"static", Emit::Static}};

static std::string findRunner() {
  SmallString<128> path(llvm::sys::fs::getMainExecutable(nullptr, nullptr));
  llvm::sys::path::remove_filename(path);
  llvm::sys::path::append(path, "ingot-run");
  return std::string(path);
}

static absl::Status checkReport(const driver::CompileOptions &options) {
  if (options.report.empty())
    return options.profile.empty() ? absl::OkStatus() : failure("--profile needs --report");
  if (options.emit < Emit::Module)
    return failure("--report needs --emit module, exe or static");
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

int compileCommand(Arguments arguments) {
  ModelOptions model{{.runner = findRunner()}};
  driver::CompileOptions &options = model.options;
  driver::TargetOptions &targets = options.targets;
  std::string emit = "module";
  std::vector<std::string> forms;
  for (auto [name, form] : kEmitNames)
    forms.push_back(name.str());

  CommandLine line("ingot compile", "Compiles a model to native code.");
  line.option("-o, --output", "OUT", "Where to write; - is standard output", options.output)
      .required();
  line.choice("--emit", forms,
              "A module (default), a standalone executable, C for an NPU, ONNX, TOSA, or the text "
              "of one stage",
              emit);
  model.addTo(line);
  line.option("--report", "FILE.html",
              "Also write a page that shows what the compiler did, and why", options.report);
  line.option("--profile", "TRACE.json",
              "Add the times that 'ingot run --profile' wrote to the report", options.profile);
  line.flag("--print-locations", "Show where each op came from, in the stages up to plan",
            options.printLocations);
  if (std::optional<int> status = line.parse(arguments))
    return *status;

  if (emit == "ptx")
    model.needsCuda = "--emit ptx";
  if (emit == "tosa" || emit == "static")
    model.needsNpu = "--emit " + emit;
  if (absl::Status status = model.finish(); !status.ok())
    return line.usageError(messageOf(status));
  if (emit == "onnx" && (options.pipeline.precision != "f32" || targets.tf32))
    return line.usageError("--emit onnx keeps the model's own types, so it takes no --precision");
  options.emit = llvm::find_if(kEmitNames, [&](auto entry) { return entry.first == emit; })->second;
  if (absl::Status status = checkReport(options); !status.ok())
    return line.usageError(messageOf(status));
  if (options.emit == Emit::Static)
    if (support::Failure problem = artifact::checkBareMetalPath(options.output))
      return line.usageError(*problem);
  if (targets.vela == "none" && options.emit >= Emit::Module)
    return line.usageError("--emit " + emit + " needs Vela, so --vela cannot be none");
  if (options.emit < Emit::Fused)
    targets.vela = "none";
  return driver::compile(options) ? kExitSuccess : kExitFailure;
}

} // namespace ingot::cli
