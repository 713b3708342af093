// The rewrite loop and the matchers that passes share.

#include "passes/Rewriting.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Devices.h"
#include "passes/Provenance.h"

#include "mlir/IR/Iterators.h"

#include <cmath>

namespace ingot {
using namespace graph;

void eraseDeadOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](TensorOp op) {
    if (op->use_empty())
      op->erase();
  });
}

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

/// The ops that `rewrite` has put between `previous` and `op`.
static SmallVector<Operation *> opsBetween(Operation *previous, Operation *op) {
  SmallVector<Operation *> ops;
  for (Operation *next = op->getPrevNode(); next != previous; next = next->getPrevNode())
    ops.push_back(next);
  return ops;
}

void rewriteInOrder(Operation *root, Rewrite rewrite) {
  root->walk([&](TensorOp op) {
    Operation *previous = op->getPrevNode();
    OpBuilder insertion(op);
    Builder builder(insertion, op.getLoc());
    // Extents that only a check proves equal may be spelled differently in the new value.
    Value result = op->getResult(0);
    if (Value replacement = builder.reshape(rewrite(builder, op), shapeOf(result))) {
      for (Operation *made : opsBetween(previous, op))
        if (!isa<ConstantOp>(made))
          placeOn(made, placeOf(op));
      result.replaceAllUsesWith(replacement);
      eraseWithOperands(op);
    }
  });
}

/// `op`, and the ops that would be dead if `replacement` took its place.
static llvm::SetVector<Operation *> findReplaced(Operation *op, Value replacement) {
  llvm::SetVector<Operation *> replaced;
  replaced.insert(op);
  auto isReplaced = [&](Operation *user) { return replaced.contains(user); };
  for (size_t i = 0; i < replaced.size(); ++i)
    for (Value operand : replaced[i]->getOperands())
      if (isa_and_nonnull<TensorOp>(operand.getDefiningOp()) && operand != replacement &&
          !operand.getDefiningOp<ConstantOp>() && llvm::all_of(operand.getUsers(), isReplaced))
        replaced.insert(operand.getDefiningOp());
  return replaced;
}

void keepNames(Operation *op, Value replacement) {
  if (Operation *heir = replacement ? replacement.getDefiningOp() : nullptr) {
    // A dequantize is named after the layer that it reads.
    auto replaced = findReplaced(op, replacement).takeVector();
    std::ranges::reverse(replaced);
    llvm::erase_if(replaced, llvm::IsaPred<DequantizeOp>);
    inheritNames(heir, replaced);
  }
}

void mergeInOrder(Operation *root, Rewrite rewrite) {
  rewriteInOrder(root, [&](Builder &b, Operation *op) -> Value {
    Operation *previous = op->getPrevNode();
    Value replacement = rewrite(b, op);
    if (!replacement)
      return {};
    llvm::SetVector<Operation *> replaced = findReplaced(op, replacement);
    auto pinned = llvm::find_if(replaced, [](Operation *part) { return pinOf(part); });
    // The last new op is part of what runs. Those before it may fold to constants.
    if (Operation *last = op->getPrevNode(); last != previous)
      inheritNames(last, llvm::to_vector(llvm::reverse(replaced)));
    if (pinned == replaced.end())
      return replacement;
    int64_t device = *pinOf(*pinned);
    bool agree = llvm::all_of(replaced, [&](Operation *part) {
      return pinOf(part) ? pinOf(part) == device : !part->hasTrait<Anchor>();
    });
    for (Operation *made : opsBetween(previous, op))
      if (!agree)
        made->erase();
      else if (!pinOf(made))
        made->setLoc(withPin(made->getLoc(), device));
    return agree ? replacement : Value();
  });
}

llvm::SetVector<Operation *> findFoldableOps(Operation *root) {
  llvm::SetVector<Operation *> ops;
  auto isKnown = [&](Value value) {
    return value.getDefiningOp<ConstantOp>() || ops.contains(value.getDefiningOp());
  };
  root->walk([&](TensorOp op) {
    if (llvm::all_of(op->getOperands(), isKnown) && isFoldable(op))
      ops.insert(op);
  });
  return ops;
}

SmallVector<int64_t> moveAxis(int64_t rank, int64_t from, int64_t to) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(rank));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return order;
}

Dim extentAlong(Value operand, int64_t axis, int64_t rank) {
  int64_t missing = rank - rankOf(operand);
  return axis < missing ? 1 : shapeOf(operand)[axis - missing];
}

Value clampSteps(Builder &b, Value steps, IntegerRange range) {
  Type element = elementOf(steps);
  if (range.least > IntegerRange::of(element).least)
    steps = b.create<MaxOp>(steps, b.constant(double(range.least), element));
  if (range.most < IntegerRange::of(element).most)
    steps = b.create<MinOp>(steps, b.constant(double(range.most), element));
  return steps;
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
