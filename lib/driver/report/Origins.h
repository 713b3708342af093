// How the page's data refers to the nodes of the user's model.

#ifndef INGOT_LIB_DRIVER_REPORT_ORIGINS_H
#define INGOT_LIB_DRIVER_REPORT_ORIGINS_H

#include "lib/driver/Sites.h"
#include "lib/support/Printable.h"

#include "llvm/Support/JSON.h"

#include <map>

namespace ingot::driver::report {

/// All text from a model or a profile passes through this, so that the page shows a name as the
/// terminal does: valid UTF-8, with nothing in it that hides or reorders its neighbours.
inline std::string text(StringRef raw) { return support::printable(raw); }

class Origins {
public:
  /// Its index in `list`.
  size_t numberOf(const graph::Origin &origin) {
    std::array key{origin.node, origin.modulePath, sourceLine(origin)};
    auto [entry, isNew] = numbers.try_emplace(key, list.size());
    if (isNew)
      list.push_back(llvm::json::Object{
          {"node", text(key[0])}, {"module", text(key[1])}, {"source", text(key[2])}});
    return entry->second;
  }
  size_t numberOf(Location location) { return numberOf(graph::Origin::of(location)); }

  llvm::json::Array list;

private:
  std::map<std::array<std::string, 3>, size_t> numbers;
};

} // namespace ingot::driver::report

#endif // INGOT_LIB_DRIVER_REPORT_ORIGINS_H
