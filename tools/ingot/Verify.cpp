// The options of `ingot verify`.

#include "tools/ingot/Verify.h"
#include "lib/support/SameFile.h"
#include "tools/ingot/ModelOptions.h"
#include "tools/ingot/verify/Verification.h"

#include "llvm/Support/Path.h"

namespace ingot::cli {

/// The options that still apply to a part of the model, whose shapes, weights and scales are final.
constexpr StringLiteral kRepeated[] = {
    "--target", "--place",        "--strict",   "--cpu",      "--no-winograd", "--cuda-arch",
    "--npu",    "--cuda-toolkit", "--npu-sram", "--vela",     "--fixed-point", "--precision",
    "-O0",      "--threads",      "--devices",  "--simulate", "--tolerance",   "--rtol",
    "--atol",   "--cuda-library"};

static CommandLine::Handler parseBound(std::optional<double> &bound) {
  return [&bound](const std::string &text) {
    if (StringRef(text).getAsDouble(bound.emplace()) || !(*bound >= 0 && *bound < HUGE_VAL))
      return failure("expected a number that is not negative, such as 1e-4");
    return absl::OkStatus();
  };
}

/// The default must not be an input either, which it is when a reproducer is verified.
static absl::Status checkReproducer(const verify::Request &request) {
  if (!request.reproducer.ends_with(".mlir"))
    return failure("--reproducer needs a name that ends in .mlir");
  const driver::CompileOptions &compile = request.compile;
  std::string samples = compile.quantization.samples ? compile.quantization.samples->source() : "";
  for (const std::string &written : {request.reproducer, verify::inputsPathOf(request.reproducer)})
    for (const std::string &read : {compile.model, request.run.archive, request.expected, samples})
      if (support::isSameFile(written, read))
        return failure("the reproducer would replace '", read, "'; name another with --reproducer");
  return absl::OkStatus();
}

int verifyCommand(Arguments arguments) {
  ModelOptions model;
  verify::Request request;
  verify::Tolerance &tolerance = request.tolerance;
  CommandLine line("ingot verify",
                   "Compiles a model, and compares its outputs with the reference path's. On a "
                   "mismatch, finds\nthe op and the pass. Inputs not given are random.");
  line.option("--expected", "OUT.npz",
              "Compare with these arrays, named after outputs, nodes or modules", request.expected);
  line.option("--tolerance", "DB", "The least SQNR to accept; by default, by the model's types",
              [&](const std::string &text) {
                if (StringRef(text).getAsDouble(tolerance.decibels) ||
                    !(tolerance.decibels > 0 && tolerance.decibels <= 400))
                  return failure("expected decibels above 0 and up to 400, such as 60");
                return absl::OkStatus();
              });
  line.option("--rtol", "R", "Judge each element as numpy.allclose does; default 0",
              parseBound(tolerance.relative));
  line.option("--atol", "A", "Likewise", parseBound(tolerance.absolute));
  line.option("--reproducer", "FILE.mlir",
              "Where to write a mismatch; default MODEL.reproducer.mlir, in this folder",
              request.reproducer);
  request.run.addTo(line);
  model.addTo(line);
  line.example("resnet.onnx --inputs photo.npz");
  line.example("resnet.onnx --target cuda --precision f16 --simulate");
  line.example("net.pt2 --inputs in.npz --expected out.npz");
  if (std::optional<int> status = line.parse(arguments))
    return *status;

  absl::Status status = model.finish();
  request.compile = model.options;
  if (request.reproducer.empty())
    request.reproducer =
        llvm::sys::path::stem(StringRef(model.options.model).rtrim('/')).str() + ".reproducer.mlir";
  accumulate(status, checkReproducer(request));
  if (tolerance.decibels > 0 && tolerance.isByElement())
    accumulate(status, failure("--tolerance cannot go with --rtol or --atol"));
  if (request.run.machine.perReplica)
    accumulate(status, failure("results that are --per-replica have nothing to be compared with"));
  if (model.options.targets.vela == "none")
    accumulate(status, failure("running a model needs Vela, so --vela cannot be none"));
  if (!status.ok())
    return line.usageError(messageOf(status));
  for (const auto &option : line.given())
    if (llvm::is_contained(kRepeated, option.first))
      request.repeated.push_back(option);
  return verify::verify(request) ? kExitSuccess : kExitFailure;
}

} // namespace ingot::cli
