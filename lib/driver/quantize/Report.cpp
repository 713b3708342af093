// Lays the report out as text.

#include "lib/driver/quantize/Report.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

namespace ingot::driver {
using Entry = QuantizationReport::Entry;

constexpr size_t kListedParts = 8, kListedLayers = 5;
/// Below this, the error is over a quarter of the signal.
constexpr double kAlarming = 12;

static std::string count(size_t number, const char *noun) {
  return std::to_string(number) + " " + noun + (number == 1 ? "" : "s");
}

static std::string describe(double decibels) {
  return decibels == HUGE_VAL ? "exact" : llvm::formatv("{0:f1} dB", decibels).str();
}

static std::string label(const Entry &entry) {
  return entry.module.empty() ? entry.name : entry.name + " (" + entry.module + ")";
}

static std::string listWorst(std::vector<Entry> entries, size_t limit) {
  std::ranges::sort(entries, {}, [](const Entry &e) { return std::tie(e.decibels, e.name); });
  std::string text;
  for (const Entry &entry : llvm::ArrayRef(entries).take_front(limit))
    text += llvm::formatv("  {0,9}  {1}\n", describe(entry.decibels), label(entry));
  return text;
}

static double worstOf(const std::vector<Entry> &parts) {
  return std::ranges::min(parts, {}, &Entry::decibels).decibels;
}

std::string QuantizationReport::str() const {
  if (layers.empty())
    return "The model is already quantized, and keeps its scales.\n";
  std::vector<Entry> quantized;
  std::string kept;
  for (const Entry &layer : layers)
    if (layer.whyFloat.empty())
      quantized.push_back(layer);
    else
      kept += "  " + label(layer) + ": " + layer.whyFloat + "\n";

  std::string text = llvm::formatv("Quantized {0} of {1} as {2}.\n", quantized.size(),
                                   count(layers.size(), "layer"), scheme);
  if (!kept.empty())
    text += "In float:\n" + kept;
  if (!parts.empty())
    text += "SQNR of the outputs against float, on " + count(samples, "sample") +
            (parts.size() > kListedParts ? ", worst first" : "") + ":\n" +
            listWorst(parts, kListedParts);
  else if (samples == 0)
    text += "The error of the outputs is unmeasured; --calibrate gives samples to measure it on.\n";
  else
    text += "The error of the outputs is unmeasured: none can be compared element by element.\n";
  if (!quantized.empty())
    text += (rankingSamples ? "Worst layers, by the outputs' SQNR with each alone quantized, on " +
                                  count(rankingSamples, "sample") + ":\n"
                            : "Worst layers, by the SQNR of their weights:\n") +
            listWorst(quantized, kListedLayers);
  if (!parts.empty() && worstOf(parts) < kAlarming)
    text += "That error is large. --min-sqnr DB keeps the worst layers in float.\n";
  return text;
}

std::vector<artifact::Property> QuantizationReport::properties() const {
  std::vector<artifact::Property> result{{"quantization", scheme}};
  if (!parts.empty())
    result.push_back({"sqnr", describe(worstOf(parts))});
  return result;
}

} // namespace ingot::driver
