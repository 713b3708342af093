// What passes know about a device that has a compiler of its own, and takes many layers at once.

#ifndef INGOT_LIB_TARGETS_REGIONTARGET_H
#define INGOT_LIB_TARGETS_REGIONTARGET_H

#include "lib/targets/Target.h"

#include "llvm/ADT/SetVector.h"

namespace ingot {

/// Why a device cannot run something, or nothing if it can.
using Refusal = std::optional<std::string>;

/// Ops that a device runs together or not at all, such as a convolution with its requantization.
struct DeviceLayer {
  Operation *last() const { return ops.back(); }

  /// Each follows its operands. Constants are among them, and only the last one's result is stored.
  llvm::SetVector<Operation *> ops;
  llvm::SetVector<Value> inputs;
  /// The op that names the layer in a report.
  Operation *principal = nullptr;
  Refusal refusal;
  /// What it would cost the host, in multiply-adds. Zero if the host gets it for nothing.
  double work = 0;
};

/// Regions lie in the host's memory. `generate` is given one region as a kernel.
class RegionTarget : public Target {
public:
  /// The dialects that the answers below are worked out in.
  virtual void getDependentDialects(DialectRegistry &registry) const = 0;

  /// The layer that ends in `last`. Layers may share ops, which each then computes for itself.
  virtual DeviceLayer matchLayer(Operation *last) const = 0;

  /// What it costs to launch a region whose inputs and results have `bytes`, in
  /// `DeviceLayer::work`.
  virtual double launchCost(int64_t bytes) const = 0;

  /// Why the device's compiler does not take a region, each of whose layers seemed to fit. Fails
  /// after reporting that it cannot tell.
  virtual FailureOr<Refusal> whyRefused(plan::KernelOp region) const = 0;

  const RegionTarget *takesRegions() const final { return this; }
  Refusal whyUnsupported(Operation *op) const final { return matchLayer(op).refusal; }
  Speeds speeds(Type) const final { return {}; }
  DictionaryAttr schedule(graph::FusionOp) const final { return {}; }
};

} // namespace ingot

#endif // INGOT_LIB_TARGETS_REGIONTARGET_H
