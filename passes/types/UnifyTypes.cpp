// Resolves weak scalars and mixed operands by the promotion rules of the model's framework.

#include "dialects/graph/Builder.h"
#include "dialects/graph/Promotion.h"
#include "dialects/graph/ShapeRules.h"
#include "passes/Passes.h"

#include "llvm/ADT/APSInt.h"

namespace ingot {
#define GEN_PASS_DEF_UNIFYTYPES
#include "passes/Passes.h.inc"

using namespace graph;

/// `number` as an `element`, or null if that would change it by more than rounding a float does.
static Attribute convertNumber(Attribute number, Type element) {
  // Quadruple precision holds every si64 and every f64 exactly.
  APFloat value(APFloat::IEEEquad());
  bool inexact = false;
  if (auto integer = dyn_cast<IntegerAttr>(number))
    value.convertFromAPInt(integer.getValue(), !isa<BoolAttr>(number), APFloat::rmTowardZero);
  else
    value = cast<FloatAttr>(number).getValue();

  if (auto type = dyn_cast<FloatType>(element)) {
    auto status = value.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven, &inexact);
    return status & APFloat::opOverflow ? nullptr : FloatAttr::get(type, value);
  }
  llvm::APSInt integer(element.getIntOrFloatBitWidth(), !element.isSignedInteger());
  auto status = value.convertToInteger(integer, APFloat::rmTowardZero, &inexact);
  return status == APFloat::opOK ? IntegerAttr::get(element, integer) : nullptr;
}

static std::string spell(Attribute number) {
  SmallString<32> text;
  if (auto real = dyn_cast<FloatAttr>(number))
    real.getValue().toString(text, /*FormatPrecision=*/15);
  else
    cast<IntegerAttr>(number).getValue().toStringSigned(text);
  return std::string(text);
}

static LogicalResult convertOperand(OpOperand &operand, Type element) {
  Operation *user = operand.getOwner();
  OpBuilder insertion(user);
  Builder builder(insertion, user->getLoc());
  auto scalar = operand.get().getDefiningOp<ScalarOp>();
  if (!scalar) {
    operand.set(builder.cast(operand.get(), element));
    return success();
  }
  Attribute number = convertNumber(scalar.getValue(), element);
  if (!number)
    return emitModelError(user) << "operand " << operand.getOperandNumber() << " is the number "
                                << spell(scalar.getValue()) << ", which " << elementName(element)
                                << " cannot hold (" << describeOperands(user)
                                << "); cast the other operands to a type that can";
  operand.set(builder.constant(DenseElementsAttr::get(RankedTensorType::get({}, element), number)));
  return success();
}

static LogicalResult unifyOperands(Operation *op) {
  bool unified = true;
  if (auto tensorOp = dyn_cast<TensorOp>(op)) {
    FailureOr<Type> promoted = inferPromotedType(tensorOp);
    if (failed(promoted))
      return failure();
    OperandRange range = tensorOp.getPromotedOperands();
    for (OpOperand &operand : MutableArrayRef(range.getBase(), range.size()))
      unified &= succeeded(convertOperand(operand, *promoted));
  }
  // A number that nothing promotes, such as the input of a cast, keeps all its precision.
  for (OpOperand &operand : op->getOpOperands())
    if (unified && operand.get().getDefiningOp<ScalarOp>())
      unified &= succeeded(convertOperand(operand, elementOf(operand.get())));
  return success(unified);
}

static LogicalResult requireTensorSignature(func::FuncOp function) {
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(), function.getResultTypes()))
    if (auto tensor = dyn_cast<graph::TensorType>(type); !tensor || tensor.isWeak())
      return emitError(function.getLoc(), "a model's inputs and outputs must be tensors, not ")
             << type;
  return success();
}

namespace {
struct UnifyTypes : impl::UnifyTypesBase<UnifyTypes> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    bool unified = true;
    for (func::FuncOp function : module.getOps<func::FuncOp>()) {
      unified &= succeeded(requireTensorSignature(function));
      function.walk([&](Operation *op) { unified &= succeeded(unifyOperands(op)); });
    }
    if (!unified)
      return signalPassFailure();
    module.walk([](ScalarOp scalar) { scalar.erase(); });
    module->removeAttr(kPromotionAttr);
  }
};
} // namespace

} // namespace ingot
