// Gathers the page's data. page/data.js says what each field holds.

#include "lib/driver/report/Report.h"
#include "lib/driver/report/Page.h"
#include "lib/driver/report/Program.h"
#include "passes/Provenance.h"

#include "llvm/Support/Path.h"

#include <cmath>

namespace ingot::driver::report {
using llvm::json::Array;
using llvm::json::Object;

Report::Report(Session &session)
    : session(session), listener(&session.context, [this](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() == DiagnosticSeverity::Warning)
          warnings.push_back({diagnostic.str(), diagnostic.getLocation()});
        // The next handler prints it.
        return failure();
      }) {}

LogicalResult Report::open(const CompileOptions &options) {
  if (!options.profile.empty())
    if (llvm::Error error = Trace::read(options.profile).moveInto(trace))
      return session.report(llvm::toString(std::move(error)));
  return session.report(file.open(options.report));
}

Array Report::describeWarnings(const artifact::Manifest &manifest, Origins &origins) const {
  Array list;
  for (const Warning &warning : warnings) {
    SmallVector<Location> ops = membersOf(warning.location);
    if (ops.empty() && !isa<UnknownLoc>(warning.location))
      ops.push_back(warning.location);
    Array numbers;
    for (Location op : ops)
      numbers.push_back(origins.numberOf(op));
    list.push_back(
        Object{{"text", text(warning.text)},
               {"isFallback", llvm::is_contained(manifest.metadata,
                                                 artifact::Property{"fallback", warning.text})},
               {"origins", std::move(numbers)}});
  }
  return list;
}

static Object describe(const QuantizationReport &report) {
  auto list = [](ArrayRef<QuantizationReport::Entry> entries) {
    Array described;
    for (const QuantizationReport::Entry &entry : entries) {
      // JSON has no infinity, and JavaScript's Number reads these.
      llvm::json::Value decibels = entry.decibels;
      if (!std::isfinite(entry.decibels))
        decibels = entry.decibels > 0 ? "Infinity" : "-Infinity";
      described.push_back(Object{{"name", text(entry.name)},
                                 {"module", text(entry.module)},
                                 {"decibels", std::move(decibels)},
                                 {"whyFloat", text(entry.whyFloat)}});
    }
    return described;
  };
  return Object{{"scheme", text(report.scheme)},
                {"samples", report.samples},
                {"rankingSamples", report.rankingSamples},
                {"outputs", list(report.parts)},
                {"layers", list(report.layers)}};
}

static Array describeDevices(const artifact::Manifest &manifest, Targets targets) {
  Array devices;
  for (auto [number, device] : llvm::enumerate(manifest.devices))
    devices.push_back(Object{
        {"name", targets.nameOf(number)}, {"model", text(device.model)}, {"share", device.share}});
  return devices;
}

/// Those of the profile. Without one, what lies on an input's first axis is taken for a batch of 1.
static Sizes assumeSizes(const artifact::Signature &signature, const std::optional<Trace> &trace) {
  Sizes sizes;
  for (auto [number, symbol] : llvm::enumerate(signature.symbols)) {
    bool isBatch = llvm::any_of(signature.inputs, [&](const artifact::Tensor &input) {
      return input.shape.size() > 1 && input.shape[0].symbol == int32_t(number);
    });
    int64_t size = isBatch ? 1 : Dim::symbol(symbol.name).estimate();
    if (trace && trace->dims.contains(text(symbol.name)))
      size = trace->dims.at(text(symbol.name));
    sizes.values[symbol.name] = std::clamp(size, symbol.min, symbol.max);
  }
  return sizes;
}

LogicalResult Report::write(const Compilation &compilation, const artifact::Manifest &manifest,
                            Targets targets) {
  if (trace && failed(session.report(trace->whyNotOf(manifest))))
    return failure();
  Origins origins;
  Sizes sizes = assumeSizes(manifest.signature, trace);
  Object data = describeProgram(compilation.module, sizes, origins);

  Array metadata;
  for (const auto &[key, value] : manifest.metadata)
    if (key != "fallback" && key != "structure")
      metadata.push_back(Array{text(key), text(value)});
  Array assumed;
  for (const auto &[name, size] : sizes.values)
    assumed.push_back(Array{text(name), size});
  data["model"] = text(llvm::sys::path::filename(StringRef(session.modelPath).rtrim('/')));
  data["metadata"] = std::move(metadata);
  data["sizes"] = std::move(assumed);
  data["devices"] = describeDevices(manifest, targets);
  data["preferred"] = targets.preferred();
  data["warnings"] = describeWarnings(manifest, origins);
  data["casts"] = describeCasts(casts, origins);
  if (compilation.quantization)
    data["quantization"] = describe(*compilation.quantization);
  if (trace)
    data["profile"] = Object(trace->times);
  data["origins"] = std::move(origins.list);
  std::string page = assemblePage(std::move(data));
  return session.report(file.write(std::as_bytes(std::span(page))));
}

} // namespace ingot::driver::report
