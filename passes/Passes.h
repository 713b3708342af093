// Creates and registers Ingot's passes, which Passes.td describes.

#ifndef INGOT_PASSES_PASSES_H
#define INGOT_PASSES_PASSES_H

#include "lib/targets/Targets.h"
#include "passes/Evaluator.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace ingot {
namespace quantize {
struct Recipe;
} // namespace quantize

#define GEN_PASS_DECL
#include "passes/Passes.h.inc"

// What these are given must outlive the pass.
std::unique_ptr<Pass> createFoldConstants(const Evaluator &evaluator);
/// Without a recipe, it makes one from its options.
std::unique_ptr<Pass> createInsertQuantization(const quantize::Recipe *recipe);
std::unique_ptr<Pass> createExpandAttention(Targets targets);
std::unique_ptr<Pass> createChannelsLast(const Target &target);
std::unique_ptr<Pass> createPackOperands(Targets targets);
std::unique_ptr<Pass> createPin(Targets targets, ArrayRef<std::string> pins);
std::unique_ptr<Pass> createPlace(Targets targets, const PlaceOptions &options);
std::unique_ptr<Pass> createSchedule(Targets targets);

/// What `ingot-insert-transfers` does. A function that has its transfers is left alone.
void insertTransfers(func::FuncOp function);

struct PassEnvironment {
  Targets targets;
  const Evaluator &evaluator;
};

/// Makes the passes available by name. `source` is called whenever one is created.
void registerPasses(PassEnvironment (*source)());

} // namespace ingot

#endif // INGOT_PASSES_PASSES_H
