// The samples of `--calibrate`: a folder of .npz files, or one that is stacked along the batch
// axis.

#ifndef INGOT_TOOLS_INGOT_SAMPLEFILES_H
#define INGOT_TOOLS_INGOT_SAMPLEFILES_H

#include "lib/driver/quantize/Samples.h"

#include <memory>

namespace ingot::cli {

/// Holds one sample in memory at a time, however large a file is.
std::shared_ptr<driver::Samples> readSamplesFrom(std::string path);

} // namespace ingot::cli

#endif // INGOT_TOOLS_INGOT_SAMPLEFILES_H
