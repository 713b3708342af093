// What passes and the driver know about a device: the questions that every back end answers.

#ifndef INGOT_LIB_TARGETS_TARGET_H
#define INGOT_LIB_TARGETS_TARGET_H

#include "dialects/plan/PlanOps.h"

namespace ingot {

/// How a target wants the operands of an anchor op laid out.
struct Layout {
  bool channelsLast = false;
  /// The width of the column panels that a contraction's second operand is packed in; zero to
  /// leave it as it is.
  int64_t panelWidth = 0;
  /// How many neighbours along the depth lie together in each column of a panel.
  int64_t interleave = 1;
  /// Whether one operand of a product of bytes must be signed, and the other unsigned.
  bool oppositeSigns = false;
  /// Whether a convolution's padding is stored around its input, and not tested for at each tap.
  bool storePadding = false;
  /// A contraction's depth, or a convolution's channels in each group, are padded with zeros to a
  /// multiple of this.
  int64_t depthMultiple = 1;
  /// Whether a convolution of one group, with no dilation, becomes one of stride 1 over pixels that
  /// each hold a whole stride of the input, so that few channels need little padding.
  bool foldStrides = false;
  /// The size of the filter of a `graph.winograd` that should replace the convolution, or zero.
  int64_t winograd = 0;
};

/// How much work one launch of a kernel is: `tasks` are chunks of a loop on a CPU, and blocks of a
/// grid on a GPU. The first fields are those of `abi::Launch`.
struct LaunchShape {
  Dim tasks = 1;
  int64_t grain = 1;
  Dim scratchBytes = 0;
  Dim series = 0;
  /// Of each block on a GPU.
  int64_t threads = 0, sharedBytes = 0;
};

/// A function that a kernel was compiled to.
struct Entry {
  std::string name;
  LaunchShape shape;
};
using Entries = SmallVector<Entry, 1>;

/// Rough figures from which placement compares devices. Rates are for a second.
struct Speeds {
  double multiplyAdds = 0;
  /// Of elementwise ops, pools and reductions.
  double steps = 0;
  /// To and from the device's own memory.
  double bytes = 0;
  double launchSeconds = 0;
  /// Between that memory and another device's, and what starting such a copy takes.
  double transferBytes = 0, transferSeconds = 0;
};

class RegionTarget;

class Target {
public:
  virtual ~Target() = default;

  /// As the command line spells it.
  virtual StringRef name() const = 0;

  /// Null unless the device takes whole regions, and not one fusion at a time.
  virtual const RegionTarget *takesRegions() const { return nullptr; }

  /// Why the target has no kernel for `op`, or nothing if it has one.
  virtual std::optional<std::string> whyUnsupported(Operation *op) const = 0;

  /// The widest symmetric weights that products of bytes multiply at full speed.
  virtual int64_t fastWeightBits() const { return 8; }

  /// For operands of this type.
  virtual Speeds speeds(Type element) const = 0;

  virtual Layout chooseLayout(Operation *anchor) const = 0;

  /// Chooses the generator and the tiles of a fusion whose operands are laid out as it asked.
  virtual DictionaryAttr schedule(graph::FusionOp fusion) const = 0;

  /// Emits a scheduled kernel's code at `builder`. A launch of the kernel launches each entry in
  /// turn, so one that suits only some sizes has no tasks for the others. Their arguments are one
  /// word each: the first of the kernel's fault messages, its inputs, its outputs and its symbols.
  virtual FailureOr<Entries> generate(plan::KernelOp kernel, OpBuilder &builder) const = 0;
};

} // namespace ingot

#endif // INGOT_LIB_TARGETS_TARGET_H
