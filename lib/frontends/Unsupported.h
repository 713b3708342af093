// Collects the operators of a model that its importer lacks, to list them all in one error.

#ifndef INGOT_LIB_FRONTENDS_UNSUPPORTED_H
#define INGOT_LIB_FRONTENDS_UNSUPPORTED_H

#include "dialects/graph/Dim.h"

#include "mlir/IR/Location.h"
#include "llvm/ADT/MapVector.h"

#include <map>

namespace ingot::frontends {

class UnsupportedOps {
public:
  void add(const Twine &op, const Twine &node);
  /// Fails if there are any.
  LogicalResult report(Location location) const;

private:
  struct Uses {
    std::string first;
    int64_t count = 0;
  };

  llvm::MapVector<std::string, Uses, std::map<std::string, unsigned>> found;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_UNSUPPORTED_H
