// How much arithmetic an op does.

#ifndef INGOT_DIALECTS_GRAPH_WORK_H
#define INGOT_DIALECTS_GRAPH_WORK_H

#include "dialects/graph/GraphOps.h"

namespace ingot::graph {

/// The product of `extents`, with dynamic ones at a typical size.
double estimateCount(ArrayRef<Dim> extents);

/// Whether `op` is a matmul, a convolution or attention.
bool isProduct(Operation *op);
/// Sizes whose product is the number of `op`'s multiply-adds.
Shape factorMultiplyAdds(Operation *op);
double countMultiplyAdds(Operation *op);

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_WORK_H
