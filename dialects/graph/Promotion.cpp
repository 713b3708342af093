// Type promotion. Operands have three priorities: tensors with axes, rank-0 tensors, and weak
// scalars. A lower priority decides the type only where its kind (bool, integer, float) is higher.

#include "dialects/graph/Promotion.h"
#include "dialects/graph/ShapeRules.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::graph {

static constexpr PromotionRules kRules[] = {
    // Its exporter inserts casts wherever its rules are not PyTorch's.
    {.name = "mindspore", .convertsTensors = true},
    {.name = "onnx", .convertsTensors = false},
    {.name = "paddle", .convertsTensors = true, .mixesOnlyFloats = true},
    {.name = "pytorch", .convertsTensors = true},
};

FailureOr<const PromotionRules *> findPromotionRules(Operation *op) {
  auto module = isa<ModuleOp>(op) ? cast<ModuleOp>(op) : op->getParentOfType<ModuleOp>();
  Attribute named = module ? module->getDiscardableAttr(kPromotionAttr) : nullptr;
  if (!named)
    return static_cast<const PromotionRules *>(nullptr);
  for (const PromotionRules &rules : kRules)
    if (named == StringAttr::get(op->getContext(), rules.name))
      return &rules;
  auto names = llvm::map_range(kRules, [](const PromotionRules &rules) { return rules.name; });
  return emitError(module.getLoc())
         << "unknown promotion rules " << named << "; known: " << llvm::join(names, ", ");
}

static int kindOf(Type type) {
  if (!type || isBool(type))
    return type ? 0 : -1;
  return isFloat(type) ? 2 : 1;
}

/// The narrowest type that holds both, or null if there is none.
static Type join(Type a, Type b) {
  if (a == b || kindOf(a) != kindOf(b))
    return kindOf(a) > kindOf(b) ? a : b;
  if (a.getIntOrFloatBitWidth() < b.getIntOrFloatBitWidth())
    std::swap(a, b);
  unsigned width = a.getIntOrFloatBitWidth();
  bool sameWidth = width == b.getIntOrFloatBitWidth();
  if (isFloat(a))
    return sameWidth ? Float32Type::get(a.getContext()) : a;
  if (a.isSignedInteger() == b.isSignedInteger() || (a.isSignedInteger() && !sameWidth))
    return a;
  return width == 64 ? Type() : IntegerType::get(a.getContext(), 2 * width, IntegerType::Signed);
}

/// The type that the operands share under `rules`, or null if they have none.
static Type combine(ValueRange operands, const PromotionRules *rules) {
  bool converts = rules && rules->convertsTensors;
  Type withAxes, withoutAxes, weak;
  for (Value operand : operands) {
    TensorType type = typeOf(operand);
    Type &slot = type.isWeak() ? weak : (type.getRank() || !converts ? withAxes : withoutAxes);
    if (slot && slot != type.getElementType() && !converts && !type.isWeak())
      return {};
    if (converts && rules->mixesOnlyFloats && slot && &slot == &withAxes &&
        slot != type.getElementType() && !(isFloat(slot) && isFloat(type.getElementType())))
      return {};
    slot = join(slot, type.getElementType());
    if (!slot)
      return {};
  }
  Type strong = kindOf(withoutAxes) > kindOf(withAxes) ? withoutAxes : withAxes;
  if (strong && (!converts || kindOf(weak) <= kindOf(strong)))
    return strong;
  return weak && isFloat(weak) ? Float32Type::get(weak.getContext()) : weak;
}

Type promoteAsPyTorch(ValueRange operands) {
  PromotionRules rules{.name = "pytorch", .convertsTensors = true};
  return combine(operands, &rules);
}

std::string describeOperands(Operation *op) {
  auto described = llvm::map_range(op->getOpOperands(), [](OpOperand &operand) {
    return "operand " + std::to_string(operand.getOperandNumber()) + " is " +
           typeOf(operand.get()).str();
  });
  return llvm::join(described, ", ");
}

FailureOr<Type> inferPromotedType(TensorOp op) {
  OperandRange operands = op.getPromotedOperands();
  if (operands.empty())
    return Type();
  FailureOr<const PromotionRules *> rules = findPromotionRules(op);
  if (failed(rules))
    return failure();

  Type type = combine(operands, *rules);
  if (!type)
    return emitModelError(op) << "the element types do not agree: " << describeOperands(op)
                              << "; cast them to one type";
  if (op->hasTrait<OnFloats>() && !isFloat(type) && *rules && (*rules)->convertsTensors)
    type = Float32Type::get(op.getContext());

  StringRef needed;
  if (op->hasTrait<OnFloats>() && !isFloat(type))
    needed = "floats";
  else if (op->hasTrait<OnNumbers>() && isBool(type))
    needed = "integers or floats";
  else if (op->hasTrait<OnBits>() && isFloat(type))
    needed = "integers or bools";
  if (!needed.empty())
    return emitModelError(op) << "works on " << needed << ", not on " << elementName(type)
                              << "; cast the operands first";
  return type;
}

FailureOr<Type> inferElementType(TensorOp op) {
  FailureOr<Type> promoted = inferPromotedType(op);
  if (failed(promoted))
    return failure();
  if (op->hasTrait<YieldsBool>())
    return Type(IntegerType::get(op.getContext(), 1));
  return *promoted ? *promoted : elementOf(op->getResult(0));
}

} // namespace ingot::graph
