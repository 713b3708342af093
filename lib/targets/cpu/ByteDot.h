// Exact sums of four products of bytes in each 32-bit lane, by whatever instructions a CPU has.

#ifndef INGOT_LIB_TARGETS_CPU_BYTEDOT_H
#define INGOT_LIB_TARGETS_CPU_BYTEDOT_H

#include "lib/targets/common/Emitter.h"
#include "lib/targets/cpu/Machine.h"

namespace ingot::cpu {

constexpr int64_t kBytesPerLane = 4;

/// In the order of their speed. Schedules hold these numbers.
enum class ByteDot : uint8_t {
  /// Widens to 16 bits, in generic vector operations.
  Portable = 1,
  /// Widens to 16 bits for `vpmaddwd`.
  Words,
  /// `vpmaddubsw`, whose sums of two products saturate at 16 bits.
  Pairs,
  /// `vpdpbusd`.
  Quads,
};

/// The fastest that `machine` has. `Pairs` needs `pairsAreSafe`.
ByteDot chooseByteDot(const Machine &machine, bool pairsAreSafe);
/// Whether no two neighbours among signed `weights` can saturate `vpmaddubsw`.
bool arePairsSafe(ArrayRef<char> weights);
/// The vector registers that a tile needs besides its accumulators.
int64_t countWorkingRegisters(ByteDot dot, int64_t vectors);

/// Adds to each i32 lane of `sums` the products of that lane's four bytes in the other two.
Value addByteProducts(codegen::Emitter &e, ByteDot dot, Value sums, Value unsignedBytes,
                      Value signedBytes);

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_BYTEDOT_H
