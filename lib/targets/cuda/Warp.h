// The instructions by which the threads of a warp, or of a block, work together.

#ifndef INGOT_LIB_TARGETS_CUDA_WARP_H
#define INGOT_LIB_TARGETS_CUDA_WARP_H

#include "lib/targets/common/Emitter.h"

namespace ingot::cuda {
using codegen::Buffer;
using codegen::Emitter;
using codegen::Values;

/// Waits for the whole block, and orders its accesses to memory.
void barrier(Emitter &e);
/// The same, and tells whether `condition` held for any thread.
Value barrierAny(Emitter &e, Value condition);
/// Whether `condition` holds in every lane of the warp.
Value allLanes(Emitter &e, Value condition);

enum class Shuffle : uint8_t {
  Index, ///< From the lane numbered `which`.
  Up,    ///< From `which` lanes below, or from this one where there is none.
  Xor,   ///< From the lane whose number differs in the bits of `which`.
};
/// Another lane's `value`, which is any scalar. The whole warp must take part.
Value shuffle(Emitter &e, Shuffle kind, Value value, const Dim &which);

/// Starts to copy a chunk from global to shared memory. Unless `isValid`, which may be null, it
/// writes zeros and reads nothing.
void copyAsync(Emitter &e, Buffer to, Buffer from, Value isValid);
/// Closes a group of this thread's copies.
void commitCopies(Emitter &e);
/// Waits until all but the last `pending` groups have landed. Others see them after a barrier.
void waitForCopies(Emitter &e, int64_t pending);

/// 2 to the power of an f32, to two units in the last place. Subnormal results are 0.
Value fastExp2(Emitter &e, Value x);

} // namespace ingot::cuda

#endif // INGOT_LIB_TARGETS_CUDA_WARP_H
