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
/// The inputs or the outputs of consecutive calls. A model with state gets two, so that the second
/// reads it.
using Calls = std::vector<Call>;

absl::StatusOr<Data> copyOf(const ArrayView &array);

/// A model with explicit types, and its inputs.
struct Case {
  /// As many as the reference path makes.
  Calls calls() const { return Calls(reference.size(), inputs); }

  OwningOpRef<ModuleOp> module;
  Call inputs;
  /// How many of the last results are those of quantizes. The reference path computes each of
  /// them, but goes on with the values of the build that it is compared with.
  size_t followed = 0;
  /// What the lab has learnt of it. Empty until then.
  Calls reference;
  std::vector<std::vector<Spread>> spreads;
};

/// A float that lies between two steps is quantized to either by its last bit, and from there on
/// two right builds drift apart. In the case that this gives, they cannot. Nothing if `subject`
/// quantizes nothing.
std::optional<Case> withoutDrift(const Case &subject);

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
  /// `given` and `backends` are those of the build in question.
  Lab(driver::Session &session, driver::CompileOptions given, const driver::Backends &backends,
      Machine machine, Tolerance tolerance);

  /// Finishes `compilation` from `stage`, and loads it. `Stage::Typed` is after `simplify`.
  absl::StatusOr<Model> load(driver::Compilation &compilation, const driver::Backends &devices,
                             Stage stage, const Machine &on) const;
  static absl::StatusOr<Calls> run(Model &model, const Calls &inputs);

  /// Each builds a copy of `module`, and runs it.
  absl::StatusOr<Calls> runReference(ModuleOp module, const Calls &inputs,
                                     Stage stage = Stage::Typed) const;
  absl::StatusOr<Calls> runOptimized(ModuleOp module, const Calls &inputs,
                                     Stage stage = Stage::Typed,
                                     std::function<void(PassManager &)> instrument = {}) const;

  /// Fills in `subject.reference`.
  absl::Status findReference(Case &subject) const;
  /// Compares one of a call's outputs. If that fails, it measures how far the reference path is
  /// from exact arithmetic there, and tries again.
  Difference judge(Case &subject, size_t call, size_t output, const ArrayView &actual,
                   const ArrayView &expected) const;
  /// Against the reference, which must be known.
  std::optional<Mismatch> judge(Case &subject, const absl::StatusOr<Calls> &actual) const;
  /// Whether `actual` misses the reference only because quantized values drifted.
  bool hasDrifted(const Case &subject, const absl::StatusOr<Calls> &actual) const;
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
