// `run`: one call of a model, from files to a file or to the terminal.

#include "absl/strings/str_format.h"
#include "lib/support/AtomicFile.h"
#include "lib/support/Progress.h"
#include "lib/support/SameFile.h"
#include "tools/ingot-run/Inputs.h"
#include "tools/ingot-run/ModuleCommand.h"
#include "tools/ingot-run/Profile.h"
#include "tools/ingot-run/Summary.h"

#include <unistd.h>

namespace ingot::cli {

/// A pipe or a file gets all the rows of a profile.
constexpr size_t kRowsOnTerminal = 30;

static absl::Status toStatus(const support::Failure &problem) {
  return problem ? failure(*problem) : absl::OkStatus();
}

static absl::Status openTrace(support::AtomicFile &trace, const std::string &path,
                              const RunOptions &options, std::vector<std::string> others) {
  others.push_back(options.archive);
  for (const auto &[name, file] : options.files)
    others.push_back(file);
  for (const std::string &other : others)
    if (support::isSameFile(path, other))
      return failure("--profile would replace '", other, "'");
  return toStatus(trace.open(path));
}

static absl::Status run(const std::string &path, const RunOptions &options,
                        const std::string &outputPath, const std::string &tracePath) {
  support::AtomicFile trace;
  if (options.machine.profile)
    INGOT_RETURN_IF_ERROR(openTrace(trace, tracePath, options, {path, outputPath}));
  support::Progress progress;
  progress.stage("loading");
  absl::StatusOr<Model> model = Model::load(path, options.machine);
  INGOT_RETURN_IF_ERROR(model.status());
  absl::StatusOr<Arrays> inputs = readInputs(options);
  INGOT_RETURN_IF_ERROR(inputs.status());
  INGOT_RETURN_IF_ERROR(bindInputs(*model, *inputs, Absent::Refuse));

  progress.stage("running");
  INGOT_RETURN_IF_ERROR(model->run());

  std::optional<Profile> profile;
  if (options.machine.profile) {
    progress.stage("profiling");
    absl::StatusOr<Profile> measured = Profile::measure(*model, *inputs);
    INGOT_RETURN_IF_ERROR(measured.status());
    std::string text = profile.emplace(*std::move(measured)).trace();
    INGOT_RETURN_IF_ERROR(toStatus(trace.write(std::as_bytes(std::span(text)))));
  }

  if (!outputPath.empty()) {
    progress.stage("writing");
    INGOT_RETURN_IF_ERROR(writeNpz(outputPath, model->results()));
  }
  progress.finish();
  for (const Model::Device &device : model->devices())
    if (device.isSimulated && !profile)
      absl::FPrintF(stderr, "note: %s was simulated\n", device.name);
  if (outputPath.empty())
    for (const NamedView &output : model->results())
      absl::PrintF("%s", summarize(output));
  if (!profile)
    return absl::OkStatus();
  absl::PrintF("%s", profile->table(isatty(STDOUT_FILENO) ? kRowsOnTerminal : SIZE_MAX));
  std::fflush(stdout);
  for (const std::string &note : profile->notes())
    absl::FPrintF(stderr, "note: %s\n", note);
  return toStatus(trace.commit());
}

int runCommand(const Invocation &invocation) {
  ModuleCommand command(invocation, "Runs a compiled model once.");
  RunOptions options;
  std::string outputPath, tracePath;
  bool trustsWeights = false;
  options.addTo(command.line);
  command.line.option("-o, --output", "OUT.npz",
                      "Write the outputs here, in place of printing a summary", outputPath);
  command.line.option(
      "--profile", "TRACE.json",
      "Also time each layer over warm calls: print a table, and write a trace for Perfetto",
      tracePath);
  command.line.flag("--trust-weights", "Start sooner, without checking the weights for damage",
                    trustsWeights);
  command.example("--input image=cat.npy");
  command.example("--inputs in.npz --output out.npz --threads 4");
  command.example("--inputs in.npz --profile trace.json");
  return command.execute([&] {
    options.machine.verifyWeights = !trustsWeights;
    options.machine.profile = !tracePath.empty();
    return run(command.path, options, outputPath, tracePath);
  });
}

} // namespace ingot::cli
