// Where ops run and where values lie. Logical devices are numbered, and the host is left unmarked.

#ifndef INGOT_DIALECTS_GRAPH_DEVICES_H
#define INGOT_DIALECTS_GRAPH_DEVICES_H

#include "dialects/graph/GraphOps.h"

namespace ingot {

constexpr int64_t kHost = 0;

/// On an op or a fusion: the device that computes it. On a constant, a function's argument or an op
/// that reads or writes state: the one that holds it.
inline constexpr StringLiteral kDeviceAttr = "graph.device";
/// On a branch or a loop: the device that keeps each result.
inline constexpr StringLiteral kDevicesAttr = "graph.devices";
/// On a module: what users call each device.
inline constexpr StringLiteral kDeviceNamesAttr = "graph.device_names";
/// On a function: all its transfers are explicit, which the verifier proves from then on.
inline constexpr StringLiteral kPlacedAttr = "graph.placed";
/// On a function, until it is placed: the device of each of the user's pins.
inline constexpr StringLiteral kPinnedAttr = "graph.pinned";
/// On a function: a line for each kind of op that the preferred device did not take.
inline constexpr StringLiteral kFallbacksAttr = "graph.fallbacks";

int64_t placeOf(Operation *op);
void placeOn(Operation *op, int64_t device);
int64_t placeOfResult(Operation *op, size_t result);

/// The device whose memory holds `value`.
int64_t homeOf(Value value);
/// The result of the branch or the loop that an operand becomes, or null.
Value receiverOf(OpOperand &use);
/// The device on which an operand must lie. Nothing for that of a transfer or a return.
std::optional<int64_t> demandOf(OpOperand &use);

/// "cuda:1", by the module around `op`, or "device 2" if that has no names.
std::string nameDevice(Operation *op, int64_t device);

/// `location`, for an op that the user wants on `device`. A pin lies in the location because every
/// rewrite hands that on to the ops that it makes.
Location withPin(Location location, int64_t device);
std::optional<int64_t> pinOf(Operation *op);

/// Removes every mark of this file, pins included, from `root` and the ops in it.
void forgetDevices(Operation *root);

} // namespace ingot

#endif // INGOT_DIALECTS_GRAPH_DEVICES_H
