// Imports MindSpore's .mindir files.

#ifndef INGOT_LIB_FRONTENDS_MINDSPORE_IMPORTER_H
#define INGOT_LIB_FRONTENDS_MINDSPORE_IMPORTER_H

#include "lib/frontends/Frontend.h"
#include "lib/frontends/MappedFile.h"

namespace ingot::frontends::mindspore {

/// Whether a file starts as MindIR does, plain or encrypted.
bool isMindIR(StringRef bytes);

/// `location` names `file`. Null after reported errors.
OwningOpRef<ModuleOp> importMindSpore(FileLineColLoc location,
                                      const std::shared_ptr<MappedFile> &file,
                                      const InputOptions &options);

} // namespace ingot::frontends::mindspore

#endif // INGOT_LIB_FRONTENDS_MINDSPORE_IMPORTER_H
