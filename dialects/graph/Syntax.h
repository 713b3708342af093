// The textual form that all tensor ops share:
//
//   %y = graph.slice %x {starts = dims[0, seq - 1], steps = [1, 1]} : (f32[4, seq]) -> f32[4, 1]
//   %z = graph.add %y, %y : f32[4, 1]
//
// One type stands for all where the operands and the result agree.

#ifndef INGOT_DIALECTS_GRAPH_SYNTAX_H
#define INGOT_DIALECTS_GRAPH_SYNTAX_H

#include "dialects/graph/GraphTypes.h"

#include "mlir/IR/OpImplementation.h"

namespace ingot::graph {

ParseResult parseDim(AsmParser &parser, Dim &dim);
ParseResult parseDims(AsmParser &parser, AsmParser::Delimiter delimiter, Shape &dims);

/// A tensor type without its prefix: `f32[batch, 3]`, or `float`, `int` or `bool`.
ParseResult parseBareType(AsmParser &parser, Type &type);
void printBareType(AsmPrinter &printer, Operation *, Type type);

/// Bare types with commas between them, and the same in parentheses.
ParseResult parseBareTypes(AsmParser &parser, SmallVectorImpl<Type> &types);
void printBareTypes(AsmPrinter &printer, Operation *, TypeRange types);
ParseResult parseBareTypeList(AsmParser &parser, SmallVectorImpl<Type> &types);
void printBareTypeList(AsmPrinter &printer, Operation *, TypeRange types);

/// `[n, 2*m]`
ParseResult parseDimList(AsmParser &parser, DimsAttr &dims);
void printDimList(AsmPrinter &printer, Operation *, DimsAttr dims);

/// `a == b` or `a <= b`.
ParseResult parseRelation(AsmParser &parser, DimsAttr &sides, UnitAttr &atMost);
void printRelation(AsmPrinter &printer, Operation *, DimsAttr sides, UnitAttr atMost);

/// An optional `{name = value, flag}`, with integers and lists of them printed without types.
ParseResult parseAttributes(AsmParser &parser, NamedAttrList &attributes);
void printAttributes(AsmPrinter &printer, ArrayRef<NamedAttribute> attributes);

ParseResult parseTensorOp(OpAsmParser &parser, OperationState &state);
void printTensorOp(OpAsmPrinter &printer, Operation *op);

/// `(%a: f32[4], %b: f32[4]) -> f32[4] schedule {...} { ops }`, the tail of a fusion or a kernel.
ParseResult parseKernelBody(OpAsmParser &parser, OperationState &state, FunctionType &type);
void printKernelBody(OpAsmPrinter &printer, Region &body, TypeRange results,
                     DictionaryAttr schedule);

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_SYNTAX_H
