// Registers the graph dialect, and implements its type and attribute.

#include "dialects/graph/GraphOps.h"
#include "dialects/graph/Syntax.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/graph/GraphDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/graph/GraphTypes.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/graph/GraphAttrs.cpp.inc"

namespace ingot::graph {

void GraphDialect::initialize() {
  addTypes<TensorType>();
  addAttributes<DimsAttr>();
  addOperations<
#define GET_OP_LIST
#include "dialects/graph/GraphOps.cpp.inc"
      >();
}

bool isElementType(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return isBool(type) ||
           (!integer.isSignless() && llvm::is_contained({8U, 16U, 32U, 64U}, integer.getWidth()));
  return type.isF16() || type.isBF16() || type.isF32() || type.isF64();
}

std::string elementName(Type type) {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

ArrayRef<Dim> TensorType::getShape() const { return getImpl()->dims; }
Type TensorType::getElementType() const { return getImpl()->elementType; }
bool TensorType::isWeak() const { return getImpl()->weak; }
bool TensorType::isStatic() const {
  return llvm::all_of(getShape(), std::mem_fn(&Dim::isConstant));
}
Dim TensorType::getByteSize() const { return getNumElements() * byteWidth(getElementType()); }

std::string TensorType::str() const {
  Type element = getElementType();
  if (!isWeak())
    return elementName(element) + toString(getShape());
  if (isBool(element))
    return "bool";
  return graph::isFloat(element) ? "float" : "int";
}

Type TensorType::parse(AsmParser &parser) {
  Type type;
  if (parser.parseLess() || parseBareType(parser, type) || parser.parseGreater())
    return {};
  return type;
}

void TensorType::print(AsmPrinter &printer) const { printer << '<' << str() << '>'; }

ArrayRef<Dim> DimsAttr::getValue() const { return getImpl()->dims; }

Attribute DimsAttr::parse(AsmParser &parser, Type) {
  Shape dims;
  if (parseDims(parser, AsmParser::Delimiter::LessGreater, dims))
    return {};
  return get(parser.getContext(), dims);
}

void DimsAttr::print(AsmPrinter &printer) const {
  printer << '<' << StringRef(toString(getValue())).drop_front().drop_back() << '>';
}

} // namespace ingot::graph
