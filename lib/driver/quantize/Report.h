// What a quantized compile tells its user.

#ifndef INGOT_LIB_DRIVER_QUANTIZE_REPORT_H
#define INGOT_LIB_DRIVER_QUANTIZE_REPORT_H

#include "runtime/Manifest.h"

#include <string>
#include <vector>

namespace ingot::driver {

struct QuantizationReport {
  /// A part of the outputs, or a layer, with an SQNR in decibels.
  struct Entry {
    std::string name;
    double decibels = 0;
    /// Of a layer: the module that it came from, and why it stays in float, if it does.
    std::string module, whyFloat;
  };

  std::string str() const;
  /// For the artifact.
  std::vector<artifact::Property> properties() const;

  std::string scheme;
  /// Empty where nothing was measured.
  std::vector<Entry> parts;
  size_t samples = 0;
  /// The SQNR is that of the worst part with the layer alone quantized, on `rankingSamples`; or
  /// without any, that of the layer's weights.
  std::vector<Entry> layers;
  size_t rankingSamples = 0;
};

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_QUANTIZE_REPORT_H
