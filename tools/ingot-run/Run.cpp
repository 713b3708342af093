// `run`: one call of a model, from files to a file or to the terminal.

#include "absl/strings/str_format.h"
#include "lib/support/Progress.h"
#include "tools/ingot-run/Inputs.h"
#include "tools/ingot-run/ModuleCommand.h"
#include "tools/ingot-run/Summary.h"

namespace ingot::cli {

static absl::Status run(const std::string &path, const RunOptions &options,
                        const std::string &outputPath) {
  support::Progress progress;
  progress.stage("loading");
  absl::StatusOr<Model> model = Model::load(path, options.machine);
  INGOT_RETURN_IF_ERROR(model.status());
  absl::StatusOr<Arrays> inputs = readInputs(options);
  INGOT_RETURN_IF_ERROR(inputs.status());
  INGOT_RETURN_IF_ERROR(bindInputs(*model, *inputs, Absent::Refuse));

  progress.stage("running");
  INGOT_RETURN_IF_ERROR(model->run());

  if (!outputPath.empty()) {
    progress.stage("writing");
    INGOT_RETURN_IF_ERROR(writeNpz(outputPath, model->results()));
  }
  progress.finish();
  for (const Model::Device &device : model->devices())
    if (device.isSimulated)
      absl::FPrintF(stderr, "note: %s was simulated\n", device.name);
  if (outputPath.empty())
    for (const NamedView &output : model->results())
      absl::PrintF("%s", summarize(output));
  return absl::OkStatus();
}

int runCommand(const Invocation &invocation) {
  ModuleCommand command(invocation, "Runs a compiled model once.");
  RunOptions options;
  std::string outputPath;
  options.addTo(command.line);
  command.line.option("-o, --output", "OUT.npz",
                      "Write the outputs here, in place of printing a summary", outputPath);
  return command.execute([&] { return run(command.path, options, outputPath); });
}

} // namespace ingot::cli
