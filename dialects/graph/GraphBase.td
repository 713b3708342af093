// The graph dialect's type, attribute, interface and op base classes.

#ifndef INGOT_GRAPH_BASE_TD
#define INGOT_GRAPH_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::ingot::graph";
  let summary = "A model as pure operations on tensors";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let extraClassDeclaration = [{
    /// How many symbols the builder has made, which numbers the next.
    std::atomic<int64_t> freshSymbols = 0;
  }];
}

def Graph_Tensor : TypeDef<Graph_Dialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "tensor";
  let description = [{
    A dense tensor of static rank whose extents are symbolic, or a weak scalar: a plain number that
    has a kind but no width until the types stage gives it one.
  }];
  let parameters = (ins "::ingot::Shape":$dims, "::mlir::Type":$elementType, "bool":$weak);
  let builders = [TypeBuilderWithInferredContext<
      (ins "::llvm::ArrayRef<::ingot::Dim>":$shape, "::mlir::Type":$elementType), [{
    return $_get(elementType.getContext(), ::ingot::Shape(shape), elementType, false);
  }]>];
  let genAccessors = 0;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<Dim> getShape() const;
    ::mlir::Type getElementType() const;
    bool isWeak() const;
    int64_t getRank() const { return getShape().size(); }
    bool isStatic() const;
    Dim getNumElements() const { return product(getShape()); }
    Dim getByteSize() const;
    /// "f32[batch, 3]", or "float" for a weak scalar.
    std::string str() const;
  }];
}

def Graph_Dims : AttrDef<Graph_Dialect, "Dims"> {
  let mnemonic = "dims";
  let summary = "symbolic integers";
  let parameters = (ins "::ingot::Shape":$dims);
  let genAccessors = 0;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{ ::llvm::ArrayRef<Dim> getValue() const; }];
  let returnType = "::llvm::ArrayRef<::ingot::Dim>";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::ingot::graph::DimsAttr::get($_builder.getContext(), ::ingot::Shape($0))";
}

def Graph_TensorOpInterface : OpInterface<"TensorOp"> {
  let cppNamespace = "::ingot::graph";
  let description = [{
    An op that computes one tensor. The builder, the verifier and the passes of the types stage all
    work from these methods, so each op's typing rule is written once.
  }];
  let methods = [
    InterfaceMethod<"Checks the operands' shapes against `rules`, and gives the result's.",
                    "::ingot::Shape", "inferShape", (ins "::ingot::graph::ShapeRules &":$rules)>,
    InterfaceMethod<"The operands that are promoted to one element type.",
                    "::mlir::OperandRange", "getPromotedOperands", (ins), "",
                    "return $_op->getOperands();">,
  ];
  let verify = "return ::ingot::graph::verifyTensorOp($_op);";
}

class Graph_Trait<string name> : NativeOpTrait<name> { let cppNamespace = "::ingot::graph"; }

// One result element comes from the elements at the same place in the broadcast operands.
def Graph_Elementwise : Graph_Trait<"Elementwise">;
// One result element is one operand element, at an index that does not depend on data.
def Graph_View : Graph_Trait<"View">;
// The op has a loop of its own, and a kernel is built around it.
def Graph_Anchor : Graph_Trait<"Anchor">;
// What the promoted type may be.
def Graph_OnFloats : Graph_Trait<"OnFloats">;
def Graph_OnNumbers : Graph_Trait<"OnNumbers">;
def Graph_OnBits : Graph_Trait<"OnBits">;
def Graph_YieldsBool : Graph_Trait<"YieldsBool">;

class Graph_Op<string mnemonic, list<Trait> traits = []> : Op<Graph_Dialect, mnemonic, traits>;

// All of these share one syntax, which Syntax.h describes.
class Graph_TensorOp<string mnemonic, string brief, list<Trait> traits = [],
                     string declarations = "", string definitions = "">
    : Graph_Op<mnemonic, traits # [Pure, Graph_TensorOpInterface]> {
  let summary = brief;
  let results = (outs Graph_Tensor:$result);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = "Shape inferShape(ShapeRules &rules);" # declarations;
  let extraClassDefinition = [{
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser,
                                         ::mlir::OperationState &state) {
      return parseTensorOp(parser, state);
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) { printTensorOp(printer, *this); }
  }] # definitions;
}

// Declares that only `range` of the operands is promoted.
class Graph_Promotes<string range> {
  string text = "::mlir::OperandRange getPromotedOperands() { return (*this)->getOperands()."
                # range # "; }";
}

class Graph_ElementwiseOp<string mnemonic, string brief, list<Trait> traits = [],
                          string declarations = "">
    : Graph_TensorOp<mnemonic, brief, traits # [Graph_Elementwise], declarations, [{
  Shape $cppClass::inferShape(ShapeRules &rules) { return rules.broadcastOperands(); }
}]>;

class Graph_UnaryOp<string mnemonic, string brief, list<Trait> traits = []>
    : Graph_ElementwiseOp<mnemonic, brief, traits> {
  let arguments = (ins Graph_Tensor:$input);
}

class Graph_BinaryOp<string mnemonic, string brief, list<Trait> traits = []>
    : Graph_ElementwiseOp<mnemonic, brief, traits> {
  let arguments = (ins Graph_Tensor:$lhs, Graph_Tensor:$rhs);
}

class Graph_FloatUnaryOp<string mnemonic, string brief>
    : Graph_UnaryOp<mnemonic, brief, [Graph_OnFloats]>;
class Graph_ArithmeticOp<string mnemonic, string brief>
    : Graph_BinaryOp<mnemonic, brief, [Graph_OnNumbers]>;
class Graph_BitwiseOp<string mnemonic, string brief>
    : Graph_BinaryOp<mnemonic, brief, [Graph_OnBits]>;
class Graph_CompareOp<string mnemonic, string brief>
    : Graph_BinaryOp<mnemonic, brief, [Graph_YieldsBool]>;

class Graph_ReduceOp<string mnemonic, string brief, list<Trait> traits = [Graph_OnNumbers]>
    : Graph_TensorOp<mnemonic, brief, traits # [Graph_Anchor, Graph_Trait<"Reduction">], "", [{
  Shape $cppClass::inferShape(ShapeRules &rules) { return rules.reduce(getInput(), getAxes()); }
}]> {
  let description = "`axes` are ascending, and stay in the result with an extent of 1.";
  let arguments = (ins Graph_Tensor:$input, DenseI64ArrayAttr:$axes);
}

#endif // INGOT_GRAPH_BASE_TD
