// Counts multiply-adds.

#include "dialects/graph/Work.h"

namespace ingot::graph {

double estimateCount(ArrayRef<Dim> extents) {
  double total = 1;
  for (const Dim &extent : extents)
    total *= double(std::max<int64_t>(extent.estimate(), 0));
  return total;
}

bool isProduct(Operation *op) { return isa<MatMulOp, ConvOp, AttentionOp>(op); }

Shape factorMultiplyAdds(Operation *op) {
  if (!isProduct(op) && !isa<WinogradOp>(op))
    return {0};
  ArrayRef<Dim> result = shapeOf(op->getResult(0)), rhs = shapeOf(op->getOperand(1));
  auto join = [](ArrayRef<Dim> a, ArrayRef<Dim> b) {
    return llvm::to_vector<4>(llvm::concat<const Dim>(a, b));
  };
  if (isa<AttentionOp>(op))
    return join(result.drop_back(), {rhs.end()[-2], rhs.back() + result.back()});
  if (auto conv = dyn_cast<ConvOp>(op))
    return join(result, conv.getChannelsLast() ? rhs.drop_back() : rhs.drop_front());
  if (isa<WinogradOp>(op))
    return join({result[0], ceilDiv(result[1], rhs[0] - 2), ceilDiv(result[2], rhs[0] - 2)}, rhs);
  return join(result, rhs.end()[-2]);
}

double countMultiplyAdds(Operation *op) { return estimateCount(factorMultiplyAdds(op)); }

} // namespace ingot::graph
