// Builds a model or a part of it in two ways, runs both, and compares the results.

#ifndef INGOT_TOOLS_INGOT_VERIFY_LAB_H
#define INGOT_TOOLS_INGOT_VERIFY_LAB_H

#include "lib/driver/Compilation.h"
#include "tools/ingot-run/Model.h"
#include "tools/ingot/verify/Compare.h"

namespace ingot::cli::verify {

using Data = std::shared_ptr<const Array>;
/// One array for each input or output.
using Call = std::vector<Data>;
/// The outputs of consecutive calls. A model with state gets two, so that the second reads it.
using Results = std::vector<Call>;

absl::StatusOr<Data> copyOf(const ArrayView &array);

/// A model with explicit types, and its inputs.
struct Case {
  OwningOpRef<ModuleOp> module;
  Call inputs;
  /// What the lab has learnt of it. Empty until then.
  Results reference;
  std::vector<std::vector<Spread>> spreads;
};

struct Mismatch {
  /// The first that differs. Nothing if the run failed.
  std::optional<size_t> output;
  Difference difference;
  Data actual;
};

/// Where a module stands among the steps of a `Compilation`.
enum class Stage : uint8_t { Typed, Lowered, Fused };

class Lab {
public:
  /// `options` and `backends` are those of the build in question.
  Lab(driver::Session &session, driver::CompileOptions options, const driver::Backends &backends,
      Machine machine, Tolerance tolerance);

  /// Finishes `compilation` from `stage`, and loads it. `Stage::Typed` is after `simplify`.
  absl::StatusOr<Model> load(driver::Compilation &compilation, const driver::Backends &devices,
                             Stage stage, const Machine &on) const;
  static absl::StatusOr<Results> run(Model &model, const Call &inputs, size_t calls);

  /// Each builds a copy of `module`, and runs it.
  absl::StatusOr<Results> runReference(ModuleOp module, const Call &inputs, size_t calls,
                                       Stage stage = Stage::Typed) const;
  absl::StatusOr<Results> runOptimized(ModuleOp module, const Call &inputs, size_t calls,
                                       Stage stage = Stage::Typed,
                                       std::function<void(PassManager &)> instrument = {}) const;

  /// Fills in `subject.reference`.
  absl::Status findReference(Case &subject) const;
  /// Compares one of a call's outputs. If that fails, it measures how far the reference path is
  /// from exact arithmetic there, and tries again.
  Difference judge(Case &subject, size_t call, size_t output, const ArrayView &actual,
                   const ArrayView &expected) const;
  /// Against the reference, which must be known.
  std::optional<Mismatch> judge(Case &subject, const absl::StatusOr<Results> &actual) const;
  /// Nothing also where the reference path cannot run `subject`, or the compiler refuses it.
  std::optional<Mismatch> test(Case &subject) const;

  driver::Session &session;
  const driver::Backends &backends;
  Machine machine;
  Tolerance tolerance;

private:
  absl::StatusOr<Model> build(ModuleOp module, const driver::CompileOptions &with,
                              const driver::Backends &devices, Stage stage, const Machine &on,
                              std::function<void(PassManager &)> instrument) const;
  void findSpreads(Case &subject) const;

  driver::CompileOptions options;
};

} // namespace ingot::cli::verify

#endif // INGOT_TOOLS_INGOT_VERIFY_LAB_H
