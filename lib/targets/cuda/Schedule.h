// The GPU's schedules, and what chooses them.

#ifndef INGOT_LIB_TARGETS_CUDA_SCHEDULE_H
#define INGOT_LIB_TARGETS_CUDA_SCHEDULE_H

#include "lib/targets/Target.h"
#include "lib/targets/common/Geometry.h"
#include "lib/targets/cuda/Gpu.h"

namespace ingot::cuda {

enum class Generator : uint8_t { Elements, Rows, Gemm, Depthwise, Attention, Scan, Sort, Scatter };

/// A field that a generator does not use is zero.
struct Schedule {
  Generator generator = Generator::Elements;
  /// In a block.
  int64_t threads = 0;
  /// The neighbouring elements that a thread loads or stores at once.
  int64_t lanes = 0;
  /// Rows and scan: the threads that share a row.
  int64_t along = 0;
  /// A block's tile. Attention has queries as rows and keys as columns; a depthwise convolution has
  /// as columns the neighbouring pixels of one thread.
  int64_t rows = 0, columns = 0;
  /// GEMM: the rows of one warp's part of the tile.
  int64_t warpRows = 0;
  /// GEMM: the chunks along the depth in one stage, and the stages in shared memory.
  int64_t chunks = 0, stages = 0;
  /// GEMM: 1 to round f32 operands to TF32.
  int64_t tf32 = 0;
  /// GEMM, rows and attention: a sum is split among as many blocks as keep the grid within
  /// `blocks`, but no more than `splits`. That is decided for each call, so that dynamic shapes
  /// fill the chip too.
  int64_t splits = 0, blocks = 0;
  /// GEMM: the rows from which this schedule takes over from the one before.
  int64_t fromRows = 0;

  /// Among how many blocks each of `sums` is split.
  Dim splitsFor(const Dim &sums) const;
  int64_t warpColumns() const { return columns / (threads / kWarpSize / (rows / warpRows)); }
};

/// One schedule; or for a GEMM whose rows are dynamic, a few, from the fewest rows to the most.
using Schedules = SmallVector<Schedule, 1>;

/// Each schedule holds the next under the name `larger`.
DictionaryAttr writeSchedules(ArrayRef<Schedule> schedules, MLIRContext *context);
/// Empty if the attribute is not that of a GPU.
Schedules readSchedules(DictionaryAttr attribute);

/// The largest power of two up to `limit` that provably divides `extent`.
int64_t lanesDividing(const Dim &extent, int64_t limit);

/// Why `op` has no flash kernel, if it has none.
std::optional<std::string> whyNotFlash(graph::AttentionOp op);

Layout chooseLayout(Operation *anchor);
Schedules chooseSchedules(const Gpu &gpu, Block &body, bool allowsTf32);
/// The tiles of a contraction whose second operand is depth-major.
Schedules chooseTiles(const Gpu &gpu, Operation *op, bool allowsTf32);

} // namespace ingot::cuda

#endif // INGOT_LIB_TARGETS_CUDA_SCHEDULE_H
