// Lays the operands of contractions out as the target's kernels read them.
//
// With panels of 16, a [64, 40] matrix is padded to [64, 48] and stored as [3, 64, 16], so a kernel
// reads each panel as one stream. A `graph.unpack` keeps the contraction's meaning unchanged.
//
// Before that, strides may be folded and the depth padded. A 7x7 convolution of stride 2 over 3
// channels becomes a 4x4 one of stride 1 over pixels of 2x2x3 channels, which are padded to 16.
// Limit: the taps that round a window up to whole strides are zeros, which do not hide an infinity
// or a NaN in the input beside the window.

#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace ingot {
#define GEN_PASS_DEF_PACKOPERANDS
#include "passes/Passes.h.inc"

using namespace graph;

namespace {
struct Operands {
  Value lhs, rhs;
};
} // namespace

/// Gives the axes from `first` on these `extents`, by adding zeros or dropping elements at their
/// ends. `margins` are zeros that go before them.
static Value resize(Builder &b, Value value, int64_t first, ArrayRef<Dim> extents,
                    ArrayRef<int64_t> margins = {}) {
  Shape none(rankOf(value), 0), before = none, after = none;
  llvm::copy(margins, before.begin() + first);
  for (auto [axis, extent] : llvm::zip(llvm::seq(first, rankOf(value)), extents))
    after[axis] = extent - before[axis] - shapeOf(value)[axis];
  if (before == none && after == none)
    return value;
  return b.pad(value, b.constant(0, elementOf(value)), before, after);
}

//===----------------------------------------------------------------------===//
// Strides
//===----------------------------------------------------------------------===//

static bool canFoldStrides(ConvOp conv) {
  auto isOne = [](int64_t step) { return step == 1; };
  return conv.getGroups() == 1 && llvm::all_of(conv.getDilations(), isOne) &&
         !llvm::all_of(conv.getStrides(), isOne);
}

/// Cuts the spatial axes, which start at `first`, into `blocks` of `sizes` after `margins` of
/// zeros. The first `kept` places of each block join the channels, which follow those axes.
static Value spaceToDepth(Builder &b, Value value, int64_t first, ArrayRef<Dim> blocks,
                          ArrayRef<Dim> sizes, ArrayRef<Dim> kept, ArrayRef<int64_t> margins = {}) {
  int64_t rank = blocks.size();
  Shape whole, split;
  for (auto [count, size] : llvm::zip_equal(blocks, sizes)) {
    whole.push_back(count * size);
    split.append({count, size});
  }
  value = reshapeAxes(b, resize(b, value, first, whole, margins), first, rank, split);
  auto order = llvm::to_vector(llvm::seq(rankOf(value)));
  for (int64_t i = 0; i < rank; ++i) {
    order[first + i] = first + 2 * i;
    order[first + rank + i] = first + 2 * i + 1;
  }
  value = resize(b, b.transpose(value, order), first + rank, kept);
  Dim channels = product(shapeOf(value).slice(first + rank, rank + 1));
  return reshapeAxes(b, value, first + rank, rank + 1, channels);
}

/// The operands of a convolution of stride 1 and no padding that gives `conv`'s result.
static Operands foldStrides(Builder &b, ConvOp conv) {
  Window window(conv);
  Shape taps, pixels, used;
  for (auto [extent, stride, outputs] :
       llvm::zip_equal(window.extents, window.strides, window.space(shapeOf(conv)))) {
    taps.push_back(ceilDiv(extent, stride));
    pixels.push_back(outputs + taps.back() - 1);
    // A window that is shorter than its stride never reads the rest.
    used.push_back(minOf(extent, stride));
  }
  return {spaceToDepth(b, conv.getInput(), 1, pixels, Shape(window.strides), used,
                       window.pads.take_front(window.spatialRank())),
          spaceToDepth(b, conv.getFilter(), 0, taps, used, used)};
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
    lhs = resize(b, lhs, rankOf(lhs) - 1, padded);
  }
  return {reshapeAxes(b, lhs, lhsAxis, rankOf(lhs) - lhsAxis, groups * padded),
          resize(b, rhs, rhsAxis, padded)};
}

//===----------------------------------------------------------------------===//
// Panels
//===----------------------------------------------------------------------===//

/// Packs `[outer..., inner..., columns]`, which has `outerRank` outer axes.
static Value packColumns(Builder &b, Value matrix, int64_t outerRank, int64_t width) {
  if (!width)
    return matrix;
  int64_t last = rankOf(matrix) - 1;
  Value packed;
  if (width == 1) {
    // The transpose comes first, to cancel one that gave the matrix: that then needs no copy.
    packed = b.transpose(matrix, moveAxis(last + 1, last, outerRank));
    packed = reshapeAxes(b, packed, last + 1, 0, Dim(1));
  } else {
    Dim panels = ceilDiv(shapeOf(matrix).back(), width);
    packed = reshapeAxes(b, resize(b, matrix, last, panels * width), last, 1, {panels, width});
    packed = b.transpose(packed, moveAxis(last + 2, last, outerRank));
  }
  return b.createWithType<UnpackOp>(typeOf(matrix), packed, outerRank);
}

/// Each group's filters get panels of their own.
static Value packFilter(Builder &b, Value filter, int64_t groups, int64_t width) {
  if (groups == 1 || !width)
    return packColumns(b, filter, 0, width);
  int64_t rank = rankOf(filter);
  Value grouped =
      reshapeAxes(b, filter, rank - 1, 1, {groups, floorDiv(shapeOf(filter).back(), groups)});
  Value unpacked = packColumns(b, b.transpose(grouped, moveAxis(rank + 1, rank - 1, 0)), 1, width);
  return b.reshape(b.transpose(unpacked, moveAxis(rank + 1, 0, rank - 1)), shapeOf(filter));
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

static Value layOutConv(Builder &b, ConvOp conv, const Layout &layout) {
  Operands in{conv.getInput(), conv.getFilter()};
  SmallVector<NamedAttribute> changes;
  if (layout.foldStrides && canFoldStrides(conv)) {
    in = foldStrides(b, conv);
    // The dilations are all 1, as the strides now are.
    changes = {withoutPadding(conv), {conv.getStridesAttrName(), conv.getDilationsAttr()}};
  } else if (layout.storePadding && Window(conv).isPadded()) {
    in.lhs = storePadding(b, conv, in.lhs, b.constant(0, elementOf(in.lhs)));
    changes = {withoutPadding(conv)};
  }
  int64_t groups = conv.getGroups();
  in = padDepth(b, in, groups, layout.depthMultiple);
  return b.recreate(conv, {in.lhs, packFilter(b, in.rhs, groups, layout.panelWidth)}, changes);
}

static Value layOutMatMul(Builder &b, MatMulOp op, const Layout &layout) {
  auto [lhs, rhs] = padDepth(b, {op.getLhs(), op.getRhs()}, 1, layout.depthMultiple);
  return b.recreate(op, {lhs, packColumns(b, rhs, rankOf(rhs) - 2, layout.panelWidth)});
}

namespace {
struct PackOperands : impl::PackOperandsBase<PackOperands> {
  explicit PackOperands(const Target &target) : target(target) {}

  void runOnOperation() override {
    rewriteInOrder(getOperation(), [&](Builder &b, Operation *op) {
      if (auto matmul = dyn_cast<MatMulOp>(op))
        return layOutMatMul(b, matmul, target.chooseLayout(op));
      auto conv = dyn_cast<ConvOp>(op);
      return conv && conv.getChannelsLast() ? layOutConv(b, conv, target.chooseLayout(op))
                                            : Value();
    });
  }

  const Target &target;
};
} // namespace

std::unique_ptr<Pass> createPackOperands(const Target &target) {
  return std::make_unique<PackOperands>(target);
}

} // namespace ingot
