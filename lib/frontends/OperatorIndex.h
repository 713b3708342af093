// Finds an importer's operators by name.

#ifndef INGOT_LIB_FRONTENDS_OPERATORINDEX_H
#define INGOT_LIB_FRONTENDS_OPERATORINDEX_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace ingot::frontends {

/// Each row of `tables` lists its `names` with spaces between them.
template <typename Operator, typename Tables>
llvm::StringMap<const Operator *> indexOperators(const Tables &tables) {
  llvm::StringMap<const Operator *> index;
  for (llvm::ArrayRef<Operator> table : tables)
    for (const Operator &op : table)
      for (llvm::StringRef name : llvm::split(op.names, ' '))
        if (!index.try_emplace(name, &op).second)
          llvm::reportFatalInternalError("two importers claim " + name);
  return index;
}

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_OPERATORINDEX_H
