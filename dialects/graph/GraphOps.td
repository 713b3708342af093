// The ops of the graph dialect. What each one computes is defined in lib/targets/common.

include "dialects/graph/GraphBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

def Graph_ConstantOp : Graph_TensorOp<"constant", "A tensor known at compile time"> {
  let description = [{
    A small value is a `dense` attribute. A large one is a `dense_resource`, whose bytes lie outside
    the IR, usually in the mapped model file.
  }];
  let arguments = (ins ElementsAttr:$value);
}

def Graph_ScalarOp : Graph_TensorOp<"scalar", "A plain number, such as Python's 1.0"> {
  let description = [{
    The result is a weak scalar: `bool`, `int` or `float`. The types stage replaces it with a
    constant of the type that each user needs.
  }];
  let arguments = (ins AnyAttrOf<[BoolAttr, I64Attr, F64Attr]>:$value);
}

def Graph_ExtentsOp : Graph_TensorOp<"extents", "Symbolic integers as an si64 tensor"> {
  let arguments = (ins Graph_Dims:$values);
}

def Graph_IotaOp : Graph_TensorOp<"iota", "The si64 vector 0, 1, 2 and so on">;

//===----------------------------------------------------------------------===//
// Elementwise ops. Operands broadcast as in NumPy, along axes whose extent is the constant 1.
//===----------------------------------------------------------------------===//

def Graph_AbsOp : Graph_UnaryOp<"abs", "Absolute value; the least integer stays", [Graph_OnNumbers]>;
def Graph_NegOp : Graph_UnaryOp<"neg", "Negation; integers wrap", [Graph_OnNumbers]>;
def Graph_NotOp : Graph_UnaryOp<"not", "Logical or bitwise complement", [Graph_OnBits]>;
def Graph_CeilOp : Graph_FloatUnaryOp<"ceil", "Rounds up">;
def Graph_CosOp : Graph_FloatUnaryOp<"cos", "Cosine">;
def Graph_ErfOp : Graph_FloatUnaryOp<"erf", "Error function">;
def Graph_ExpOp : Graph_FloatUnaryOp<"exp", "Exponential">;
def Graph_FloorOp : Graph_FloatUnaryOp<"floor", "Rounds down">;
def Graph_GeluOp : Graph_FloatUnaryOp<"gelu", "x/2 * (1 + erf(x / sqrt(2)))">;
def Graph_GeluTanhOp : Graph_FloatUnaryOp<"gelu_tanh", "GELU in its tanh approximation">;
def Graph_LogOp : Graph_FloatUnaryOp<"log", "Natural logarithm">;
def Graph_RoundOp : Graph_FloatUnaryOp<"round", "Rounds to nearest, with ties to even">;
def Graph_SigmoidOp : Graph_FloatUnaryOp<"sigmoid", "1 / (1 + exp(-x))">;
def Graph_SinOp : Graph_FloatUnaryOp<"sin", "Sine">;
def Graph_SqrtOp : Graph_FloatUnaryOp<"sqrt", "Square root">;
def Graph_TanhOp : Graph_FloatUnaryOp<"tanh", "Hyperbolic tangent">;

def Graph_MathOp : Graph_FloatUnaryOp<"math", "A less common function of C's math library"> {
  let description = [{
    `function` is one of `tan`, `asin`, `acos`, `atan`, `sinh`, `cosh`, `asinh`, `acosh`, `atanh`,
    `expm1` and `log1p`.
  }];
  let arguments = (ins Graph_Tensor:$input, StrAttr:$function);
  let hasVerifier = 1;
}

def Graph_AddOp : Graph_ArithmeticOp<"add", "Sum; integers wrap">;
def Graph_SubOp : Graph_ArithmeticOp<"sub", "Difference; integers wrap">;
def Graph_MulOp : Graph_ArithmeticOp<"mul", "Product; integers wrap">;
def Graph_DivOp : Graph_ArithmeticOp<"div", "Quotient"> {
  let description = [{
    Integers round towards zero, and the least integer divided by -1 wraps. An integer divisor of
    zero fails the run.
  }];
}
def Graph_RemOp : Graph_ArithmeticOp<"rem", "Remainder, with the sign of the dividend"> {
  let description = "An integer divisor of zero fails the run.";
}
def Graph_PowOp : Graph_ArithmeticOp<"pow", "Power"> {
  let description = [{
    Floats follow C's `pow`. Integers wrap, and a negative exponent gives 0 unless the base is 1
    or -1.
  }];
  let hasCanonicalizeMethod = 1;
}
def Graph_MaxOp : Graph_ArithmeticOp<"max", "The larger operand, or NaN if either is">;
def Graph_MinOp : Graph_ArithmeticOp<"min", "The smaller operand, or NaN if either is">;

def Graph_AndOp : Graph_BitwiseOp<"and", "Logical or bitwise and">;
def Graph_OrOp : Graph_BitwiseOp<"or", "Logical or bitwise or">;
def Graph_XorOp : Graph_BitwiseOp<"xor", "Logical or bitwise exclusive or">;

def Graph_ShlOp : Graph_BinaryOp<"shl", "Shifts left; a count out of range gives 0",
                                 [Graph_OnBits, Graph_OnNumbers]>;
def Graph_ShrOp : Graph_BinaryOp<"shr", "Shifts right; a count out of range leaves only the sign",
                                 [Graph_OnBits, Graph_OnNumbers]>;

def Graph_EqOp : Graph_CompareOp<"eq", "Equal; false for NaN">;
def Graph_LeOp : Graph_CompareOp<"le", "Less or equal; false for NaN">;
def Graph_LtOp : Graph_CompareOp<"lt", "Less; false for NaN">;

def Graph_SelectOp : Graph_ElementwiseOp<"select", "One of two values, by a bool condition", [],
                                         Graph_Promotes<"drop_front()">.text> {
  let arguments = (ins Graph_Tensor:$condition, Graph_Tensor:$ifTrue, Graph_Tensor:$ifFalse);
  let hasVerifier = 1;
}

def Graph_CastOp : Graph_ElementwiseOp<"cast", "Converts to another element type", [],
                                       Graph_Promotes<"take_front(0)">.text> {
  let description = [{
    Float to integer rounds towards zero and saturates, and NaN gives 0. Integer to integer wraps.
    Anything but zero, NaN included, is true. Floats round to nearest, with ties to even.
  }];
  let arguments = (ins Graph_Tensor:$input);
  let hasFolder = 1;
}

def Graph_BitcastOp : Graph_ElementwiseOp<"bitcast", "The same bits as another type of that width",
                                          [], Graph_Promotes<"take_front(0)">.text> {
  let arguments = (ins Graph_Tensor:$input);
  let hasVerifier = 1;
}

def Graph_IndexOp : Graph_ElementwiseOp<"index", "Checks indices into an axis, and gives them as si64",
                                        [], Graph_Promotes<"take_front(0)">.text> {
  let description = [{
    A negative index counts from the end, and one that is out of range fails the run. It guards each
    axis where several are combined into one `gather` or `scatter`.
  }];
  let arguments = (ins Graph_Tensor:$input, Graph_Dims:$extent);
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Quantization. Parameters broadcast, so they serve a tensor, a channel or, between reshapes, a block.
//===----------------------------------------------------------------------===//

class Graph_QuantizationOp<string mnemonic, string brief, string declarations = "">
    : Graph_ElementwiseOp<mnemonic, brief, [],
                          Graph_Promotes<"take_front(0)">.text # declarations> {
  let hasVerifier = 1;
}

def Graph_QuantizeOp : Graph_QuantizationOp<"quantize", "round(x / scale) + zero, saturated", [{
  IntegerRange getRange() { return {getLeastAttr().getInt(), getMostAttr().getInt()}; }
}]> {
  let description = [{
    The input and the scale are f32. The result has the type of `zero`, an integer of 8 or 16 bits.
    Ties round to even, before `zero` is added. The sum is clamped to [`least`, `most`], and NaN
    gives `least`.
  }];
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$scale, Graph_Tensor:$zero,
                       I64Attr:$least, I64Attr:$most);
}

def Graph_DequantizeOp : Graph_QuantizationOp<"dequantize", "(x - zero) * scale"> {
  let description = [{
    The input and `zero` are integers of one type, of at most 32 bits, and their difference is taken
    in si32. The scale and the result are f32. It does not fold where the input has fewer bits,
    so that quantized weights stay small.
  }];
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$scale, Graph_Tensor:$zero);
}

def Graph_RescaleOp : Graph_QuantizationOp<"rescale", "x * multiplier / 2^shift, in fixed point"> {
  let description = [{
    TOSA's `apply_scale_32`. The input, the multiplier and the result are si32, and `shift` is an
    si8 that is clamped to [2, 62]. Ties round up, and the result saturates. With `double_round`,
    and a shift above 31, the product is first moved away from zero by 2^30.
  }];
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$multiplier, Graph_Tensor:$shift,
                       UnitAttr:$double_round);
}

//===----------------------------------------------------------------------===//
// Data movement. Where no attribute gives the result's shape, its type does.
//===----------------------------------------------------------------------===//

def Graph_ReshapeOp : Graph_TensorOp<"reshape", "The same elements in another shape", [Graph_View]> {
  let arguments = (ins Graph_Tensor:$input);
  let hasFolder = 1;
}

def Graph_TransposeOp : Graph_TensorOp<"transpose", "Reorders axes", [Graph_View]> {
  let description = "Axis `i` of the result is axis `order[i]` of the input.";
  let arguments = (ins Graph_Tensor:$input, DenseI64ArrayAttr:$order);
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Graph_BroadcastOp : Graph_TensorOp<"broadcast", "Repeats along new and unit axes", [Graph_View]> {
  let arguments = (ins Graph_Tensor:$input);
  let hasFolder = 1;
}

def Graph_SliceOp : Graph_TensorOp<"slice", "A strided part of a tensor", [Graph_View]> {
  let description = "Index `i` of the result reads `starts + i*steps`. A step may be negative.";
  let arguments = (ins Graph_Tensor:$input, Graph_Dims:$starts, DenseI64ArrayAttr:$steps);
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Graph_UnpackOp : Graph_TensorOp<"unpack", "Reads column panels as one matrix", [Graph_View]> {
  let description = [{
    The input is `[outer..., panels, inner..., width]` with `panels` at `axis`, and the result is
    `[outer..., inner..., columns]`. Column `c` is lane `c mod width` of panel `floordiv(c, width)`.
    It marks weights that were packed for a contraction, and is never folded away.
  }];
  let arguments = (ins Graph_Tensor:$input, I64Attr:$axis);
}

def Graph_ConcatOp : Graph_TensorOp<"concat", "Joins tensors along an axis"> {
  let arguments = (ins Variadic<Graph_Tensor>:$inputs, I64Attr:$axis);
  let hasFolder = 1;
}

def Graph_PadOp : Graph_TensorOp<"pad", "Surrounds a tensor with a single value"> {
  let description = "A negative amount removes elements.";
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$fill, Graph_Dims:$before,
                       Graph_Dims:$after);
  let hasFolder = 1;
}

def Graph_GatherOp : Graph_TensorOp<"gather", "Picks slices along an axis", [],
                                    Graph_Promotes<"take_front()">.text> {
  let description = [{
    The shape of `indices` replaces `axis`. A negative index counts from the end, and one that is
    out of range fails the run.
  }];
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$indices, I64Attr:$axis);
}

def Graph_OneHotOp : Graph_TensorOp<"one_hot", "`on` at each index, and `off` elsewhere", [],
                                    Graph_Promotes<"drop_front()">.text> {
  let description = [{
    The result has one more axis than `indices`, at `axis`, with `depth` classes. `on` and `off` are
    single values. An index out of range gives a row of `off`; with `wrap_negative`, a negative
    index first counts from the end.
  }];
  let arguments = (ins Graph_Tensor:$indices, Graph_Tensor:$on, Graph_Tensor:$off, I64Attr:$axis,
                       Graph_Dims:$depth, UnitAttr:$wrap_negative);
}

//===----------------------------------------------------------------------===//
// Anchors. Biases, scales and activations are separate ops, which fusion brings back.
//===----------------------------------------------------------------------===//

def Graph_ReduceSumOp : Graph_ReduceOp<"reduce_sum", "Sum; zero when empty">;
def Graph_ReduceProdOp : Graph_ReduceOp<"reduce_prod", "Product; one when empty">;
def Graph_ReduceMaxOp : Graph_ReduceOp<"reduce_max", "Maximum; the least value when empty">;
def Graph_ReduceMinOp : Graph_ReduceOp<"reduce_min", "Minimum; the greatest value when empty">;
def Graph_ReduceMeanOp : Graph_ReduceOp<"reduce_mean", "Mean; NaN when empty", [Graph_OnFloats]>;

def Graph_SoftmaxOp : Graph_TensorOp<"softmax", "exp(x) / sum(exp(x)) along an axis",
                                     [Graph_Anchor, Graph_OnFloats]> {
  let description = "A row that is all minus infinity gives NaN.";
  let arguments = (ins Graph_Tensor:$input, I64Attr:$axis);
}

def Graph_LayerNormOp : Graph_TensorOp<"layer_norm", "(x - mean) / sqrt(variance + epsilon)",
                                       [Graph_Anchor, Graph_OnFloats]> {
  let description = "The statistics are taken over `axis` and all later axes.";
  let arguments = (ins Graph_Tensor:$input, I64Attr:$axis, F64Attr:$epsilon);
}

def Graph_CumulateOp : Graph_TensorOp<"cumulate", "Running sums or products along an axis",
                                      [Graph_Anchor, Graph_OnNumbers]> {
  let description = "Each includes its own element.";
  let arguments = (ins Graph_Tensor:$input, I64Attr:$axis, UnitAttr:$product);
}

def Graph_ArgSortOp : Graph_TensorOp<"argsort", "The si64 indices that sort along an axis",
                                     [Graph_Anchor], Graph_Promotes<"take_front(0)">.text> {
  let description = "Equal elements keep their order in both directions, and NaN is the largest.";
  let arguments = (ins Graph_Tensor:$input, I64Attr:$axis, UnitAttr:$descending);
}

def Graph_ScatterOp : Graph_TensorOp<"scatter", "Replaces or updates slices along the first axis",
                                     [Graph_Anchor], Graph_Promotes<"take_front(2)">.text> {
  let description = [{
    The operands are `[n, rest...]`, `[m, rest...]` and `[m]`. Updates apply in order, so the last
    one wins. `combine` is `replace`, `add`, `mul`, `max` or `min`. Indices are those of `gather`.
  }];
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$updates, Graph_Tensor:$indices,
                       StrAttr:$combine);
}

class Graph_ProductOp<string mnemonic, string brief>
    : Graph_TensorOp<mnemonic, brief, [Graph_Anchor, Graph_OnNumbers],
                     Graph_Promotes<"take_front(isByteProduct(*this) ? 0 : 2)">.text>;

def Graph_MatMulOp : Graph_ProductOp<"matmul", "Matrix product"> {
  let description = [{
    `[batch..., m, k]` times `[batch..., k, n]`, with the batch axes broadcast. The operands have
    the result's element type, or the result is si32 and each operand is si8 or ui8: they are then
    widened before they are multiplied. Sums of integers wrap.
  }];
  let arguments = (ins Graph_Tensor:$lhs, Graph_Tensor:$rhs);
}

def Graph_ConvOp : Graph_ProductOp<"conv", "Convolution"> {
  let description = [{
    The input is `[batch, channels, space...]` and the filter `[outputs, channels/groups,
    window...]`. With `channels_last` they are `[batch, space..., channels]` and `[window...,
    channels/groups, outputs]`. `pads` holds the zeros before each spatial axis, then those after.
    The element types are those of `matmul`. An input of 8-bit integers is padded with `fill`.
  }];
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$filter, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations, DenseI64ArrayAttr:$pads, I64Attr:$groups,
                       UnitAttr:$channels_last, DefaultValuedOptionalAttr<I64Attr, "0">:$fill);
  let hasVerifier = 1;
}

def Graph_WinogradOp : Graph_TensorOp<"winograd", "A 3x3 convolution with a transformed filter",
                                      [Graph_Anchor, Graph_OnFloats]> {
  let description = [{
    A channels-last `conv` of images with one group, and with strides and dilations of 1. The filter
    is `[n, n, channels, outputs]`, transformed for tiles of `n - 2` by `n - 2` results, where `n` is
    4 or 6. It is made only for a target that asks for it.
  }];
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$filter, DenseI64ArrayAttr:$pads);
}

defvar Graph_PoolArguments = (ins Graph_Tensor:$input, DenseI64ArrayAttr:$window,
                                  DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                                  DenseI64ArrayAttr:$pads, UnitAttr:$ceil_mode,
                                  UnitAttr:$channels_last);

def Graph_MaxPoolOp : Graph_TensorOp<"max_pool", "The maximum of each window",
                                     [Graph_Anchor, Graph_OnNumbers]> {
  let description = [{
    Layouts and `pads` are those of `conv`, but padding is never seen. With `ceil_mode`, a last
    window that overhangs is kept if it starts before the input's end.
  }];
  let arguments = Graph_PoolArguments;
}

def Graph_AvgPoolOp : Graph_TensorOp<"avg_pool", "The mean of each window",
                                     [Graph_Anchor, Graph_OnFloats]> {
  let description = [{
    Windows are those of `max_pool`. With `count_padding` the divisor counts the cells of `pads`,
    but never the overhang of `ceil_mode`.
  }];
  let arguments = !con(Graph_PoolArguments, (ins UnitAttr:$count_padding));
}

def Graph_AttentionOp : Graph_TensorOp<"attention", "softmax(scale * query key^T + mask) value",
                                       [Graph_Anchor, Graph_OnFloats]> {
  let description = [{
    The operands are `[batch..., queries, depth]`, `[batch..., keys, depth]` and `[batch..., keys,
    width]`, with the batch axes broadcast. The mask broadcasts to `[batch..., queries, keys]`.
    Weights that are NaN, as for a query whose keys are all masked, count as 0 with `zero_nans`.
  }];
  let arguments = (ins Graph_Tensor:$query, Graph_Tensor:$key, Graph_Tensor:$value,
                       Optional<Graph_Tensor>:$mask, F64Attr:$scale, UnitAttr:$zero_nans);
}

//===----------------------------------------------------------------------===//
// Structure
//===----------------------------------------------------------------------===//

def Graph_CheckOp : Graph_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the run unless two extents are related as stated";
  let description = [{
    Holds what an op needs of its shapes and the compiler could not prove. The two `sides` must be
    equal, or with `at_most`, the first must not exceed the second.
  }];
  let arguments = (ins Graph_Dims:$sides, UnitAttr:$at_most, StrAttr:$what);
  let assemblyFormat = "custom<Relation>($sides, $at_most) `,` $what attr-dict";
  let hasVerifier = 1;
}

def Graph_FusionOp : Graph_Op<"fusion", [IsolatedFromAbove, RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Ops that become one kernel";
  let description = [{
    The body holds at most one anchor, and only its result is stored. The target that chose the
    `schedule` is the only one to read it.
  }];
  let arguments = (ins Variadic<Graph_Tensor>:$inputs, OptionalAttr<DictionaryAttr>:$schedule);
  let results = (outs Graph_Tensor:$result);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def Graph_OffloadOp : Graph_Op<"offload", [Pure]> {
  let summary = "Runs a region on a device that takes whole regions";
  let description = "`kernel` names a `plan.kernel` with `region`, which lies out of the passes' way.";
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<Graph_Tensor>:$inputs);
  let results = (outs Variadic<Graph_Tensor>:$results);
  let assemblyFormat = [{
    $kernel `(` $inputs `)` attr-dict `:` custom<BareTypeList>(type($inputs)) `->`
    custom<BareTypeList>(type($results))
  }];
}

def Graph_TransferOp : Graph_Op<"transfer", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "A copy of a value on another logical device";
  let description = [{
    In a function that is marked `graph.placed`, this is the only op that may read a value from
    another device than its own.
  }];
  let arguments = (ins Graph_Tensor:$input, ConfinedAttr<I64Attr, [IntNonNegative]>:$to);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "$input `to` $to attr-dict `:` custom<BareType>(type($result))";
}

def Graph_YieldOp : Graph_Op<"yield", [Pure, Terminator, ReturnLike]> {
  let summary = "Gives the results of a region";
  let arguments = (ins Variadic<Graph_Tensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` custom<BareTypes>(type($values)))?";
}

//===----------------------------------------------------------------------===//
// Data-dependent sizes, control flow and state
//===----------------------------------------------------------------------===//

// An op that binds its `symbols` for the rest of its block. Their users are not its SSA users, so
// it has a side effect, which keeps it alive and in its place.
class Graph_BindingOp<string mnemonic, string brief, list<Trait> traits = []>
    : Graph_Op<mnemonic, traits # [MemoryEffects<[MemWrite]>]> {
  let summary = brief;
}

def Graph_BindOp : Graph_BindingOp<"bind", "Gives symbols the values of an si64 tensor"> {
  let description = "A negative value fails the run, with `what` in the message.";
  let arguments = (ins Graph_Tensor:$values, Graph_Dims:$symbols, StrAttr:$what);
  let assemblyFormat = [{
    $values `to` custom<DimList>($symbols) `,` $what attr-dict `:` custom<BareType>(type($values))
  }];
  let hasVerifier = 1;
}

def Graph_IfOp : Graph_BindingOp<"if", "Runs one of two regions", [NoRegionArguments]> {
  let description = [{
    The condition is one bool. Where the regions' results differ in an extent, the op's result has
    one of `symbols` there.
  }];
  let arguments = (ins Graph_Tensor:$condition, Graph_Dims:$symbols);
  let results = (outs Variadic<Graph_Tensor>:$results);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $condition `binds` custom<DimList>($symbols) `:` custom<BareType>(type($condition)) `->`
    custom<BareTypeList>(type($results)) $thenRegion `else` $elseRegion attr-dict
  }];
  let hasRegionVerifier = 1;
}

def Graph_WhileOp : Graph_BindingOp<"while", "Repeats a region while a condition holds"> {
  let description = [{
    The region takes the carried values, and yields the next condition and their next values. An
    extent that can change is one of `symbols`: inside, it is that of the current round, and
    afterwards that of the result.
  }];
  let arguments = (ins Graph_Tensor:$condition, Variadic<Graph_Tensor>:$initial,
                       Graph_Dims:$symbols);
  let results = (outs Variadic<Graph_Tensor>:$results);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $condition `(` $initial `)` `binds` custom<DimList>($symbols) `:`
    custom<BareType>(type($condition)) `,` custom<BareTypeList>(type($initial)) `->`
    custom<BareTypeList>(type($results)) $bodyRegion attr-dict
  }];
  let hasRegionVerifier = 1;
}

def Graph_ReadStateOp : Graph_BindingOp<"read_state", "What the last call left under a name"> {
  let description = [{
    Before the first call, `symbols` are 0 and the elements are zeros. Afterwards, every other
    extent must be what it was, or the run fails.
  }];
  let arguments = (ins StrAttr:$name, Graph_Dims:$symbols);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = [{
    $name `binds` custom<DimList>($symbols) attr-dict `:` custom<BareType>(type($result))
  }];
  let hasVerifier = 1;
}

def Graph_WriteStateOp : Graph_Op<"write_state", [MemoryEffects<[MemWrite]>]> {
  let summary = "Leaves a value for the next call, if this one succeeds";
  let arguments = (ins StrAttr:$name, Graph_Tensor:$value);
  let assemblyFormat = "$name `,` $value attr-dict `:` custom<BareType>(type($value))";
}

def Graph_AppendOp : Graph_Op<"append", [Pure]> {
  let summary = "A concat along the first axis that leaves its first operand where it lies";
  let description = "`base` is a state or a carried value, and has no other use.";
  let arguments = (ins Graph_Tensor:$base, Graph_Tensor:$more);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = [{
    $base `,` $more attr-dict `:` `(` custom<BareType>(type($base)) `,`
    custom<BareType>(type($more)) `)` `->` custom<BareType>(type($result))
  }];
  let hasVerifier = 1;
}
