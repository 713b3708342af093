// Small steps that the importers of layers and loops have in common. Each takes a null Value
// silently.

#ifndef INGOT_LIB_FRONTENDS_ONNX_OPS_PARTS_H
#define INGOT_LIB_FRONTENDS_ONNX_OPS_PARTS_H

#include "lib/frontends/onnx/Positions.h"

namespace ingot::frontends::onnx {

Value withUnitAxis(graph::Builder &b, Value x, int64_t axis);
Value withAxisMoved(graph::Builder &b, Value x, int64_t from, int64_t to);
Value backwards(graph::Builder &b, Value x, int64_t axis);
Value zerosOf(graph::Builder &b, ArrayRef<Dim> shape, Type element);

/// `value`, which must have a rank of exactly `rank`.
Value ofRank(Node &node, Value value, int64_t rank, StringRef role);
/// `value`, which must have `shape`.
Value ofShape(Node &node, graph::Builder &b, Value value, ArrayRef<Dim> shape, StringRef role);
/// `value`, which must hold integers, as si64.
Value ofIntegers(Node &node, graph::Builder &b, Value value, StringRef role);

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_OPS_PARTS_H
