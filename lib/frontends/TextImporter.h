// Reads a model that is written in the graph dialect's own syntax.

#ifndef INGOT_LIB_FRONTENDS_TEXTIMPORTER_H
#define INGOT_LIB_FRONTENDS_TEXTIMPORTER_H

#include "lib/frontends/Frontend.h"

namespace ingot::frontends {

/// `location` names the file that holds `text`. Null after reported errors.
OwningOpRef<ModuleOp> importText(FileLineColLoc location, StringRef text,
                                 const InputOptions &options);

} // namespace ingot::frontends

#endif // INGOT_LIB_FRONTENDS_TEXTIMPORTER_H
