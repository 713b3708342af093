// Replaces a costly function from one byte to another with a table of its 256 values:
//
//   quantize(gelu(dequantize(q)))   becomes   gather(quantize(gelu(dequantize(0 to 255))), q)
//
// Constant folding computes the table from the same ops, so no result changes.

#include "dialects/graph/Builder.h"
#include "dialects/graph/Constants.h"
#include "dialects/graph/Devices.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace ingot {
#define GEN_PASS_DEF_TABULATE
#include "passes/Passes.h.inc"

using namespace graph;

/// A look-up costs about as much as this many simple ops.
constexpr size_t kFewOps = 4;
constexpr int kMaxSteps = 16;

namespace {
/// Elementwise ops and reshapes that read nothing but `bytes` and single constants.
struct Function {
  bool collect(Value value, int steps = kMaxSteps);
  bool isCostly() const;

  Value bytes;
  /// Each comes after its operands.
  llvm::SetVector<Operation *> ops;
};
} // namespace

static bool isNumber(Value value) {
  return typeOf(value).getNumElements() == 1 && foldsToConstant(value);
}

bool Function::collect(Value value, int steps) {
  Operation *op = value.getDefiningOp();
  if (value == bytes || ops.contains(op) || isNumber(value))
    return true;
  if (!op || steps == 0 || !(op->hasTrait<Elementwise>() || isa<ReshapeOp>(op)) || mayFault(op))
    return false;
  // The first bytes that come from anything else are the function's argument.
  if (isa<DequantizeOp>(op) && !bytes && elementOf(op->getOperand(0)).isUnsignedInteger(8)) {
    Function earlier = *this;
    if (op->getOperand(0).hasOneUse() && earlier.collect(op->getOperand(0), steps - 1))
      *this = earlier;
    else
      bytes = op->getOperand(0);
  }
  if (!llvm::all_of(op->getOperands(), [&](Value v) { return collect(v, steps - 1); }))
    return false;
  ops.insert(op);
  return true;
}

bool Function::isCostly() const {
  return ops.size() - llvm::count_if(ops, llvm::IsaPred<ReshapeOp>) > kFewOps ||
         !llvm::all_of(ops, llvm::IsaPred<QuantizeOp, DequantizeOp, AddOp, SubOp, MulOp, MaxOp,
                                          MinOp, CastOp, ReshapeOp>);
}

static Value tabulate(Builder &b, Operation *op) {
  Function function;
  if (!isa<QuantizeOp>(op) || !elementOf(op->getResult(0)).isInteger(8) ||
      !function.collect(op->getResult(0)) || !function.bytes || !function.isCostly())
    return {};
  // An element that broadcasts meets others of the same tensor.
  if (typeOf(function.bytes).getNumElements() != typeOf(op->getResult(0)).getNumElements())
    return {};
  // The look-up takes the pin of the quantize, which must not override another.
  if (llvm::any_of(function.ops, [&](Operation *step) {
        return !isa<QuantizeOp, DequantizeOp, ReshapeOp>(step) && pinOf(step) &&
               pinOf(step) != pinOf(op);
      }))
    return {};
  IRMapping values;
  values.map(function.bytes, b.cast(b.iota(256), elementOf(function.bytes)));
  for (Operation *step : function.ops) {
    auto operands = llvm::map_to_vector(step->getOperands(), [&](Value v) {
      Value operand = values.contains(v) ? values.lookup(v) : b.reshape(v, {});
      // A dequantize folds only from si32.
      bool widens = isa<DequantizeOp>(step) && isInteger(elementOf(operand));
      return widens ? b.cast(operand, signedType(b.getContext(), 32)) : operand;
    });
    values.map(step->getResult(0), isa<ReshapeOp>(step) ? operands[0] : b.recreate(step, operands));
  }
  return b.create<GatherOp>(values.lookup(op->getResult(0)), function.bytes, 0);
}

namespace {
struct Tabulate : impl::TabulateBase<Tabulate> {
  void runOnOperation() override {
    // Last to first, so that each table covers as much as it can.
    SmallVector<QuantizeOp> ends;
    getOperation().walk([&](QuantizeOp op) { ends.push_back(op); });
    for (QuantizeOp op : llvm::reverse(ends)) {
      OpBuilder insertion(op);
      Builder b(insertion, op.getLoc());
      if (Value lookup = b.reshape(tabulate(b, op), shapeOf(op))) {
        keepNames(op, lookup);
        op.replaceAllUsesWith(lookup);
      }
    }
  }
};
} // namespace

} // namespace ingot
