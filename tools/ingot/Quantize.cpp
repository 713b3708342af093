// Parses the options, and checks them against each other.

#include "tools/ingot/Quantize.h"
#include "lib/support/SameFile.h"
#include "tools/ingot-run/Status.h"
#include "tools/ingot/SampleFiles.h"

namespace ingot::cli {
using quantize::Scheme;

/// What is valid does not depend on the target.
static absl::StatusOr<Scheme> parseScheme(const std::string &text) {
  llvm::Expected<Scheme> scheme = Scheme::parse(text, {});
  if (!scheme)
    return failure(llvm::toString(scheme.takeError()));
  return *scheme;
}

void addQuantizeOptions(CommandLine &line, driver::QuantizeOptions &options) {
  line.option("--quantize", "SCHEME[,FIELD=VALUE...]",
              "int8, int8-exact, w8a16, dynamic, w8, w4, tensorrt, openvino, snpe, vitis, ethos-u",
              [&](const std::string &text) {
                options.scheme = text;
                return parseScheme(text).status();
              });
  line.option("--calibrate", "DATA",
              "Real inputs: a folder of .npz files, or one stacked along the batch axis",
              [&](const std::string &path) {
                options.samples = readSamplesFrom(path);
                return absl::OkStatus();
              });
  line.option("--min-sqnr", "DB", "Keep layers in float until every output has this SQNR",
              [&](const std::string &text) {
                double &decibels = options.minSqnr.emplace();
                if (StringRef(text).getAsDouble(decibels) || !(decibels > 0 && decibels <= 200))
                  return failure("expected decibels above 0 and up to 200, such as 30");
                return absl::OkStatus();
              });
  line.option("--keep-float", "GLOB", "Leave these layers in float, by node name or module path",
              options.keepFloat);
  line.option("--save-ranges", "FILE", "Write what calibration found, as JSON", options.saveRanges);
  line.option("--ranges", "FILE", "Take the ranges from such a file", options.ranges);
}

absl::Status checkQuantizeOptions(const driver::CompileOptions &all) {
  const driver::QuantizeOptions &options = all.quantization;
  std::pair<const char *, bool> dependents[] = {{"--calibrate", options.samples != nullptr},
                                                {"--min-sqnr", options.minSqnr.has_value()},
                                                {"--keep-float", !options.keepFloat.empty()},
                                                {"--save-ranges", !options.saveRanges.empty()},
                                                {"--ranges", !options.ranges.empty()}};
  for (auto [name, isGiven] : dependents)
    if (isGiven && options.scheme.empty())
      return failure(name, " needs --quantize");
  if (options.scheme.empty())
    return absl::OkStatus();
  if (!options.samples) {
    if (options.minSqnr)
      return failure("--min-sqnr needs --calibrate");
    if (!options.saveRanges.empty())
      return failure("--save-ranges needs --calibrate");
    if (parseScheme(options.scheme)->rounding == quantize::Rounding::Gptq)
      return failure("rounding=gptq needs --calibrate");
  }
  std::string data = options.samples ? options.samples->source() : "";
  for (const std::string &other : {all.model, all.output, data})
    if (support::isSameFile(options.saveRanges, other))
      return failure("--save-ranges would replace '", other, "'");
  for (const std::string &input : {options.ranges, data})
    if (support::isSameFile(all.output, input))
      return failure("the output would replace '", input, "'");
  return absl::OkStatus();
}

} // namespace ingot::cli
