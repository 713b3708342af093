// Finds where in the user's model a mismatch starts, and the fewest ops that still show it.
//
// Nothing is matched between the model and its optimised form, where ops have merged and layouts
// have changed. The model is cut short after an op, and that part is compiled afresh. All that
// precedes the op is fused as before, so the first op at which such a part goes wrong is the last
// of those that are wrong together.

#ifndef INGOT_TOOLS_INGOT_VERIFY_REDUCE_H
#define INGOT_TOOLS_INGOT_VERIFY_REDUCE_H

#include "tools/ingot/verify/Excerpts.h"

namespace ingot::cli::verify {

class Reducer {
public:
  Reducer(const Lab &lab, const Case &model) : lab(lab), excerpts(lab, model) {}

  /// False if the whole model shows no mismatch when it is built again.
  bool findFirst();
  /// After that, turns as many ops as it can into inputs.
  void shrink();
  /// Whether the first op is right for the operands that it gets, which are within the tolerance.
  bool onlyAmplifies();

  /// Null if an input is returned as it is.
  Operation *first() const { return suspect.getDefiningOp(); }
  SmallVector<Operation *> steps() const { return excerpts.stepsTo(results, cuts); }
  size_t countAllSteps() const {
    return excerpts.stepsTo(llvm::to_vector(excerpts.results())).size();
  }

  /// The smallest case so far.
  Case reduced;
  Mismatch mismatch;

private:
  /// Adopts an excerpt if it shows a mismatch.
  bool tryExcerpt(ArrayRef<Value> values, const Cuts &with);
  /// Likewise with no cuts, and makes the first of `values` that is wrong the suspect.
  bool tryPrefix(ArrayRef<Value> values);

  const Lab &lab;
  Excerpts excerpts;
  Value suspect;
  SmallVector<Value> results;
  Cuts cuts;
};

} // namespace ingot::cli::verify

#endif // INGOT_TOOLS_INGOT_VERIFY_REDUCE_H
