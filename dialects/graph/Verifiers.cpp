// Verifiers of the graph dialect.

#include "dialects/graph/GraphOps.h"
#include "dialects/graph/ModelLimits.h"
#include "dialects/graph/Promotion.h"
#include "dialects/graph/ShapeRules.h"

namespace ingot::graph {

/// It counts elements and not bytes, so that a cast cannot fail, and importers need not test one.
static bool isTooLarge(TensorType type) {
  double count = 1;
  for (const Dim &extent : type.getShape())
    count *= std::max<int64_t>(extent.asConstant().value_or(1), 1);
  return count > double(kMaxExtent);
}

LogicalResult verifyTensorOp(Operation *op) {
  auto tensorOp = cast<TensorOp>(op);
  TensorType declared = typeOf(op->getResult(0));
  if (isTooLarge(declared))
    return emitModelError(op) << "the result, " << declared.str()
                              << ", is too large; the limit is 2^48 elements";

  ShapeRules rules(op);
  Shape shape = tensorOp.inferShape(rules);
  if (rules.failed())
    return failure();
  FailureOr<Type> element = inferElementType(tensorOp);
  if (failed(element))
    return failure();

  if (isa<ScalarOp>(op)) {
    FailureOr<const PromotionRules *> promotion = findPromotionRules(op);
    if (failed(promotion))
      return failure();
    if (!*promotion)
      return emitModelError(op) << "a weak scalar needs a module with promotion rules";
    return success();
  }
  TensorType inferred = TensorType::get(shape, *element);
  if (inferred != declared)
    return emitModelError(op) << "the result is " << inferred.str() << ", but is declared as "
                              << declared.str();
  return success();
}

LogicalResult SelectOp::verify() {
  if (!isBool(elementOf(getCondition())))
    return emitModelError(*this) << "the condition must be bool, but is "
                                 << typeOf(getCondition()).str();
  return success();
}

LogicalResult MathOp::verify() {
  StringRef known[] = {"tan",   "asin",  "acos",  "atan",  "sinh", "cosh",
                       "asinh", "acosh", "atanh", "expm1", "log1p"};
  if (!llvm::is_contained(known, getFunction()))
    return emitModelError(*this) << "there is no function '" << getFunction() << "'";
  return success();
}

LogicalResult BitcastOp::verify() {
  Type from = elementOf(getInput()), to = elementOf(*this);
  if (byteWidth(from) != byteWidth(to) || isBool(to))
    return emitModelError(*this) << "the bits of " << elementName(from) << " are no "
                                 << elementName(to);
  return success();
}

LogicalResult IndexOp::verify() {
  if (!isInteger(elementOf(getInput())))
    return emitModelError(*this) << "the indices must be integers, but are "
                                 << typeOf(getInput()).str();
  if (getExtent().size() != 1 || !elementOf(*this).isSignedInteger(64))
    return emitOpError("needs one extent and an si64 result");
  return success();
}

/// Checks that `value`, which `role` names, has an element type that `fits`, as `needed` says.
static bool requireElement(Operation *op, Value value, StringRef role, bool fits,
                           const Twine &needed) {
  if (!fits || typeOf(value).isWeak())
    emitModelError(op) << role << " must be " << needed << ", but is " << typeOf(value).str();
  return fits && !typeOf(value).isWeak();
}

static bool requireElement(Operation *op, Value value, StringRef role, Type needed) {
  return requireElement(op, value, role, elementOf(value) == needed, elementName(needed));
}

static bool requireInteger(Operation *op, Value value, StringRef role, int64_t mostBytes) {
  return requireElement(op, value, role,
                        isInteger(elementOf(value)) && byteWidth(elementOf(value)) <= mostBytes,
                        "an integer of at most " + Twine(8 * mostBytes) + " bits");
}

LogicalResult QuantizeOp::verify() {
  Type real = Float32Type::get(getContext()), element = elementOf(getZero());
  if (!requireElement(*this, getInput(), "the input", real) ||
      !requireElement(*this, getScale(), "the scale", real) ||
      !requireInteger(*this, getZero(), "the zero point", 2) ||
      !requireElement(*this, getResult(), "the result", element))
    return failure();
  IntegerRange range = getRange();
  if (range.least > range.most || !IntegerRange::of(element).contains(range))
    return emitModelError(*this) << "[" << range.least << ", " << range.most << "] is no range of "
                                 << elementName(element);
  return success();
}

LogicalResult DequantizeOp::verify() {
  Type real = Float32Type::get(getContext());
  return success(requireInteger(*this, getInput(), "the input", 4) &&
                 requireElement(*this, getScale(), "the scale", real) &&
                 requireElement(*this, getZero(), "the zero point", elementOf(getInput())) &&
                 requireElement(*this, getResult(), "the result", real));
}

LogicalResult RescaleOp::verify() {
  Type word = signedType(getContext(), 32);
  return success(requireElement(*this, getInput(), "the input", word) &&
                 requireElement(*this, getMultiplier(), "the multiplier", word) &&
                 requireElement(*this, getShift(), "the shift", signedType(getContext(), 8)) &&
                 requireElement(*this, getResult(), "the result", word));
}

LogicalResult ConvOp::verify() {
  auto fill = int64_t(getFill());
  if (fill != 0 &&
      (!isByteProduct(*this) || !IntegerRange::of(elementOf(getInput())).contains({fill, fill})))
    return emitModelError(*this) << "cannot pad " << typeOf(getInput()).str() << " with " << fill;
  return success();
}

LogicalResult CheckOp::verify() {
  return getSides().size() == 2 ? success() : emitOpError("needs two sides");
}

LogicalResult verifyKernelBody(Operation *owner, Block &body, TypeRange inputs, TypeRange results,
                               bool allowsManyAnchors) {
  if (body.getArgumentTypes() != inputs)
    return owner->emitOpError("needs a body whose arguments have the types of its inputs");
  auto yield = dyn_cast_or_null<YieldOp>(body.empty() ? nullptr : &body.back());
  if (!yield || yield.getValues().getTypes() != results)
    return owner->emitOpError("needs a body that yields its result type");
  if (!llvm::all_of(body.without_terminator(), llvm::IsaPred<TensorOp>))
    return owner->emitOpError("can hold only tensor ops");
  if (!allowsManyAnchors &&
      llvm::count_if(body, [](Operation &op) { return op.hasTrait<Anchor>(); }) > 1)
    return owner->emitOpError("can hold only one anchor");
  return success();
}

LogicalResult FusionOp::verifyRegions() {
  return verifyKernelBody(*this, *getBody(), getInputs().getTypes(), (*this)->getResultTypes());
}

} // namespace ingot::graph
