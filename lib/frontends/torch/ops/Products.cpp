// Matrix products and other contractions.

#include "lib/frontends/compose/Products.h"
#include "lib/frontends/compose/Statistics.h"
#include "lib/frontends/torch/ops/Operands.h"

#include "llvm/ADT/StringExtras.h"

#include <numeric>

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

/// What a stack of matrices was before its batch axes were joined, or null.
static Value beforeJoining(Value stack) {
  auto joined = stack.getDefiningOp<ReshapeOp>();
  bool keepsMatrices = joined && rankOf(stack) == 3 && rankOf(joined.getInput()) > 3 &&
                       shapeOf(joined.getInput()).take_back(2) == shapeOf(stack).take_back(2);
  return keepsMatrices ? joined.getInput() : Value();
}

/// Decomposition turns a matmul into a bmm between reshapes. Multiplying in the first shape lets
/// those cancel, so that attention is recognised in the same form.
static Value multiplyStacks(Builder &b, Value lhs, Value rhs) {
  Value left = beforeJoining(lhs), right = beforeJoining(rhs);
  if (!left || !right || shapeOf(left).drop_back(2) != shapeOf(right).drop_back(2))
    return b.create<MatMulOp>(lhs, rhs);
  return b.reshape(b.create<MatMulOp>(left, right),
                   {shapeOf(lhs)[0], shapeOf(lhs)[1], shapeOf(rhs)[2]});
}

/// The first of `names` that the node has, in the type of its result.
static Value readFactor(Node &node, ArrayRef<StringRef> names) {
  node.dismiss({"out_dtype"});
  const StringRef *name = llvm::find_if(names, [&](StringRef name) { return node.has(name); });
  return node.operand(name == names.end() ? names.front() : *name, node.resultElement());
}

static Value multiply(Node &node, Builder &b, Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return {};
  return rankOf(lhs) == 3 && rankOf(rhs) == 3 ? multiplyStacks(b, lhs, rhs)
                                              : multiplyMatrices(node, b, lhs, rhs);
}

static Value importMatMul(Node &node, Builder &b) {
  Value lhs = readFactor(node, {"self"});
  return multiply(node, b, lhs, readFactor(node, {"other", "mat2", "vec", "tensor"}));
}

static Value importLinear(Node &node, Builder &b) {
  Value x = node.tensor("input");
  Value product = multiplyMatrices(node, b, x, b.transposeMatrix(node.tensor("weight")));
  return node.has("bias") ? b.add(product, node.tensor("bias")) : product;
}

/// alpha * product + beta * self. As in BLAS, a beta of zero leaves `self` unread, even where it is
/// not finite.
static Value addProduct(Node &node, Builder &b, Value product) {
  Formula scaled = scaledBy(node, {b, asNumbers(b, product)}, "alpha");
  Formula addend(b, asNumbers(b, node.operand("self", node.resultElement())));
  if (node.literal("beta", 1) != 0)
    scaled = scaled + scaledBy(node, addend, "beta");
  return scaled.to(node.resultElement());
}

static Value importAddProduct(Node &node, Builder &b) {
  Value lhs = readFactor(node, {"mat1", "batch1", "mat"});
  return addProduct(node, b, multiply(node, b, lhs, readFactor(node, {"mat2", "batch2", "vec"})));
}

static Value importAddSumOfProducts(Node &node, Builder &b) {
  Value lhs = node.tensor("batch1");
  return addProduct(node, b, einsum(node, b, "bij,bjk->ik", {lhs, node.tensor("batch2")}));
}

static Value importOuter(Node &node, Builder &b) {
  Formula column = Formula(b, asNumbers(b, readFactor(node, {"vec1", "self"}))).trail(1);
  Formula product = column * asNumbers(b, readFactor(node, {"vec2"}));
  return node.name() == "addr" ? addProduct(node, b, product) : product.to(node.resultElement());
}

static Value importBilinear(Node &node, Builder &b) {
  SmallVector<Value> factors{node.tensor("input1"), node.tensor("weight"), node.tensor("input2")};
  Value product = einsum(node, b, "...i,oij,...j->...o", factors);
  return node.has("bias") ? b.add(product, node.tensor("bias")) : product;
}

static Value importEinsum(Node &node, Builder &b) {
  node.dismiss({"path"});
  SmallVector<Value> factors = node.tensors("tensors");
  for (Value &factor : factors)
    factor = asNumbers(b, b.cast(factor, node.resultElement()));
  if (node.failed())
    return {};
  return b.cast(einsum(node, b, node.text("equation").str(), factors), node.resultElement());
}

/// Sums over pairs of axes. The others stay, those of `lhs` first.
static Value contract(Node &node, Builder &b, Value lhs, Value rhs, ArrayRef<int64_t> lhsAxes,
                      ArrayRef<int64_t> rhsAxes) {
  constexpr int64_t kLetters = 26;
  if (!node.requireRank(lhs, 0, kLetters) || !node.requireRank(rhs, 0, kLetters))
    return {};
  std::string left(rankOf(lhs), 0), right(rankOf(rhs), 0);
  std::iota(left.begin(), left.end(), 'A');
  std::iota(right.begin(), right.end(), 'a');
  for (auto [first, second] : llvm::zip(lhsAxes, rhsAxes))
    right[second] = left[first];
  // The implicit result has the letters that appear once, with the capitals first.
  return einsum(node, b, left + "," + right, {lhs, rhs});
}

static Value importTensorDot(Node &node, Builder &b) {
  Value lhs = node.tensor(), rhs = node.tensor("other");
  std::optional<Integers> left = node.axes("dims_self", lhs), right = node.axes("dims_other", rhs);
  return left && right ? contract(node, b, lhs, rhs, *left, *right) : nullptr;
}

static Value importInner(Node &node, Builder &b) {
  Value lhs = node.tensor(), rhs = node.tensor("other");
  if (rankOf(lhs) == 0 || rankOf(rhs) == 0)
    return b.mul(lhs, rhs);
  return contract(node, b, lhs, rhs, {rankOf(lhs) - 1}, {rankOf(rhs) - 1});
}

static Value importVectorDot(Node &node, Builder &b) {
  Formula x(b, widen(b, node.tensor("x")));
  std::optional<Along> along = readAlong(node, b, x * widen(b, node.tensor("y")), -1);
  if (!along)
    return {};
  return b.cast(dropAxes(b, along->x.sum(along->axis), along->axis), node.resultElement());
}

/// Without `dim`, the old `cross` takes the first axis of three elements.
static Value importCross(Node &node, Builder &b) {
  Formula x(b, node.tensor()), y(b, node.tensor("other"));
  int64_t firstTriple = llvm::find(shapeOf(x), Dim(3)) - shapeOf(x).begin();
  std::optional<int64_t> axis = node.axis("dim", x, node.name() == "cross" ? firstTriple : -1);
  if (!axis)
    return {};
  Value next = listOf<int64_t>(b, {1, 2, 0}), last = listOf<int64_t>(b, {2, 0, 1});
  Formula forwards = x.gather(next, *axis) * y.gather(last, *axis);
  return forwards - x.gather(last, *axis) * y.gather(next, *axis);
}

static Value importKronecker(Node &node, Builder &b) {
  Value lhs = asNumbers(b, readFactor(node, {"self"}));
  Value rhs = asNumbers(b, readFactor(node, {"other"}));
  if (!lhs || !rhs)
    return {};
  int64_t rank = std::max(rankOf(lhs), rankOf(rhs));
  Shape outer, inner, result;
  for (auto [blocks, cells] :
       llvm::zip_equal(shapeOf(b.expandToRank(lhs, rank)), shapeOf(b.expandToRank(rhs, rank)))) {
    outer.append({blocks, 1});
    inner.append({1, cells});
    result.push_back(blocks * cells);
  }
  Formula product = Formula(b, lhs).reshape(outer) * b.reshape(rhs, inner);
  return product.reshape(result).to(node.resultElement());
}

/// The sum of a product of three, each with axes of extent 1 added. `bilinear` decomposes to it.
static Value importTrilinear(Node &node, Builder &b) {
  node.dismiss({"unroll_dim"});
  SmallVector<Value> factors;
  SmallVector<std::string> terms;
  int64_t rank = rankOf(node.tensor("i1")) + std::ssize(node.integers("expand1"));
  auto lettersWithout = [&](StringRef name) {
    Integers dropped = node.axes(node.integers(name), rank).value_or(Integers());
    std::string letters;
    for (int64_t axis = 0; axis < rank; ++axis)
      if (!llvm::is_contained(dropped, axis))
        letters += char('a' + axis);
    return letters;
  };
  for (std::string number : {"1", "2", "3"}) {
    factors.push_back(node.tensor("i" + number));
    terms.push_back(lettersWithout("expand" + number));
  }
  return einsum(node, b, llvm::join(terms, ",") + "->" + lettersWithout("sumdim"), factors);
}

static constexpr Operator kOperators[] = {
    {"addbmm", importAddSumOfProducts},
    {"addmm addmv baddbmm", importAddProduct},
    {"bilinear", importBilinear},
    {"cross linalg_cross", importCross},
    {"einsum", importEinsum, Aliasing::View},
    {"inner", importInner},
    {"kron", importKronecker},
    {"linalg_vecdot", importVectorDot},
    {"linear", importLinear},
    {"matmul linalg_matmul bmm mm mv dot vdot", importMatMul},
    {"outer ger addr", importOuter},
    {"tensordot", importTensorDot},
    {"_trilinear", importTrilinear},
};

ArrayRef<Operator> productOperators() { return kOperators; }

} // namespace ingot::frontends::torch
