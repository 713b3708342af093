// The options that say what a model runs on, and the arrays that they lead to.

#ifndef INGOT_TOOLS_INGOT_RUN_INPUTS_H
#define INGOT_TOOLS_INGOT_RUN_INPUTS_H

#include "tools/ingot-run/CommandLine.h"
#include "tools/ingot-run/Model.h"
#include "tools/ingot-run/Npz.h"

namespace ingot::cli {

/// The options that `run` and `bench` share.
struct RunOptions {
  void addTo(CommandLine &line);

  std::string archive;
  std::map<std::string, std::string> files; ///< By the input's name. They override the archive.
  Machine machine;
};

/// Reads every file, and reports all that fail.
absl::StatusOr<Arrays> readInputs(const RunOptions &options);

enum class Absent : uint8_t { Refuse, Allow };

/// Reports every array that the model does not take, and every input that has no array. A lone
/// array that has no name is given that of a lone input.
absl::Status bindInputs(Model &model, Arrays &arrays, Absent absent);

/// Sizes of symbols, by name.
using Dims = std::map<std::string, int64_t>;

/// Adds a random array for each input that has none; the others already fit the signature. A symbol
/// takes its size from those, else from `requested`, else a default. Gives every symbol's size.
absl::StatusOr<Dims> addRandomInputs(const artifact::Signature &signature, const Dims &requested,
                                     int64_t replicas, Arrays &arrays);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_RUN_INPUTS_H
