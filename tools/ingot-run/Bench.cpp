// `bench`: times whole calls, from the caller's input arrays to the caller's output arrays.

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "lib/support/Printable.h"
#include "lib/support/Progress.h"
#include "tools/ingot-run/DeviceArrays.h"
#include "tools/ingot-run/Inputs.h"
#include "tools/ingot-run/Json.h"
#include "tools/ingot-run/ModuleCommand.h"

#include <algorithm>
#include <chrono>
#include <numeric>

namespace ingot::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Long enough for the caches, the clock speed and the threads' placement to settle.
constexpr auto kWarmUp = 250ms;
/// Without --runs, the benchmark goes on until it has passed both of these.
constexpr auto kDefaultDuration = 2s;
constexpr int64_t kFewestDefaultRuns = 10;
constexpr int64_t kMostRuns = 10'000'000;

struct BenchOptions {
  RunOptions run;
  Dims dims;
  int64_t runs = 0;
  bool onDevice = false;
  bool json = false;
};

/// A model with the arrays of one call.
class Call {
public:
  Call(Model &model, const Arrays &arrays, const BenchOptions &options)
      : model(model), onDevice(options.onDevice), deviceArrays(model, options.run.machine) {
    for (const artifact::Tensor &input : model.signature().inputs)
      inputs.push_back(arrays.at(input.name).view());
  }

  /// Makes the first call, which tells how large the outputs are, and puts the arrays in place.
  absl::Status prepare() {
    const artifact::Signature &signature = model.signature();
    for (size_t index = 0; index < inputs.size(); ++index)
      if (const artifact::Tensor &input = signature.inputs[index]; isOnDevice(input)) {
        auto copy = deviceArrays.copyTo(input.device, inputs[index].bytes);
        INGOT_RETURN_IF_ERROR(copy.status());
        inputs[index].bytes = *copy;
      }
    INGOT_RETURN_IF_ERROR((*this)());
    for (const artifact::Tensor &output : signature.outputs) {
      std::optional<ArrayView> array = model.result(outputs.size());
      absl::StatusOr<std::span<std::byte>> memory =
          array ? allocate(output, *array) : std::span<std::byte>();
      INGOT_RETURN_IF_ERROR(memory.status());
      outputs.push_back(*memory);
    }
    return absl::OkStatus();
  }

  absl::Status operator()() {
    const artifact::Signature &signature = model.signature();
    for (size_t index = 0; index < inputs.size(); ++index)
      INGOT_RETURN_IF_ERROR(
          model.bindInput(index, inputs[index], memoryOf(signature.inputs[index])));
    for (size_t index = 0; index < outputs.size(); ++index)
      INGOT_RETURN_IF_ERROR(
          model.bindOutput(index, outputs[index], memoryOf(signature.outputs[index])));
    return model.run();
  }

private:
  bool isOnDevice(const artifact::Tensor &tensor) const {
    return onDevice && model.devices()[tensor.device].name.starts_with("cuda");
  }

  Model::Memory memoryOf(const artifact::Tensor &tensor) const {
    return isOnDevice(tensor) ? Model::Memory::Device : Model::Memory::Host;
  }

  absl::StatusOr<std::span<std::byte>> allocate(const artifact::Tensor &output,
                                                const ArrayView &result) {
    if (isOnDevice(output))
      return deviceArrays.copyTo(output.device, result.bytes);
    absl::StatusOr<Array> array =
        Array::allocate(result.type, {result.shape.begin(), result.shape.end()});
    INGOT_RETURN_IF_ERROR(array.status());
    return hostArrays.emplace_back(*std::move(array)).bytes();
  }

  Model &model;
  bool onDevice;
  std::vector<ArrayView> inputs;
  std::vector<std::span<std::byte>> outputs;
  std::vector<Array> hostArrays;
  DeviceArrays deviceArrays;
};

/// The milliseconds that each call took, sorted.
absl::StatusOr<std::vector<double>> measure(Call &call, int64_t runs, support::Progress &progress) {
  progress.stage("warming up");
  INGOT_RETURN_IF_ERROR(call.prepare());
  Clock::time_point start = Clock::now();
  while (Clock::now() - start < kWarmUp)
    INGOT_RETURN_IF_ERROR(call());

  progress.stage("timing", runs);
  std::vector<double> times;
  start = Clock::now();
  while (std::ssize(times) < (runs > 0 ? runs : kMostRuns)) {
    Clock::time_point before = Clock::now();
    if (runs == 0 && std::ssize(times) >= kFewestDefaultRuns && before - start >= kDefaultDuration)
      break;
    INGOT_RETURN_IF_ERROR(call());
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - before).count());
    progress.advance();
  }
  std::sort(times.begin(), times.end());
  return times;
}

struct Input {
  NamedView value;
  bool isRandom;
};

struct Report {
  std::vector<Input> inputs;
  Dims dims;
  const Model &model;
  bool onDevice;
  std::vector<double> times; ///< Sorted.

  double median() const { return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2; }
  double mean() const { return std::reduce(times.begin(), times.end()) / times.size(); }
  /// By nearest rank, so it is a time that was measured.
  double p99() const { return times[(times.size() * 99 + 99) / 100 - 1]; }
};

std::string toJson(const Report &report) {
  Json inputs = Json::array();
  for (const auto &[value, isRandom] : report.inputs)
    inputs.push_back({{"name", value.name},
                      {"dtype", toString(value.array.type)},
                      {"shape", std::vector(value.array.shape.begin(), value.array.shape.end())},
                      {"random", isRandom}});
  Json devices = Json::array();
  for (const Model::Device &device : report.model.devices())
    devices.push_back({{"name", device.name}, {"model", device.model}});
  return toText({{"min_ms", report.times.front()},
                 {"median_ms", report.median()},
                 {"p99_ms", report.p99()},
                 {"mean_ms", report.mean()},
                 {"max_ms", report.times.back()},
                 {"runs", report.times.size()},
                 {"threads", report.model.threads()},
                 {"devices", devices},
                 {"replicas", report.model.replicas()},
                 {"simulated", report.model.isSimulated()},
                 {"on_device", report.onDevice},
                 {"dims", report.dims},
                 {"inputs", inputs}});
}

std::string toTable(const Report &report) {
  std::string text;
  for (const auto &[value, isRandom] : report.inputs)
    absl::StrAppend(&text, "input    ", support::printable(value.name), ": ",
                    typeAndShape(value.array.type, value.array.shape),
                    isRandom ? ", random\n" : "\n");
  for (const auto &[name, size] : report.dims)
    absl::StrAppend(&text, "dim      ", support::printable(name), "=", size, "\n");
  for (const Model::Device &device : std::span(report.model.devices()).subspan(1))
    absl::StrAppend(&text, "device   ", device.name, ": ", support::printable(device.model),
                    !device.isSimulated ? "\n"
                    : device.name.starts_with("npu")
                        ? ", simulated: these times say nothing of an NPU's\n"
                        : ", simulated: these times say nothing of a GPU's\n");
  if (report.model.replicas() > 1)
    absl::StrAppend(&text, "replicas ", report.model.replicas(), "\n");
  if (report.onDevice)
    text += "arrays   on the device\n";
  return text + absl::StrFormat("threads  %d\nruns     %d\nmin      %.3f ms\nmedian   %.3f ms\n"
                                "p99      %.3f ms\n",
                                report.model.threads(), report.times.size(), report.times.front(),
                                report.median(), report.p99());
}

absl::Status bench(const std::string &path, const BenchOptions &options) {
  support::Progress progress;
  progress.stage("loading");
  absl::StatusOr<Model> model = Model::load(path, options.run.machine);
  INGOT_RETURN_IF_ERROR(model.status());
  auto isGpu = [](const Model::Device &device) { return device.name.starts_with("cuda"); };
  if (options.onDevice && std::ranges::none_of(model->devices(), isGpu))
    return failure("--on-device needs a GPU, but the module runs only on the CPU",
                   model->devices().size() > 1 ? " and the NPU" : "");
  absl::StatusOr<Arrays> arrays = readInputs(options.run);
  INGOT_RETURN_IF_ERROR(arrays.status());
  INGOT_RETURN_IF_ERROR(bindInputs(*model, *arrays, Absent::Allow));

  std::vector<Input> inputs;
  for (const artifact::Tensor &input : model->signature().inputs)
    inputs.push_back({{input.name, {}}, !arrays->contains(input.name)});
  absl::StatusOr<Dims> dims =
      addRandomInputs(model->signature(), options.dims, model->replicas(), *arrays);
  INGOT_RETURN_IF_ERROR(dims.status());
  for (Input &input : inputs)
    input.value.array = arrays->at(input.value.name).view();

  Call call(*model, *arrays, options);
  absl::StatusOr<std::vector<double>> times = measure(call, options.runs, progress);
  INGOT_RETURN_IF_ERROR(times.status());
  progress.finish();

  Report report{std::move(inputs), *std::move(dims), *model, options.onDevice, *std::move(times)};
  absl::PrintF("%s", options.json ? toJson(report) : toTable(report));
  return absl::OkStatus();
}

absl::Status addDim(const std::string &word, Dims &dims) {
  size_t equals = word.rfind('=');
  int64_t size = 0;
  if (equals == std::string::npos || !absl::SimpleAtoi(word.substr(equals + 1), &size) || size < 0)
    return failure("'", word, "' is not of the form NAME=N");
  if (!dims.emplace(word.substr(0, equals), size).second)
    return failure("'", word.substr(0, equals), "' is given twice");
  return absl::OkStatus();
}

} // namespace

int benchCommand(const Invocation &invocation) {
  ModuleCommand command(invocation,
                        "Times whole calls of a compiled model. Inputs not given are random.");
  BenchOptions options;
  CommandLine &line = command.line;
  options.run.addTo(line);
  line.option("--dim", "NAME=N",
              "Size a symbol of the random inputs, by its name or as INPUT:AXIS; may be repeated",
              [&](const std::string &word) { return addDim(word, options.dims); })
      .repeated();
  line.integer("--runs", "Calls to time; by default, as many as fill two seconds", 1, kMostRuns,
               options.runs);
  line.flag("--on-device", "Keep the inputs and outputs on the GPU, and time no copies",
            options.onDevice);
  line.flag("--no-graphs", "Launch each kernel by itself, and replay no CUDA graph",
            options.run.machine.noGraphs);
  line.flag("--json", "Print JSON", options.json);
  command.example("--threads 1");
  command.example("--dim batch=8 --runs 100 --json");
  return command.execute([&] { return bench(command.path, options); });
}

} // namespace ingot::cli
