// Rewrites si32 products of widened 8-bit values as products of the 8-bit values themselves.
//
// With zero points `p` and `q` that do not vary along the axes that are summed over,
//
//   sum((x - p) * (w - q))   is   sum(x * w) - q * sum(x) - p * sum(w - q)
//
// exactly, because si32 arithmetic wraps. The last sum folds where `w` is constant. A convolution
// pads `x - p` with zeros, so `x` is padded with `p`.

#include "dialects/graph/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace ingot {
#define GEN_PASS_DEF_NARROWPRODUCTS
#include "passes/Passes.h.inc"

using namespace graph;

namespace {
/// `cast(bytes) - zero`. The si32 zero point is null where it is known to be 0.
struct Centred {
  Value bytes, zero;
};
} // namespace

static Value matchWidened(Value value) {
  Value bytes = matchInputOf<CastOp>(value);
  return bytes && elementOf(bytes).isInteger(8) ? bytes : Value();
}

/// Matches an operand whose zero point is the same all along `axes`.
static std::optional<Centred> matchCentred(Value value, ArrayRef<int64_t> axes) {
  if (Value bytes = matchWidened(value))
    return Centred{bytes, {}};
  auto sub = value.getDefiningOp<SubOp>();
  Value bytes = sub ? matchWidened(sub.getLhs()) : Value();
  if (!bytes || shapeOf(bytes) != shapeOf(value))
    return std::nullopt;
  Value zero = sub.getRhs(), stored = matchWidened(zero);
  if (getUniformValue(stored ? stored : zero) == 0.0)
    return Centred{bytes, {}};
  auto varies = [&](int64_t axis) { return extentAlong(zero, axis, rankOf(value)) != 1; };
  return llvm::any_of(axes, varies) ? std::nullopt : std::optional(Centred{bytes, zero});
}

static Value narrowMatMul(Builder &b, MatMulOp op) {
  int64_t lhsDepth = rankOf(op.getLhs()) - 1, rhsDepth = rankOf(op.getRhs()) - 2;
  std::optional<Centred> x = matchCentred(op.getLhs(), lhsDepth);
  std::optional<Centred> w = matchCentred(op.getRhs(), rhsDepth);
  if (!x || !w)
    return {};
  Value sums = b.recreate(op, {x->bytes, w->bytes});
  if (w->zero) {
    Value rows = b.create<ReduceSumOp>(b.cast(x->bytes, elementOf(op)), ArrayRef(lhsDepth));
    sums = b.sub(sums, b.mul(w->zero, rows));
  }
  if (x->zero)
    sums = b.sub(sums, b.mul(x->zero, b.create<ReduceSumOp>(op.getRhs(), ArrayRef(rhsDepth))));
  return sums;
}

/// For each element of `conv`'s result, the sum of the elements of `input` that it reads. The
/// channels are summed first, so that the windows, which overlap, hold one number for each place.
static Value sumWindows(Builder &b, ConvOp conv, Value input, ArrayRef<NamedAttribute> changes) {
  Window window(conv);
  int64_t groups = conv.getGroups(), axis = window.channelAxis();
  Value sums = b.cast(input, elementOf(conv));
  if (groups == 1) {
    sums = b.create<ReduceSumOp>(sums, ArrayRef(axis));
  } else {
    sums = reshapeAxes(b, sums, axis, 1, {groups, floorDiv(shapeOf(input)[axis], groups)});
    sums = reshapeAxes(b, b.create<ReduceSumOp>(sums, ArrayRef(axis + 1)), axis, 2, Dim(groups));
  }
  Shape filter = window.extents;
  if (window.channelsLast)
    filter.append({1, groups});
  else
    filter.insert(filter.begin(), {groups, 1});
  sums = b.recreate(conv, {sums, b.broadcast(b.constant(1, elementOf(conv)), filter)}, changes);
  if (groups == 1)
    return sums;
  sums = reshapeAxes(b, sums, axis, 1, {groups, 1});
  Shape byGroup(shapeOf(sums));
  byGroup[axis + 1] = floorDiv(shapeOf(conv)[axis], groups);
  return b.reshape(b.broadcast(sums, byGroup), shapeOf(conv));
}

static Value narrowConv(Builder &b, ConvOp op) {
  int64_t rank = rankOf(op), filterAxis = op.getChannelsLast() ? rank - 1 : 0;
  auto allAxes = llvm::to_vector(llvm::seq(rank)), summedAxes = allAxes;
  summedAxes.erase(summedAxes.begin() + filterAxis);
  // Padding that depends on a dynamic size is an op of its own.
  auto pad = op.getInput().getDefiningOp<PadOp>();
  if (pad && getUniformValue(pad.getFill()) != 0.0)
    return {};
  std::optional<Centred> x = matchCentred(pad ? pad.getInput() : op.getInput(), allAxes);
  std::optional<Centred> w = matchCentred(op.getFilter(), summedAxes);
  // Where a group has one filter, the sums of its windows would double the work.
  if (!x || !w || (w->zero && shapeOf(op.getFilter())[filterAxis] == Dim(op.getGroups())))
    return {};

  Value input = x->bytes;
  SmallVector<NamedAttribute> changes;
  bool needsFill = x->zero && Window(op).isPadded();
  if (pad || needsFill) {
    Value fill = x->zero ? matchWidened(x->zero) : b.constant(0, elementOf(input));
    if (!fill || elementOf(fill) != elementOf(input))
      return {};
    if (pad)
      input = b.pad(input, fill, pad.getBefore(), pad.getAfter());
    // The sums of windows are taken in si32, which cannot be filled.
    std::optional<double> known = w->zero ? std::nullopt : getUniformValue(fill);
    if (needsFill && known) {
      changes.push_back(withFill(op, int64_t(*known)));
    } else if (needsFill) {
      input = storePadding(b, op, input, fill);
      changes.push_back(withoutPadding(op));
    }
  }

  Value sums = b.recreate(op, {input, w->bytes}, changes);
  if (w->zero) {
    Value windows = sumWindows(b, op, input, changes);
    sums = b.sub(sums, b.mul(alongChannels(b, op, w->zero), windows));
  }
  if (x->zero) {
    Value filters = b.create<ReduceSumOp>(op.getFilter(), ArrayRef(summedAxes));
    sums = b.sub(sums, b.mul(x->zero, alongChannels(b, op, filters)));
  }
  return sums;
}

Value narrowProduct(Builder &b, Operation *op) {
  if (!isa<MatMulOp, ConvOp>(op) || !elementOf(op->getOperand(0)).isSignedInteger(32))
    return {};
  auto conv = dyn_cast<ConvOp>(op);
  return conv ? narrowConv(b, conv) : narrowMatMul(b, cast<MatMulOp>(op));
}

namespace {
struct NarrowProducts : impl::NarrowProductsBase<NarrowProducts> {
  void runOnOperation() override { rewriteInOrder(getOperation(), narrowProduct); }
};
} // namespace

} // namespace ingot
