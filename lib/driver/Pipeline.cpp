// The order of the passes, and the reason for it. The verifier runs after each one.

#include "lib/driver/Pipeline.h"
#include "lib/targets/cuda/Ptx.h"
#include "lib/targets/npu/Tosa.h"

#include "mlir/Transforms/Passes.h"

namespace ingot::driver {
using func::FuncOp;

void registerDialects(DialectRegistry &registry) {
  registry.insert<func::FuncDialect, graph::GraphDialect, plan::PlanDialect>();
  // Folding generates code in the middle of a pass, where it is too late to load dialects.
  codegen::registerCodeGeneration(registry);
  cuda::registerCodeGeneration(registry);
  npu::registerCodeGeneration(registry);
}

void addCleanup(OpPassManager &passes) {
  passes.addNestedPass<FuncOp>(createCanonicalizerPass());
  passes.addNestedPass<FuncOp>(createCSEPass());
}

static void addSimplifications(OpPassManager &passes, const Evaluator &evaluator) {
  // Patterns look for literal constants, and for one value where a model computes it twice. Dead
  // shape arithmetic goes first, so that it is not computed.
  addCleanup(passes);
  // Folding would widen 8-bit weights for good.
  passes.addNestedPass<FuncOp>(createNarrowProducts());
  passes.addPass(createFoldConstants(evaluator));
  addCleanup(passes);
  passes.addNestedPass<FuncOp>(createRecognizeLayerNorm());
  passes.addNestedPass<FuncOp>(createRecognizeGelu());
  passes.addNestedPass<FuncOp>(createRecognizeAttention());
  passes.addNestedPass<FuncOp>(createFoldBatchNorm());
}

void addSimplifyPasses(OpPassManager &passes, const Evaluator &evaluator,
                       const PipelineOptions &options) {
  if (!options.state.empty())
    passes.addNestedPass<FuncOp>(createKeepState({.pairs = llvm::to_vector(options.state)}));
  // Early, because any later pass may erase the op that had the need.
  passes.addNestedPass<FuncOp>(createCheckShapes());
  passes.addPass(createUnifyTypes());
  // The reference path is the oracle for the rest, so it takes no rewrite on trust.
  if (options.optimize)
    addSimplifications(passes, evaluator);
}

void addPreparationPasses(OpPassManager &passes, const Evaluator &evaluator, bool equalize) {
  // A layer is known by its constant weights, so each step that changes them is followed by a fold.
  passes.addPass(createFoldConstants(evaluator));
  passes.addNestedPass<FuncOp>(createWidenLayers());
  passes.addNestedPass<FuncOp>(createCSEPass());
  passes.addPass(createFoldConstants(evaluator));
  if (equalize) {
    passes.addNestedPass<FuncOp>(createEqualizeLayers());
    passes.addPass(createFoldConstants(evaluator));
  }
  addCleanup(passes);
}

void addExportPasses(OpPassManager &passes, const Evaluator &evaluator) {
  addCleanup(passes);
  passes.addPass(createFoldConstants(evaluator));
  addCleanup(passes);
}

static void addFixedPointFold(OpPassManager &passes, const Evaluator &evaluator) {
  // Multipliers are computed from the values of scales.
  passes.addPass(createFoldConstants(evaluator));
  passes.addNestedPass<FuncOp>(createFoldFixedPoint());
  // Tables are computed here, so that they are the same for every target.
  passes.addPass(createFoldConstants(evaluator));
}

void addGraphPasses(OpPassManager &passes, const Evaluator &evaluator,
                    const PipelineOptions &options) {
  // These define the numbers of a quantized model, so the reference path runs them too. The second
  // takes what the first leaves.
  if (options.fixedPoint)
    addFixedPointFold(passes, evaluator);
  passes.addNestedPass<FuncOp>(createFoldQuantized());
  if (options.optimize) {
    if (!options.fixedPoint)
      passes.addNestedPass<FuncOp>(createTabulate());
    // A cache is appended to only once dead shape arithmetic has stopped using it.
    passes.addNestedPass<FuncOp>(createAppendInPlace());
    // Who reads a product decides whether it is merged. Layers that share weights share the result.
    passes.addNestedPass<FuncOp>(createMergeProducts());
    passes.addNestedPass<FuncOp>(createCSEPass());
  }
  if (options.precision != "f32") {
    // Patterns match f32 constants, so this follows them. It looks at the weights' final values.
    passes.addPass(createFoldConstants(evaluator));
    passes.addNestedPass<FuncOp>(createLowerPrecision({.type = options.precision}));
  }
  if (options.optimize)
    addCleanup(passes);
  else
    passes.addNestedPass<FuncOp>(createCSEPass());
}

void addFusionPasses(OpPassManager &passes, Targets targets, const Evaluator &evaluator,
                     const PipelineOptions &options) {
  passes.addNestedPass<FuncOp>(createExpandAttention(targets));
  // Every device wants its images channels-last, and placement has to price the transposes.
  if (targets.regionTarget())
    passes.addNestedPass<FuncOp>(createChannelsLast(targets[targets.size() - 1]));
  if (options.optimize)
    passes.addNestedPass<FuncOp>(createChannelsLast(targets[targets.preferredForKernels()]));
  if (targets.size() > 1) {
    if (options.optimize || targets.regionTarget())
      addCleanup(passes);
    // A region holds its weights as they finally are.
    if (targets.regionTarget())
      passes.addPass(createFoldConstants(evaluator));
  }
  passes.addPass(createPlace(targets, {.strict = options.strict, .folds = options.optimize}));
  if (options.optimize) {
    // Each device has panels of its own. Packing reads a filter in its channels-last form.
    passes.addNestedPass<FuncOp>(createPackOperands(targets));
    // Cancels the transposes that met, and packs a shared weight once.
    addCleanup(passes);
    // Scaling, transposing and packing a weight are one kernel here, so it is copied once.
    passes.addPass(createFoldConstants(evaluator));
  }
  passes.addNestedPass<FuncOp>(createFuse({.separate = !options.optimize}));
  // Only now is it known which values are stored at all.
  passes.addNestedPass<FuncOp>(createInsertTransfers());
}

void addPlanPasses(OpPassManager &passes, Targets targets) {
  passes.addNestedPass<FuncOp>(createSchedule(targets));
  passes.addPass(createBuildPlan());
  passes.addPass(createPlanMemory());
}

} // namespace ingot::driver
