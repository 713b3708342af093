// The plan dialect: the host program that finds memory for a model's kernels and launches them.

include "dialects/graph/GraphBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"

def Plan_Dialect : Dialect {
  let name = "plan";
  let cppNamespace = "::ingot::plan";
  let summary = "The host program of a compiled model";
  let dependentDialects = ["::ingot::graph::GraphDialect"];
  let useDefaultTypePrinterParser = 1;
}

def Plan_Buffer : TypeDef<Plan_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "buffer";
  let description = "Memory on one logical device that holds a dense, row-major tensor.";
  let parameters = (ins "::ingot::graph::TensorType":$tensor, "int64_t":$device);
  let builders = [TypeBuilderWithInferredContext<
      (ins "::ingot::graph::TensorType":$tensor, CArg<"int64_t", "0">:$device), [{
    return $_get(tensor.getContext(), tensor, device);
  }]>];
  let hasCustomAssemblyFormat = 1;
}

class Plan_Op<string mnemonic, string brief, list<Trait> traits = []>
    : Op<Plan_Dialect, mnemonic, traits> {
  let summary = brief;
}

// Belongs to the signature, so it happens exactly once in a call.
class Plan_PortOp<string mnemonic, string brief> : Plan_Op<mnemonic, brief, [HasParent<"ProgramOp">]>;

def Plan_KernelOp : Plan_Op<"kernel", "The ops that one launch computes",
                            [IsolatedFromAbove, SingleBlock, Symbol]> {
  let description = [{
    The body and the schedule are those of a `graph.fusion`. A `region` is for a device with a
    compiler of its own: it holds its constants, any number of anchors and results, and cannot fail.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<DictionaryAttr>:$schedule, UnitAttr:$is_region);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def Plan_ProgramOp : Plan_Op<"program", "What one call of the model does, in order",
                             [IsolatedFromAbove, NoRegionArguments, NoTerminator, SingleBlock]> {
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "attr-dict-with-keyword $bodyRegion";
  let hasRegionVerifier = 1;
}

def Plan_SymbolOp : Plan_PortOp<"symbol", "Binds the signature's next symbol"> {
  let description = "The runtime has checked that all inputs agree on it, and that it is in bounds.";
  let arguments = (ins StrAttr:$name, I64Attr:$min, I64Attr:$max);
  let assemblyFormat = "$name `from` $min `to` $max attr-dict";
}

def Plan_InputOp : Plan_PortOp<"input", "The caller's next input"> {
  let arguments = (ins StrAttr:$name);
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = "$name attr-dict `:` custom<Buffer>(type($result))";
  let hasVerifier = 1;
}

def Plan_OutputOp : Plan_PortOp<"output", "The storage of one of the caller's outputs"> {
  let arguments = (ins I64Attr:$index, StrAttr:$name);
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = "$index $name attr-dict `:` custom<Buffer>(type($result))";
}

def Plan_WeightOp : Plan_Op<"weight", "A constant stored in the artifact", [Pure]> {
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = "`(` $value `)` attr-dict `:` custom<Buffer>(type($result))";
  let hasVerifier = 1;
}

def Plan_BufferOp : Plan_Op<"buffer", "Temporary memory, live from its first use to its last"> {
  let description = "Memory planning turns each of these into a view of an arena.";
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = "attr-dict `:` custom<Buffer>(type($result))";
}

def Plan_ArenaOp : Plan_Op<"arena", "Memory that the context keeps between calls"> {
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = "attr-dict `:` custom<Buffer>(type($result))";
}

def Plan_ViewOp : Plan_Op<"view", "A tensor at a byte offset in another buffer", [Pure]> {
  let arguments = (ins Plan_Buffer:$source, Graph_Dims:$offset);
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = [{
    $source `` custom<DimList>($offset) attr-dict `:` custom<Buffer>(type($source)) `->`
    custom<Buffer>(type($result))
  }];
  let hasVerifier = 1;
}

def Plan_LaunchOp : Plan_Op<"launch", "Runs a kernel on the device that holds its buffers",
                                [AttrSizedOperandSegments,
                                 DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let description = [{
    `origins` says where in the model each of the kernel's ops that can fail came from, because
    one kernel serves all nodes that compute alike. `on` names another device to run it, which
    shares the memory of the buffers' own.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<Plan_Buffer>:$inputs,
                       Variadic<Plan_Buffer>:$outputs, DefaultValuedAttr<StrArrayAttr, "{}">:$origins,
                       OptionalAttr<I64Attr>:$on);
  let assemblyFormat = [{
    $kernel `(` $inputs `)` `into` $outputs attr-dict `:` custom<Buffers>(type($inputs)) `->`
    custom<Outputs>(type($outputs))
  }];
  let extraClassDeclaration = "int64_t getDevice();";
}

def Plan_TransferOp : Plan_Op<"transfer", "Copies a buffer, within a device or between two"> {
  let arguments = (ins Plan_Buffer:$source, Plan_Buffer:$destination);
  let assemblyFormat = [{
    $source `into` $destination attr-dict `:` custom<Buffer>(type($source)) `->`
    custom<Buffer>(type($destination))
  }];
  let hasVerifier = 1;
}

def Plan_CheckOp : Plan_Op<"check", "Fails the run unless two extents are related as stated"> {
  let arguments = (ins Graph_Dims:$sides, UnitAttr:$at_most, StrAttr:$what);
  let assemblyFormat = "custom<Relation>($sides, $at_most) `,` $what attr-dict";
  let hasVerifier = 1;
}

def Plan_BindOp : Plan_Op<"bind", "Reads si64 values back from a buffer, as symbols"> {
  let arguments = (ins Plan_Buffer:$values, Graph_Dims:$symbols, StrAttr:$what);
  let assemblyFormat = [{
    $values `to` custom<DimList>($symbols) `,` $what attr-dict `:` custom<Buffer>(type($values))
  }];
}

def Plan_IfOp : Plan_Op<"if", "Runs one of two regions, by a bool in a buffer",
                        [NoRegionArguments, NoTerminator, SingleBlock]> {
  let arguments = (ins Plan_Buffer:$condition);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $condition `:` custom<Buffer>(type($condition)) $thenRegion `else` $elseRegion attr-dict
  }];
}

def Plan_WhileOp : Plan_Op<"while", "Repeats a region while a bool holds",
                           [NoRegionArguments, SingleBlock]> {
  let arguments = (ins Plan_Buffer:$condition);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$condition `:` custom<Buffer>(type($condition)) $bodyRegion attr-dict";
}

def Plan_ContinueOp : Plan_Op<"continue", "Gives a loop's next condition",
                              [Terminator, HasParent<"WhileOp">]> {
  let arguments = (ins Plan_Buffer:$condition);
  let assemblyFormat = "$condition attr-dict `:` custom<Buffer>(type($condition))";
}

def Plan_ReadOp : Plan_Op<"read", "The tensor in a variable, which binds `symbols` to its extents"> {
  let description = [{
    A variable is memory that keeps a tensor and its shape across branches, rounds and calls. The
    result is valid until the variable is written or extended. With `state`, the name of a model's
    state, it may be unwritten or of another shape, as for `graph.read_state`.
  }];
  let arguments = (ins I64Attr:$variable, Graph_Dims:$symbols, OptionalAttr<StrAttr>:$state);
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = [{
    $variable `binds` custom<DimList>($symbols) attr-dict `:` custom<Buffer>(type($result))
  }];
}

def Plan_ExtendOp : Plan_Op<"extend", "A variable's elements, followed by those of a buffer"> {
  let description = "Only the new ones are copied. The variable keeps its shape until it is written.";
  let arguments = (ins I64Attr:$variable, Plan_Buffer:$more);
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = [{
    $variable `with` $more attr-dict `:` custom<Buffer>(type($more)) `->`
    custom<Buffer>(type($result))
  }];
}

def Plan_WriteOp : Plan_Op<"write", "Puts a tensor in a variable"> {
  let description = "Nothing is copied if the tensor lies there already.";
  let arguments = (ins I64Attr:$variable, Plan_Buffer:$value);
  let assemblyFormat = "$variable `,` $value attr-dict `:` custom<Buffer>(type($value))";
}
