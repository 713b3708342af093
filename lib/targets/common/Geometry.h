// What cost models and generators ask about the shapes in a kernel.

#ifndef INGOT_LIB_TARGETS_COMMON_GEOMETRY_H
#define INGOT_LIB_TARGETS_COMMON_GEOMETRY_H

#include "dialects/graph/GraphOps.h"

namespace ingot::codegen {

/// A matmul or a channels-last convolution as `batch` products of [rows, depth] and [depth,
/// columns].
struct ContractionSizes {
  explicit ContractionSizes(Operation *op);

  Shape batch;
  /// The result's axes that make up the rows.
  Shape rowAxes;
  Dim rows, depth, columns;
};

/// The op that marks `operand` as packed in panels, or null.
graph::UnpackOp findPanels(Value operand);
/// Whether the kernel computes `operand` as it reads it: it dequantizes, or takes 4 bits of a byte.
bool isDecoded(Value operand);

/// The value whose index space a generator covers: the anchor's result, or else the kernel's.
Value leaderOf(Block &body);
/// Whether every value is read in the order in which it lies, so that shapes do not matter.
bool isFlat(Block &body);
/// How many of the leader's last axes vectors can run along, as if they were one.
int64_t countInnerAxes(Block &body);
/// Whether the elements of each of an anchor's rows are neighbours in its input.
bool reducesInnermost(Operation *op);

} // namespace ingot::codegen

#endif // INGOT_LIB_TARGETS_COMMON_GEOMETRY_H
