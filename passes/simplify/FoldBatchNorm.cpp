// Folds constant per-channel arithmetic after a convolution into its filter and one bias:
//
//   (conv(x, w) + b) * s + t   becomes   conv(x, w*s) + (b*s + t)

#include "dialects/graph/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace ingot {
#define GEN_PASS_DEF_FOLDBATCHNORM
#include "passes/Passes.h.inc"

using namespace graph;

namespace {
/// A convolution with a constant filter and perhaps a constant bias, which nothing else uses.
struct BiasedConv {
  ConvOp conv;
  Value bias;
};
} // namespace

static bool isPerChannelConstant(Value value, ConvOp conv) {
  ArrayRef<Dim> shape = shapeOf(value), full = shapeOf(conv);
  if (shape.size() > full.size())
    return false;
  int64_t channelAxis = Window(conv).channelAxis();
  for (auto [i, extent] : llvm::enumerate(shape)) {
    int64_t axis = i + full.size() - shape.size();
    if (extent != 1 && (axis != channelAxis || extent != full[axis]))
      return false;
  }
  return foldsToConstant(value);
}

static ConvOp matchConv(Value value) {
  auto conv = value.getDefiningOp<ConvOp>();
  // In a narrower type, a scaled filter could overflow or vanish.
  bool wide = elementOf(value).isF32() || elementOf(value).isF64();
  return conv && wide && value.hasOneUse() && foldsToConstant(conv.getFilter()) ? conv : nullptr;
}

static std::optional<BiasedConv> matchBiasedConv(Value value) {
  if (ConvOp conv = matchConv(value))
    return BiasedConv{conv, {}};
  ConvOp conv;
  Value bias = matchEitherOrder<AddOp>(value, [&](Value a, Value b) {
    conv = matchConv(a);
    return conv && isPerChannelConstant(b, conv) ? b : Value();
  });
  return bias && value.hasOneUse() ? std::optional(BiasedConv{conv, bias}) : std::nullopt;
}

/// Applies `scaling`, a product or a quotient with `factor`, to the filter and the bias.
static Value foldScale(Builder &b, BiasedConv match, Operation *scaling, Value factor) {
  ConvOp conv = match.conv;
  Shape alongOutputs(rankOf(conv), 1);
  (conv.getChannelsLast() ? alongOutputs.back() : alongOutputs.front()) =
      typeOf(factor).getNumElements();
  Value bias = match.bias ? b.recreate(scaling, {match.bias, factor}) : Value();
  b.setLocation(conv.getLoc());
  Value filter = b.recreate(scaling, {conv.getFilter(), b.reshape(factor, alongOutputs)});
  Value scaled = b.recreate(conv, {conv.getInput(), filter});
  return bias ? b.add(scaled, bias) : scaled;
}

static Value foldIntoConv(Builder &b, Operation *op) {
  if (!isa<AddOp, SubOp, MulOp, DivOp>(op))
    return {};
  for (int side = 0; side < (isa<AddOp, MulOp>(op) ? 2 : 1); ++side) {
    std::optional<BiasedConv> match = matchBiasedConv(op->getOperand(side));
    Value constant = op->getOperand(1 - side);
    if (!match || !isPerChannelConstant(constant, match->conv))
      continue;
    if (isa<MulOp, DivOp>(op))
      return foldScale(b, *match, op, constant);
    if (match->bias)
      return b.add(match->conv, b.recreate(op, {match->bias, constant}));
    if (isa<SubOp>(op))
      return b.add(match->conv, b.create<NegOp>(constant));
  }
  return {};
}

namespace {
struct FoldBatchNorm : impl::FoldBatchNormBase<FoldBatchNorm> {
  void runOnOperation() override { rewriteInOrder(getOperation(), foldIntoConv); }
};
} // namespace

} // namespace ingot
