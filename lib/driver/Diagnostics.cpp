// Turns a diagnostic's location into a source line and a node's name.

#include "lib/driver/Diagnostics.h"
#include "dialects/graph/Locations.h"
#include "lib/support/Printable.h"

namespace ingot::driver {

static const char *nameOf(DiagnosticSeverity severity) {
  if (severity == DiagnosticSeverity::Error)
    return "error";
  return severity == DiagnosticSeverity::Warning ? "warning" : "note";
}

std::string formatDiagnostic(const Diagnostic &diagnostic, const std::string &modelPath) {
  std::string text;
  auto addLine = [&](const std::string &line) { text += support::printable(line) + "\n"; };
  graph::Origin origin = graph::Origin::of(diagnostic.getLocation());
  addLine((origin.file.empty() ? modelPath : origin.source()) + ": " +
          nameOf(diagnostic.getSeverity()) + ": " + diagnostic.str());
  if (!origin.scope().empty())
    addLine("note: in " + origin.scope());
  for (const Diagnostic &note : diagnostic.getNotes())
    addLine("note: " + note.str());
  return text;
}

} // namespace ingot::driver
