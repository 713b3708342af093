// Words the reports of fallbacks.

#include "passes/place/Fallbacks.h"
#include "dialects/graph/Devices.h"

namespace ingot {

void Fallbacks::add(Operation *op, const std::string &reason) {
  places[{op->getName().stripDialect(), reason}].push_back(op->getLoc());
}

LogicalResult Fallbacks::report(Operation *function, const Target &preferred, bool strict) const {
  MLIRContext *context = function->getContext();
  SmallVector<Attribute> lines;
  if (auto earlier = function->getAttrOfType<ArrayAttr>(kFallbacksAttr))
    llvm::append_range(lines, earlier);
  for (const auto &[key, locations] : places) {
    auto [name, reason] = key;
    std::string count =
        locations.size() == 1 ? "" : " (" + std::to_string(locations.size()) + " ops)";
    std::string text = (name + count + " cannot run on " + preferred.name()).str();
    if (strict) {
      emitError(locations.back()) << text << ", and --strict allows no fallback: " << reason;
      continue;
    }
    text += ", and falls back to the CPU: " + reason;
    emitWarning(locations.back(), text);
    lines.push_back(StringAttr::get(context, text));
  }
  if (!lines.empty())
    function->setAttr(kFallbacksAttr, ArrayAttr::get(context, lines));
  return failure(strict && !places.empty());
}

} // namespace ingot
