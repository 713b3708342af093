// Converts the heavy part of an f32 model to f16 or bf16.
//
// Products, convolutions and attention get narrow operands, and embedding tables are stored narrow.
// Arithmetic between them stays f32. That costs nothing, because it is fused between a narrow load
// and a narrow store, and it keeps norms, softmax, masks and coordinates as exact as they were.
//
// What is stored on the way should be narrow, and stored once. So a rounding moves up through the
// ops that only move elements, to the kernel that computes them, and other readers of the value
// read its rounded form where they can bear that.

#include "dialects/graph/Constants.h"
#include "dialects/graph/Views.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace ingot {
#define GEN_PASS_DEF_LOWERPRECISION
#include "passes/Passes.h.inc"

using namespace graph;

/// A smaller table is not worth its rounding.
constexpr int64_t kMinTableElements = 1 << 12;

static bool isTableLookup(Operation *op) {
  auto gather = dyn_cast<GatherOp>(op);
  return gather && gather.getInput().getDefiningOp<ConstantOp>() &&
         rankOf(gather.getInput()) >= 2 &&
         typeOf(gather.getInput()).getNumElements().constant() >= kMinTableElements;
}

/// Whether `op` gives the same with its operands rounded as with its result rounded.
static bool movesElements(Operation *op) {
  return op->hasTrait<View>() || isa<ConcatOp, PadOp, GatherOp>(op);
}

/// Whether `op` is elementwise, and no power of its operands, as a square or a reciprocal is.
static bool keepsRange(Operation *op) {
  if (isa<MulOp>(op))
    return op->getOperand(0) != op->getOperand(1);
  if (isa<DivOp>(op))
    return foldsToConstant(op->getOperand(1));
  return op->hasTrait<Elementwise>() && !isa<ExpOp, MathOp, PowOp>(op);
}

/// Whether `use` leads through views to the keys or the values of attention, and to nothing else.
static bool isAttendedTo(OpOperand &use) {
  Operation *user = use.getOwner();
  if (user->hasTrait<View>())
    return llvm::all_of(user->getUses(), isAttendedTo);
  return isa<AttentionOp>(user) && (use.getOperandNumber() == 1 || use.getOperandNumber() == 2);
}

/// Whether `value` is a cache that `user` can read where it lies, so that converting it would copy
/// it: one that grows in place, or that the caller gets back.
static bool isCache(Value value, Operation *user) {
  Operation *source = behindViews(value).getDefiningOp();
  if (isa_and_nonnull<ConcatOp>(source) && isa<AttentionOp>(user))
    return !llvm::all_of(source->getUsers(), llvm::IsaPred<TensorOp>);
  return isa_and_nonnull<AppendOp, ReadStateOp>(source);
}

static Value castAfter(Value value, Type element) {
  OpBuilder insertion(value.getContext());
  insertion.setInsertionPointAfterValue(value);
  return graph::Builder(insertion, value.getLoc()).cast(value, element);
}

namespace {
class Lowering {
public:
  explicit Lowering(FloatType narrow)
      : narrow(narrow), largest(APFloat::getLargest(narrow.getFloatSemantics()).convertToDouble()) {
  }

  /// Takes ops first to last.
  void lower(TensorOp op) {
    Value result = op->getResult(0);
    if (!isTableLookup(op) &&
        llvm::all_of(op->getOperands(), [&](Value v) { return isBookkeeping(v); })) {
      bookkeeping.insert(result);
      return;
    }
    if (!elementOf(result).isF32())
      return;
    size_t count = countNarrowOperands(op);
    auto canNarrow = [&](Value v) { return fits(v) && !isCache(v, op); };
    if (count == 0 || !llvm::all_of(op->getOperands().take_front(count), canNarrow)) {
      auto isInRange = [&](Value v) { return featureMaps.contains(v) || isBookkeeping(v); };
      if ((keepsRange(op) || movesElements(op)) && llvm::all_of(op->getOperands(), isInRange))
        featureMaps.insert(result);
      return;
    }

    OpBuilder insertion(op);
    graph::Builder b(insertion, op.getLoc());
    SmallVector<Value> operands(op->getOperands());
    for (Value &operand : MutableArrayRef(operands).take_front(count))
      operand = narrowed(operand);
    if (auto attention = dyn_cast<AttentionOp>(*op); attention && attention.getMask())
      operands.back() = narrowedMask(b, attention.getMask());
    Value lowered = b.cast(b.recreate(op, operands), elementOf(result));
    if (isa<ConvOp, MaxPoolOp, AvgPoolOp>(op))
      featureMaps.insert(lowered);
    result.replaceAllUsesWith(lowered);
    op.erase();
  }

  /// Nobody sees a state, so a cache of keys or values is kept as attention reads it.
  void lower(AppendOp append) {
    auto state = append.getBase().getDefiningOp<ReadStateOp>();
    auto isWrittenBack = [&](OpOperand &use) {
      auto write = dyn_cast<WriteStateOp>(use.getOwner());
      return write && write.getName() == state.getName();
    };
    Type wide = elementOf(append);
    if (!state || !wide.isF32() || llvm::none_of(append->getUses(), isWrittenBack) ||
        !llvm::all_of(append->getUses(),
                      [&](OpOperand &use) { return isWrittenBack(use) || isAttendedTo(use); }))
      return;
    append.getMoreMutable().set(narrowed(append.getMore()));
    for (Value cache : {Value(state), Value(append)})
      cache.setType(graph::TensorType::get(shapeOf(cache), narrow));
    append.getResult().replaceUsesWithIf(castAfter(append, wide), isAttendedTo);
  }

  /// Has only the narrow form of `op`'s result stored, if it can be. Takes ops last to first.
  void storeOnce(TensorOp op) {
    Value wide = op->getResult(0);
    if (isBookkeeping(wide))
      return;
    bool isFeatureMap = featureMaps.contains(wide);
    Value stored = narrowForms.lookup(wide);
    auto isOther = [&](OpOperand &use) { return use.getOwner() != stored.getDefiningOp(); };
    // A size or an index that is computed from it must not change, and a result keeps its digits.
    auto bearsRounding = [&](Operation *user) {
      return isa<AddOp>(user) || (isFeatureMap && isa<TensorOp>(user)) ||
             (stored && user == stored.getDefiningOp());
    };
    if (!llvm::all_of(wide.getUsers(), bearsRounding))
      return;
    if (!stored && isFeatureMap && isPooledAndRead(wide) && !matchNarrow(wide))
      stored = narrowed(wide);
    if (!stored)
      return;
    wide.replaceUsesWithIf(castAfter(stored, elementOf(wide)), isOther);

    // Few of a gather's inputs may be read, so rounding them all must cost nothing.
    if (!movesElements(op) || (isa<GatherOp>(op) && !isFeatureMap))
      return;
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value v) { return isFloat(elementOf(v)) ? narrowed(v) : v; });
    OpBuilder insertion(op);
    stored.replaceAllUsesWith(graph::Builder(insertion, op.getLoc()).recreate(op, operands));
    stored.getDefiningOp()->erase();
    narrowForms.erase(wide);
    featureMaps.erase(wide);
    op.erase();
  }

private:
  /// Whether `value` comes from constants, sizes and integers alone, as positions and angles do.
  bool isBookkeeping(Value value) const {
    return !isFloat(elementOf(value)) || bookkeeping.contains(value);
  }

  /// How many of `op`'s operands, from the first, it should read narrow.
  size_t countNarrowOperands(Operation *op) const {
    if (isa<MatMulOp, ConvOp, AttentionOp>(op))
      return isa<AttentionOp>(op) ? 3 : 2;
    return isTableLookup(op) ||
           (isa<MaxPoolOp, AvgPoolOp>(op) && featureMaps.contains(op->getOperand(0)));
  }

  /// Whether `value` is stored for two kernels, as the input of a squeeze-and-excite block is.
  static bool isPooledAndRead(Value value) {
    return !value.hasOneUse() && llvm::any_of(value.getUsers(), [](Operation *user) {
      return user->hasTrait<Reduction>();
    });
  }

  /// False for a constant that the narrow type cannot hold.
  bool fits(Value value) const {
    auto constant = constantBehindViews(value);
    if (!constant)
      return true;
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

  /// The narrow value that `value` was widened from, or null.
  Value matchNarrow(Value value) const {
    Value source = matchInputOf<CastOp>(value);
    return source && elementOf(source) == narrow ? source : Value();
  }

  Value narrowed(Value value) {
    if (Value source = matchNarrow(value))
      return source;
    Value &known = narrowForms[value];
    if (!known)
      known = castAfter(value, narrow);
    return known;
  }

  /// A large negative number would round to minus infinity, and a row of those gives NaN.
  Value narrowedMask(graph::Builder &b, Value mask) const {
    if (Operation *view = mask.getDefiningOp(); view && view->hasTrait<View>())
      return b.recreate(view, narrowedMask(b, view->getOperand(0)));
    Value isInfinite = b.create<EqOp>(mask, b.constant(-HUGE_VAL, elementOf(mask)));
    Value clamped = b.create<MaxOp>(mask, b.constant(-largest, elementOf(mask)));
    return b.cast(b.create<SelectOp>(isInfinite, mask, clamped), narrow);
  }

  FloatType narrow;
  double largest;
  llvm::DenseSet<Value> bookkeeping;
  /// The results of narrow convolutions, after any biases, activations, gates and residual sums.
  /// They are about as large as what the next convolution reads, so the narrow type holds them.
  llvm::DenseSet<Value> featureMaps;
  DenseMap<Value, Value> narrowForms;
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
    getOperation().walk([&](Operation *op) {
      TypeSwitch<Operation *>(op).Case<TensorOp, AppendOp>(
          [&](auto typed) { lowering.lower(typed); });
    });
    SmallVector<TensorOp> ops;
    getOperation().walk([&](TensorOp op) { ops.push_back(op); });
    for (TensorOp op : llvm::reverse(ops))
      lowering.storeOnce(op);
  }
};
} // namespace

} // namespace ingot
