// Finds the table entry for the target of a call.

#ifndef INGOT_LIB_FRONTENDS_TORCH_CATALOG_H
#define INGOT_LIB_FRONTENDS_TORCH_CATALOG_H

#include "lib/frontends/torch/Program.h"

namespace ingot::frontends::torch {

struct Operator;

/// For aten.add_.Tensor: the entry for add, "add", "Tensor", and in place.
struct Match {
  /// Null if the target is not supported.
  const Operator *op = nullptr;
  std::string name;
  StringRef overload;
  bool isInPlace = false;
  /// Whether it is the `_copy` form of a view.
  bool isCopy = false;
};

Match findOperator(StringRef target);

/// The user's own line, the module and the name of a call. `file` is the location of the archive.
Location locate(const Call &call, FileLineColLoc file);

/// Reports each operator that is not supported, where it is first used.
LogicalResult reportUnsupported(const Graph &graph, FileLineColLoc file);

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_CATALOG_H
