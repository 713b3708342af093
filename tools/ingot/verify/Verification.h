// Builds a model as `compile` does, and checks it on one set of inputs.

#ifndef INGOT_TOOLS_INGOT_VERIFY_VERIFICATION_H
#define INGOT_TOOLS_INGOT_VERIFY_VERIFICATION_H

#include "tools/ingot-run/Inputs.h"
#include "tools/ingot/verify/Reproducer.h"

namespace ingot::cli::verify {

struct Request {
  driver::CompileOptions compile;
  RunOptions run;
  /// A .npz file, or empty for the reference path.
  std::string expected;
  /// Zero decibels leave the choice to the model's arithmetic.
  Tolerance tolerance;
  std::string reproducer;
  /// The options that a reproducer repeats.
  Words repeated;
};

/// Prints a line for each output on stdout, and a mismatch or any other problem on stderr.
[[nodiscard]] bool verify(const Request &request);

} // namespace ingot::cli::verify

#endif // INGOT_TOOLS_INGOT_VERIFY_VERIFICATION_H
