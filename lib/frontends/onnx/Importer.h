// Imports ONNX models.

#ifndef INGOT_LIB_FRONTENDS_ONNX_IMPORTER_H
#define INGOT_LIB_FRONTENDS_ONNX_IMPORTER_H

#include "lib/frontends/Frontend.h"
#include "lib/frontends/MappedFile.h"

namespace ingot::frontends::onnx {

/// `location` names `file`. Null after reported errors.
OwningOpRef<ModuleOp> importOnnx(FileLineColLoc location, const std::shared_ptr<MappedFile> &file,
                                 const InputOptions &options);

} // namespace ingot::frontends::onnx

#endif // INGOT_LIB_FRONTENDS_ONNX_IMPORTER_H
