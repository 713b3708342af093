// Imports a program that torch.export.save wrote.

#ifndef INGOT_LIB_FRONTENDS_TORCH_IMPORTER_H
#define INGOT_LIB_FRONTENDS_TORCH_IMPORTER_H

#include "lib/frontends/Frontend.h"
#include "lib/frontends/MappedFile.h"

namespace ingot::frontends::torch {

/// `location` names `file`, which is a zip archive. Null after reported errors.
OwningOpRef<ModuleOp> importTorch(FileLineColLoc location, const std::shared_ptr<MappedFile> &file,
                                  const InputOptions &options);

} // namespace ingot::frontends::torch

#endif // INGOT_LIB_FRONTENDS_TORCH_IMPORTER_H
