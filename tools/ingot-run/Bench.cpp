// `bench`: times whole calls, from the caller's input arrays to the caller's output arrays.

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "lib/support/Printable.h"
#include "lib/support/Progress.h"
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
  bool json = false;
};

/// A model with the arrays of one call.
class Call {
public:
  Call(Model &model, const Arrays &arrays) : model(model) {
    for (const artifact::Tensor &input : model.signature().inputs)
      inputs.push_back(arrays.at(input.name).view());
  }

  /// Makes the first call, which tells how large the outputs are.
  absl::Status prepare() {
    INGOT_RETURN_IF_ERROR((*this)());
    for (const auto &[name, array] : model.results()) {
      absl::StatusOr<Array> output =
          Array::allocate(array.type, {array.shape.begin(), array.shape.end()});
      INGOT_RETURN_IF_ERROR(output.status());
      outputs.push_back(*std::move(output));
    }
    return absl::OkStatus();
  }

  absl::Status operator()() {
    for (size_t index = 0; index < inputs.size(); ++index)
      INGOT_RETURN_IF_ERROR(model.bindInput(index, inputs[index]));
    for (size_t index = 0; index < outputs.size(); ++index)
      INGOT_RETURN_IF_ERROR(model.bindOutput(index, outputs[index].bytes()));
    return model.run();
  }

private:
  Model &model;
  std::vector<ArrayView> inputs;
  std::vector<Array> outputs;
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
  size_t threads;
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
  return toText({{"min_ms", report.times.front()},
                 {"median_ms", report.median()},
                 {"p99_ms", report.p99()},
                 {"mean_ms", report.mean()},
                 {"max_ms", report.times.back()},
                 {"runs", report.times.size()},
                 {"threads", report.threads},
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
  return text + absl::StrFormat("threads  %d\nruns     %d\nmin      %.3f ms\nmedian   %.3f ms\n"
                                "p99      %.3f ms\n",
                                report.threads, report.times.size(), report.times.front(),
                                report.median(), report.p99());
}

absl::Status bench(const std::string &path, const BenchOptions &options) {
  support::Progress progress;
  progress.stage("loading");
  absl::StatusOr<Model> model = Model::load(path, options.run.threads);
  INGOT_RETURN_IF_ERROR(model.status());
  absl::StatusOr<Arrays> arrays = readInputs(options.run);
  INGOT_RETURN_IF_ERROR(arrays.status());
  INGOT_RETURN_IF_ERROR(bindInputs(*model, *arrays, Absent::Allow));

  std::vector<Input> inputs;
  for (const artifact::Tensor &input : model->signature().inputs)
    inputs.push_back({{input.name, {}}, !arrays->contains(input.name)});
  absl::StatusOr<Dims> dims = addRandomInputs(model->signature(), options.dims, *arrays);
  INGOT_RETURN_IF_ERROR(dims.status());
  for (Input &input : inputs)
    input.value.array = arrays->at(input.value.name).view();

  Call call(*model, *arrays);
  absl::StatusOr<std::vector<double>> times = measure(call, options.runs, progress);
  INGOT_RETURN_IF_ERROR(times.status());
  progress.finish();

  Report report{std::move(inputs), *std::move(dims), model->threads(), *std::move(times)};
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
  line.flag("--json", "Print JSON", options.json);
  return command.execute([&] { return bench(command.path, options); });
}

} // namespace ingot::cli
