// Turns tensors that share memory, and writes to them, into pure ops.
//
// Tensors that alias share a Storage, which holds the present value of the first of them. Each of
// the others remembers the graph ops that made it from that one:
//
//   row = x[1]       steps: slice, reshape
//   row.add_(1)      x is now concat(x[:1], reshape(row + 1), x[2:]): the steps, undone
//   x.mul_(2)
//   return row       the steps, repeated on the new x
//
// So the importer of a view says only how to read it.

#ifndef INGOT_LIB_FRONTENDS_TORCH_ALIASES_H
#define INGOT_LIB_FRONTENDS_TORCH_ALIASES_H

#include "lib/frontends/torch/Number.h"

namespace ingot::frontends::torch {

struct TensorMeta;

/// Ops of which each takes the result of the one before as its first operand.
using Steps = SmallVector<Operation *, 2>;

/// The steps from `base` to `view`, if they only pick and arrange its elements.
std::optional<Steps> traceView(Value view, Value base);
Value repeatSteps(graph::Builder &b, Value base, ArrayRef<Operation *> steps);
/// `base`, with `update` in the places that `steps` pick.
Value writeThrough(graph::Builder &b, Value base, ArrayRef<Operation *> steps, Value update);

struct Storage {
  Value contents;
  /// How torch laid `contents` out.
  const TensorMeta *layout;
  bool isWritten = false;
};

class Tensor {
public:
  /// A tensor with a storage of its own.
  Tensor(Value value, const TensorMeta *layout)
      : shared(std::make_shared<Storage>(value, layout)), base(value), value(value) {}

  Value read(graph::Builder &b);
  /// `update` must have this tensor's type. False after a reported error.
  [[nodiscard]] bool write(graph::Builder &b, Value update);
  /// `view` as an alias of this tensor, if it was made from its value or from its storage's.
  std::shared_ptr<Tensor> aliasAs(Value view) const;

  Storage &storage() const { return *shared; }
  ArrayRef<Operation *> getSteps() const { return steps; }

private:
  std::shared_ptr<Storage> shared;
  Steps steps;
  /// `value` is current for as long as the storage holds `base`.
  Value base, value;
};

/// What a name in a graph stands for. It is neither where that has been reported as unsupported.
struct Item {
  std::shared_ptr<Tensor> tensor;
  std::optional<Number> number;
};

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_ALIASES_H
