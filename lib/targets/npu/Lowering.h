// Lowers layers of integer graph ops to the TOSA ops that an Ethos-U runs exactly.
//
// A layer leads from si8 tensors to one si8 tensor, and holds every si32 value between. A layer is
// legal if it lowers, so the legality query and the lowering cannot disagree.

#ifndef INGOT_LIB_TARGETS_NPU_LOWERING_H
#define INGOT_LIB_TARGETS_NPU_LOWERING_H

#include "dialects/graph/Literal.h"
#include "lib/targets/npu/Tosa.h"

#include "llvm/Support/FormatVariadic.h"

namespace ingot::npu {

/// The end of an arithmetic layer: `clamp(rescale(sums, multipliers, shifts) + zero)`.
struct Requantization {
  /// Whether it is the same for all elements of a channel, which is the last axis.
  bool isPerChannel() const { return byPlace == nullptr; }

  Value sums;
  Scaling scaling;
  /// Multipliers that vary along other axes, in place of those of `scaling`.
  Value byPlace;
  graph::IntegerRange range;
};

/// si8 values less a zero point.
struct Centred {
  static std::optional<Centred> match(Value word);

  Value bytes;
  int64_t zero = 0;
};

Sizes staticSizes(Value graphTensor);
/// The si8 values whose bits `op` looks up in a constant table, or null.
Value matchTable(Operation *op);

class Lowering {
public:
  /// Emits a function that computes `results` from `inputs` by the layers among `ops`. Gives the
  /// reason if one of them does not fit.
  static std::optional<std::string> emit(OpBuilder &builder, Location location, StringRef name,
                                         ValueRange inputs, ArrayRef<Operation *> ops,
                                         ValueRange results);

  /// What stands for an si8 or a constant tensor of the graph.
  Value tensor(Value value);
  /// Requantizes the channels from `first` on, which `sums` holds.
  Value finish(Value sums, const Requantization &end, int64_t first = 0);
  /// Keeps every `step`th element along an axis.
  Value subsample(Value x, int64_t axis, int64_t step);

  template <typename... Arguments>
  Value refuse(const char *format, Arguments &&...arguments) {
    refusal = llvm::formatv(format, std::forward<Arguments>(arguments)...).str();
    return {};
  }

  TosaBuilder t;

private:
  Lowering(OpBuilder &builder, Location location) : t(builder, location) {}

  // These give null after `refuse`.
  Value layer(Operation *last);
  Value requantized(graph::CastOp op);
  Value arithmetic(const Requantization &end);
  Value word(Value value);
  Value extremum(Operation *op);
  Value table(graph::GatherOp op);
  Value gather(graph::GatherOp op);
  Value slice(graph::SliceOp op);
  Value pad(graph::PadOp op);
  Value broadcast(graph::BroadcastOp op);

  DenseMap<Value, Value> lowered;
  std::string refusal;
};

/// A convolution or a matmul with its bias, which may be null.
Value lowerProduct(Lowering &lowering, Operation *op, Value bias, const Requantization &end);
Value lowerSum(Lowering &lowering, graph::ReduceSumOp op, const Requantization &end);
Value lowerMaxPool(Lowering &lowering, graph::MaxPoolOp op);
Value lowerMaximum(Lowering &lowering, graph::ReduceMaxOp op);

} // namespace ingot::npu

#endif // INGOT_LIB_TARGETS_NPU_LOWERING_H
