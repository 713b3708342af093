// Words the reports of fallbacks, and of pins that cannot be honoured.

#include "passes/place/Fallbacks.h"
#include "dialects/graph/Devices.h"
#include "passes/Provenance.h"

namespace ingot {

void Fallbacks::add(Operation *op, const Twine &text, bool isError) {
  places[{op->getName().stripDialect().str(), text.str(), isError}].push_back(op->getLoc());
}

void Fallbacks::addRefusal(Operation *op, int64_t device, const std::string &reason) {
  if (pinOf(op) == device)
    return add(op, "is pinned to " + targets.nameOf(device) + ", which cannot run it: " + reason,
               /*isError=*/true);
  StringRef outcome = strict ? "--strict allows no fallback" : "falls back to the CPU";
  add(op, "cannot run on " + targets[device].name() + ", and " + outcome + ": " + reason, strict);
}

void Fallbacks::addSaving(Operation *op, int64_t device) {
  add(op,
      "stays on the CPU, because its transfers would cost more than " + targets[device].name() +
          " saves; --place or --strict moves it",
      /*isError=*/false);
}

LogicalResult Fallbacks::report(Operation *function) const {
  MLIRContext *context = function->getContext();
  SmallVector<Attribute> lines;
  for (const auto &[finding, locations] : places) {
    std::string count =
        locations.size() == 1 ? " " : " (" + std::to_string(locations.size()) + " ops) ";
    std::string text = finding.name + count + finding.text;
    if (finding.isError) {
      emitError(locations.front(), text);
      continue;
    }
    emitWarning(withMembers(locations.front(), locations), text);
    lines.push_back(StringAttr::get(context, text));
  }
  if (!lines.empty())
    function->setAttr(kFallbacksAttr, ArrayAttr::get(context, lines));
  return success(lines.size() == places.size());
}

} // namespace ingot
