// Lets a state or a loop-carried value grow without being copied.
//
// Memory can grow in place only along its first axis. Nobody sees how a state is laid out, so a
// key/value cache of [batch, heads, past, depth] is kept as [past, batch, heads, depth], and its
// readers get a transpose, which costs them nothing.

#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace ingot {
#define GEN_PASS_DEF_APPENDINPLACE
#include "passes/Passes.h.inc"

using namespace graph;

/// Rewrites `next = concat(base, ...)`, where `next` is what `base` will be the next time.
static void appendInPlace(Value base, OpOperand &next) {
  auto concat = next.get().getDefiningOp<ConcatOp>();
  if (!concat || concat.getInputs().size() < 2 || concat.getInputs()[0] != base ||
      !base.hasOneUse() || concat->getBlock() != base.getParentBlock())
    return;
  // A loop's types are fixed by its initial values and its results.
  if (concat.getAxis() != 0 && isa<BlockArgument>(base))
    return;

  OpBuilder insertion(concat);
  graph::Builder b(insertion, concat.getLoc());
  SmallVector<int64_t> order = moveAxis(rankOf(base), concat.getAxis(), 0);
  OperandRange parts = concat.getInputs().drop_front();
  Value more = b.transpose(parts.size() == 1 ? parts[0] : b.concat(parts, concat.getAxis()), order);
  Shape shape(applyPermutation(shapeOf(base), order));
  base.setType(graph::TensorType::get(shape, elementOf(base)));
  Dim kept = std::exchange(shape[0], shapeOf(more)[0]);
  more = b.reshape(more, shape);
  shape[0] = kept + shape[0];
  Value grown = AppendOp::create(insertion, concat.getLoc(),
                                 graph::TensorType::get(shape, elementOf(base)), base, more);
  next.set(grown);
  concat.replaceAllUsesWith(
      b.reshape(b.transpose(grown, invertPermutationVector(order)), shapeOf(concat)));
  concat.erase();
}

namespace {
struct AppendInPlace : impl::AppendInPlaceBase<AppendInPlace> {
  void runOnOperation() override {
    llvm::StringMap<Value> states;
    for (ReadStateOp read : getOperation().getOps<ReadStateOp>())
      states[read.getName()] = read;
    for (WriteStateOp write : getOperation().getOps<WriteStateOp>())
      if (Value state = states.lookup(write.getName()))
        appendInPlace(state, write.getValueMutable());
    getOperation().walk([](WhileOp loop) {
      Block &body = loop.getBodyRegion().front();
      for (auto [carried, next] :
           llvm::zip(body.getArguments(), body.getTerminator()->getOpOperands().drop_front()))
        appendInPlace(carried, next);
    });
  }
};
} // namespace

} // namespace ingot
