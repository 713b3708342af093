// Matrix products and determinants.

#include "lib/frontends/compose/Products.h"
#include "lib/frontends/compose/Formula.h"
#include "lib/frontends/onnx/Operators.h"

namespace ingot::frontends::onnx {
using namespace graph;
using graph::Builder;
using enum Accepts;

static Value importMatMul(Node &node, Builder &b) {
  return multiplyMatrices(node, b, node.input(0), node.input(1));
}

static Value importEinsum(Node &node, Builder &b) {
  if (!node.require("equation"))
    return {};
  return einsum(node, b, node.text("equation", "").str(), node.allInputs());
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

/// One round of Gaussian elimination with partial pivoting on `[matrices, n, n]`. It clears column
/// `k` and gives the pivot, negated if rows were swapped. The rows up to `k` are left meaningless.
static Formula eliminate(Formula &matrices, Formula k, const Dim &n) {
  Builder &b = k.builder();
  Formula rows = Formula::count(b, n, 1);
  Formula sizes = matrices.gather(k, 2).abs().where(rows >= k, -1);
  Formula best = k.like(b.argsort(sizes, 1, /*descending=*/true)).slice(1, 0, 1);
  Formula pivotRow = matrices.where(rows.equals(best), 0).sum({1}), pivot = pivotRow.gather(k, 2);
  Formula swapped = matrices.unless(rows.equals(best), matrices.gather(k, 1));
  matrices = swapped - (swapped.gather(k, 2) / pivot).unless(pivot.equals(0), 0) * pivotRow;
  return pivot.where(best.equals(k), -pivot);
}

static Value importDet(Node &node, Builder &b) {
  Formula x(b, node.input(0));
  if (!node.requireRank(x, 2))
    return {};
  ArrayRef<Dim> batch = shapeOf(x).drop_back(2);
  Dim n = shapeOf(x).back(), count = product(batch);
  if (!node.checks().equal(shapeOf(x).end()[-2], n, "the matrices must be square"))
    return node.fail("the matrices must be square, but the input is {0}", typeOf(x).str());
  if (n == 0)
    return x.like(1).broadcast(batch);

  // The product of the first pivots can leave the range of f32 where that of all does not.
  Formula wide = x.toF64().reshape({count, n, n}), first = Formula::of(b, 0).reshape({1});
  SmallVector<Value> initial{first, wide, wide.like(1).broadcast({count, 1, 1})};
  auto round = [&](ValueRange carried) -> SmallVector<Value> {
    Formula k(b, carried[0]), matrices(b, carried[1]);
    Formula determinant = eliminate(matrices, k, n) * carried[2];
    return {(k + 1 < n).reshape({}), k + 1, matrices, determinant};
  };
  FailureOr<SmallVector<Value>> results = b.loop(Formula::of(b, n) > 0, initial, round);
  return failed(results) ? nullptr : b.cast(b.reshape(results->back(), batch), elementOf(x));
}

static constexpr Operator kOperators[] = {
    {"Det", 11, 1, Floats, importDet},
    {"Einsum", 12, {1, kAnyNumber}, Numbers, importEinsum},
    {"Gemm", 1, {2, 3}, Numbers, importGemm},
    {"MatMul", 1, 2, Numbers, importMatMul},
};

ArrayRef<Operator> productOperators() { return kOperators; }

} // namespace ingot::frontends::onnx
