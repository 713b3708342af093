// What an op's location says about where in the user's model it came from.
//
// An importer gives each op a NameLoc with the node's name. Where the exporter recorded more, that
// wraps a NameLoc with the module path, which wraps the file and line of the user's source.

#ifndef INGOT_DIALECTS_GRAPH_LOCATIONS_H
#define INGOT_DIALECTS_GRAPH_LOCATIONS_H

#include "dialects/graph/Dim.h"

#include "mlir/IR/Location.h"

namespace ingot::graph {

/// Any part may be empty.
struct Origin {
  std::string node;
  std::string modulePath;
  std::string file;
  unsigned line = 0, column = 0;

  static Origin of(Location location);
  Location toLocation(MLIRContext *context) const;

  /// "detector.py:294:20"
  std::string source() const;
  /// "module head.assign, node one_hot_2"
  std::string scope() const;
  /// Both, for a message at run time: "node one_hot_2 (detector.py:294:20)". The file is named
  /// without its folder, which means nothing where the model runs.
  std::string str() const;
};

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_LOCATIONS_H
