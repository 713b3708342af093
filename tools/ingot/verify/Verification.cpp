// Chooses what is compared with what.
//
// The reference of a float model is its -O0 build in the model's own types, so --precision is
// checked too. That of a quantized one is the -O0 build of the same quantized graph. The rewrites
// that come before quantizing are shared by both, and so are checked on the float model.

#include "tools/ingot/verify/Verification.h"
#include "dialects/graph/Locations.h"
#include "lib/support/Printable.h"
#include "runtime/CpuFeatures.h"
#include "tools/ingot/verify/Diagnose.h"
#include "tools/ingot/verify/Expected.h"
#include "tools/ingot/verify/Rewrites.h"

#include "absl/strings/str_format.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

namespace ingot::cli::verify {
using driver::Backends;
using driver::Compilation;

/// In decibels. docs/verify.md has what real models reach.
constexpr double kF64 = 240, kF32 = 90, kF16 = 36, kBf16 = 20;
/// Of a quantized model against another's numbers. The error is then a quarter of the signal.
constexpr double kQuantized = 12;

static double decibelsOf(Type element) {
  return element.isBF16() ? kBf16 : element.isF16() ? kF16 : element.isF32() ? kF32 : kF64;
}

/// By the coarsest type that anything is computed in.
static double chooseDecibels(ModuleOp model, const driver::CompileOptions &options) {
  const std::string &precision = options.pipeline.precision;
  double least = precision == "bf16"                          ? kBf16
                 : precision == "f16" || options.targets.tf32 ? kF16
                                                              : kF64;
  model.walk([&](graph::TensorOp op) {
    if (!isa<graph::ConstantOp>(op) && !op->hasTrait<graph::View>())
      least = std::min(least, decibelsOf(graph::elementOf(op->getResult(0))));
  });
  return least;
}

namespace {
class Verification {
public:
  Verification(const Request &request, const Backends &backends)
      : request(request), backends(backends), session(request.compile.model),
        nowhere(UnknownLoc::get(&session.context)), shelf(ModuleOp::create(nowhere)) {}

  LogicalResult run();

private:
  LogicalResult build(ModuleOp imported);
  LogicalResult chooseInputs(Arrays given);
  absl::Status addFirstSample(Arrays &arrays);
  LogicalResult findReference(Case &subject);
  LogicalResult checkAgainstReference();
  LogicalResult checkFloatRewrites();
  LogicalResult checkAgainst(const Expected &expected);
  FailureOr<bool> checkInner(const Expected &expected);
  void showQuantizationLoss(const Call &actual);
  InFlightDiagnostic blameQuantization(DiagnosticSeverity severity, const Twine &what);

  Tolerance toleranceFor(const driver::CompileOptions &options) const;
  bool hasOwnTolerance() const {
    return request.tolerance.decibels > 0 || request.tolerance.isByElement();
  }
  Case &shipped() { return quantization ? quantized : original; }
  void show(size_t output, const ArrayView &array, const Difference &difference);
  void conclude(StringRef what, const Tolerance &tolerance);
  LogicalResult report(const absl::Status &status) {
    std::string lines = messageOf(status);
    for (StringRef line : llvm::split(lines, '\n'))
      if (!line.empty())
        emitError(nowhere, line);
    return success(status.ok());
  }
  void print(const std::string &line) {
    auto paused = session.progress.pause();
    absl::PrintF("%s\n", support::printable(line));
    std::fflush(stdout);
  }

  const Request &request;
  const Backends &backends;
  driver::Session session;
  Location nowhere;
  OwningOpRef<ModuleOp> shelf;
  /// As imported, but with explicit types; and after --quantize.
  Case original, quantized;
  std::optional<driver::QuantizationReport> quantization;
  std::optional<Lab> lab;
  std::optional<Model> model;
  Words repeated = request.repeated;
  /// Where the inputs are from.
  std::string source = "the given inputs";
};
} // namespace

Tolerance Verification::toleranceFor(const driver::CompileOptions &options) const {
  Tolerance tolerance = request.tolerance;
  if (tolerance.decibels == 0)
    tolerance.decibels = chooseDecibels(*original.module, options);
  return tolerance;
}

LogicalResult Verification::build(ModuleOp imported) {
  driver::CompileOptions plain = request.compile;
  plain.pipeline.optimize = false;
  plain.quantization = {};
  original.module = copyOf(imported);
  Compilation typing(session, *original.module, plain, backends);
  typing.isTrial = true;
  Compilation compilation(session, imported, request.compile, backends);
  if (failed(typing.simplify()) || failed(compilation.simplify()))
    return llvm::failure();
  quantization = compilation.quantization;
  if (quantization)
    quantized.module = copyOf(imported);
  if (compilation.options.pipeline.fixedPoint && !request.compile.pipeline.fixedPoint)
    repeated.emplace_back("--fixed-point", "");

  lab.emplace(session, compilation.options, backends, request.run.machine,
              toleranceFor(request.compile));
  lab->tolerance.allowsTies = driver::isQuantized(imported);
  absl::StatusOr<Model> loaded = lab->load(compilation, backends, Stage::Typed, lab->machine);
  if (!loaded.ok())
    return report(loaded.status());
  model = *std::move(loaded);
  // A part of a model may have no batch to split.
  if (model->replicas() > 1) {
    lab->machine.devices.clear();
    std::erase_if(repeated, [](const auto &option) { return option.first == "--devices"; });
  }
  return success();
}

absl::Status Verification::addFirstSample(Arrays &arrays) {
  absl::Status status;
  support::Failure problem =
      request.compile.quantization.samples->forEach([&](const driver::Sample &sample) {
        source = sample.name;
        for (auto [port, input] : llvm::zip_equal(model->signature().inputs, sample.inputs)) {
          absl::StatusOr<Array> copy = Array::copy({input.type, input.shape, input.bytes});
          accumulate(status, copy.status());
          if (copy.ok())
            arrays.emplace(port.name, *std::move(copy));
        }
        return false;
      });
  return problem ? failure(*problem) : status;
}

LogicalResult Verification::chooseInputs(Arrays given) {
  // Random inputs would lie outside the ranges that calibration found.
  if (given.empty() && request.expected.empty() && quantization && quantization->samples > 0 &&
      failed(report(addFirstSample(given))))
    return llvm::failure();
  Absent absent = request.expected.empty() ? Absent::Allow : Absent::Refuse;
  if (failed(report(bindInputs(*model, given, absent))))
    return llvm::failure();
  const artifact::Signature &signature = model->signature();
  if (given.size() < signature.inputs.size())
    source = given.empty() ? "random inputs" : "inputs that are partly random";
  if (failed(report(addRandomInputs(signature, {}, int64_t(model->replicas()), given).status())))
    return llvm::failure();
  for (const artifact::Tensor &input : signature.inputs)
    original.inputs.push_back(std::make_shared<Array>(std::move(given.at(input.name))));
  quantized.inputs = original.inputs;
  return success();
}

LogicalResult Verification::findReference(Case &subject) {
  absl::Status status = lab->findReference(subject);
  if (status.ok())
    return success();
  return emitError(nowhere, "the reference path cannot run on ")
         << source << ": " << messageOf(status);
}

void Verification::show(size_t output, const ArrayView &array, const Difference &difference) {
  print(absl::StrCat(difference.agrees ? "ok     " : "WRONG  ",
                     model->signature().outputs[output].name, ": ",
                     typeAndShape(array.type, array.shape), ", ",
                     difference.agrees ? difference.summary() : difference.complaint));
  if (difference.agrees && difference.count > 0 && difference.finite == 0)
    emitWarning(nowhere, "'") << model->signature().outputs[output].name
                              << "' has no finite value on " << source << ", so it shows little";
}

void Verification::conclude(StringRef what, const Tolerance &tolerance) {
  print(absl::StrCat("The build agrees with ", what.str(), " to ", tolerance.str(), ", on ", source,
                     model->isSimulated() ? ". Its devices were simulated." : "."));
}

LogicalResult Verification::checkAgainstReference() {
  Case &subject = shipped();
  if (failed(findReference(subject)))
    return llvm::failure();
  session.progress.stage("running");
  absl::StatusOr<Calls> actual = Lab::run(*model, subject.calls());
  std::optional<Mismatch> mismatch = lab->judge(subject, actual);
  bool hasDrifted = mismatch && lab->hasDrifted(subject, actual);
  if (hasDrifted)
    mismatch.reset();
  for (size_t i = 0; request.expected.empty() && actual.ok() && i < actual->front().size(); ++i) {
    ArrayView own = actual->front()[i]->view();
    Difference difference = lab->judge(subject, 0, i, own, subject.reference[0][i]->view());
    difference.agrees |= hasDrifted;
    show(i, own, mismatch && mismatch->output == i ? mismatch->difference : difference);
  }
  if (hasDrifted)
    print("Floats between two steps are quantized either way, so the outputs drift apart. Each "
          "stretch from one quantize to the next was compared by itself.");
  if (mismatch) {
    diagnose(*lab, subject, request.reproducer, repeated);
    return llvm::failure();
  }
  if (quantization && failed(checkFloatRewrites()))
    return llvm::failure();
  if (!request.expected.empty())
    return success();
  if (quantization && !quantization->layers.empty())
    showQuantizationLoss(actual->front());
  conclude(actual->size() > 1 ? "the reference path over two calls" : "the reference path",
           lab->tolerance);
  return success();
}

LogicalResult Verification::checkFloatRewrites() {
  // A model that came quantized has no float form.
  if (quantization->layers.empty() || driver::isQuantized(*original.module))
    return success();
  driver::CompileOptions options;
  llvm::Expected<Backends> host = Backends::choose(options.targets, /*optimize=*/true);
  if (!host)
    return session.report(llvm::toString(host.takeError()));
  Lab inFloat(session, options, *host, {.threads = lab->machine.threads}, toleranceFor(options));
  if (failed(findReference(original)))
    return llvm::failure();
  Case unpinned{copyOf(*original.module), original.inputs, 0, original.reference};
  bringToHost(*unpinned.module);
  if (!inFloat.test(unpinned))
    return success();
  print("The float model, from which the quantized one is made, is wrong.");
  Words own = repeated;
  std::erase_if(own, [](const auto &option) {
    return !llvm::is_contained({"--tolerance", "--rtol", "--atol"}, option.first);
  });
  diagnose(inFloat, unpinned, request.reproducer, own);
  return llvm::failure();
}

InFlightDiagnostic Verification::blameQuantization(DiagnosticSeverity severity, const Twine &what) {
  const driver::QuantizationReport::Entry *worst = nullptr;
  for (const driver::QuantizationReport::Entry &layer : quantization->layers)
    if (layer.whyFloat.empty() && (!worst || layer.decibels < worst->decibels))
      worst = &layer;
  Location location = nowhere;
  original.module->walk([&](Operation *op) {
    if (worst && support::printable(graph::Origin::of(op->getLoc()).node) == worst->name)
      location = op->getLoc();
  });
  InFlightDiagnostic diagnostic = session.context.getDiagEngine().emit(location, severity);
  diagnostic << what;
  if (worst)
    diagnostic.attachNote() << absl::StrFormat(
        "'%s' loses the most, with %.1f dB; --keep-float or --min-sqnr keeps layers in float",
        worst->name, worst->decibels);
  return diagnostic;
}

void Verification::showQuantizationLoss(const Call &actual) {
  if (!lab->findReference(original).ok())
    return;
  double least = HUGE_VAL;
  for (auto [port, own, exact] :
       llvm::zip_equal(model->signature().outputs, actual, original.reference.front())) {
    Difference loss = compare(own->view(), exact->view(), {});
    print("       " + port.name + " against the float model: " + loss.summary());
    least = isFloat(port.type) ? std::min(least, loss.decibels) : least;
  }
  if (least < request.compile.quantization.minSqnr.value_or(kQuantized))
    blameQuantization(DiagnosticSeverity::Warning,
                      absl::StrFormat("quantizing leaves %.1f dB on %s", least, source));
}

/// Whether the reference path of the float model has the values that are expected inside it.
FailureOr<bool> Verification::checkInner(const Expected &expected) {
  if (expected.inner.empty())
    return true;
  IRMapping copies;
  Case probe{cast<ModuleOp>(OpBuilder(*original.module).clone(**original.module, copies)),
             original.inputs};
  setResults(functionOf(*probe.module), llvm::map_to_vector(expected.inner, [&](const auto &inner) {
               return copies.lookup(inner.value);
             }));
  if (failed(findReference(probe)))
    return llvm::failure();
  llvm::SaveAndRestore inFloat(lab->tolerance, toleranceFor({}));
  for (auto [number, inner] : llvm::enumerate(expected.inner)) {
    Difference difference =
        lab->judge(probe, 0, number, probe.reference[0][number]->view(), inner.array->view());
    if (difference.agrees)
      continue;
    emitDivergence(inner.value.getDefiningOp(), difference).attachNote()
        << "the reference path gives that, so no pass causes it: the import does, or the model or "
           "the inputs are not those that the expected values came from";
    return false;
  }
  return true;
}

LogicalResult Verification::checkAgainst(const Expected &expected) {
  session.progress.stage("running");
  absl::StatusOr<Calls> actual = Lab::run(*model, {original.inputs});
  Tolerance tolerance = lab->tolerance;
  if (!hasOwnTolerance() && driver::isQuantized(*shipped().module))
    tolerance = {request.compile.quantization.minSqnr.value_or(kQuantized), true};
  auto agreesAll = [&](const Call &outputs, Case &subject, bool shows) {
    llvm::SaveAndRestore own(lab->tolerance, tolerance);
    bool agrees = true;
    for (auto [output, array] : llvm::enumerate(expected.outputs)) {
      if (!array)
        continue;
      ArrayView view = outputs[output]->view();
      Difference difference = lab->judge(subject, 0, output, view, array->view());
      agrees &= difference.agrees;
      if (shows)
        show(output, view, difference);
    }
    return agrees;
  };
  bool agrees = actual.ok() && agreesAll(actual->front(), shipped(), /*shows=*/true);
  for (auto [port, array] : llvm::zip_equal(model->signature().outputs, expected.outputs))
    if (!array)
      print("       " + port.name + " has no expected value");

  if (!agrees && failed(checkAgainstReference()))
    return llvm::failure();
  if (!checkInner(expected).value_or(false))
    return llvm::failure();
  if (agrees) {
    conclude("the expected values", tolerance);
    return success();
  }
  if (failed(findReference(original)))
    return llvm::failure();
  if (!agreesAll(original.reference.front(), original, /*shows=*/false)) {
    InFlightDiagnostic error = emitError(
        nowhere, "the reference path misses the expected outputs too, so no pass causes it: the "
                 "import does, or the model or the inputs are not those that they came from");
    error.attachNote() << "to find the first op that diverges, add arrays to --expected that are "
                          "named after nodes or modules";
    return error;
  }
  if (quantization)
    return blameQuantization(DiagnosticSeverity::Error,
                             "the float model gives the expected outputs, so the pass "
                             "ingot-insert-quantization causes it");
  return emitError(nowhere, "the reference path is within the tolerance of both the build and the "
                            "expected outputs, which lie on opposite sides of it");
}

LogicalResult Verification::run() {
  absl::StatusOr<Arrays> inputs = readInputs(request.run);
  absl::StatusOr<Arrays> arrays = request.expected.empty() ? Arrays() : readNpz(request.expected);
  absl::Status status = inputs.status();
  accumulate(status, arrays.status());
  if (failed(report(status)))
    return llvm::failure();
  OwningOpRef<ModuleOp> imported = session.import(request.compile.inputs);
  if (!imported)
    return llvm::failure();
  shelf->push_back(*imported);
  if (failed(build(*imported)) || failed(chooseInputs(*std::move(inputs))))
    return llvm::failure();
  // The packed weights have been copied.
  imported = nullptr;
  if (request.expected.empty())
    return checkAgainstReference();
  absl::StatusOr<Expected> expected = Expected::match(*arrays, *original.module);
  return expected.ok() ? checkAgainst(*expected) : report(expected.status());
}

/// Checks each variant that this machine can run. If it can run none, the last one says why.
bool verify(const Request &request) {
  auto note = [](const Twine &text) { llvm::errs() << "note: " << text << "\n"; };
  llvm::Expected<std::vector<Backends>> variants =
      Backends::chooseAll(request.compile.targets, request.compile.pipeline.optimize, note);
  if (!variants) {
    reportError(request.compile.model, llvm::toString(variants.takeError()));
    return false;
  }
  bool hasChecked = false;
  for (const Backends &backends : *variants) {
    const cpu::Machine &machine = backends.host().machine;
    bool runs = runtime::findObstacle(driver::describeHost(machine), runtime::detectCpu()).empty();
    if (!runs && (hasChecked || &backends != &variants->back())) {
      note("this machine cannot run the code for " + machine.name + ", so it is not checked");
      continue;
    }
    if (variants->size() > 1)
      note("checking the code for " + machine.name);
    if (failed(Verification(request, backends).run()))
      return false;
    hasChecked = true;
  }
  return true;
}

} // namespace ingot::cli::verify
