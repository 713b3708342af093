// Builds fused locations, and takes them apart.

#include "passes/Provenance.h"
#include "dialects/graph/Devices.h"

namespace ingot {

/// Or a long chain of merges would take quadratic memory.
constexpr size_t kMostNames = 64;

static void flatten(Location location, llvm::SetVector<Location> &parts) {
  if (auto fused = dyn_cast<FusedLoc>(location))
    for (Location part : fused.getLocations())
      flatten(part, parts);
  else
    parts.insert(location);
}

void inheritNames(Operation *heir, ArrayRef<Operation *> replaced) {
  // Another node's name would pass for its own.
  if (!heir->getLoc()->findInstanceOf<NameLoc>())
    return;
  llvm::SetVector<Location> parts;
  flatten(heir->getLoc(), parts);
  for (Operation *op : replaced)
    flatten(op->getLoc(), parts);
  Location all = FusedLoc::get(heir->getContext(), parts.getArrayRef().take_front(kMostNames));
  std::optional<int64_t> pin = pinOf(heir);
  heir->setLoc(pin ? withPin(all, *pin) : all);
}

SmallVector<graph::Origin> originsOf(Location location) {
  llvm::SetVector<Location> parts;
  flatten(location, parts);
  return llvm::map_to_vector(parts, graph::Origin::of);
}

Location withMembers(Location location, ArrayRef<Location> members) {
  auto list = llvm::map_to_vector(members, [](Location one) { return Attribute(one); });
  return FusedLoc::get(location.getContext(), location,
                       ArrayAttr::get(location.getContext(), list));
}

SmallVector<Location> membersOf(Location location) {
  SmallVector<Location> members;
  if (auto fused = dyn_cast<FusedLocWith<ArrayAttr>>(location))
    for (Attribute member : fused.getMetadata())
      if (auto one = dyn_cast<LocationAttr>(member))
        members.push_back(one);
  return members;
}

} // namespace ingot
