// Folds constant per-channel arithmetic after a convolution into its filter and one bias:
//
//   (conv(x, w) + b) * s + t   becomes   conv(x, w*s) + (b*s + t)
//
// A quantized filter keeps its scales, so only sums fold after it. Quantization-aware training has
// put `s` into such a filter already, and divides by it again before the batch norm: the two
// cancel.

#include "dialects/graph/Constants.h"
#include "dialects/graph/Views.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "llvm/Support/Endian.h"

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
  if (!conv || !wide || !value.hasOneUse())
    return nullptr;
  Value integers = matchInputOf<DequantizeOp>(conv.getFilter());
  return foldsToConstant(integers ? integers : conv.getFilter()) ? conv : nullptr;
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

/// The elements of an f32 or f64 constant, seen through views. Nothing if it is not folded yet.
static std::optional<SmallVector<double>> readFloats(Value value) {
  ConstantOp constant = constantBehindViews(value);
  if (!constant)
    return std::nullopt;
  SmallVector<char> storage;
  const char *bytes = getBytes(constant.getValue(), storage).data();
  return llvm::map_to_vector(llvm::seq(constant.getValue().getNumElements()), [&](int64_t i) {
    using namespace llvm::support::endian;
    return elementOf(value).isF32() ? llvm::bit_cast<float>(read32le(bytes + 4 * i))
                                    : llvm::bit_cast<double>(read64le(bytes + 8 * i));
  });
}

/// Infinite weights would make NaNs of the sums that `scaling` only makes infinite.
static bool keepsWeightsFinite(Operation *scaling, Value factor) {
  constexpr double kLargestFactor = 0x1p64;
  std::optional<SmallVector<double>> numbers = readFloats(factor);
  return numbers && llvm::all_of(*numbers, [&](double number) {
           return std::abs(isa<DivOp>(scaling) ? 1 / number : number) <= kLargestFactor;
         });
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

/// Whether two constants are equal, but for the rounding of a few steps in f32.
static bool areNear(Value first, Value second) {
  if (!first.getDefiningOp<ConstantOp>() || !second.getDefiningOp<ConstantOp>() ||
      !elementOf(first).isF32())
    return false;
  std::optional<SmallVector<double>> a = readFloats(first), b = readFloats(second);
  return a && b &&
         llvm::equal(*a, *b, [](double x, double y) { return std::abs(x / y - 1) < 1e-6; });
}

/// ((conv + b) / s + c) * s   becomes   conv + (b + c*s), where either sum may be missing.
static Value cancelScales(Builder &b, Value scaled, Value factor) {
  Value shift;
  Value inner = matchEitherOrder<AddOp>(scaled, [&](Value a, Value other) {
    shift = other;
    return a.getDefiningOp<DivOp>() ? a : Value();
  });
  auto quotient = (inner ? inner : scaled).getDefiningOp<DivOp>();
  std::optional<BiasedConv> match = quotient ? matchBiasedConv(quotient.getLhs()) : std::nullopt;
  if (!match || !isPerChannelConstant(factor, match->conv) ||
      !isPerChannelConstant(quotient.getRhs(), match->conv) ||
      (inner && !isPerChannelConstant(shift, match->conv)) || !areNear(factor, quotient.getRhs()))
    return {};
  if (!inner)
    return quotient.getLhs();
  shift = b.mul(shift, factor);
  return b.add(match->conv, match->bias ? b.add(match->bias, shift) : shift);
}

static Value foldIntoConv(Builder &b, Operation *op) {
  if (!isa<AddOp, SubOp, MulOp, DivOp>(op))
    return {};
  if (Value cancelled = matchEitherOrder<MulOp>(
          op->getResult(0), [&](Value a, Value factor) { return cancelScales(b, a, factor); }))
    return cancelled;
  for (int side = 0; side < (isa<AddOp, MulOp>(op) ? 2 : 1); ++side) {
    std::optional<BiasedConv> match = matchBiasedConv(op->getOperand(side));
    Value constant = op->getOperand(1 - side);
    if (!match || !isPerChannelConstant(constant, match->conv))
      continue;
    if (isa<MulOp, DivOp>(op))
      return foldsToConstant(match->conv.getFilter()) && keepsWeightsFinite(op, constant)
                 ? foldScale(b, *match, op, constant)
                 : Value();
    if (match->bias)
      return b.add(match->conv, b.recreate(op, {match->bias, constant}));
    if (isa<SubOp>(op))
      return b.add(match->conv, b.create<NegOp>(constant));
  }
  return {};
}

namespace {
struct FoldBatchNorm : impl::FoldBatchNormBase<FoldBatchNorm> {
  void runOnOperation() override { mergeInOrder(getOperation(), foldIntoConv); }
};
} // namespace

} // namespace ingot
