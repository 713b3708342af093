// Ingot's passes. lib/driver/Pipeline.cpp says why each runs where it does.

include "mlir/Pass/PassBase.td"

class FunctionPass<string name, string brief> : Pass<"ingot-" # name, "::mlir::func::FuncOp"> {
  let summary = brief;
}

class ModulePass<string name, string brief> : Pass<"ingot-" # name, "::mlir::ModuleOp"> {
  let summary = brief;
}

def CheckShapes : FunctionPass<"check-shapes", "Turns unproved needs of shapes into checks"> {
  let description = [{
    Adding `f32[n]` to `f32[m]` needs `n == m`. Each such need becomes a `graph.check`, which
    stays even if the op that raised it is later rewritten or erased.
  }];
}

def UnifyTypes : ModulePass<"unify-types", "Gives weak scalars a type, and makes casts explicit"> {
  let description = [{
    Applies the promotion rules that the module names, then removes that name, after which the
    verifier accepts no implicit conversion. A number that its new type cannot hold is an error.
  }];
}

def KeepState : FunctionPass<"keep-state", "Feeds outputs back as inputs, inside the context"> {
  let description = "Both leave the signature. A symbol that no remaining input binds starts at 0.";
  let options = [ListOption<"pairs", "pairs", "std::string",
                            "OUTPUT=INPUT, where a * stands for the same text in both">];
}

def LowerPrecision : FunctionPass<"lower-precision", "Gives products and tables narrow operands"> {
  let description = [{
    Arithmetic between them stays f32, and so does a product of positions or other values that come
    from no float input or table, or one with a constant that the narrow type cannot hold. A value
    is rounded before the views, pools and caches that carry it. Leaves dead ops behind.
  }];
  let options = [Option<"type", "type", "std::string", "\"f16\"", "f16 or bf16">];
}

def AnalyzeBatch : FunctionPass<"analyze-batch", "Says how inputs and results relate to the batch"> {
  let description = [{
    Each gets a `graph.batch` attribute: it is the `same` in all replicas, `split` along an axis, a
    `sum`, `mean`, `max` or `min` over the batch, or `mixed`, with the op at fault. A mean whose
    weights depend on data returns those too, as a result that callers do not see. So does a gather
    along the batch with its least index, unless that is proved not to be negative. It never fails.
  }];
}

def FoldConstants : ModulePass<"fold-constants", "Computes the ops that depend on no input"> {
  let description = [{
    All such ops are compiled and run together, once, and weights that are then unused are freed.
    A large broadcast of a small constant is left as it is.
  }];
  let constructor = "createFoldConstants(environment().evaluator)";
}

def FoldBatchNorm : FunctionPass<"fold-batch-norm", "Moves per-channel scales into filters"> {
  let description = [{
    Rewrites any chain of constant per-channel sums and products after a convolution as a scaled
    filter and one bias. Constant folding then computes both. A quantized filter keeps its scales:
    after it, only sums fold, and a quotient that the batch norm undoes.
  }];
}

def WidenLayers : FunctionPass<"widen-layers", "Makes layers of other float types f32 ones"> {
  let description = "Only f32 is quantized. Each layer's result is cast back to the model's type.";
}

def EqualizeLayers : FunctionPass<"equalize-layers", "Evens out the ranges of weights' channels"> {
  let description = [{
    Where one layer feeds another through nothing but a bias, clamps and pools, each channel is
    divided in the first by what it is multiplied with in the second. The function stays the same.
  }];
}

def InsertQuantization : FunctionPass<"insert-quantization", "Puts in quantize and dequantize pairs"> {
  let description = [{
    Pairs go where the scheme's coverage wants them, and weights become integer constants behind a
    `graph.dequantize`. Pools, views, and concats of similar ranges keep their input's scale.
  }];
  let options = [
    Option<"scheme", "scheme", "std::string", "\"int8\"", "As for --quantize">,
    Option<"ranges", "ranges", "std::string", "\"\"", "A file, as for --ranges">,
    ListOption<"inFloat", "keep-float", "std::string", "The names of layers to leave alone">,
    Option<"switched", "switched", "bool", "false", "Add an input that turns each layer on or off">
  ];
  let constructor = "createInsertQuantization(nullptr)";
}

def NarrowProducts : FunctionPass<"narrow-products", "Multiplies 8-bit integers as they are"> {
  let description = [{
    An si32 product of widened 8-bit values, less their zero points, becomes a product of the 8-bit
    values, less terms that hold their row and column sums. The result is the same to the last bit.
  }];
}

def FoldQuantized : FunctionPass<"fold-quantized", "Turns quantized layers into integer arithmetic"> {
  let description = [{
    Products, means and pools of dequantized values become exact integer sums, and views move onto
    the integers. A quantize's constant scale moves into the constants before it, and a clamp into
    its range. Weights that meet floats stay quantized, and other constants are left to fold.
  }];
}

def Tabulate : FunctionPass<"tabulate", "Turns costly functions of one byte into tables"> {
  let description = "Leaves dead ops behind.";
}

def FoldFixedPoint : FunctionPass<"fold-fixed-point", "Turns quantized layers into integer ops"> {
  let description = [{
    Products, averages, sums and functions between 8-bit pairs become integer ops that end in
    `graph.rescale` or in a table, as TOSA defines them. Scales and weights must be constants, and
    the new ones are left to constant folding. Other layers stay as they are.
  }];
}

def MergeProducts : FunctionPass<"merge-products", "Joins products that share their first operand"> {
  let description = [{
    Products with constant matrices and biases, such as attention's query, key and value, become
    slices of one product. One that would lose an epilogue or need a copy is left alone.
  }];
}

def RecognizeLayerNorm : FunctionPass<"recognize-layer-norm", "Finds spelled-out layer norms">;
def RecognizeGelu : FunctionPass<"recognize-gelu", "Finds GELU in its erf and tanh spellings">;
def RecognizeAttention : FunctionPass<"recognize-attention", "Finds a softmax between two products">;

def ExpandAttention : FunctionPass<"expand-attention", "Spells out attention that has no kernel"> {
  let description = "This expansion is attention's definition, and what the reference path runs.";
  let constructor = "createExpandAttention(environment().targets)";
}

def AppendInPlace : FunctionPass<"append-in-place", "Lets state and carried values grow where they lie"> {
  let description = "A state that grows along a later axis is kept transposed.";
}

def ChannelsLast : FunctionPass<"channels-last", "Moves the channels of images to the last axis"> {
  let description = [{
    Converts the convolutions and pools for which the target asks, and carries the layout through
    the ops between them, so that transposes remain only where an image enters or leaves.
  }];
  let constructor = "createChannelsLast(environment().targets[environment().targets.preferred()])";
}

def PackOperands : FunctionPass<"pack-operands", "Lays operands out as the target's kernels read"> {
  let description = [{
    Packs the second operand of a contraction in column panels, with ordinary ops: they fold where
    it is constant, and become a kernel where it is not. Where asked, it first folds a convolution's
    strides into its channels, stores its padding, pads the depth with zeros, and gives operands of
    8 bits opposite signs. Quantized weights and tables stay integers, two to a byte if they fit.
  }];
  let constructor = "createPackOperands(environment().targets)";
}

def Pin : FunctionPass<"pin", "Marks the ops that the user wants on a device"> {
  let description = [{
    The mark is part of an op's location, so it passes to whatever the op is rewritten as. A pin
    that matches nothing, or only shape arithmetic, is an error.
  }];
  let options = [ListOption<"pins", "pins", "std::string", "GLOB=DEVICE, as for --place">];
  let constructor = "createPin(environment().targets, {})";
}

def Place : ModulePass<"place", "Gives each op a device"> {
  let description = [{
    An op goes where it is pinned, or else to the preferred device. It leaves that, with a warning,
    if there is no kernel for it, and also where the transfers that this saves take longer than what
    it loses. The few numbers that only decide sizes and control flow stay on the host.

    A device of regions gets as few and as large ones as there can be without a cycle. A layer that
    does not fit, that the device's compiler refuses, or whose region is too small, stays on the host
    with a warning. Converting a tensor as it enters or leaves a region is no fallback.
  }];
  let options = [
    Option<"strict", "strict", "bool", "false", "Let no op fall back to the host">,
    Option<"folds", "folds", "bool", "false", "Leave out the ops that constant folding will compute">
  ];
  let constructor = "createPlace(environment().targets, {})";
  let dependentDialects = ["::ingot::plan::PlanDialect"];
}

def InsertTransfers : FunctionPass<"insert-transfers", "Copies values to the devices that read them"> {
  let description = [{
    A value is transferred once to each other device that reads it, outside any loop that would
    repeat that, and a constant is stored for each. The function becomes `graph.placed`, so that the
    verifier proves every operand to lie on its op's device.
  }];
}

def Fuse : FunctionPass<"fuse", "Groups ops into kernels"> {
  let description = [{
    A kernel holds at most one anchor, the ops that map its result one to one onto the stored
    value, and producers that are read only once. Views are copied into each kernel that reads them.
  }];
  let options = [Option<"separate", "separate", "bool", "false", "Give each op a kernel of its own">];
}

def Schedule : FunctionPass<"schedule", "Attaches the target's schedule to each fusion"> {
  let constructor = "createSchedule(environment().targets)";
}

def BuildPlan : ModulePass<"build-plan", "Turns a fused graph into kernels and a host program"> {
  let description = [{
    Fusions that compute alike share one kernel. Transfers are inserted first if they are not there.
  }];
  let dependentDialects = ["::ingot::plan::PlanDialect"];
}

def PlanMemory : ModulePass<"plan-memory", "Places buffers in an arena by their lifetimes"> {
  let description = [{
    Buffers of static size get exact offsets. Those of symbolic size share slots that follow, at
    offsets that the program computes on each call.
  }];
}
