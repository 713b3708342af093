// Computes any element of any value in a kernel's body.
//
// Asking for an element of an op asks for elements of its operands, down to loads of the kernel's
// inputs. That is all there is to fusion: for `relu(transpose(x))`, element [i, j] is one load of
// x[j, i] and one maximum. Views only change the index.
//
// A generator that computes the anchor in its own way, such as by register tiles, hands each of its
// elements to `finish`, which applies the rest of the kernel.

#ifndef INGOT_LIB_TARGETS_COMMON_ELEMENTS_H
#define INGOT_LIB_TARGETS_COMMON_ELEMENTS_H

#include "dialects/graph/GraphOps.h"
#include "lib/targets/common/Emitter.h"

namespace ingot::codegen {

/// The message for a fault of `op`: the text before the offending value, and the text after it.
std::pair<std::string, std::string> describeFault(Operation *op);

/// The index that element `index` of a broadcast result reads in an operand of `shape`.
Shape broadcastIndex(ArrayRef<Dim> index, ArrayRef<Dim> shape);

class Elements {
public:
  /// Records that the kernel's `ordinal`th op that can fail has failed, with an i64 `value`.
  using FaultHandler = std::function<void(int64_t ordinal, Value value)>;

  Elements(Emitter &e, Block &body, ArrayRef<Value> inputs, Value output, FaultHandler onFault);

  /// A scalar, or a vector if the element differs between the lanes of `index`.
  Value at(Value tensor, ArrayRef<Dim> index);
  /// The memory of the input that `tensor` is a view of.
  Buffer memoryBehind(Value tensor) const;
  /// Where the vector at `index` starts, if its lanes are neighbours in the memory of an input.
  std::optional<Buffer> locate(Value tensor, ArrayRef<Dim> index);
  /// An image's element at `source`, in the batch and channel of `index`, or `fill` in padding. It
  /// loads the nearest pixel either way, which takes no branch, so the image must not be empty.
  Value atOrFill(Value image, const graph::Window &window, ArrayRef<Dim> index,
                 ArrayRef<Dim> source, Value fill);

  /// An `element` of a product's `operand` in the type that it is multiplied in.
  Value widen(Operation *product, Value operand, Value element);

  Buffer outputMemory() const;
  /// Element `index` of `indices` as an i64 in [0, extent). One out of range is a fault of `op`.
  Value checkedIndex(Operation *op, Value indices, ArrayRef<Dim> index, const Dim &extent);

  /// As `leaderOf` finds it.
  Value leader() const { return leading; }
  /// Stores what becomes of the leader's element at `index`.
  void finish(ArrayRef<Dim> index, Value element);

private:
  Value compute(Operation *op, ArrayRef<Dim> index);
  Value single(Value tensor);
  Value perLane(Value tensor, ArrayRef<Dim> index);
  void faultIf(Operation *op, Value condition, Value value);

  Value extents(graph::ExtentsOp op, ArrayRef<Dim> index);
  Value concat(graph::ConcatOp op, ArrayRef<Dim> index);
  Value concat(ValueRange inputs, ArrayRef<Dim> index, int64_t axis, const Dim &start);
  Value pad(graph::PadOp op, ArrayRef<Dim> index);
  Value gather(graph::GatherOp op, ArrayRef<Dim> index);
  Value oneHot(graph::OneHotOp op, ArrayRef<Dim> index);
  Value reduce(Operation *op, ArrayRef<Dim> index);
  Value matmul(graph::MatMulOp op, ArrayRef<Dim> index);
  Value conv(graph::ConvOp op, ArrayRef<Dim> index);
  Value pool(Operation *op, ArrayRef<Dim> index);

  Emitter &e;
  Block &body;
  Values inputs;
  Value output;
  FaultHandler onFault;
  Value leading;
  /// The leader's element, while `finish` runs.
  Value provided;
  DenseMap<Value, SmallVector<std::pair<Shape, Value>, 1>> known;
};

} // namespace ingot::codegen

#endif // INGOT_LIB_TARGETS_COMMON_ELEMENTS_H
