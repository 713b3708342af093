// Words the list of unsupported operators.

#include "lib/frontends/Unsupported.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ingot::frontends {

void UnsupportedOps::add(const Twine &op, const Twine &node) {
  Uses &uses = found[op.str()];
  if (uses.count++ == 0)
    uses.first = node.str();
}

LogicalResult UnsupportedOps::report(Location location) const {
  if (found.empty())
    return success();
  SmallVector<std::string> entries;
  for (const auto &[name, uses] : found)
    entries.push_back(llvm::formatv("{0} ({1} {2}'{3}')", name, uses.count,
                                    uses.count == 1 ? "node, " : "nodes, first ", uses.first));
  return emitError(location) << found.size()
                             << (found.size() == 1 ? " operator is" : " operators are")
                             << " not supported: " << llvm::join(entries, ", ");
}

} // namespace ingot::frontends
