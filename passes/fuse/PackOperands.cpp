// Lays the operands of contractions out as the target's kernels read them.
//
// With panels of 16, a [64, 40] matrix is padded to [64, 48] and stored as [3, 64, 16], so a kernel
// reads each panel as one stream. A `graph.unpack` keeps the contraction's meaning unchanged.

#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace ingot {
#define GEN_PASS_DEF_PACKOPERANDS
#include "passes/Passes.h.inc"

using namespace graph;

/// Packs `[outer..., inner..., columns]`, which has `outerRank` outer axes.
static Value packColumns(Builder &b, Value matrix, int64_t outerRank, int64_t width) {
  int64_t rank = rankOf(matrix);
  Shape split(shapeOf(matrix)), none(rank, 0), after(rank, 0);
  after.back() = roundUp(split.back(), width) - split.back();
  Value padded =
      after == none ? matrix : b.pad(matrix, b.constant(0, elementOf(matrix)), none, after);
  split.back() = ceilDiv(split.back(), width);
  split.push_back(width);
  Value packed = b.transpose(b.reshape(padded, split), moveAxis(rank + 1, rank - 1, outerRank));
  return b.createWithType<UnpackOp>(typeOf(matrix), packed, outerRank);
}

/// Each group's filters get panels of their own.
static Value packFilter(Builder &b, ConvOp conv, int64_t width) {
  Value filter = conv.getFilter();
  int64_t groups = conv.getGroups(), rank = rankOf(filter);
  if (groups == 1)
    return packColumns(b, filter, 0, width);
  Shape grouped(shapeOf(filter).drop_back());
  grouped.append({groups, floorDiv(shapeOf(filter).back(), groups)});
  Value byGroup = b.transpose(b.reshape(filter, grouped), moveAxis(rank + 1, rank - 1, 0));
  Value unpacked = packColumns(b, byGroup, 1, width);
  return b.reshape(b.transpose(unpacked, moveAxis(rank + 1, 0, rank - 1)), shapeOf(filter));
}

static Value layOutConv(Builder &b, ConvOp conv, const Layout &layout) {
  Window window(conv);
  Value filter = packFilter(b, conv, layout.panelWidth);
  if (!layout.storePadding || !window.isPadded())
    return b.recreate(conv, {conv.getInput(), filter});
  int64_t rank = window.spatialRank();
  Value input = b.pad(conv.getInput(), b.constant(0, elementOf(conv)),
                      window.assemble(0, 0, Shape(window.pads.take_front(rank))),
                      window.assemble(0, 0, Shape(window.pads.take_back(rank))));
  auto noPads = DenseI64ArrayAttr::get(b.getContext(), SmallVector<int64_t>(2 * rank, 0));
  return b.recreate(conv, {input, filter}, {{conv.getPadsAttrName(), noPads}});
}

namespace {
struct PackOperands : impl::PackOperandsBase<PackOperands> {
  explicit PackOperands(const Target &target) : target(target) {}

  void runOnOperation() override {
    rewriteInOrder(getOperation(), [&](Builder &b, Operation *op) {
      Layout layout = isa<ConvOp, MatMulOp>(op) ? target.chooseLayout(op) : Layout();
      if (!layout.panelWidth)
        return Value();
      if (auto conv = dyn_cast<ConvOp>(op))
        return conv.getChannelsLast() ? layOutConv(b, conv, layout) : Value();
      Value rhs = op->getOperand(1);
      return b.recreate(
          op, {op->getOperand(0), packColumns(b, rhs, rankOf(rhs) - 2, layout.panelWidth)});
    });
  }

  const Target &target;
};
} // namespace

std::unique_ptr<Pass> createPackOperands(const Target &target) {
  return std::make_unique<PackOperands>(target);
}

} // namespace ingot
