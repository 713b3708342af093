// The order of the passes.

#ifndef INGOT_LIB_DRIVER_PIPELINE_H
#define INGOT_LIB_DRIVER_PIPELINE_H

#include "passes/Passes.h"

#include "mlir/Pass/PassManager.h"

namespace ingot::driver {

/// Everything that a model, a plan or generated code is made of.
void registerDialects(DialectRegistry &registry);

struct PipelineOptions {
  /// False for the reference path.
  bool optimize = true;
  /// Patterns of the form OUTPUT=INPUT.
  std::vector<std::string> state;
  /// "f32" leaves the model as it is.
  std::string precision = "f32";
  /// Whether quantized layers requantize as TOSA does, with a multiplier and a shift, and not in
  /// f32.
  bool fixedPoint = false;
  /// Whether it is an error for an op to fall back to the host.
  bool strict = false;
};

/// Canonical forms, no dead code, and nothing computed twice.
void addCleanup(OpPassManager &passes);
/// From an imported model to a graph with explicit types, in which layers are whole. This is what
/// is quantized, and what is exported.
void addSimplifyPasses(OpPassManager &passes, const Evaluator &evaluator,
                       const PipelineOptions &options);
/// From that to a graph whose layers the quantizer can find.
void addPreparationPasses(OpPassManager &passes, const Evaluator &evaluator, bool equalize);
/// From either, quantized or not, to a graph whose weights are plain constants, as other tools
/// expect.
void addExportPasses(OpPassManager &passes, const Evaluator &evaluator);
/// From either, quantized or not, to the arithmetic that will run, the same for every target.
void addGraphPasses(OpPassManager &passes, const Evaluator &evaluator,
                    const PipelineOptions &options);
/// From that graph to one with the devices, the layouts and the kernels that `targets` want.
void addFusionPasses(OpPassManager &passes, Targets targets, const Evaluator &evaluator,
                     const PipelineOptions &options);
/// From fusions to a plan with its memory.
void addPlanPasses(OpPassManager &passes, Targets targets);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_PIPELINE_H
