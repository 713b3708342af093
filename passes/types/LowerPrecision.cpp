// Converts the heavy part of an f32 model to f16 or bf16.
//
// Products, convolutions and attention get narrow operands, and embedding tables are stored narrow.
// Everything between them stays f32. That costs nothing, because it is fused between a narrow load
// and a narrow store, and it keeps norms, softmax, masks and coordinates as exact as they were.

#include "dialects/graph/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include <cmath>

namespace ingot {
#define GEN_PASS_DEF_LOWERPRECISION
#include "passes/Passes.h.inc"

using namespace graph;

/// A smaller table is not worth its rounding.
constexpr int64_t kMinTableElements = 1 << 12;

static Value behindViews(Value value) {
  for (Operation *op = value.getDefiningOp(); op && op->hasTrait<View>();
       op = value.getDefiningOp())
    value = op->getOperand(0);
  return value;
}

static bool isTableLookup(Operation *op) {
  auto gather = dyn_cast<GatherOp>(op);
  return gather && gather.getInput().getDefiningOp<ConstantOp>() &&
         rankOf(gather.getInput()) >= 2 &&
         typeOf(gather.getInput()).getNumElements().constant() >= kMinTableElements;
}

namespace {
class Lowering {
public:
  explicit Lowering(FloatType narrow)
      : narrow(narrow), largest(APFloat::getLargest(narrow.getFloatSemantics()).convertToDouble()) {
  }

  Value lower(graph::Builder &b, Operation *op) {
    Value result = op->getResult(0);
    bool isTable = isTableLookup(op);
    if (!isTable && llvm::all_of(op->getOperands(), [&](Value v) { return isBookkeeping(v); })) {
      bookkeeping.insert(result);
      return {};
    }
    size_t count = isTable ? 1 : std::min<size_t>(op->getNumOperands(), 3);
    if ((!isTable && !isa<MatMulOp, ConvOp, AttentionOp>(op)) || !elementOf(result).isF32() ||
        !llvm::all_of(op->getOperands().take_front(count), [&](Value v) { return canNarrow(v); }))
      return {};

    SmallVector<Value> operands(op->getOperands());
    for (Value &operand : MutableArrayRef(operands).take_front(count))
      operand = narrowed(operand);
    if (auto attention = dyn_cast<AttentionOp>(op); attention && attention.getMask())
      operands.back() = narrowedMask(b, attention.getMask());
    return b.cast(b.recreate(op, operands), elementOf(result));
  }

  /// Has the other readers of a narrowed value read its narrow form, so that only that is stored.
  void storeOnce() {
    for (auto [wide, stored] : narrowForms) {
      if (isBookkeeping(wide) || isa<BlockArgument>(wide))
        continue;
      Operation *rounding = stored.getDefiningOp();
      OpBuilder insertion(rounding->getBlock(), std::next(rounding->getIterator()));
      Value widened = graph::Builder(insertion, wide.getLoc()).cast(stored, elementOf(wide));
      // A size or an index that is computed from it must not change, and a result keeps its digits.
      wide.replaceUsesWithIf(widened, [&](OpOperand &use) { return isa<AddOp>(use.getOwner()); });
    }
  }

private:
  /// Whether `value` comes from constants, sizes and integers alone, as positions and angles do.
  bool isBookkeeping(Value value) const {
    return !isFloat(elementOf(value)) || bookkeeping.contains(value);
  }

  /// A constant must fit. A cache is read where it lies, and converting it would copy it.
  bool canNarrow(Value value) const {
    Operation *source = behindViews(value).getDefiningOp();
    auto constant = dyn_cast_or_null<ConstantOp>(source);
    if (!constant)
      return !isa_and_nonnull<AppendOp, ReadStateOp>(source);
    SmallVector<char> storage;
    ArrayRef<char> bytes = getBytes(constant.getValue(), storage);
    for (size_t i = 0; i < bytes.size(); i += sizeof(float)) {
      float element = 0;
      std::memcpy(&element, &bytes[i], sizeof element);
      if (std::isfinite(element) && std::abs(element) > largest)
        return false;
    }
    return true;
  }

  Value narrowed(Value value) {
    if (Value source = matchInputOf<CastOp>(value); source && elementOf(source) == narrow)
      return source;
    Value &known = narrowForms[value];
    if (!known) {
      OpBuilder insertion(value.getContext());
      insertion.setInsertionPointAfterValue(value);
      known = graph::Builder(insertion, value.getLoc()).cast(value, narrow);
    }
    return known;
  }

  /// A large negative number would round to minus infinity, and a row of those gives NaN.
  Value narrowedMask(graph::Builder &b, Value mask) const {
    Value isInfinite = b.create<EqOp>(mask, b.constant(-HUGE_VAL, elementOf(mask)));
    Value clamped = b.create<MaxOp>(mask, b.constant(-largest, elementOf(mask)));
    return b.cast(b.create<SelectOp>(isInfinite, mask, clamped), narrow);
  }

  FloatType narrow;
  double largest;
  llvm::DenseSet<Value> bookkeeping;
  llvm::MapVector<Value, Value> narrowForms;
};

struct LowerPrecision : impl::LowerPrecisionBase<LowerPrecision> {
  using LowerPrecisionBase::LowerPrecisionBase;

  void runOnOperation() override {
    mlir::Builder types(&getContext());
    if (type != "f16" && type != "bf16") {
      getOperation().emitError("the precision must be f16 or bf16");
      return signalPassFailure();
    }
    Lowering lowering(type == "f16" ? types.getF16Type() : types.getBF16Type());
    // Nothing is erased on the way, because the lowering remembers values.
    getOperation().walk([&](TensorOp op) {
      OpBuilder insertion(op);
      graph::Builder builder(insertion, op.getLoc());
      if (Value lowered = lowering.lower(builder, op))
        op->getResult(0).replaceAllUsesWith(lowered);
    });
    lowering.storeOnce();
  }
};
} // namespace

} // namespace ingot
