// Takes a simplified float model to the form with quantize and dequantize pairs.

#ifndef INGOT_LIB_DRIVER_QUANTIZE_QUANTIZER_H
#define INGOT_LIB_DRIVER_QUANTIZE_QUANTIZER_H

#include "lib/driver/Pipeline.h"
#include "lib/driver/quantize/Report.h"
#include "lib/driver/quantize/Samples.h"
#include "lib/quantize/Scheme.h"
#include "lib/support/Progress.h"

namespace ingot::driver {

struct QuantizeOptions {
  /// As `Scheme::parse` takes it. Empty leaves the model as it is.
  std::string scheme;
  /// May be null.
  std::shared_ptr<Samples> samples;
  /// Files, or empty.
  std::string ranges, saveRanges;
  /// Patterns for the names or the module paths of layers.
  std::vector<std::string> keepFloat;
  /// In decibels. It needs samples.
  std::optional<double> minSqnr;
};

/// `pipeline` is what the model will be compiled with.
FailureOr<QuantizationReport> quantizeModel(ModuleOp module, const quantize::Scheme &scheme,
                                            const QuantizeOptions &options,
                                            const PipelineOptions &pipeline,
                                            support::Progress &progress);

} // namespace ingot::driver

#endif // INGOT_LIB_DRIVER_QUANTIZE_QUANTIZER_H
