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

class Plan_StepOp<string mnemonic, string brief, list<Trait> traits = []>
    : Plan_Op<mnemonic, brief, traits # [HasParent<"ProgramOp">]>;

def Plan_KernelOp : Plan_Op<"kernel", "The ops that one launch computes",
                            [IsolatedFromAbove, SingleBlock, Symbol]> {
  let description = "The body and the schedule are those of a `graph.fusion`.";
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<DictionaryAttr>:$schedule);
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

def Plan_SymbolOp : Plan_StepOp<"symbol", "Binds a symbol to the size that the inputs give it"> {
  let description = "The runtime has checked that all inputs agree on it, and that it is in bounds.";
  let arguments = (ins StrAttr:$name, I64Attr:$min, I64Attr:$max);
  let assemblyFormat = "$name `from` $min `to` $max attr-dict";
}

def Plan_InputOp : Plan_StepOp<"input", "The caller's next input"> {
  let arguments = (ins StrAttr:$name);
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = "$name attr-dict `:` custom<Buffer>(type($result))";
  let hasVerifier = 1;
}

def Plan_OutputOp : Plan_StepOp<"output", "The storage of the caller's next output"> {
  let arguments = (ins StrAttr:$name);
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = "$name attr-dict `:` custom<Buffer>(type($result))";
}

def Plan_WeightOp : Plan_StepOp<"weight", "A constant stored in the artifact", [Pure]> {
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = "`(` $value `)` attr-dict `:` custom<Buffer>(type($result))";
  let hasVerifier = 1;
}

def Plan_BufferOp : Plan_StepOp<"buffer", "Temporary memory, live from its first use to its last"> {
  let description = "Memory planning turns each of these into a view of an arena.";
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = "attr-dict `:` custom<Buffer>(type($result))";
}

def Plan_ArenaOp : Plan_StepOp<"arena", "Memory that the context keeps between calls"> {
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = "attr-dict `:` custom<Buffer>(type($result))";
}

def Plan_ViewOp : Plan_StepOp<"view", "A tensor at a byte offset in another buffer", [Pure]> {
  let arguments = (ins Plan_Buffer:$source, Graph_Dims:$offset);
  let results = (outs Plan_Buffer:$result);
  let assemblyFormat = [{
    $source `` custom<Offset>($offset) attr-dict `:` custom<Buffer>(type($source)) `->`
    custom<Buffer>(type($result))
  }];
  let hasVerifier = 1;
}

def Plan_LaunchOp : Plan_StepOp<"launch", "Runs a kernel on the device that holds its buffers",
                                [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let description = [{
    `origins` says where in the model each of the kernel's ops that can fail came from, because
    one kernel serves all nodes that compute alike.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<Plan_Buffer>:$inputs,
                       Plan_Buffer:$output, DefaultValuedAttr<StrArrayAttr, "{}">:$origins);
  let assemblyFormat = [{
    $kernel `(` $inputs `)` `into` $output attr-dict `:` custom<Buffers>(type($inputs)) `->`
    custom<Buffer>(type($output))
  }];
}

def Plan_TransferOp : Plan_StepOp<"transfer", "Copies a buffer, within a device or between two"> {
  let arguments = (ins Plan_Buffer:$source, Plan_Buffer:$destination);
  let assemblyFormat = [{
    $source `into` $destination attr-dict `:` custom<Buffer>(type($source)) `->`
    custom<Buffer>(type($destination))
  }];
  let hasVerifier = 1;
}

def Plan_CheckOp : Plan_StepOp<"check", "Fails the run unless two extents are related as stated"> {
  let arguments = (ins Graph_Dims:$sides, UnitAttr:$at_most, StrAttr:$what);
  let assemblyFormat = "custom<Relation>($sides, $at_most) `,` $what attr-dict";
  let hasVerifier = 1;
}
