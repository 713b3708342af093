// Joins the products of one value with several constant matrices, so that they are one kernel:
//
//   q = x wq + bq;  k = x wk + bk   becomes   y = x [wq wk] + [bq bk];  q, k = slices of y
//
// What follows a slice cannot be the product's epilogue, so only a product that would be stored
// as it is takes part. The two of a gated MLP, `silu(x w1) * (x w2)`, do not.

#include "dialects/graph/Devices.h"
#include "passes/Passes.h"
#include "passes/Provenance.h"
#include "passes/Rewriting.h"

#include "llvm/ADT/MapVector.h"

namespace ingot {
#define GEN_PASS_DEF_MERGEPRODUCTS
#include "passes/Passes.h.inc"

using namespace graph;

namespace {
struct Projection {
  MatMulOp product;
  /// The sum with the bias, or else the product.
  Value result;
  ConstantOp weights, bias;
};
} // namespace

/// Whether the kernel that computes `value` could go on to compute all that reads it.
static bool hasEpilogue(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    return isa<ReshapeOp, TransposeOp>(user) ? hasEpilogue(user->getResult(0))
                                             : user->hasTrait<Elementwise>();
  });
}

/// Whether every reader of `value` could read it from a slice, with no copy.
static bool isReadThroughViews(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    if (user->hasTrait<View>())
      return isReadThroughViews(user->getResult(0));
    return isa<TensorOp>(user) && !isa<MatMulOp, ConvOp, MaxPoolOp, AvgPoolOp>(user);
  });
}

static std::optional<Projection> matchProjection(MatMulOp product) {
  Projection found{product, product, product.getRhs().getDefiningOp<ConstantOp>(), nullptr};
  if (!found.weights || rankOf(found.weights) != 2)
    return std::nullopt;
  auto sum = product->hasOneUse() ? dyn_cast<AddOp>(*product->user_begin()) : nullptr;
  if (sum && sum.getType() == product.getType() && sum->getBlock() == product->getBlock() &&
      (!pinOf(sum) || pinOf(sum) == pinOf(product))) {
    auto bias = sum->getOperand(sum.getLhs() == found.result).getDefiningOp<ConstantOp>();
    Dim columns = shapeOf(product).back();
    if (bias && rankOf(bias) > 0 && shapeOf(bias).back() == columns &&
        typeOf(bias).getNumElements() == columns) {
      found.result = sum;
      found.bias = bias;
    }
  }
  if (hasEpilogue(found.result) || !isReadThroughViews(found.result))
    return std::nullopt;
  return found;
}

/// Adding -0 changes nothing, not even the sign of a zero.
static Value biasOf(Builder &b, Projection part) {
  Dim columns = shapeOf(part.product).back();
  return part.bias ? b.reshape(part.bias, {columns})
                   : b.broadcast(b.constant(-0.0, elementOf(part.product)), {columns});
}

static void merge(MutableArrayRef<Projection> parts) {
  MatMulOp first = parts.front().product;
  for (const Projection &part : parts)
    for (Operation *constant : {part.weights, part.bias})
      if (constant && constant->getBlock() == first->getBlock() && first->isBeforeInBlock(constant))
        constant->moveBefore(first);

  OpBuilder insertion(first);
  Builder b(insertion, first.getLoc());
  auto weights = llvm::map_to_vector(parts, [](Projection part) { return Value(part.weights); });
  Value whole = b.recreate(first, {first.getLhs(), b.concat(weights, 1)});
  SmallVector<Operation *> replaced;
  for (Projection part : parts)
    replaced.append({part.product, part.result.getDefiningOp()});
  inheritNames(whole.getDefiningOp(), replaced);
  if (llvm::any_of(parts, [](Projection part) { return bool(part.bias); })) {
    auto biases = llvm::map_to_vector(parts, [&](Projection part) { return biasOf(b, part); });
    whole = b.add(whole, b.concat(biases, 0));
  }

  Shape starts(rankOf(whole), 0);
  for (Projection &part : parts) {
    b.setLocation(part.result.getLoc());
    ArrayRef<Dim> shape = shapeOf(part.result);
    part.result.replaceAllUsesWith(
        b.slice(whole, starts, shape, SmallVector<int64_t>(shape.size(), 1)));
    starts.back() = starts.back() + shape.back();
  }
  for (Projection &part : parts) {
    if (part.bias)
      part.result.getDefiningOp()->erase();
    part.product.erase();
  }
}

namespace {
struct MergeProducts : impl::MergeProductsBase<MergeProducts> {
  void runOnOperation() override {
    // Siblings share a block, a pin, a first operand, and the type of a column of weights and of a
    // sum.
    using Family = std::tuple<Block *, int64_t, Value, Type, Type>;
    llvm::MapVector<Family, SmallVector<Projection>> siblings;
    getOperation().walk([&](MatMulOp op) {
      std::optional<Projection> part = matchProjection(op);
      if (!part)
        return;
      Type column = graph::TensorType::get(shapeOf(op.getRhs())[0], elementOf(op.getRhs()));
      siblings[{op->getBlock(), pinOf(op).value_or(-1), op.getLhs(), column, elementOf(op)}]
          .push_back(*part);
    });
    for (auto &[key, parts] : siblings)
      if (parts.size() > 1)
        merge(parts);
  }
};
} // namespace

} // namespace ingot
