// Lays the operands of contractions out as the target's kernels read them.
//
// With panels of 16, a [64, 40] matrix is padded to [64, 48] and stored as [3, 64, 16], so a kernel
// reads each panel as one stream. A `graph.unpack` keeps the contraction's meaning unchanged.
//
// Before that, strides may be folded and the depth padded. A 7x7 convolution of stride 2 over 3
// channels becomes a 4x4 one of stride 1 over pixels of 2x2x3 channels, which are padded to 16.
// Limit: the taps that round a window up to whole strides are zeros, which do not hide an infinity
// or a NaN in the input beside the window.

#include "dialects/graph/Constants.h"
#include "dialects/graph/Devices.h"
#include "dialects/graph/Winograd.h"
#include "passes/Passes.h"
#include "passes/fuse/PackWeights.h"
#include "passes/quantize/Dequantized.h"

namespace ingot {
#define GEN_PASS_DEF_PACKOPERANDS
#include "passes/Passes.h.inc"

using namespace graph;

namespace {
struct Operands {
  Value lhs, rhs;
};
} // namespace

//===----------------------------------------------------------------------===//
// Strides
//===----------------------------------------------------------------------===//

static bool canFoldStrides(ConvOp conv) {
  auto isOne = [](int64_t step) { return step == 1; };
  return conv.getGroups() == 1 && llvm::all_of(conv.getDilations(), isOne) &&
         !llvm::all_of(conv.getStrides(), isOne);
}

/// Cuts the spatial axes, which start at `first`, into `blocks` of `sizes` after `margins` of
/// `fill`. The first `kept` places of each block join the channels, which follow those axes.
static Value spaceToDepth(Builder &b, Value value, int64_t first, ArrayRef<Dim> blocks,
                          ArrayRef<Dim> sizes, ArrayRef<Dim> kept, ArrayRef<int64_t> margins = {},
                          int64_t fill = 0) {
  int64_t rank = blocks.size();
  Shape whole, split;
  for (auto [count, size] : llvm::zip_equal(blocks, sizes)) {
    whole.push_back(count * size);
    split.append({count, size});
  }
  value = reshapeAxes(b, resizeAxes(b, value, first, whole, margins, fill), first, rank, split);
  auto order = llvm::to_vector(llvm::seq(rankOf(value)));
  for (int64_t i = 0; i < rank; ++i) {
    order[first + i] = first + 2 * i;
    order[first + rank + i] = first + 2 * i + 1;
  }
  value = resizeAxes(b, b.transpose(value, order), first + rank, kept);
  Dim channels = product(shapeOf(value).slice(first + rank, rank + 1));
  return reshapeAxes(b, value, first + rank, rank + 1, channels);
}

/// The operands of a convolution of stride 1 and no padding that gives `conv`'s result.
static Operands foldStrides(Builder &b, ConvOp conv, Operands in, int64_t fill) {
  Window window(conv);
  Shape taps, pixels, used;
  for (auto [extent, stride, outputs] :
       llvm::zip_equal(window.extents, window.strides, window.space(shapeOf(conv)))) {
    taps.push_back(ceilDiv(extent, stride));
    pixels.push_back(outputs + taps.back() - 1);
    // A window that is shorter than its stride never reads the rest.
    used.push_back(minOf(extent, stride));
  }
  return {spaceToDepth(b, in.lhs, 1, pixels, Shape(window.strides), used,
                       window.pads.take_front(window.spatialRank()), fill),
          spaceToDepth(b, in.rhs, 0, taps, used, used)};
}

//===----------------------------------------------------------------------===//
// The depth
//===----------------------------------------------------------------------===//

/// Pads each of `groups` parts of the first operand's last axis, and the second operand's last axis
/// but one.
static Operands padDepth(Builder &b, Operands in, int64_t groups, int64_t multiple) {
  if (multiple == 1)
    return in;
  int64_t lhsAxis = rankOf(in.lhs) - 1, rhsAxis = rankOf(in.rhs) - 2;
  // Where only a check proves the two depths equal, both take the form that tells more.
  Dim depth = shapeOf(in.rhs)[rhsAxis], other = floorDiv(shapeOf(in.lhs)[lhsAxis], groups);
  if (!depth.isConstant() && (other.isConstant() || mod(other, multiple) == 0))
    depth = other;
  Dim padded = roundUp(depth, multiple);

  Value lhs = in.lhs, rhs = reshapeAxes(b, in.rhs, rhsAxis, 1, depth);
  if (padded != depth) {
    Shape parts = groups == 1 ? Shape{depth} : Shape{groups, depth};
    lhs = reshapeAxes(b, lhs, lhsAxis, 1, parts);
    lhs = resizeAxes(b, lhs, rankOf(lhs) - 1, padded);
  }
  return {reshapeAxes(b, lhs, lhsAxis, rankOf(lhs) - lhsAxis, groups * padded),
          resizeAxes(b, rhs, rhsAxis, padded)};
}

//===----------------------------------------------------------------------===//
// Panels
//===----------------------------------------------------------------------===//

/// Smaller weights are not worth the work of unpacking their nibbles.
constexpr int64_t kMinNibbles = 4096;

/// The `weights` of a product of bytes, two to a byte. Null if its own weights do not fit 4 bits.
static Value packFewBits(Builder &b, Operation *product, Value weights, const Layout &layout) {
  Value original = product->getOperand(1);
  if (!layout.panelWidth || !isByteProduct(product) || !foldsToConstant(original) ||
      provablyLess(typeOf(original).getNumElements(), kMinNibbles))
    return {};
  std::optional<int64_t> offset = findNibbleOffset(original);
  if (!offset)
    return {};
  Value moved = b.cast(packNibbles(b, weights, *offset, layout.panelWidth), elementOf(weights));
  return b.sub(moved, b.constant(double(*offset), elementOf(weights)));
}

/// Each group's filters get panels of their own.
static Value packFilter(Builder &b, Value filter, int64_t groups, const Layout &layout) {
  if (groups == 1 || !layout.panelWidth)
    return packColumns(b, filter, 0, layout.panelWidth, layout.interleave);
  int64_t rank = rankOf(filter);
  Value grouped =
      reshapeAxes(b, filter, rank - 1, 1, {groups, floorDiv(shapeOf(filter).back(), groups)});
  Value unpacked = packColumns(b, b.transpose(grouped, moveAxis(rank + 1, rank - 1, 0)), 1,
                               layout.panelWidth, layout.interleave);
  return b.reshape(b.transpose(unpacked, moveAxis(rank + 1, 0, rank - 1)), shapeOf(filter));
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

/// Both axes of the filter are transformed by one product, which constant folding computes.
static Value layOutWinograd(Builder &b, ConvOp conv, const Layout &layout) {
  int64_t size = layout.winograd, taps = kWinogradTaps * kWinogradTaps;
  auto alongOneAxis = winogradFilterMatrix(size);
  SmallVector<float> factors;
  for (const auto &y : alongOneAxis)
    for (const auto &x : alongOneAxis)
      for (int64_t tap = 0; tap < taps; ++tap)
        factors.push_back(float(y[tap / kWinogradTaps] * x[tap % kWinogradTaps]));
  Value matrix = b.constant(copyElements(
      graph::TensorType::get({size * size, taps}, elementOf(conv)),
      {reinterpret_cast<const char *>(factors.data()), factors.size_in_bytes()}, "winograd"));

  // Packing comes first, so that the larger result is written only once.
  Value filter = conv.getFilter();
  Shape transformed{size, size, shapeOf(filter)[2], shapeOf(filter)[3]};
  Value panels = packColumns(b, filter, 0, layout.panelWidth).getDefiningOp<UnpackOp>().getInput();
  Shape packed{shapeOf(panels)[0], size, size, transformed[2], layout.panelWidth};
  panels = b.reshape(panels, {packed[0], taps, packed[3] * packed[4]});
  panels = b.reshape(b.create<MatMulOp>(matrix, panels), packed);
  filter =
      b.createWithType<UnpackOp>(graph::TensorType::get(transformed, elementOf(conv)), panels, 0);
  return b.create<WinogradOp>(conv.getInput(), filter, conv.getPads());
}

static Value layOutConv(Builder &b, ConvOp conv, Operands in, int64_t fill, const Layout &layout) {
  if (layout.winograd)
    return layOutWinograd(b, conv, layout);
  SmallVector<NamedAttribute> changes;
  if (fill != int64_t(conv.getFill()))
    changes.push_back(withFill(conv, fill));
  if (layout.foldStrides && canFoldStrides(conv)) {
    in = foldStrides(b, conv, in, fill);
    // The dilations are all 1, as the strides now are.
    changes.append({withoutPadding(conv), {conv.getStridesAttrName(), conv.getDilationsAttr()}});
  } else if (layout.storePadding && Window(conv).isPadded()) {
    in.lhs = storePadding(b, conv, in.lhs, b.constant(double(fill), elementOf(in.lhs)));
    changes.push_back(withoutPadding(conv));
  }
  int64_t groups = conv.getGroups();
  in = padDepth(b, in, groups, layout.depthMultiple);
  Value nibbles = packFewBits(b, conv, in.rhs, layout);
  return b.recreate(conv, {in.lhs, nibbles ? nibbles : packFilter(b, in.rhs, groups, layout)},
                    changes);
}

static Value layOutMatMul(Builder &b, MatMulOp op, Operands in, const Layout &layout) {
  auto [lhs, rhs] = padDepth(b, in, 1, layout.depthMultiple);
  if (Value nibbles = packFewBits(b, op, rhs, layout))
    return b.recreate(op, {lhs, nibbles});
  return b.recreate(
      op, {lhs, packColumns(b, rhs, rankOf(rhs) - 2, layout.panelWidth, layout.interleave)});
}

static Value layOut(Builder &b, Operation *op, Layout layout) {
  Operands in{op->getOperand(0), op->getOperand(1)};
  if (isQuantizedWeight(in.rhs))
    in.rhs = packQuantizedWeight(b, in.rhs, std::exchange(layout.panelWidth, 0));
  // With x moved by `shift`, each sum is too large by `shift` times the sum of its weights.
  int64_t shift = 0;
  if (layout.oppositeSigns && elementOf(in.lhs) == elementOf(in.rhs)) {
    shift = elementOf(in.lhs).isSignedInteger() ? 128 : -128;
    in.lhs = flipSign(b, in.lhs);
  }
  auto conv = dyn_cast<ConvOp>(op);
  Value sums = conv ? layOutConv(b, conv, in, int64_t(conv.getFill()) + shift, layout)
                    : layOutMatMul(b, cast<MatMulOp>(op), in, layout);
  if (shift == 0)
    return sums;
  int64_t last = rankOf(in.rhs) - 1;
  auto depth = llvm::to_vector(llvm::seq(conv ? 0 : last - 1, last));
  Value weights = b.create<ReduceSumOp>(b.cast(in.rhs, elementOf(sums)), ArrayRef(depth));
  return b.sub(sums, b.mul(weights, b.constant(double(shift), elementOf(sums))));
}

namespace {
struct PackOperands : impl::PackOperandsBase<PackOperands> {
  explicit PackOperands(Targets targets) : targets(targets) {}

  /// Before placement, every op is taken to be on the preferred device.
  const Target &targetOf(Operation *op) {
    bool isPlaced = getOperation()->getParentOp()->hasAttr(kDeviceNamesAttr) &&
                    size_t(placeOf(op)) < targets.size();
    return targets[isPlaced ? placeOf(op) : targets.preferredForKernels()];
  }

  void runOnOperation() override {
    rewriteInOrder(getOperation(), [&](Builder &b, Operation *op) {
      if (auto gather = dyn_cast<GatherOp>(op))
        return packQuantizedTable(b, gather);
      bool hasLayout = isa<MatMulOp>(op) || (isa<ConvOp>(op) && Window(op).channelsLast);
      return hasLayout ? layOut(b, op, targetOf(op).chooseLayout(op)) : Value();
    });
  }

  Targets targets;
};
} // namespace

std::unique_ptr<Pass> createPackOperands(Targets targets) {
  return std::make_unique<PackOperands>(targets);
}

} // namespace ingot
