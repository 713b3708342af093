// Matrix products whose operands may be vectors.

#include "lib/frontends/compose/Products.h"

namespace ingot::frontends {
using namespace graph;
using graph::Builder;

Value asLeftMatrix(Site &site, Builder &b, Value lhs) {
  return site.requireRank(lhs, 1, "'A'") ? b.expandToRank(lhs, 2) : nullptr;
}

Value asRightMatrix(Site &site, Builder &b, Value rhs) {
  if (!site.requireRank(rhs, 1, "'B'"))
    return {};
  return rankOf(rhs) == 1 ? b.reshape(rhs, {shapeOf(rhs)[0], 1}) : rhs;
}

Value dropVectorAxes(Builder &b, Value product, Value lhs, Value rhs) {
  if (!product)
    return {};
  Shape shape(shapeOf(product));
  if (rankOf(lhs) == 1)
    shape.erase(shape.end() - 2);
  if (rankOf(rhs) == 1)
    shape.pop_back();
  return b.reshape(product, shape);
}

Value multiplyMatrices(Site &site, Builder &b, Value lhs, Value rhs) {
  Value left = asLeftMatrix(site, b, lhs), right = asRightMatrix(site, b, rhs);
  return dropVectorAxes(b, b.create<MatMulOp>(left, right), lhs, rhs);
}

} // namespace ingot::frontends
