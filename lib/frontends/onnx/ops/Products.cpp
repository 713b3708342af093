// Matrix products.

#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

/// As in NumPy, a vector is a row on the left and a column on the right, and loses that axis again.
static Value importMatMul(Node &node, Builder &b) {
  Value lhs = node.input(0), rhs = node.input(1);
  if (!node.requireRank(lhs, 1, "'A'") || !node.requireRank(rhs, 1, "'B'"))
    return {};
  bool isRow = rankOf(lhs) == 1, isColumn = rankOf(rhs) == 1;
  Value product = b.create<MatMulOp>(b.expandToRank(lhs, 2),
                                     isColumn ? b.reshape(rhs, {shapeOf(rhs)[0], 1}) : rhs);
  if (!product)
    return {};
  Shape shape(shapeOf(product));
  if (isRow)
    shape.erase(shape.end() - 2);
  if (isColumn)
    shape.pop_back();
  return b.reshape(product, shape);
}

static Value scale(Node &node, Builder &b, Value x, StringRef name) {
  double factor = node.real(name, 1);
  if (!x || factor == 1)
    return x;
  if (isFloat(elementOf(x)))
    return b.mul(x, b.weakFloat(factor));
  if (factor != std::trunc(factor) || std::abs(factor) > INT32_MAX)
    return node.fail("'{0}' is {1}, but must be a whole number for integers", name, factor);
  return b.mul(x, b.weakInt(int64_t(factor)));
}

static Value importGemm(Node &node, Builder &b) {
  Value lhs = node.input(0), rhs = node.input(1), addend = node.input(2);
  if (rankOf(lhs) != 2 || rankOf(rhs) != 2)
    return node.fail("'A' and 'B' must be matrices, but are {0} and {1}", typeOf(lhs).str(),
                     typeOf(rhs).str());
  if (node.flag("transA"))
    lhs = b.transposeMatrix(lhs);
  if (node.flag("transB"))
    rhs = b.transposeMatrix(rhs);
  Value product = scale(node, b, b.create<MatMulOp>(lhs, rhs), "alpha");
  // As in BLAS, a beta of zero leaves C unread, even where it is not finite.
  if (node.real("beta", 1) == 0 || !addend || !product)
    return product;
  return b.add(product, scale(node, b, node.broadcastable(addend, shapeOf(product), "C"), "beta"));
}

static constexpr Operator kOperators[] = {
    {"Gemm", 1, {2, 3}, Numbers, importGemm},
    {"MatMul", 1, 2, Numbers, importMatMul},
};

ArrayRef<Operator> productOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
