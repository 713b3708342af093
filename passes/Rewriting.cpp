// The rewrite loop and the matchers that passes share.

#include "passes/Rewriting.h"
#include "dialects/graph/Constants.h"

#include "llvm/ADT/SetVector.h"

#include <cmath>

namespace ingot {
using namespace graph;

/// Erases `op` and whatever only it used, so that use counts stay true for the next match.
static void eraseWithOperands(Operation *op) {
  llvm::SetVector<Operation *> pending;
  pending.insert(op);
  while (!pending.empty()) {
    Operation *next = pending.pop_back_val();
    if (!isa<TensorOp>(next) || !next->use_empty())
      continue;
    for (Value operand : next->getOperands())
      if (Operation *source = operand.getDefiningOp())
        pending.insert(source);
    next->erase();
  }
}

void rewriteInOrder(Operation *root, Rewrite rewrite) {
  root->walk([&](TensorOp op) {
    OpBuilder insertion(op);
    Builder builder(insertion, op.getLoc());
    // Extents that only a check proves equal may be spelled differently in the new value.
    Value result = op->getResult(0);
    if (Value replacement = builder.reshape(rewrite(builder, op), shapeOf(result))) {
      result.replaceAllUsesWith(replacement);
      eraseWithOperands(op);
    }
  });
}

SmallVector<int64_t> moveAxis(int64_t rank, int64_t from, int64_t to) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(rank));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return order;
}

Value reshapeAxes(Builder &b, Value value, int64_t first, int64_t count, ArrayRef<Dim> extents) {
  Shape shape(shapeOf(value).take_front(first));
  llvm::append_range(shape, extents);
  llvm::append_range(shape, shapeOf(value).drop_front(first + count));
  return b.reshape(value, shape);
}

Value storePadding(Builder &b, ConvOp conv, Value input, Value fill) {
  Window window(conv);
  if (!window.isPadded())
    return input;
  int64_t rank = window.spatialRank();
  return b.pad(input, fill, window.assemble(0, 0, Shape(window.pads.take_front(rank))),
               window.assemble(0, 0, Shape(window.pads.take_back(rank))));
}

NamedAttribute withoutPadding(ConvOp conv) {
  SmallVector<int64_t> zeros(conv.getPads().size(), 0);
  return {conv.getPadsAttrName(), DenseI64ArrayAttr::get(conv.getContext(), zeros)};
}

NamedAttribute withFill(ConvOp conv, int64_t fill) {
  return {conv.getFillAttrName(), IntegerAttr::get(IntegerType::get(conv.getContext(), 64), fill)};
}

Value alongChannels(Builder &b, ConvOp conv, Value values) {
  Shape shape(rankOf(conv), 1);
  shape[Window(conv).channelAxis()] = typeOf(values).getNumElements();
  return b.reshape(values, shape);
}

static bool isNear(double actual, double expected) {
  return std::abs(actual - expected) <= 2e-7 * std::abs(expected);
}

bool isNear(Value value, double expected) {
  std::optional<double> actual = getUniformValue(value);
  return actual && isNear(*actual, expected);
}

Scaled matchScaled(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_nonnull<MulOp, DivOp>(op) || !isFloat(elementOf(value)))
    return {value};
  for (int side = 1; side >= (isa<MulOp>(op) ? 0 : 1); --side) {
    Value base = op->getOperand(1 - side);
    std::optional<double> constant = getUniformValue(op->getOperand(side));
    if (constant && std::isnormal(*constant) && base.getType() == value.getType())
      return {base, isa<MulOp>(op) ? *constant : 1 / *constant};
  }
  return {value};
}

Value matchScaledBy(Value value, double factor) {
  if (!value)
    return {};
  Scaled scaled = matchScaled(value);
  return isNear(scaled.factor, factor) ? scaled.base : Value();
}

} // namespace ingot
