// Makes the result of a whole batch from those of the replicas, in host memory.

#ifndef INGOT_RUNTIME_GATHERING_H
#define INGOT_RUNTIME_GATHERING_H

#include "ingot/runtime.h"
#include "runtime/Manifest.h"

namespace ingot::runtime {

/// One replica's result.
struct Piece {
  const ingot_tensor *tensor;
  /// The first sample of its share of the batch.
  int64_t firstSample;
  /// What it counts for in a mean.
  double weight;
};

/// An element of a float tensor.
double loadFloat(const ingot_tensor &tensor, size_t index);
/// The only element of a float tensor.
double readSingle(const ingot_tensor &tensor);

/// Sets `shape` to the whole result's. Throws `Error` if the pieces do not fit `role`, which only a
/// malformed module makes them do. `blocks` is the value of the role's.
void gatherShape(const artifact::BatchRole &role, int64_t blocks, std::span<const Piece> pieces,
                 std::span<int64_t> shape);

/// Writes the whole result, of the shape that `gatherShape` gave. A single piece is only copied.
void gather(const artifact::BatchRole &role, int64_t blocks, std::span<const Piece> pieces,
            std::byte *whole);

} // namespace ingot::runtime

#endif // INGOT_RUNTIME_GATHERING_H
