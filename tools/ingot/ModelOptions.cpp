// Parses the options' values, and checks them against each other.

#include "tools/ingot/ModelOptions.h"
#include "ingot/runtime.h"
#include "tools/ingot-run/Npy.h"
#include "tools/ingot/Quantize.h"

#include "llvm/Support/FileSystem.h"

namespace ingot::cli {
using frontends::InputOptions;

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
    return absl::DataLossError(array.status().message());
  ArrayView view = array->view();
  std::string bytes(reinterpret_cast<const char *>(view.bytes.data()), view.bytes.size());
  options.frozen.push_back({text.take_front(end).str(),
                            kElementNames[size_t(view.type)].str(),
                            {view.shape.begin(), view.shape.end()},
                            std::move(bytes)});
  return absl::OkStatus();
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

void ModelOptions::addTo(CommandLine &line) {
  driver::TargetOptions &targets = options.targets;
  auto noting = [](std::string &needs, const char *name, std::string &value) {
    return [&needs, name, &value](const std::string &text) {
      needs = name;
      value = text;
      return absl::OkStatus();
    };
  };

  line.positional("MODEL",
                  "An ONNX file, a .pt2, a .mindir, a Paddle program or its folder, or text in the "
                  "graph dialect",
                  options.model);
  line.choice("--target", {"cpu", "cuda", "npu"},
              "The device to run on; what it cannot run stays on the CPU", targets.target);
  line.option("--place", "GLOB=DEVICE",
              "Pin ops, by node name or module path, to cpu, cuda:N or npu",
              [this](const std::string &text) { return parsePin(text, options.targets); })
      .repeated();
  line.flag("--strict", "Refuse a model of which anything would fall back to the CPU",
            options.pipeline.strict);
  line.option("--cpu", "NAME[,NAME]",
              "The CPU to run on, such as x86-64-v3; default native. Of several, the best is "
              "chosen at load",
              targets.cpu);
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
              [this](const std::string &text) {
                needsNpu = "--npu-sram";
                return parseBytes(text, options.targets.npuSramBytes.emplace());
              });
  line.option("--vela", "PATH|none",
              "Arm's compiler for the NPU; default beside this one, or on the PATH",
              noting(needsNpu, "--vela", targets.vela));
  line.flag("--fixed-point", "Requantize with multipliers and shifts, as the NPU does",
            options.pipeline.fixedPoint);
  line.option("--shape", "NAME=1x3x224x224", "Fix the shape of an input",
              [this](const std::string &text) { return parseShape(text, options.inputs); })
      .repeated();
  line.option("--dim", "NAME=N|MIN..MAX", "Fix or bound a size, by its symbol or as INPUT:AXIS",
              [this](const std::string &text) { return parseRange(text, options.inputs); })
      .repeated();
  line.option("--freeze", "NAME=FILE.npy", "Make an input a constant",
              [this](const std::string &text) { return parseFrozen(text, options.inputs); })
      .repeated();
  line.option("--weights", "CHECKPOINT", "Take the parameters from this file or folder",
              options.inputs.weights.path);
  line.option("--weights-key", "KEY", "Where in the checkpoint they are, such as ema",
              options.inputs.weights.key);
  line.flag("--partial-weights", "Load what fits, and keep the model's own values for the rest",
            options.inputs.weights.isPartial);
  line.option("--state", "OUTPUT=INPUT",
              "Feed outputs back as inputs, inside the context; * matches any text",
              [this](const std::string &text) { return parseState(text, options.pipeline); })
      .repeated();
  line.choice("--precision", {"f32", "tf32", "f16", "bf16"},
              "The type of weights and of the operands of products", options.pipeline.precision);
  addQuantizeOptions(line, options.quantization);
  line.flag("-O0", "Use the reference path: each op alone, in plain loops", reference);
}

absl::Status ModelOptions::finish() {
  INGOT_RETURN_IF_ERROR(checkQuantizeOptions(options));
  const frontends::WeightsOptions &weights = options.inputs.weights;
  if (weights.path.empty() && (weights.isPartial || !weights.key.empty()))
    return failure(weights.isPartial ? "--partial-weights" : "--weights-key", " needs --weights");
  driver::TargetOptions &targets = options.targets;
  targets.tf32 = options.pipeline.precision == "tf32";
  if (targets.tf32) {
    options.pipeline.precision = "f32";
    needsCuda = "--precision tf32";
  }
  if (!needsCuda.empty() && !targets.uses("cuda"))
    return failure(needsCuda, " needs --target cuda");
  if (!needsNpu.empty() && !targets.uses("npu"))
    return failure(needsNpu, " needs --target npu");
  options.pipeline.fixedPoint |= targets.uses("npu");
  options.pipeline.optimize = !reference;
  options.compilerVersion = ingot_version();
  return absl::OkStatus();
}

} // namespace ingot::cli
