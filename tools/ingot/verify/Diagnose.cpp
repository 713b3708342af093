// Reduces the model, blames a pass on what is left, and words the result.

#include "tools/ingot/verify/Diagnose.h"
#include "dialects/graph/Locations.h"
#include "tools/ingot/verify/Blame.h"
#include "tools/ingot/verify/Reduce.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::cli::verify {

constexpr size_t kListedSteps = 8;

InFlightDiagnostic emitDivergence(Operation *op, const Difference &difference) {
  return emitError(op->getLoc()) << op->getName().stripDialect()
                                 << " is the first op that diverges: " << difference.complaint;
}

static std::string listSteps(ArrayRef<Operation *> steps) {
  std::string text = steps.size() > kListedSteps ? "..." : "";
  for (Operation *op : steps.take_back(kListedSteps)) {
    std::string node = graph::Origin::of(op->getLoc()).node;
    text += (text.empty() ? "" : ", ") + op->getName().stripDialect().str() +
            (node.empty() ? "" : " (" + node + ")");
  }
  return text;
}

void diagnose(const Lab &lab, const Case &model, const std::string &path, const Words &options) {
  Location nowhere = UnknownLoc::get(&lab.session.context);
  Reducer reducer(lab, model);
  if (!reducer.findFirst()) {
    emitError(nowhere, "the outputs are wrong, but right when the model is built and run again as "
                       "one replica: the fault lies in splitting the batch, or is a race");
    return;
  }
  reducer.shrink();
  bool amplifies = reducer.onlyAmplifies();
  std::string cause = findCause(lab, reducer.reduced);
  absl::StatusOr<std::string> command = writeReproducer(reducer.reduced, path, options);

  InFlightDiagnostic error =
      reducer.first() ? emitDivergence(reducer.first(), reducer.mismatch.difference)
                      : emitError(nowhere, "an input that is returned as it is diverges: ")
                            << reducer.mismatch.difference.complaint;
  error.attachNote() << cause;
  if (amplifies)
    error.attachNote() << "its operands are within the tolerance, and it is right for those that "
                          "it gets: it amplifies their rounding, as at a tie or a threshold";
  SmallVector<Operation *> steps = reducer.steps();
  error.attachNote() << "it takes " << steps.size() << " of the model's " << reducer.countAllSteps()
                     << " ops to show it: " << listSteps(steps);
  error.attachNote() << (command.ok()
                             ? "to reproduce it: " + *command
                             : "no reproducer was written: " + messageOf(command.status()));
}

} // namespace ingot::cli::verify
