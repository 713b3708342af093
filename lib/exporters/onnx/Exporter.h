// Writes a graph as a standard ONNX model: in floats, or with QuantizeLinear and DequantizeLinear.

#ifndef INGOT_LIB_EXPORTERS_ONNX_EXPORTER_H
#define INGOT_LIB_EXPORTERS_ONNX_EXPORTER_H

#include "dialects/graph/GraphOps.h"

namespace ingot::exporters::onnx {

/// `module` must have explicit types, and should have its constants folded. Reports every op that
/// ONNX cannot express, and then writes nothing. `version` is recorded as the producer's.
LogicalResult exportModel(ModuleOp module, const std::string &path, StringRef version);

} // namespace ingot::exporters::onnx

#endif // INGOT_LIB_EXPORTERS_ONNX_EXPORTER_H
