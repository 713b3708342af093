// The options of `ingot compile`.

#include "tools/ingot/Compile.h"
#include "ingot/runtime.h"
#include "lib/driver/Compiler.h"
#include "lib/driver/artifact/BareMetal.h"
#include "tools/ingot-run/Npy.h"
#include "tools/ingot/Quantize.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace ingot::cli {
using driver::Emit;
using frontends::InputOptions;

static constexpr std::pair<StringLiteral, Emit> kEmitNames[] = {
    {"module", Emit::Module}, {"exe", Emit::Executable}, {"imported", Emit::Imported},
    {"graph", Emit::Graph},   {"fused", Emit::Fused},    {"plan", Emit::Plan},
    {"loops", Emit::Loops},   {"llvm", Emit::Llvm},      {"asm", Emit::Asm},
    {"ptx", Emit::Ptx},       {"tosa", Emit::Tosa},      {"onnx", Emit::Onnx},
    {"static", Emit::Static}};

static bool parseSize(StringRef text, int64_t &size) {
  return !text.getAsInteger(10, size) && size >= 0;
}

static absl::Status parseBytes(StringRef text, int64_t &bytes) {
  int shift = text.consume_back("K") ? 10 : text.consume_back("M") ? 20 : 0;
  if (!parseSize(text, bytes) || bytes == 0 || bytes > INT32_MAX >> shift)
    return absl::InvalidArgumentError("expected a positive size below 2048M, as in 384K");
  bytes <<= shift;
  return absl::OkStatus();
}

/// A name from a model may hold '=' itself, so values are split at the last one.
static absl::Status parseShape(StringRef text, InputOptions &options) {
  auto [name, sizes] = text.rsplit('=');
  InputOptions::FixedShape fixed{name.str()};
  bool valid = !name.empty() && text.contains('=');
  if (!sizes.empty())
    for (StringRef size : llvm::split(sizes, 'x'))
      valid &= parseSize(size, fixed.shape.emplace_back());
  if (!valid)
    return absl::InvalidArgumentError("expected an input and its sizes, as in image=1x3x224x224");
  options.shapes.push_back(std::move(fixed));
  return absl::OkStatus();
}

static absl::Status parseRange(StringRef text, InputOptions &options) {
  auto [name, sizes] = text.rsplit('=');
  auto [low, high] = sizes.split("..");
  InputOptions::Range range{name.str()};
  if (name.empty() || !parseSize(low, range.min) ||
      !parseSize(sizes.contains("..") ? high : low, range.max) || range.min > range.max)
    return absl::InvalidArgumentError("expected a size or a range, as in batch=4 or seq=1..512");
  options.dims.push_back(std::move(range));
  return absl::OkStatus();
}

/// A file's path may hold '=' too, so the name ends at the first one that a file follows.
static absl::Status parseFrozen(StringRef text, InputOptions &options) {
  static constexpr std::array<StringLiteral, artifact::kElementTypeCount> kElementNames = {
      "i1",   "si8",  "si16", "si32", "si64", "ui8", "ui16",
      "ui32", "ui64", "f16",  "bf16", "f32",  "f64"};
  size_t end = text.find('=');
  while (end != text.rfind('=') && !llvm::sys::fs::exists(text.substr(end + 1)))
    end = text.find('=', end + 1);
  if (end == 0 || end == StringRef::npos || end + 1 == text.size())
    return absl::InvalidArgumentError("expected an input and a file, as in axes=axes.npy");
  absl::StatusOr<Array> array = readNpyFile(text.substr(end + 1).str());
  if (!array.ok())
    return array.status();
  ArrayView view = array->view();
  std::string bytes(reinterpret_cast<const char *>(view.bytes.data()), view.bytes.size());
  if (view.type == ElementType::Bool)
    for (char &byte : bytes)
      byte = char(byte != 0);
  options.frozen.push_back({text.take_front(end).str(),
                            kElementNames[size_t(view.type)].str(),
                            {view.shape.begin(), view.shape.end()},
                            std::move(bytes)});
  return absl::OkStatus();
}

/// An empty text, as of a variable that is not set, must not pass for an option that was left out.
static absl::Status parseName(StringRef text, std::string &name) {
  name = text;
  return text.empty() ? absl::InvalidArgumentError("expected a name") : absl::OkStatus();
}

static absl::Status parseState(StringRef text, driver::PipelineOptions &options) {
  auto [output, input] = text.split('=');
  if (output.empty() || input.empty() || output.count('*') > 1 ||
      output.count('*') != input.count('*'))
    return absl::InvalidArgumentError("expected an output and an input, as in 'present.*=past.*'");
  options.state.push_back(text.str());
  return absl::OkStatus();
}

static absl::Status parsePin(StringRef text, driver::TargetOptions &options) {
  if (!driver::DeviceName::ofPin(text))
    return absl::InvalidArgumentError("expected a name and one of cpu, npu and cuda:0 to cuda:" +
                                      std::to_string(driver::DeviceName::kMaxGpus - 1) +
                                      ", as in 'decoder*=cuda:1'");
  options.pins.push_back(text.str());
  return absl::OkStatus();
}

static std::string findRunner() {
  SmallString<128> path(llvm::sys::fs::getMainExecutable(nullptr, nullptr));
  llvm::sys::path::remove_filename(path);
  llvm::sys::path::append(path, "ingot-run");
  return std::string(path);
}

int compileCommand(Arguments arguments) {
  driver::CompileOptions options{.runner = findRunner(), .compilerVersion = ingot_version()};
  std::string emit = "module";
  driver::TargetOptions &targets = options.targets;
  std::vector<std::string> forms;
  for (auto [name, form] : kEmitNames)
    forms.push_back(name.str());
  bool reference = false;
  // The last option that needs each target.
  std::string needsCuda, needsNpu;
  auto noting = [](std::string &needs, const char *name, std::string &value) {
    return [&needs, name, &value](const std::string &text) {
      needs = name;
      value = text;
      return absl::OkStatus();
    };
  };

  CommandLine line("ingot compile", "Compiles a model to native code.");
  line.positional("MODEL",
                  "An ONNX file, a .pt2, a .mindir, a Paddle program or its folder, or text in the "
                  "graph dialect",
                  options.model);
  line.option("-o, --output", "OUT", "Where to write; - is standard output", options.output)
      .required();
  line.choice("--emit", forms,
              "A module (default), a standalone executable, C for an NPU, ONNX, TOSA, or the text "
              "of one stage",
              emit);
  line.choice("--target", {"cpu", "cuda", "npu"},
              "The device to run on; what it cannot run stays on the CPU", targets.target);
  line.option("--place", "GLOB=DEVICE",
              "Pin ops, by node name or module path, to cpu, cuda:N or npu",
              [&](const std::string &text) { return parsePin(text, targets); })
      .repeated();
  line.flag("--strict", "Refuse a model of which anything would fall back to the CPU",
            options.pipeline.strict);
  line.option("--cpu", "NAME", "The CPU to run on, such as x86-64-v3; default native", targets.cpu);
  line.option("--triple", "TRIPLE",
              "Compile for another architecture: aarch64-linux-gnu or x86_64-linux-gnu",
              targets.triple);
  line.flag("--no-winograd",
            "Keep 3x3 convolutions direct: slower, but smaller, and exact about NaNs",
            targets.avoidsWinograd);
  line.option("--cuda-arch", "sm_90",
              "The oldest GPU to run on, and the one to tune for; default sm_80",
              noting(needsCuda, "--cuda-arch", targets.cudaArch));
  line.option("--cuda-toolkit", "DIR|none",
              "Where ptxas and libdevice are; default CUDA_HOME or the PATH",
              noting(needsCuda, "--cuda-toolkit", targets.cudaToolkit));
  line.option("--npu", "ethos-u65-256", "The NPU to run on; default ethos-u65-256",
              noting(needsNpu, "--npu", targets.npu));
  line.option("--npu-sram", "BYTES", "The most SRAM that the NPU may use, such as 393216 or 384K",
              [&](const std::string &text) {
                needsNpu = "--npu-sram";
                return parseBytes(text, targets.npuSramBytes.emplace());
              });
  line.option("--vela", "PATH|none",
              "Arm's compiler for the NPU; default beside this one, or on the PATH",
              noting(needsNpu, "--vela", targets.vela));
  line.flag("--fixed-point", "Requantize with multipliers and shifts, as the NPU does",
            options.pipeline.fixedPoint);
  line.option("--shape", "NAME=1x3x224x224", "Fix the shape of an input",
              [&](const std::string &text) { return parseShape(text, options.inputs); })
      .repeated();
  line.option("--dim", "NAME=N|MIN..MAX", "Fix or bound a size, by its symbol or as INPUT:AXIS",
              [&](const std::string &text) { return parseRange(text, options.inputs); })
      .repeated();
  line.option("--freeze", "NAME=FILE.npy", "Make an input a constant",
              [&](const std::string &text) { return parseFrozen(text, options.inputs); })
      .repeated();
  frontends::WeightsOptions &weights = options.inputs.weights;
  line.option("--weights", "CHECKPOINT", "Take the parameters from this file or folder",
              [&](const std::string &text) { return parseName(text, weights.path); });
  line.option("--weights-key", "KEY", "Where in the checkpoint they are, such as ema",
              [&](const std::string &text) { return parseName(text, weights.key); });
  line.flag("--partial-weights", "Load what fits, and keep the model's own values for the rest",
            weights.isPartial);
  line.option("--state", "OUTPUT=INPUT",
              "Feed outputs back as inputs, inside the context; * matches any text",
              [&](const std::string &text) { return parseState(text, options.pipeline); })
      .repeated();
  line.choice("--precision", {"f32", "tf32", "f16", "bf16"},
              "The type of weights and of the operands of products", options.pipeline.precision);
  addQuantizeOptions(line, options.quantization);
  line.flag("-O0", "Use the reference path: each op alone, in plain loops", reference);
  line.flag("--print-locations", "Show where each op came from, in the stages up to plan",
            options.printLocations);
  if (std::optional<int> status = line.parse(arguments))
    return *status;

  if (absl::Status status = checkQuantizeOptions(options); !status.ok())
    return line.usageError(messageOf(status));
  if (weights.path.empty() && (weights.isPartial || !weights.key.empty()))
    return line.usageError(weights.isPartial ? "--partial-weights needs --weights"
                                             : "--weights-key needs --weights");
  targets.tf32 = options.pipeline.precision == "tf32";
  if (targets.tf32) {
    options.pipeline.precision = "f32";
    needsCuda = "--precision tf32";
  }
  if (emit == "ptx")
    needsCuda = "--emit ptx";
  if (!needsCuda.empty() && !targets.uses("cuda"))
    return line.usageError(needsCuda + " needs --target cuda");
  if (emit == "onnx" && (options.pipeline.precision != "f32" || targets.tf32))
    return line.usageError("--emit onnx keeps the model's own types, so it takes no --precision");
  if (emit == "tosa" || emit == "static")
    needsNpu = "--emit " + emit;
  if (!needsNpu.empty() && !targets.uses("npu"))
    return line.usageError(needsNpu + " needs --target npu");
  options.pipeline.fixedPoint |= targets.uses("npu");
  options.pipeline.optimize = !reference;
  options.emit = llvm::find_if(kEmitNames, [&](auto entry) { return entry.first == emit; })->second;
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
