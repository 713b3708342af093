// Builds, validates and writes programs in MLIR's TOSA dialect.

#ifndef INGOT_LIB_TARGETS_NPU_TOSA_H
#define INGOT_LIB_TARGETS_NPU_TOSA_H

#include "dialects/graph/GraphOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot::npu {

inline constexpr int64_t kMaxRank = 6;
using Sizes = SmallVector<int64_t, kMaxRank>;

inline ArrayRef<int64_t> sizesOf(Value tensor) {
  return cast<RankedTensorType>(tensor.getType()).getShape();
}

/// `(x - inputZero) * multiplier / 2^shift + outputZero`, with one multiplier and shift, or with
/// one for each place of the last axis.
struct Scaling {
  std::vector<int32_t> multipliers{1 << 30};
  std::vector<int8_t> shifts{30};
  int64_t inputZero = 0, outputZero = 0;
};

/// How a window moves over `[batch, height, width, channels]`. It must end where the padding does.
struct Sliding {
  /// Top, bottom, left and right.
  std::array<int64_t, 4> pads{};
  std::array<int64_t, 2> taps{1, 1}, strides{1, 1}, dilations{1, 1};
};

/// Infers result types, and leaves out what would change nothing.
class TosaBuilder {
public:
  TosaBuilder(OpBuilder &builder, Location location) : builder(builder), location(location) {}
  void setLocation(Location next) { location = next; }

  Value constant(ArrayRef<int8_t> numbers, ArrayRef<int64_t> sizes);
  Value constant(ArrayRef<int32_t> numbers, ArrayRef<int64_t> sizes);

  Value reshape(Value x, ArrayRef<int64_t> sizes);
  Value transpose(Value x, ArrayRef<int64_t> order);
  Value slice(Value x, ArrayRef<int64_t> starts, ArrayRef<int64_t> sizes);
  Value slice(Value x, int64_t axis, int64_t start, int64_t count);
  /// Negative amounts remove elements.
  Value pad(Value x, ArrayRef<int64_t> before, ArrayRef<int64_t> after, int64_t fill);
  Value concat(ArrayRef<Value> parts, int64_t axis);
  Value tile(Value x, int64_t axis, int64_t times);

  /// Operands broadcast as in NumPy.
  enum class Binary : uint8_t { Add, Sub, Max, Min };
  Value binary(Binary kind, Value lhs, Value rhs);
  /// The product of two i32 tensors, divided by 2^shift with ties up.
  Value mul(Value lhs, Value rhs, int64_t shift = 0);
  /// Gives an integer of `bits`, with saturation.
  Value rescale(Value x, const Scaling &scaling, unsigned bits);
  Value clamp(Value x, graph::IntegerRange range);
  /// `entries` start with that for -128.
  Value table(Value x, ArrayRef<int8_t> entries);

  /// The filter is `[outputs, height, width, channels]`, or with `isDepthwise`, `[height, width,
  /// channels, outputs for each]`.
  Value conv(Value x, int64_t zero, Value filter, int64_t filterZero, Value bias,
             const Sliding &sliding, bool isDepthwise);
  Value maxPool(Value x, const Sliding &sliding);

  /// A copy of bytes that Vela merges with neither its writers nor its readers.
  Value isolate(Value x);

private:
  template <typename Op, typename... Arguments>
  Value create(ArrayRef<int64_t> sizes, Type element, Arguments &&...arguments);
  Value single(int64_t number, Type element);
  Value shape(ArrayRef<int64_t> sizes);
  /// `amounts` are those before and after each axis from `first` on.
  Value extend(Value x, int64_t first, ArrayRef<int64_t> amounts, int64_t fill);
  Sizes alignRanks(Value &lhs, Value &rhs);

  OpBuilder &builder;
  Location location;
};

void registerCodeGeneration(DialectRegistry &registry);

/// What upstream's verifier and validation pass hold against `module`, as TOSA 1.0 in the integer
/// profile.
std::optional<std::string> findTosaDefect(ModuleOp module);

/// A TOSA 1.0 flatbuffer of a function that `TosaBuilder` filled. Its inputs are named `input0` and
/// so on, and its results `output0` and so on.
std::string serializeTosa(func::FuncOp function);

} // namespace ingot::npu

#endif // INGOT_LIB_TARGETS_NPU_TOSA_H
