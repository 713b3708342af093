// Parsing and printing of the graph dialect.

#include "dialects/graph/Syntax.h"
#include "dialects/graph/GraphOps.h"
#include "dialects/graph/ModelLimits.h"

namespace ingot::graph {
using Delimiter = AsmParser::Delimiter;

//===----------------------------------------------------------------------===//
// Extents and types
//===----------------------------------------------------------------------===//

static ParseResult parseCall(AsmParser &parser, StringRef name, Dim &dim) {
  SMLoc where = parser.getCurrentLocation();
  Dim a, b;
  if (parseDim(parser, a) || parser.parseComma() || parseDim(parser, b) || parser.parseRParen())
    return failure();
  if (name == "min" || name == "max") {
    dim = name == "min" ? minOf(a, b) : maxOf(a, b);
    return success();
  }
  if (name != "floordiv" && name != "mod")
    return parser.emitError(where, "expected floordiv, mod, min or max, but found ") << name;
  if (provablyAtMost(b, 0))
    return parser.emitError(where, "the divisor must be positive");
  dim = name == "mod" ? mod(a, b) : floorDiv(a, b);
  return success();
}

static ParseResult parseFactor(AsmParser &parser, Dim &dim) {
  if (succeeded(parser.parseOptionalMinus())) {
    // A loop, because nothing bounds the number of signs.
    int64_t sign = -1;
    while (succeeded(parser.parseOptionalMinus()))
      sign = -sign;
    ParseResult result = parseFactor(parser, dim);
    dim = dim * sign;
    return result;
  }
  if (succeeded(parser.parseOptionalLParen()))
    return failure(parseDim(parser, dim) || parser.parseRParen());
  std::string name;
  if (succeeded(parser.parseOptionalKeywordOrString(&name))) {
    dim = Dim::symbol(name);
    return succeeded(parser.parseOptionalLParen()) ? parseCall(parser, name, dim) : success();
  }
  uint64_t value = 0;
  ParseResult result = parser.parseInteger(value);
  dim = int64_t(value);
  return result;
}

ParseResult parseDim(AsmParser &parser, Dim &dim) {
  dim = 0;
  for (int64_t sign = 1; sign != 0;) {
    Dim term = sign;
    do {
      Dim factor;
      if (parseFactor(parser, factor))
        return failure();
      // A product of sums multiplies out.
      if (term.terms().size() * factor.terms().size() > kMaxShapeTerms)
        return parser.emitError(parser.getCurrentLocation(), "an extent has more than ")
               << kMaxShapeTerms << " terms, which is the limit";
      term = term * factor;
    } while (succeeded(parser.parseOptionalStar()));
    dim = dim + term;
    sign = succeeded(parser.parseOptionalPlus()) ? 1 : -int(succeeded(parser.parseOptionalMinus()));
  }
  return success();
}

ParseResult parseDims(AsmParser &parser, Delimiter delimiter, Shape &dims) {
  return parser.parseCommaSeparatedList(delimiter,
                                        [&] { return parseDim(parser, dims.emplace_back()); });
}

ParseResult parseBareType(AsmParser &parser, Type &type) {
  MLIRContext *context = parser.getContext();
  std::pair<StringRef, Type> weakKinds[] = {{"bool", IntegerType::get(context, 1)},
                                            {"int", si64Type(context)},
                                            {"float", Float64Type::get(context)}};
  for (auto [keyword, element] : weakKinds)
    if (succeeded(parser.parseOptionalKeyword(keyword))) {
      type = TensorType::get(context, Shape(), element, /*weak=*/true);
      return success();
    }

  SMLoc where = parser.getCurrentLocation();
  Type element;
  Shape shape;
  if (parser.parseType(element) || parseDims(parser, Delimiter::Square, shape))
    return failure();
  if (!isElementType(element))
    return parser.emitError(where) << element << " is not an element type; use i1, si8 to si64, "
                                   << "ui8 to ui64, f16, bf16, f32 or f64";
  if (llvm::any_of(shape, [](const Dim &extent) { return provablyLess(extent, 0); }))
    return parser.emitError(where, "an extent cannot be negative");
  type = TensorType::get(shape, element);
  return success();
}

void printBareType(AsmPrinter &printer, Operation *, Type type) {
  printer << cast<TensorType>(type).str();
}

ParseResult parseBareTypes(AsmParser &parser, SmallVectorImpl<Type> &types) {
  return parser.parseCommaSeparatedList(
      [&] { return parseBareType(parser, types.emplace_back()); });
}

void printBareTypes(AsmPrinter &printer, Operation *op, TypeRange types) {
  llvm::interleaveComma(types, printer, [&](Type type) { printBareType(printer, op, type); });
}

ParseResult parseBareTypeList(AsmParser &parser, SmallVectorImpl<Type> &types) {
  return parser.parseCommaSeparatedList(
      Delimiter::Paren, [&] { return parseBareType(parser, types.emplace_back()); });
}

void printBareTypeList(AsmPrinter &printer, Operation *op, TypeRange types) {
  printer << '(';
  printBareTypes(printer, op, types);
  printer << ')';
}

ParseResult parseDimList(AsmParser &parser, DimsAttr &dims) {
  Shape values;
  ParseResult result = parseDims(parser, Delimiter::Square, values);
  dims = DimsAttr::get(parser.getContext(), values);
  return result;
}

void printDimList(AsmPrinter &printer, Operation *, DimsAttr dims) {
  printer << toString(dims.getValue());
}

ParseResult parseRelation(AsmParser &parser, DimsAttr &sides, UnitAttr &atMost) {
  Dim a, b;
  if (parseDim(parser, a))
    return failure();
  if (succeeded(parser.parseOptionalLess()))
    atMost = parser.getBuilder().getUnitAttr();
  if ((!atMost && parser.parseEqual()) || parser.parseEqual() || parseDim(parser, b))
    return failure();
  sides = DimsAttr::get(parser.getContext(), Shape{a, b});
  return success();
}

void printRelation(AsmPrinter &printer, Operation *, DimsAttr sides, UnitAttr atMost) {
  printer << sides.getValue()[0] << (atMost ? " <= " : " == ") << sides.getValue()[1];
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

static ParseResult parseAttributeValue(AsmParser &parser, Attribute &value) {
  if (succeeded(parser.parseOptionalKeyword("dims"))) {
    DimsAttr dims;
    ParseResult result = parseDimList(parser, dims);
    value = dims;
    return result;
  }
  if (parser.parseAttribute(value))
    return failure();
  auto isI64 = [](Attribute item) {
    return isa<IntegerAttr>(item) && cast<IntegerAttr>(item).getType().isSignlessInteger(64);
  };
  if (auto list = dyn_cast<ArrayAttr>(value); list && llvm::all_of(list, isI64))
    value = parser.getBuilder().getDenseI64ArrayAttr(
        llvm::map_to_vector(list.getAsRange<IntegerAttr>(), std::mem_fn(&IntegerAttr::getInt)));
  return success();
}

ParseResult parseAttributes(AsmParser &parser, NamedAttrList &attributes) {
  return parser.parseCommaSeparatedList(Delimiter::OptionalBraces, [&]() -> ParseResult {
    std::string name;
    Attribute value = parser.getBuilder().getUnitAttr();
    if (parser.parseKeywordOrString(&name) ||
        (succeeded(parser.parseOptionalEqual()) && parseAttributeValue(parser, value)))
      return failure();
    if (name.empty() || attributes.get(name))
      return parser.emitError(parser.getCurrentLocation(), "an attribute needs a name of its own");
    attributes.append(name, value);
    return success();
  });
}

void printAttributes(AsmPrinter &printer, ArrayRef<NamedAttribute> attributes) {
  if (attributes.empty())
    return;
  printer << " {";
  llvm::interleaveComma(attributes, printer, [&](NamedAttribute attribute) {
    printer.printKeywordOrString(attribute.getName());
    Attribute value = attribute.getValue();
    if (isa<UnitAttr>(value))
      return;
    printer << " = ";
    auto typed = dyn_cast<TypedAttr>(value);
    if (auto dims = dyn_cast<DimsAttr>(value))
      printer << "dims" << toString(dims.getValue());
    else if (auto list = dyn_cast<DenseI64ArrayAttr>(value))
      printer << toString(Shape(list.asArrayRef()));
    else if (typed && (typed.getType().isSignlessInteger(64) ||
                       (isa<FloatAttr>(value) && typed.getType().isF64() &&
                        cast<FloatAttr>(value).getValue().isFinite())))
      printer.printAttributeWithoutType(value);
    else
      printer << value;
  });
  printer << '}';
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

ParseResult parseTensorOp(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  if (parser.parseOperandList(operands) || parseAttributes(parser, state.attributes) ||
      parser.parseColon())
    return failure();
  SmallVector<Type> types;
  Type result;
  SMLoc where = parser.getCurrentLocation();
  if (parser.parseCommaSeparatedList(Delimiter::OptionalParen,
                                     [&] { return parseBareType(parser, types.emplace_back()); }) ||
      (!types.empty() && parser.parseArrow()) || parseBareType(parser, result))
    return failure();
  if (types.empty())
    types.assign(operands.size(), result);
  state.addTypes(result);
  if (failed(state.name.verifyInherentAttrs(state.attributes, [&] {
        return parser.emitError(where) << "'" << state.name << "' op ";
      })))
    return failure();
  return parser.resolveOperands(operands, types, where, state.operands);
}

void printTensorOp(OpAsmPrinter &printer, Operation *op) {
  if (op->getNumOperands())
    printer << ' ' << op->getOperands();
  printAttributes(printer, op->getAttrDictionary().getValue());
  printer << " : ";
  Type result = op->getResult(0).getType();
  if (!llvm::all_of(op->getOperandTypes(), [&](Type type) { return type == result; })) {
    printBareTypeList(printer, op, op->getOperandTypes());
    printer << " -> ";
  }
  printBareType(printer, op, result);
}

ParseResult parseKernelBody(OpAsmParser &parser, OperationState &state, FunctionType &type) {
  SmallVector<OpAsmParser::Argument> arguments;
  SmallVector<Type> inputs;
  auto parseArgument = [&]() -> ParseResult {
    OpAsmParser::Argument &argument = arguments.emplace_back();
    if (parser.parseArgument(argument) || parser.parseColon() ||
        parseBareType(parser, argument.type))
      return failure();
    inputs.push_back(argument.type);
    return success();
  };
  SmallVector<Type> results;
  if (parser.parseCommaSeparatedList(Delimiter::Paren, parseArgument) || parser.parseArrow() ||
      parseBareTypes(parser, results))
    return failure();
  type = parser.getBuilder().getFunctionType(inputs, results);
  if (succeeded(parser.parseOptionalKeyword("schedule"))) {
    NamedAttrList schedule;
    if (parseAttributes(parser, schedule))
      return failure();
    state.addAttribute("schedule", schedule.getDictionary(parser.getContext()));
  }
  return parser.parseRegion(*state.addRegion(), arguments, /*enableNameShadowing=*/true);
}

void printKernelBody(OpAsmPrinter &printer, Region &body, TypeRange results,
                     DictionaryAttr schedule) {
  printer << '(';
  llvm::interleaveComma(body.getArguments(), printer, [&](Value argument) {
    printer << argument << ": " << typeOf(argument).str();
  });
  printer << ") -> ";
  printBareTypes(printer, nullptr, results);
  if (schedule && !schedule.empty()) {
    printer << " schedule";
    printAttributes(printer, schedule.getValue());
  }
  printer << ' ';
  printer.printRegion(body, /*printEntryBlockArgs=*/false);
}

ParseResult FusionOp::parse(OpAsmParser &parser, OperationState &result) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  FunctionType type;
  SMLoc where = parser.getCurrentLocation();
  if (parser.parseOperandList(operands) || parser.parseKeyword("as") ||
      parseKernelBody(parser, result, type) || parser.parseOptionalAttrDict(result.attributes))
    return failure();
  result.addTypes(type.getResults());
  return parser.resolveOperands(operands, type.getInputs(), where, result.operands);
}

void FusionOp::print(OpAsmPrinter &p) {
  p << (getInputs().empty() ? "" : " ") << getInputs() << " as ";
  printKernelBody(p, getBodyRegion(), (*this)->getResultTypes(), getScheduleAttr());
  p.printOptionalAttrDict((*this)->getAttrs(), {getScheduleAttrName()});
}

} // namespace ingot::graph
