// The sizes of contractions, and the directions in which a kernel's memory runs.

#include "lib/targets/common/Geometry.h"

namespace ingot::codegen {
using namespace graph;

ContractionSizes::ContractionSizes(Operation *op) {
  ArrayRef<Dim> result = shapeOf(op->getResult(0)), rhs = shapeOf(op->getOperand(1));
  if (auto conv = dyn_cast<ConvOp>(op)) {
    Window window(conv);
    batch = {int64_t(conv.getGroups())};
    rowAxes = {result[0]};
    llvm::append_range(rowAxes, window.space(result));
    depth = product(window.channelsLast ? rhs.drop_back() : rhs.drop_front());
    columns = floorDiv(result[window.channelAxis()], batch[0]);
  } else {
    // Where one matrix serves the whole batch, the batch is only more rows.
    batch = Shape(rhs.size() == 2 ? ArrayRef<Dim>() : result.drop_back(2));
    rowAxes = Shape(result.drop_back().drop_front(batch.size()));
    depth = rhs.end()[-2];
    columns = result.back();
  }
  rows = product(rowAxes);
}

UnpackOp findPanels(Value operand) {
  Operation *op = operand.getDefiningOp();
  while (isa_and_nonnull<ReshapeOp, TransposeOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return dyn_cast_or_null<UnpackOp>(op);
}

bool isDecoded(Value operand) {
  Operation *op = operand.getDefiningOp();
  while (op && op->getNumOperands() > 0 && !isa<DequantizeOp, ShrOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_nonnull<DequantizeOp, ShrOp>(op);
}

bool isNibbles(Value operand) {
  bool isShifted = false;
  Operation *op = operand.getDefiningOp();
  for (; op && op->getNumOperands() > 0 && !isa<DequantizeOp, UnpackOp>(op);
       op = op->getOperand(0).getDefiningOp())
    isShifted |= isa<ShrOp>(op);
  return isShifted && isa_and_nonnull<UnpackOp>(op);
}

Value leaderOf(Block &body) {
  Operation *anchor = findAnchor(body);
  return anchor ? anchor->getResult(0) : body.getTerminator()->getOperand(0);
}

bool isFlat(Block &body) {
  Dim count = typeOf(leaderOf(body)).getNumElements();
  auto fits = [&](Value v) {
    return llvm::is_contained({Dim(1), count}, typeOf(v).getNumElements());
  };
  return llvm::all_of(body.without_terminator(), [&](Operation &op) {
    return (op.hasTrait<Elementwise>() || isa<ReshapeOp, ConstantOp>(op)) &&
           llvm::all_of(op.getOperands(), fits);
  });
}

int64_t countInnerAxes(Block &body) {
  ArrayRef<Dim> shape = shapeOf(leaderOf(body));
  if (isFlat(body))
    return shape.size();
  size_t axes = 1;
  while (axes < shape.size() && shape[shape.size() - axes] == 1)
    ++axes;
  return std::min(axes, shape.size());
}

bool reducesInnermost(Operation *op) {
  ArrayRef<Dim> shape = shapeOf(op->getOperand(0));
  for (int64_t axis = int64_t(shape.size()) - 1; axis >= 0; --axis)
    if (shape[axis] != 1)
      return llvm::is_contained(getRowAxes(op), axis);
  return false;
}

Shape indexInRow(ArrayRef<Dim> outer, ArrayRef<int64_t> axes, ArrayRef<Dim> inner) {
  Shape index(outer);
  for (auto [axis, i] : llvm::zip_equal(axes, inner))
    index[axis] = i;
  return index;
}

Shape extentsOn(ArrayRef<Dim> shape, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector<4>(axes, [&](int64_t axis) { return shape[axis]; });
}

} // namespace ingot::codegen
