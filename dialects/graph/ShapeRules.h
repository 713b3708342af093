// What an op's shape rule is written against.

#ifndef INGOT_DIALECTS_GRAPH_SHAPERULES_H
#define INGOT_DIALECTS_GRAPH_SHAPERULES_H

#include "dialects/graph/GraphTypes.h"

#include "mlir/IR/Operation.h"

namespace ingot::graph {

/// Reports a fault of the model in the op's own name: "conv: ...".
InFlightDiagnostic emitModelError(Operation *op);

/// Collects what one op needs of its shapes. A need that is provably unmet is an error, reported
/// once; one that depends on symbols is kept, to become a run-time check.
class ShapeRules {
public:
  struct Requirement {
    Dim lhs, rhs;
    bool atMost;
    std::string what;
  };

  explicit ShapeRules(Operation *op) : op(op) {}

  bool failed() const { return hasFailed; }
  ArrayRef<Requirement> undecided() const { return requirements; }

  /// These return whether the rule can go on.
  bool require(bool condition, const Twine &message);
  bool requireAxis(int64_t axis, int64_t rank);
  bool requireSingleValue(Value value, StringRef name);

  /// `what` names both sides, as in "the inner sizes". Gives the simpler of the two.
  Dim equal(const Dim &a, const Dim &b, const Twine &what);
  /// `what` states the need, as in "the window must fit the input".
  void atMost(const Dim &a, const Dim &b, const Twine &what);

  Shape broadcast(ArrayRef<Dim> a, ArrayRef<Dim> b);
  void broadcastTo(ArrayRef<Dim> from, ArrayRef<Dim> to);
  Shape broadcastOperands();
  Shape reduce(Value input, ArrayRef<int64_t> axes);

private:
  Operation *op;
  bool hasFailed = false;
  SmallVector<Requirement, 0> requirements;
};

} // namespace ingot::graph

#endif // INGOT_DIALECTS_GRAPH_SHAPERULES_H
