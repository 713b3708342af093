// One row of floats times quantized weights, as in decoding, where unpacking is most of the work.

#ifndef INGOT_LIB_TARGETS_CPU_SCALEDROW_H
#define INGOT_LIB_TARGETS_CPU_SCALEDROW_H

#include "lib/targets/cpu/Kernel.h"

namespace ingot::cpu {

/// A matrix that is dequantized from `[groups, length, columns]`, or from `[length, columns]`, with
/// a scale and a zero point that stay the same along the length. Null for any other.
graph::DequantizeOp findScaledGroups(Value matrix);

/// The vectors of one panel of the product, which starts at `firstColumn`.
Values multiplyScaledRow(Kernel &kernel, graph::DequantizeOp weights, Buffer row,
                         const Dim &firstColumn);

} // namespace ingot::cpu

#endif // INGOT_LIB_TARGETS_CPU_SCALEDROW_H
