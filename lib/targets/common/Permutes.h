// Look-ups in a table that fits a few vector registers.

#ifndef INGOT_LIB_TARGETS_COMMON_PERMUTES_H
#define INGOT_LIB_TARGETS_COMMON_PERMUTES_H

#include "lib/targets/common/Emitter.h"

namespace ingot::codegen {

/// The entry of a `table` of 256 bytes for each lane of `bytes`. Needs `Traits::permutedLanes`.
Value lookUpInRegisters(Emitter &e, Buffer table, Value bytes);

} // namespace ingot::codegen

#endif // INGOT_LIB_TARGETS_COMMON_PERMUTES_H
