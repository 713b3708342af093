// Evaluates a model's shape arithmetic to symbolic integers.
//
// Models compute shapes with ordinary tensor ops. An importer builds those like any others, and
// where an op needs a shape, an axis or a bound at compile time, it asks for that value's elements:
//
//   %0 = graph.extents [batch, seq, 384]
//   %1 = graph.gather %0, [0, 1]
//   %2 = graph.reduce_prod %1              evaluates to  [batch*seq]
//
// The ops that were looked through stay, and die later unless something else uses them.
//
// Limits: tensors are small and of static shape, and floats must hold whole numbers. A symbolic
// value of a type narrower than si64 is taken to fit it, which a run-time check ensures.

#ifndef INGOT_LIB_FRONTENDS_SHAPEEVALUATOR_H
#define INGOT_LIB_FRONTENDS_SHAPEEVALUATOR_H

#include "dialects/graph/GraphOps.h"

#include "llvm/ADT/DenseMap.h"

namespace ingot::frontends {

struct Evaluation {
  /// In row-major order, with 0 and 1 for bools.
  Shape elements;
  /// Empty on success; else why not, worded to follow the value's name: "depends on ...".
  std::string obstacle;
  /// Whether the obstacle is the data of an input, which no better evaluator would get past.
  bool dependsOnData = false;
};

class ShapeEvaluator {
public:
  /// Checks are emitted at the insertion point of `builder`.
  explicit ShapeEvaluator(OpBuilder &builder) : builder(builder) {}

  Evaluation evaluate(Value value);

private:
  Evaluation evaluateFromOperands(Value value);

  OpBuilder &builder;
  llvm::DenseMap<Value, Evaluation> known;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_SHAPEEVALUATOR_H
