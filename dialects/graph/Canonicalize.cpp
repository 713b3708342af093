// Folders and canonical forms. They only rearrange ops: values are computed by constant folding,
// from the ops' one definition.

#include "dialects/graph/Builder.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Devices.h"

namespace ingot::graph {

/// The first operand, where `op` leaves its type as it is.
static OpFoldResult foldIfSameType(Operation *op) {
  return op->getOperand(0).getType() == op->getResult(0).getType() ? op->getOperand(0) : nullptr;
}

static bool allZero(ArrayRef<Dim> dims) {
  return llvm::all_of(dims, [](const Dim &dim) { return dim == 0; });
}

OpFoldResult CastOp::fold(FoldAdaptor) {
  // A float comes back unchanged from a wider one.
  auto inner = getInput().getDefiningOp<CastOp>();
  if (inner && inner.getInput().getType() == getType() && isFloat(elementOf(*this)) &&
      isFloat(elementOf(inner)) && byteWidth(elementOf(inner)) > byteWidth(elementOf(*this)))
    return inner.getInput();
  return foldIfSameType(*this);
}
OpFoldResult BroadcastOp::fold(FoldAdaptor) { return foldIfSameType(*this); }

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  auto filled =
      llvm::filter_to_vector(getInputs(), [&](Value v) { return shapeOf(v)[getAxis()] != 0; });
  return filled.size() == 1 && filled[0].getType() == getType() ? filled[0] : nullptr;
}

OpFoldResult PadOp::fold(FoldAdaptor) {
  return allZero(getBefore()) ? foldIfSameType(*this) : nullptr;
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  bool forwards = llvm::all_of(getSteps(), [](int64_t step) { return step == 1; });
  return forwards && allZero(getStarts()) ? foldIfSameType(*this) : nullptr;
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  if (auto inner = getInput().getDefiningOp<ReshapeOp>()) {
    getInputMutable().assign(inner.getInput());
    return getResult();
  }
  return foldIfSameType(*this);
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  if (auto inner = getInput().getDefiningOp<TransposeOp>()) {
    setOrder(llvm::map_to_vector(getOrder(), [&](int64_t axis) { return inner.getOrder()[axis]; }));
    getInputMutable().assign(inner.getInput());
    return getResult();
  }
  return llvm::is_sorted(getOrder()) ? foldIfSameType(*this) : nullptr;
}

/// Moving only axes of extent 1 leaves the elements in their order.
LogicalResult TransposeOp::canonicalize(TransposeOp op, PatternRewriter &rewriter) {
  auto moved = llvm::filter_to_vector(
      op.getOrder(), [&](int64_t axis) { return shapeOf(op.getInput())[axis] != 1; });
  if (!llvm::is_sorted(moved))
    return failure();
  int64_t device = placeOf(op);
  placeOn(rewriter.replaceOpWithNewOp<ReshapeOp>(op, op.getType(), op.getInput()), device);
  return success();
}

/// One extent of a dynamic shape may be static, and what is computed from it then folds.
LogicalResult SliceOp::canonicalize(SliceOp op, PatternRewriter &rewriter) {
  auto extents = op.getInput().getDefiningOp<ExtentsOp>();
  if (!extents || rankOf(op) != 1 || !op.getType().isStatic() || !op.getStarts()[0].isConstant())
    return failure();
  Shape values;
  for (int64_t i = 0; i < shapeOf(op)[0].constant(); ++i)
    values.push_back(extents.getValues()[op.getStarts()[0].constant() + i * op.getSteps()[0]]);
  rewriter.replaceOp(op, Builder(rewriter, op.getLoc()).extents(values, shapeOf(op)));
  return success();
}

/// Squares and cubes are products, which vectorise where a call to `pow` does not.
LogicalResult PowOp::canonicalize(PowOp op, PatternRewriter &rewriter) {
  std::optional<double> exponent = getUniformValue(op.getRhs());
  if ((exponent != 2.0 && exponent != 3.0) || op.getLhs().getType() != op.getType())
    return failure();
  Builder builder(rewriter, op.getLoc());
  Value square = builder.mul(op.getLhs(), op.getLhs());
  rewriter.replaceOp(op, exponent == 2.0 ? square : builder.mul(square, op.getLhs()));
  return success();
}

} // namespace ingot::graph
