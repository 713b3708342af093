// Trials go through the same stages and the same runtime as the model that ships.

#include "tools/ingot/verify/Lab.h"
#include "tools/ingot/verify/Rewrites.h"

namespace ingot::cli::verify {
using driver::Backends;
using driver::Compilation;

absl::StatusOr<Data> copyOf(const ArrayView &array) {
  absl::StatusOr<Array> copy = Array::copy(array);
  INGOT_RETURN_IF_ERROR(copy.status());
  return std::make_shared<Array>(*std::move(copy));
}

std::optional<Case> withoutDrift(const Case &subject) {
  Case tied{copyOf(*subject.module), subject.inputs};
  tied.followed = exposeQuantized(*tied.module);
  return tied.followed > 0 ? std::optional(std::move(tied)) : std::nullopt;
}

Lab::Lab(driver::Session &session, driver::CompileOptions given, const Backends &backends,
         Machine machine, Tolerance tolerance)
    : session(session), backends(backends), machine(std::move(machine)), tolerance(tolerance),
      options(std::move(given)) {
  // A case has its state, its pins and its quantization already.
  options.pipeline.state.clear();
  options.targets.pins.clear();
  options.quantization = {};
  // A part may end inside one of the NPU's layers.
  options.pipeline.strict &= !backends.npu();
}

absl::StatusOr<Model> Lab::load(Compilation &compilation, const Backends &devices, Stage stage,
                                const Machine &on) const {
  FailureOr<driver::Code> code;
  if ((stage >= Stage::Lowered || succeeded(compilation.lower())) &&
      (stage >= Stage::Fused || succeeded(compilation.fuse())) && succeeded(compilation.plan()))
    code = generateCode(compilation.module, devices, driver::CodeStage::Binary, &session.progress);
  if (failed(code))
    return absl::AbortedError("");
  std::vector<std::byte> bytes;
  if (support::Failure problem = writeModuleToMemory(compilation.package(*code).artifact, bytes))
    return failure(*problem);
  return Model::load(bytes, on);
}

absl::StatusOr<Model> Lab::build(ModuleOp module, const driver::CompileOptions &with,
                                 const Backends &devices, Stage stage, const Machine &on,
                                 std::function<void(PassManager &)> instrument) const {
  // The user has seen the warnings of the whole model.
  absl::Status errors;
  ScopedDiagnosticHandler collector(&session.context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      accumulate(errors, failure(diagnostic.str()));
  });
  Compilation compilation(session, module, with, devices);
  compilation.isTrial = true;
  compilation.instrument = std::move(instrument);
  if (stage == Stage::Typed && failed(compilation.simplify()))
    return errors;
  absl::StatusOr<Model> model = load(compilation, devices, stage, on);
  INGOT_RETURN_IF_ERROR(errors);
  return model;
}

absl::StatusOr<Calls> Lab::run(Model &model, const Calls &inputs) {
  Calls results(inputs.size());
  for (auto [call, given, outputs] : llvm::enumerate(inputs, results)) {
    for (auto [index, input] : llvm::enumerate(given))
      INGOT_RETURN_IF_ERROR(model.bindInput(index, input->view()));
    INGOT_RETURN_IF_ERROR(model.run(/*continues=*/call > 0));
    for (const NamedView &output : model.results()) {
      absl::StatusOr<Data> copy = copyOf(output.array);
      INGOT_RETURN_IF_ERROR(copy.status());
      outputs.push_back(*copy);
    }
  }
  return results;
}

absl::StatusOr<Calls> Lab::runReference(ModuleOp module, const Calls &inputs, Stage stage) const {
  llvm::Expected<Backends> host = Backends::choose({}, /*optimize=*/false);
  if (!host)
    return failure(llvm::toString(host.takeError()));
  OwningOpRef<ModuleOp> own = copyOf(module);
  bringToHost(*own);
  // Ops that have left a region or a fusion need kernels again.
  absl::StatusOr<Model> model =
      build(*own, {.pipeline = {.optimize = false, .fixedPoint = options.pipeline.fixedPoint}},
            *host, std::min(stage, Stage::Lowered), {.threads = machine.threads}, {});
  INGOT_RETURN_IF_ERROR(model.status());
  session.progress.stage("running the reference path");
  return run(*model, inputs);
}

absl::StatusOr<Calls> Lab::runOptimized(ModuleOp module, const Calls &inputs, Stage stage,
                                        std::function<void(PassManager &)> instrument) const {
  absl::StatusOr<Model> model =
      build(*copyOf(module), options, backends, stage, machine, std::move(instrument));
  if (!model.ok())
    return absl::AbortedError(model.status().message());
  session.progress.stage("running");
  return run(*model, inputs);
}

absl::Status Lab::findReference(Case &subject) const {
  if (!subject.reference.empty())
    return absl::OkStatus();
  bool hasState = !functionOf(*subject.module).getOps<graph::ReadStateOp>().empty();
  absl::StatusOr<Calls> results =
      runReference(*subject.module, Calls(1 + hasState, subject.inputs));
  // The inputs may not suit a second call: a mask is as long as the cache, say.
  if (!results.ok() && hasState)
    results = runReference(*subject.module, {subject.inputs});
  INGOT_RETURN_IF_ERROR(results.status());
  subject.reference = *std::move(results);
  return absl::OkStatus();
}

void Lab::findSpreads(Case &subject) const {
  if (!subject.spreads.empty())
    return;
  subject.spreads.assign(subject.reference.size(),
                         std::vector<Spread>(subject.reference.front().size()));
  // Widening would undo a quantized layer's exact arithmetic.
  if (driver::isQuantized(*subject.module))
    return;
  OwningOpRef<ModuleOp> wide = copyOf(*subject.module);
  widenFloats(*wide);
  absl::StatusOr<Calls> exact = runReference(*wide, subject.calls());
  if (!exact.ok())
    return;
  for (auto [spreads, rounded, outputs] : llvm::zip(subject.spreads, subject.reference, *exact))
    for (auto [spread, a, b] : llvm::zip(spreads, rounded, outputs))
      spread = compare(a->view(), b->view(), tolerance).error;
}

Difference Lab::judge(Case &subject, size_t call, size_t output, const ArrayView &actual,
                      const ArrayView &expected) const {
  Difference difference = compare(actual, expected, tolerance);
  if (difference.agrees || tolerance.isByElement() || !isFloat(actual.type) ||
      !findReference(subject).ok())
    return difference;
  findSpreads(subject);
  return compare(actual, expected, tolerance, subject.spreads[call][output]);
}

std::optional<Mismatch> Lab::judge(Case &subject, const absl::StatusOr<Calls> &actual) const {
  if (!actual.ok())
    return Mismatch{.difference = {false, "the run fails: " + messageOf(actual.status())}};
  absl::StatusOr<Calls> reference = subject.reference;
  if (subject.followed > 0) {
    OwningOpRef<ModuleOp> follower = copyOf(*subject.module);
    feedFromInputs(*follower, subject.followed);
    Calls inputs = subject.calls();
    for (auto [given, outputs, own] : llvm::zip_equal(inputs, *actual, subject.reference))
      llvm::append_range(given,
                         ArrayRef(outputs).take_front(own.size()).take_back(subject.followed));
    if (reference = runReference(*follower, inputs); !reference.ok())
      return Mismatch{.difference = {false, messageOf(reference.status())}};
  }
  for (auto [call, outputs] : llvm::enumerate(*reference))
    for (auto [output, expected] : llvm::enumerate(outputs)) {
      const Data &own = (*actual)[call][output];
      Difference difference = judge(subject, call, output, own->view(), expected->view());
      if (difference.agrees)
        continue;
      difference.complaint.insert(0, call > 0 ? "in the second call, " : "");
      return Mismatch{output, difference, own};
    }
  return std::nullopt;
}

bool Lab::hasDrifted(const Case &subject, const absl::StatusOr<Calls> &actual) const {
  std::optional<Case> tied = actual.ok() ? withoutDrift(subject) : std::nullopt;
  if (!tied || !findReference(*tied).ok())
    return false;
  absl::StatusOr<Calls> again = runOptimized(*tied->module, tied->calls());
  if (judge(*tied, again))
    return false;
  // That build speaks for the first only if its further results changed nothing.
  for (auto [first, second] : llvm::zip(*actual, *again))
    for (auto [a, b] : llvm::zip(first, second))
      if (!compare(a->view(), b->view(), tolerance).agrees)
        return false;
  return true;
}

std::optional<Mismatch> Lab::test(Case &subject) const {
  if (!findReference(subject).ok())
    return std::nullopt;
  absl::StatusOr<Calls> actual = runOptimized(*subject.module, subject.calls());
  if (absl::IsAborted(actual.status()))
    return std::nullopt;
  std::optional<Mismatch> mismatch = judge(subject, actual);
  return mismatch && hasDrifted(subject, actual) ? std::nullopt : mismatch;
}

} // namespace ingot::cli::verify
