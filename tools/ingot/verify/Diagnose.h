// Tells the user where a mismatch starts and what causes it.

#ifndef INGOT_TOOLS_INGOT_VERIFY_DIAGNOSE_H
#define INGOT_TOOLS_INGOT_VERIFY_DIAGNOSE_H

#include "tools/ingot/verify/Reproducer.h"

namespace ingot::cli::verify {

/// "mul is the first op that diverges: ...", at `op`'s source line.
InFlightDiagnostic emitDivergence(Operation *op, const Difference &difference);

/// Reports a mismatch of `model` with the reference path, and writes a reproducer to `path`.
void diagnose(const Lab &lab, const Case &model, const std::string &path, const Words &options);

} // namespace ingot::cli::verify

#endif // INGOT_TOOLS_INGOT_VERIFY_DIAGNOSE_H
