// Turns float ops between quantize and dequantize pairs into integer arithmetic.
//
// Each dequantize moves down the graph as far as it can. Past a product, it reads si32 sums:
//
//   matmul(dequantize(x, s, p), dequantize(w, t, q))   becomes   dequantize(matmul(x-p, w-q), s*t)
//
// and each quantize then moves its division up into those scales. No choice that changes a result
// depends on the target or on constant folding, so every path computes the same numbers.

#include "dialects/graph/Constants.h"
#include "passes/Passes.h"
#include "passes/quantize/Dequantized.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

namespace ingot {
#define GEN_PASS_DEF_FOLDQUANTIZED
#include "passes/Passes.h.inc"

using namespace graph;

static Type wordType(Builder &b) { return signedType(b.getContext(), 32); }

//===----------------------------------------------------------------------===//
// Parameters
//===----------------------------------------------------------------------===//

/// A zero point that is the same for all channels becomes one number, which later steps can see.
static Value simplifyZeroPoint(Builder &b, Operation *op) {
  std::optional<Dequantized> value = Dequantized::match(op->getResult(0));
  auto extremes = value && rankOf(value->zero) > 0 ? getExtremes(value->zero) : std::nullopt;
  if (!extremes || extremes->first != extremes->second)
    return {};
  return b.dequantize(value->steps, value->scale,
                      b.constant(extremes->first, elementOf(value->zero)));
}

/// Rounding keeps the order of numbers, and so does a positive factor for each channel. A max pool
/// can therefore read integers, at the price that a NaN in a window no longer wins.
static Value quantizeBeforePool(Builder &b, Operation *op) {
  if (!isa<QuantizeOp>(op) || !isPositiveConstant(op->getOperand(1)) ||
      rankOf(op->getOperand(1)) + rankOf(op->getOperand(2)) > 0)
    return {};
  Value input = op->getOperand(0), factors;
  if (auto scaled = input.getDefiningOp<MulOp>(); scaled && input.hasOneUse()) {
    input = scaled.getLhs();
    factors = scaled.getRhs();
  }
  auto pool = input.getDefiningOp<MaxPoolOp>();
  if (!pool || !input.hasOneUse() || shapeOf(input) != shapeOf(op->getResult(0)))
    return {};
  Value image = pool.getInput();
  if (factors) {
    Shape shape(rankOf(input) - rankOf(factors), 1);
    llvm::append_range(shape, shapeOf(factors));
    if (!isPositiveConstant(factors) || product(Window(pool).space(shape)) != 1)
      return {};
    image = b.mul(image, factors);
  }
  return b.recreate(pool, b.recreate(op, {image, op->getOperand(1), op->getOperand(2)}));
}

/// Lists `value` and the ops that carry it on. Fails unless they all end in a dequantize.
static bool findCarriers(Value value, SmallVectorImpl<Value> &carriers) {
  carriers.push_back(value);
  return llvm::all_of(value.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (use.getOperandNumber() != 0)
      return false;
    return isa<DequantizeOp>(user) || ((user->hasTrait<View>() || isa<MaxPoolOp>(user)) &&
                                       findCarriers(user->getResult(0), carriers));
  });
}

/// Dot-product instructions take unsigned activations. Where nothing sees the integers, both zero
/// points can move up by 128 for free.
static void makeUnsigned(QuantizeOp op) {
  SmallVector<Value> carriers;
  if (!elementOf(op).isSignedInteger(8) || foldsToConstant(op) || !findCarriers(op, carriers))
    return;
  auto flipZeroPoint = [](Operation *owner) {
    OpBuilder insertion(owner);
    Builder b(insertion, owner->getLoc());
    owner->setOperand(2, flipSign(b, owner->getOperand(2)));
  };
  flipZeroPoint(op);
  IntegerRange range = op.getRange();
  op.setLeast(range.least + 128);
  op.setMost(range.most + 128);
  for (Value carrier : carriers) {
    carrier.setType(graph::TensorType::get(shapeOf(carrier), elementOf(op.getZero())));
    for (Operation *user : carrier.getUsers())
      if (isa<DequantizeOp>(user))
        flipZeroPoint(user);
  }
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

/// Whether no sum of `count` products of `x` and `w`, as bytes less their zero points, leaves si32.
static bool cannotOverflow(const Dim &count, const Dequantized &w) {
  bool isSymmetric = getUniformValue(w.zero) == (elementOf(w.zero).isSignedInteger() ? 0 : 128);
  return provablyAtMost(count, INT32_MAX / (255 * (isSymmetric ? 128 : 255)));
}

/// `product` of two operands of 8 bits, less their zero points, in si32.
static Value multiplyBytes(Builder &b, Operation *product, const Dequantized &x, Dequantized w) {
  if (elementOf(w.steps).isUnsignedInteger())
    w = {flipSign(b, w.steps), w.scale, flipSign(b, w.zero)};
  auto centre = [&](const Dequantized &value) {
    Value wide = b.cast(value.steps, wordType(b));
    return b.sub(wide, b.cast(value.zero, wordType(b)));
  };
  Value lhs = centre(x);
  Value wide = b.recreate(product, {lhs, centre(w)});
  Value narrow = narrowProduct(b, wide.getDefiningOp());
  return narrow ? narrow : wide;
}

static Value scaleSums(Builder &b, Value sums, Value scale) {
  return b.dequantize(sums, scale, b.constant(0, wordType(b)));
}

/// An operand of 16 bits is 256 times its high byte plus its low byte, and so is its zero point.
/// Each byte gets a product of its own, whose sums cannot overflow.
static Value multiplyWords(Builder &b, Operation *product, const Dequantized &x,
                           const Dequantized &w, Value scale) {
  Type element = elementOf(x.steps);
  auto partOf = [&](Value words, bool isHigh) {
    Type byte =
        (isHigh && element.isSignedInteger() ? signedType : unsignedType)(b.getContext(), 8);
    if (std::optional<double> uniform = getUniformValue(words); uniform && rankOf(words) == 0)
      return b.constant(double(isHigh ? int64_t(*uniform) >> 8 : int64_t(*uniform) & 255), byte);
    return b.cast(isHigh ? b.create<ShrOp>(words, b.constant(8, element)) : words, byte);
  };
  auto multiply = [&](bool isHigh, Value factor) {
    Dequantized part{partOf(x.steps, isHigh), x.scale, partOf(x.zero, isHigh)};
    return scaleSums(b, multiplyBytes(b, product, part, w), factor);
  };
  Value low = multiply(false, scale);
  return b.add(low, multiply(true, b.mul(scale, b.constant(256, elementOf(scale)))));
}

static Value foldProduct(Builder &b, Operation *op) {
  std::optional<Dequantized> x = Dequantized::match(op->getOperand(0));
  std::optional<Dequantized> w = Dequantized::match(op->getOperand(1));
  if (!x || !w || !elementOf(w->steps).isInteger(8))
    return {};
  int64_t rank = rankOf(w->steps);
  SmallVector<int64_t> summed{rank - 2};
  auto conv = dyn_cast<ConvOp>(op);
  if (conv)
    summed =
        llvm::to_vector(conv.getChannelsLast() ? llvm::seq(rank - 1) : llvm::seq<int64_t>(1, rank));
  Dim depth = 1;
  for (int64_t axis : summed)
    depth = depth * shapeOf(w->steps)[axis];
  if ((conv ? !x->isPerTensor() : x->variesAlong(rankOf(x->steps) - 1)) ||
      llvm::any_of(summed, [&](int64_t axis) { return w->variesAlong(axis); }) ||
      !cannotOverflow(depth, *w))
    return {};

  Value scale = b.mul(x->scale, conv ? alongChannels(b, conv, w->scale) : w->scale);
  if (!elementOf(x->steps).isInteger(8))
    return multiplyWords(b, op, *x, *w, scale);
  return scaleSums(b, multiplyBytes(b, op, *x, *w), scale);
}

/// Kernels unpack the weights of a product's second operand only.
static Value swapWeights(Builder &b, MatMulOp op) {
  Value source = matchInputOf<ReshapeOp>(op.getLhs());
  std::optional<Dequantized> w = Dequantized::match(source ? source : op.getLhs());
  if (!w || !foldsToConstant(w->steps) || Dequantized::match(op.getRhs()))
    return {};
  Value weights = moveBeforeDequantize(b, b.transposeMatrix(op.getLhs()).getDefiningOp());
  return b.transposeMatrix(b.recreate(op, {b.transposeMatrix(op.getRhs()), weights}));
}

static Value foldMean(Builder &b, ReduceMeanOp op) {
  std::optional<Dequantized> x = Dequantized::match(op.getInput());
  if (!x || llvm::any_of(op.getAxes(), [&](int64_t axis) { return x->variesAlong(axis); }))
    return {};
  Dim count = 1;
  for (int64_t axis : op.getAxes())
    count = count * shapeOf(x->steps)[axis];
  bool fits = provablyAtMost(count, INT32_MAX >> (8 * byteWidth(elementOf(x->steps))));
  Type wide = fits ? wordType(b) : si64Type(b.getContext());
  Value elements = b.extents({count}, {});
  Value sums = b.create<ReduceSumOp>(b.cast(x->steps, wide), op.getAxes());
  sums = b.sub(sums, b.mul(b.cast(x->zero, wide), b.cast(elements, wide)));
  Value real = b.cast(sums, elementOf(op));
  return b.mul(real, b.div(x->scale, b.cast(elements, elementOf(op))));
}

/// The sums of a pool's windows are a depthwise convolution with a filter of ones.
static Value foldAveragePool(Builder &b, AvgPoolOp op) {
  std::optional<Dequantized> x = Dequantized::match(op.getInput());
  Window window(op);
  Dim channels = shapeOf(op)[window.channelAxis()], taps = product(window.extents);
  if (!x || !x->isPerTensor() || !elementOf(x->steps).isInteger(8) || window.ceilMode ||
      window.channelsLast || channels.asConstant().value_or(0) < 1 ||
      !provablyAtMost(taps, INT32_MAX / 255))
    return {};
  auto sumWindows = [&](Value image) {
    Dim groups = shapeOf(image)[1];
    Value ones = b.broadcast(b.constant(1, signedType(b.getContext(), 8)),
                             window.assemble(groups, 1, window.extents));
    return b.create<ConvOp>(image, b.cast(ones, elementOf(image)), window.strides, window.dilations,
                            window.pads, uint64_t(groups.constant()));
  };
  Value wide = b.cast(x->steps, wordType(b));
  wide = sumWindows(b.sub(wide, b.cast(x->zero, wordType(b))));
  Value sums = narrowProduct(b, wide.getDefiningOp());
  Value count = b.constant(double(taps.constant()), elementOf(op));
  if (window.isPadded() && !op.getCountPadding())
    count = sumWindows(b.broadcast(b.constant(1, elementOf(op)),
                                   window.assemble(1, 1, window.space(shapeOf(x->steps)))));
  return scaleSums(b, sums ? sums : wide, b.div(x->scale, count));
}

static Value moveDequantizeDown(Builder &b, Operation *op) {
  if (auto mean = dyn_cast<ReduceMeanOp>(op))
    return foldMean(b, mean);
  if (auto pool = dyn_cast<AvgPoolOp>(op))
    return foldAveragePool(b, pool);
  if (!isa<MatMulOp, ConvOp>(op))
    return moveBeforeDequantize(b, op);
  Value folded = foldProduct(b, op);
  return folded || isa<ConvOp>(op) ? folded : swapWeights(b, cast<MatMulOp>(op));
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

/// Whether a product or a gather reads `value`, perhaps through views and casts.
static bool isWeight(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return isa<MatMulOp, ConvOp, GatherOp>(user) ||
           ((user->hasTrait<View>() || isa<CastOp>(user)) && isWeight(user->getResult(0)));
  });
}

/// Any other constant is dequantized from si32, which constant folding does compute.
static Value widenConstant(Builder &b, Operation *op) {
  if (!isa<DequantizeOp>(op) || isFoldable(op) ||
      !llvm::all_of(op->getOperands(), foldsToConstant) || isWeight(op->getResult(0)))
    return {};
  Value steps = b.cast(op->getOperand(0), wordType(b));
  return b.dequantize(steps, op->getOperand(1), b.cast(op->getOperand(2), wordType(b)));
}

/// Lets a requantization run along its input, and leaves a transpose to whatever reads its result:
/// the packing of a product's operand can often undo it.
static Value requantizeBeforeTranspose(Builder &b, Operation *op) {
  std::optional<Dequantized> x =
      isa<QuantizeOp>(op) ? Dequantized::match(op->getOperand(0)) : std::nullopt;
  auto transpose = x ? x->steps.getDefiningOp<TransposeOp>() : nullptr;
  if (!transpose || !x->isPerTensor() || rankOf(op->getOperand(1)) + rankOf(op->getOperand(2)) > 0)
    return {};
  x->steps = transpose.getInput();
  Value steps = b.recreate(op, {x->build(b), op->getOperand(1), op->getOperand(2)});
  return b.transpose(steps, transpose.getOrder());
}

namespace {
struct FoldQuantized : impl::FoldQuantizedBase<FoldQuantized> {
  /// Who else reads a value decides how it folds, and -O0 has not tidied the graph.
  void removeRedundantOps() {
    eraseDeadOps(getOperation());
    IRRewriter rewriter(&getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, getOperation());
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.walk([](DequantizeOp) { return WalkResult::interrupt(); }).wasInterrupted())
      return markAllAnalysesPreserved();
    rewriteInOrder(function, simplifyZeroPoint);
    rewriteInOrder(function, quantizeBeforePool);
    function.walk(makeUnsigned);
    rewriteInOrder(function, moveDequantizeDown);
    removeRedundantOps();
    rewriteInOrder(function, widenConstant);
    rewriteInOrder(function, [](Builder &b, Operation *op) {
      auto quantize = dyn_cast<QuantizeOp>(op);
      Value folded = quantize ? foldQuantize(b, quantize) : Value();
      keepNames(op, folded);
      return folded;
    });
    rewriteInOrder(function, requantizeBeforeTranspose);
    removeRedundantOps();
  }
};
} // namespace

} // namespace ingot
