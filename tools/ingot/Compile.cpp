// The options of `ingot compile` that say what is written.

#include "tools/ingot/Compile.h"
#include "absl/strings/str_replace.h"
#include "lib/support/Contents.h"
#include "tools/ingot/ModelOptions.h"
#include "tools/ingot/Outputs.h"

#include "llvm/Support/MemoryBuffer.h"

namespace ingot::cli {
using driver::Emit;

static constexpr std::pair<StringLiteral, Emit> kEmitNames[] = {
    {"module", Emit::Module}, {"exe", Emit::Executable}, {"shared", Emit::Shared},
    {"static", Emit::Static}, {"onnx", Emit::Onnx},      {"imported", Emit::Imported},
    {"graph", Emit::Graph},   {"fused", Emit::Fused},    {"plan", Emit::Plan},
    {"loops", Emit::Loops},   {"llvm", Emit::Llvm},      {"asm", Emit::Asm},
    {"ptx", Emit::Ptx},       {"tosa", Emit::Tosa}};

/// A value may be long, or hold any byte, so it can come from a file.
static absl::Status parseMetadata(StringRef text, graph::Metadata &metadata) {
  auto [key, value] = text.split('=');
  if (key.empty() || !text.contains('='))
    return failure("expected a key and its text or file, as in version=3 or labels=@labels.txt");
  if (!value.consume_front("@")) {
    metadata.emplace_back(key, value);
    return absl::OkStatus();
  }
  auto file = llvm::MemoryBuffer::getFile(value);
  if (!file)
    return absl::DataLossError(
        absl::StrCat("cannot read '", value.str(), "': ", file.getError().message()));
  StringRef contents = support::withoutBom((*file)->getBuffer());
  if (contents.contains('\0'))
    return absl::DataLossError(absl::StrCat("'", value.str(), "' is not text; save it as UTF-8"));
  metadata.emplace_back(key, absl::StrReplaceAll(contents.str(), {{"\r\n", "\n"}}));
  return absl::OkStatus();
}

int compileCommand(Arguments arguments) {
  ModelOptions model;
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
              "A module (default), a standalone executable, a library with its C header, ONNX, or "
              "one stage",
              emit);
  line.option("--name", "NAME", "Start a library's functions with this; default from the output's",
              options.name);
  line.flag("--external-weights", "Put the weights in a file beside the executable or the library",
            options.externalWeights);
  line.option("--metadata", "KEY=TEXT|KEY=@FILE", "Store this with the model, such as class names",
              [&](const std::string &text) { return parseMetadata(text, options.metadata); })
      .repeated();
  model.addTo(line);
  line.option("--report", "FILE.html",
              "Also write a page that shows what the compiler did, and why", options.report);
  line.option("--profile", "TRACE.json",
              "Add the times that 'ingot run --profile' wrote to the report", options.profile);
  line.flag("--print-locations", "Show where each op came from, in the stages up to plan",
            options.printLocations);
  line.example("resnet.onnx -o resnet.ingot");
  line.example("resnet.onnx --emit exe --cpu x86-64-v3,x86-64-v4 -o resnet");
  line.example("resnet.onnx --emit shared --triple aarch64-linux-gnu -o libresnet.so");
  line.example("resnet.onnx --quantize int8 --calibrate samples/ -o int8.ingot");
  line.example("bert.pt2 --target cuda --cuda-arch sm_90 --precision f16 -o bert.ingot");
  if (std::optional<int> status = line.parse(arguments))
    return *status;

  if (emit == "ptx")
    model.needsCuda = "--emit ptx";
  if (emit == "tosa")
    model.needsNpu = "--emit tosa";
  if (absl::Status status = model.finish(); !status.ok())
    return line.usageError(messageOf(status));
  if (emit == "onnx" && (options.pipeline.precision != "f32" || targets.tf32))
    return line.usageError("--emit onnx keeps the model's own types, so it takes no --precision");
  options.emit = llvm::find_if(kEmitNames, [&](auto entry) { return entry.first == emit; })->second;
  if (absl::Status status = finishOutputs(options, emit); !status.ok())
    return line.usageError(messageOf(status));
  if (targets.vela == "none" && options.emit >= Emit::Module)
    return line.usageError("--emit " + emit + " needs Vela, so --vela cannot be none");
  if (options.emit < Emit::Fused)
    targets.vela = "none";
  return driver::compile(options) ? kExitSuccess : kExitFailure;
}

} // namespace ingot::cli
