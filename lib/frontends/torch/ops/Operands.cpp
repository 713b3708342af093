// PyTorch's rules for the types and the axes of operands.

#include "lib/frontends/torch/ops/Operands.h"
#include "dialects/graph/Promotion.h"

namespace ingot::frontends::torch {
using namespace graph;
using graph::Builder;

Type commonType(Node &node, ArrayRef<StringRef> names) {
  SmallVector<Value> operands;
  bool hasFloatTensor = false;
  for (StringRef name : names)
    if (node.has(name)) {
      operands.push_back(node.operand(name));
      hasFloatTensor |= node.isTensor(name) && isFloat(elementOf(operands.back()));
    }
  Type common = promoteAsPyTorch(operands), result = node.resultElement();
  if (!common) {
    node.fail("the operands have no element type in common");
    return result;
  }
  // Only the recorded result tells what torch's default float type was.
  return isFloat(common) && !hasFloatTensor && isFloat(result) ? result : common;
}

static Type widenedIfMixed(Node &node, ArrayRef<StringRef> names, Type common) {
  auto isCommon = [&](StringRef name) {
    return !node.has(name) || (node.isTensor(name) && elementOf(node.tensor(name)) == common);
  };
  return llvm::all_of(names, isCommon) ? common : widened(common);
}

Type arithmeticType(Node &node, ArrayRef<StringRef> names) {
  Type common = commonType(node, names);
  return isBool(common) ? IntegerType::get(common.getContext(), 8, IntegerType::Unsigned)
                        : widenedIfMixed(node, names, common);
}

Type floatType(Node &node, ArrayRef<StringRef> names) {
  Type common = commonType(node, names);
  if (!isFloat(common))
    common = node.resultElement();
  if (isFloat(common))
    return widenedIfMixed(node, names, common);
  node.fail("works on floats, not on {0}", elementName(common));
  return Float32Type::get(common.getContext());
}

Formula scaledBy(Node &node, Formula x, StringRef name) {
  return !x || node.literal(name, 1) == 1 ? x : x * node.operand(name, elementOf(x));
}

std::optional<Along> readAlong(Node &node, Builder &b, Value x, std::optional<int64_t> fallback) {
  std::optional<int64_t> axis = x ? node.axis("dim", x, fallback) : std::nullopt;
  if (!axis)
    return std::nullopt;
  return Along{{b, b.expandToRank(x, 1)}, *axis, rankOf(x) == 0};
}

std::optional<Along> readAlongOrFlat(Node &node, Builder &b, Value x) {
  return readAlong(node, b, node.has("dim") ? x : asVector(b, x), 0);
}

Value extremeOf(Builder &b, Type element, bool greatest) {
  if (isFloat(element))
    return b.constant(greatest ? HUGE_VAL : -HUGE_VAL, element);
  unsigned width = element.getIntOrFloatBitWidth();
  APInt most =
      element.isSignedInteger() ? APInt::getSignedMaxValue(width) : APInt::getMaxValue(width);
  return b.constant(
      DenseElementsAttr::get(RankedTensorType::get({}, element), greatest ? most : ~most));
}

} // namespace ingot::frontends::torch
