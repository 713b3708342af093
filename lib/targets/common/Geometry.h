// What cost models and generators ask about the shapes in a kernel.

#ifndef INGOT_LIB_TARGETS_COMMON_GEOMETRY_H
#define INGOT_LIB_TARGETS_COMMON_GEOMETRY_H

#include "dialects/graph/GraphOps.h"

namespace ingot::codegen {

/// A matmul or a convolution as `batch` products of [rows, depth] and [depth,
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
/// Whether `operand` is only 4 bits of packed bytes, with no dequantize to scale them.
bool isNibbles(Value operand);

/// The value whose index space a generator covers: the anchor's result, or else the kernel's.
Value leaderOf(Block &body);
/// Whether every value is read in the order in which it lies, so that shapes do not matter.
bool isFlat(Block &body);
/// How many of the leader's last axes vectors can run along, as if they were one.
int64_t countInnerAxes(Block &body);
/// Whether the elements of each of an anchor's rows are neighbours in its input.
bool reducesInnermost(Operation *op);

/// Where the elements of a row lie: `outer` is an index whose entries on the row's axes are
/// ignored.
Shape indexInRow(ArrayRef<Dim> outer, ArrayRef<int64_t> axes, ArrayRef<Dim> inner);
/// The extents of `shape` on `axes`.
Shape extentsOn(ArrayRef<Dim> shape, ArrayRef<int64_t> axes);

} // namespace ingot::codegen

#endif // INGOT_LIB_TARGETS_COMMON_GEOMETRY_H
