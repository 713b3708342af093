// Writes a case as text in the graph dialect, with its inputs and the command that runs it.

#ifndef INGOT_TOOLS_INGOT_VERIFY_REPRODUCER_H
#define INGOT_TOOLS_INGOT_VERIFY_REPRODUCER_H

#include "tools/ingot/verify/Lab.h"

namespace ingot::cli::verify {

/// Options by name, each with its value or with none.
using Words = std::vector<std::pair<std::string, std::string>>;

/// Where the inputs go, beside the model at `path`.
std::string inputsPathOf(const std::string &path);

/// Gives the command, quoted for a shell. It has those of `options` that still apply to `subject`.
absl::StatusOr<std::string> writeReproducer(const Case &subject, const std::string &path,
                                            Words options);

} // namespace ingot::cli::verify

#endif // INGOT_TOOLS_INGOT_VERIFY_REPRODUCER_H
