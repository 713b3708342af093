// The tables of rules, one for each file in ops/.

#ifndef INGOT_LIB_EXPORTERS_ONNX_RULES_H
#define INGOT_LIB_EXPORTERS_ONNX_RULES_H

#include "lib/exporters/onnx/Emitter.h"

namespace ingot::exporters::onnx {

/// Gives what stands for the op's result, in its type or in the working type; or nothing, to leave
/// the op to later rules.
using Rule = Wire (*)(Emitter &, Operation *);

/// Makes a rule of a function that takes one kind of op.
template <auto write>
Wire rule(Emitter &e, Operation *op) {
  auto typed = dyn_cast<typename llvm::function_traits<decltype(write)>::template arg_t<1>>(op);
  return typed ? write(e, typed) : Wire();
}

// In the order in which they are tried.
ArrayRef<Rule> quantizationRules();
ArrayRef<Rule> layerRules();
ArrayRef<Rule> activationRules();
ArrayRef<Rule> elementwiseRules();
ArrayRef<Rule> rowRules();
ArrayRef<Rule> movementRules();

/// Emits a branch, a loop or an op on symbols. False for any other op.
bool emitStructure(Emitter &e, Operation *op);

} // namespace ingot::exporters::onnx

#endif // INGOT_LIB_EXPORTERS_ONNX_RULES_H
