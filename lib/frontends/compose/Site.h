// The node of a model for which ops are being composed: where errors and run-time checks go. Each
// frontend's Node derives from it, so a composition that takes a Site serves them all.

#ifndef INGOT_LIB_FRONTENDS_COMPOSE_SITE_H
#define INGOT_LIB_FRONTENDS_COMPOSE_SITE_H

#include "dialects/graph/Builder.h"
#include "lib/frontends/Checks.h"
#include "lib/frontends/ShapeEvaluator.h"

#include "llvm/Support/FormatVariadic.h"

namespace ingot::frontends {

using Integers = SmallVector<int64_t>;

class Site {
public:
  /// `name` is the operator's, and opens each message. It must outlive the site.
  Site(StringRef name, Location location, OpBuilder &insertion, ShapeEvaluator &evaluator)
      : location(location), builder(insertion, location), name(name),
        runTimeChecks(insertion, location), shapeEvaluator(evaluator) {}

  ShapeEvaluator &evaluator() const { return shapeEvaluator; }
  Checks &checks() { return runTimeChecks; }

  /// Reports "name: message", and gives a null Value.
  template <typename... Arguments>
  Value fail(const char *format, Arguments &&...arguments) {
    report(llvm::formatv(format, std::forward<Arguments>(arguments)...).str());
    return {};
  }

  /// While it lives, it notes any error in `hasFailed`, the builder's too. It passes the first on,
  /// and drops those that follow unless it `showsAll`.
  ScopedDiagnosticHandler watchErrors(bool &hasFailed, bool showsAll = false) const {
    return {location.getContext(), [&hasFailed, showsAll](Diagnostic &diagnostic) {
              return success(diagnostic.getSeverity() == DiagnosticSeverity::Error &&
                             std::exchange(hasFailed, true) && !showsAll);
            }};
  }

  /// The elements of `value` if they are known without binding anything. Reports nothing.
  std::optional<Shape> known(Value value);
  /// The elements of a vector of static length. Integers that only a run can tell become symbols,
  /// as ShapeEvaluator::bind describes. `role` names it in messages.
  std::optional<Shape> symbolic(Value value, StringRef role, Sign sign = Sign::Any);
  /// The elements of a vector that must be constants, because they name axes or decide a rank.
  std::optional<Integers> constants(Value value, StringRef role);
  /// The option that would make `extents` constant, for a message: "--dim" or "--freeze ...".
  std::string optionToFix(ArrayRef<Dim> extents) const;

  // Common checks. Each reports its failure, and takes a null Value silently.

  /// Counts a negative axis from the end.
  std::optional<int64_t> axis(int64_t value, int64_t rank);
  /// The same for distinct axes, which keep their order.
  std::optional<Integers> axes(ArrayRef<int64_t> values, int64_t rank);
  bool requireRank(Value value, int64_t least, StringRef role = "the input");
  /// Whether a tensor of `shape` is within the limits, which a shape must be before any arithmetic.
  bool requireTractable(ArrayRef<Dim> shape, Type element);
  /// `value`, which must have one element, with rank 0.
  Value single(Value value, StringRef role);
  /// `value`, which must be a vector of `length`. `counted` says of what, as in "channels".
  Value vector(Value value, const Dim &length, StringRef role, StringRef counted);
  /// `value`, which must broadcast to `shape` without enlarging it.
  Value broadcastable(Value value, ArrayRef<Dim> shape, StringRef role);
  /// Whether a result has the type that the file records for it. A null `element`, an absent
  /// `shape` and a negative extent agree with anything.
  bool agreesWithRecord(Value value, Type element, std::optional<ArrayRef<int64_t>> shape);

protected:
  Location location;
  graph::Builder builder;

private:
  void report(const Twine &message);
  bool requireList(Value value, StringRef role);
  std::optional<Shape> requireKnown(const Evaluation &evaluation, StringRef role);

  StringRef name;
  Checks runTimeChecks;
  ShapeEvaluator &shapeEvaluator;
};

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_COMPOSE_SITE_H
