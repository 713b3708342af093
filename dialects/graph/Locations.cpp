// Converts between origins and MLIR locations.

#include "dialects/graph/Locations.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/Support/Path.h"

namespace ingot::graph {

Origin Origin::of(Location location) {
  Origin origin;
  if (auto node = location->findInstanceOf<NameLoc>()) {
    origin.node = node.getName().str();
    location = node.getChildLoc();
    if (auto path = dyn_cast<NameLoc>(location))
      origin.modulePath = path.getName().str();
  }
  if (auto source = location->findInstanceOf<FileLineColRange>()) {
    origin.file = source.getFilename().str();
    origin.line = source.getStartLine();
    origin.column = source.getStartColumn();
  }
  return origin;
}

Location Origin::toLocation(MLIRContext *context) const {
  Location location = UnknownLoc::get(context);
  if (!file.empty())
    location = FileLineColLoc::get(context, file, line, column);
  if (!modulePath.empty())
    location = NameLoc::get(StringAttr::get(context, modulePath), location);
  if (!node.empty() || !modulePath.empty())
    location = NameLoc::get(StringAttr::get(context, node), location);
  return location;
}

std::string Origin::source() const {
  std::string text = file;
  if (line)
    text += ":" + std::to_string(line);
  if (line && column)
    text += ":" + std::to_string(column);
  return text;
}

std::string Origin::scope() const {
  std::string text = modulePath.empty() ? "" : "module " + modulePath;
  if (!node.empty())
    text += (text.empty() ? "node " : ", node ") + node;
  return text;
}

std::string Origin::str() const {
  std::string place = line ? llvm::sys::path::filename(source()).str() : "";
  if (scope().empty())
    return place;
  return place.empty() ? scope() : scope() + " (" + place + ")";
}

} // namespace ingot::graph
