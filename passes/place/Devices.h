// How placement records its choices for the passes after it. The host is left unmarked.

#ifndef INGOT_PASSES_PLACE_DEVICES_H
#define INGOT_PASSES_PLACE_DEVICES_H

#include "dialects/graph/GraphOps.h"

namespace ingot {

/// On an op or a fusion: the logical device that computes it. On `graph.read_state`: the one that
/// keeps the state.
inline constexpr StringLiteral kDeviceAttr = "graph.device";
/// On a branch or a loop: the device that keeps each result.
inline constexpr StringLiteral kDevicesAttr = "graph.devices";
/// On a function: a line for each kind of op that the preferred device could not take.
inline constexpr StringLiteral kFallbacksAttr = "graph.fallbacks";

inline int64_t placeOf(Operation *op) {
  auto device = op->getAttrOfType<IntegerAttr>(kDeviceAttr);
  return device ? device.getInt() : 0;
}

inline void placeOn(Operation *op, int64_t device) {
  if (device)
    op->setAttr(kDeviceAttr, mlir::Builder(op).getI64IntegerAttr(device));
}

inline int64_t placeOfResult(Operation *op, size_t result) {
  auto devices = op->getAttrOfType<DenseI64ArrayAttr>(kDevicesAttr);
  return devices && result < size_t(devices.size()) ? devices[result] : placeOf(op);
}

} // namespace ingot

#endif // INGOT_PASSES_PLACE_DEVICES_H
